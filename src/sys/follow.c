/* A G that has read a request follows it to the CPU on which it came in.
 *
 * The sender's thread is mostly there, if it is on this machine. Waking it with the reply then
 * takes no interrupt, and the socket stays in one cache. But the requests of a client with one
 * thread all come in on one CPU, so a P gives Gs away only while others come to it. */
#include "sys/transfer.h"

#include <sys/socket.h>

enum {
    WHOLE = 256, /* as a share */
    MEMORY = 8,  /* in requests */
    SKIPPED_IN_VAIN = 15,
    REQUESTS_ON_TRUST = 7,
    TOLERATED_IMBALANCE = 12 /* in Gs */
};
/* With its client on the same CPU, a G may find the next request every time and never park. */
#define LONGEST_TURN CYCLES_IN_MICROSECONDS(100)

static struct p *switching_p_on(uint32_t cpu, uint64_t now)
{
    FOR_EACH_P (p)
        if (load_relaxed(&p->cpu) == cpu && p_status(p) == P_RUNNING &&
            os_elapsed(load_relaxed(&p->run_started), now) < LONG_BURST)
            return p;
    return nullptr;
}

/* A sender seldom changes its CPU, so a G that is there already does not ask every time. */
static uint32_t incoming_cpu(int fd, struct fd_facts *facts, uint32_t own_cpu)
{
    if (facts->requests_on_trust && facts->incoming_cpu == (uint8_t)own_cpu) {
        facts->requests_on_trust--;
        return own_cpu;
    }
    uint32_t cpu = UINT32_MAX;
    socklen_t size = sizeof cpu;
    os_call(SYS_getsockopt, fd, SOL_SOCKET, SO_INCOMING_CPU, &cpu, &size);
    facts->incoming_cpu = (uint8_t)cpu;
    facts->requests_on_trust = REQUESTS_ON_TRUST;
    return cpu;
}

static NOINLINE void follow(struct g *g, struct p *own, int fd, struct fd_facts *facts)
{
    uint32_t cpu = incoming_cpu(fd, facts, load_relaxed(&own->cpu));
    bool is_local = cpu == load_relaxed(&own->cpu);
    own->local_requests = (own->local_requests * (MEMORY - 1) + is_local * WHOLE) / MEMORY;
    if (own->local_requests < WHOLE / 4) {
        own->requests_to_skip = SKIPPED_IN_VAIN;
        return;
    }
    struct p *p = is_local ? nullptr : switching_p_on(cpu, g->asked_at);
    if (p && runq_length(&p->runq) < runq_length(&own->runq) + TOLERATED_IMBALANCE)
        g_move(g, p);
}

void request_note(struct g *g, int fd, struct fd_record *record)
{
    struct p *p = g_m(g)->p;
    g->asked_at = cpu_cycles();
    if (!record->facts.reads_to_defer &&
        os_elapsed(load_relaxed(&p->run_started), g->asked_at) > LONGEST_TURN)
        record->facts.reads_to_defer = 1;
    if (load_relaxed(&g->burst) < HEAVY_BURST || !sched_other_busy_ps() || g_m(g)->is_pinned ||
        sys_is_filtered(g))
        return;
    if (p->requests_to_skip) {
        p->requests_to_skip--;
        return;
    }
    follow(g, p, fd, &record->facts);
    g->asked_at = cpu_cycles();
}
