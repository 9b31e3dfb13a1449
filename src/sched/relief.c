/* Relief Ps, for when Ms wait for a disk while they hold a P.
 *
 * Sysmon retakes a P from a call that blocks for long, but not from one that is over in 100 µs,
 * and never from a page fault. Kernel threads would overlap those waits. So each M notes what share
 * of the time it is awake, and sysmon keeps so many Ps in service that GMP_PROCS of them are awake
 * on average. They come and go at the end of the array. */
#include "sched/sched.h"
#include "sched/trace.h"

enum {
    WHOLE = 1024, /* as a share */
    /* The most that one sample can make of a P, since the next may be quite different. */
    LEAST_SHARE = WHOLE / 32
};

#define SAMPLE_SPAN CYCLES_IN_MICROSECONDS(1000)
#define SAMPLE_LIFE CYCLES_IN_MICROSECONDS(50000)
/* An M that ignores preemption for so long is short of a CPU, or in a fault that may never end:
 * the file's server may be a G that waits for a P. */
#define STALL CYCLES_IN_MICROSECONDS(200000)

/* The usage may reach further back than the span, which only makes the M seem more awake. */
static uint64_t awake_share(const struct m_usage *before, const struct m_usage *after,
                            uint64_t span)
{
    uint64_t sleeps = after->sleeps - before->sleeps;
    if (after->transfers <= before->transfers || !sleeps)
        return WHOLE;
    uint64_t away = WHOLE * os_elapsed(after->cpu_time - before->cpu_time, span) / span;
    /* More Ps would not help with time that was spent waiting for a CPU. */
    uint64_t asleep = away * sleeps / (sleeps + after->preemptions - before->preemptions);
    return asleep < WHOLE / 4 ? WHOLE : max_u64(WHOLE - asleep, LEAST_SHARE);
}

void relief_sample(struct m *m, uint64_t now)
{
    uint64_t span = os_elapsed(m->p->unsampled_since, now);
    if (likely(span < SAMPLE_SPAN))
        return;
    m->p->unsampled_since = now;
    struct m_usage usage = m_usage_so_far();
    store_relaxed(&m->p->awake_share,
                  awake_share(&m->usage, &usage, max_u64(os_cycles_to_time(span), 1)));
    store_relaxed(&m->p->sampled_at, now);
    m->usage = usage;
}

/* Sysmon calls this at each look, and so keeps `obeyed_at`. */
static uint64_t time_since_obeying(struct p *p, uint64_t now)
{
    const struct m *m = p_status(p) == P_RUNNING ? load_acquire(&p->m) : nullptr;
    const struct g *g = m ? m->g : nullptr;
    if (!g || !(g->cpu.attention & ATTEND_PREEMPT))
        p->obeyed_at = now;
    return os_elapsed(max_u64(p->obeyed_at, load_relaxed(&p->run_started)), now);
}

/* Ps that have work of their own would never steal these. */
static void rescue_gs(struct m *self, struct p *p)
{
    static RUN_STATE struct runq rescued;
    if (runq_is_empty(&p->runq))
        return;
    solo_forbid(self);
    runq_steal_half(&rescued, &p->runq);
    for (struct g *g; (g = runq_get(&rescued)) || (g = runq_get_next(&p->runq));)
        sched_enqueue_global(self, g, &sched.runnable);
    solo_allow();
}

/* Ps are added only while none gets anywhere: for Ms that lack a CPU, more make it worse. */
static uint32_t procs_to_get_past_stalls(struct m *self, uint64_t now)
{
    uint32_t stalled = 0, procs = sched.procs;
    for (struct p *p = sched.ps; p < sched.ps + procs; p++) {
        if (time_since_obeying(p, now) > STALL) {
            stalled++;
            rescue_gs(self, p);
        }
    }
    return stalled == procs ? 2 * procs : min_u64(procs, sched.gomaxprocs + stalled);
}

static uint64_t procs_to_keep_awake(uint64_t now)
{
    uint64_t sampled = 0, awake = 0;
    for (struct p *p = sched.ps; p < sched.ps + sched.procs; p++) {
        if (p_status(p) != P_IDLE && os_elapsed(load_relaxed(&p->sampled_at), now) < SAMPLE_LIFE) {
            sampled += WHOLE;
            awake += load_relaxed(&p->awake_share);
        }
    }
    if (awake == sampled)
        return sched.gomaxprocs;
    /* Wake-ups come in bursts, so with no more than the average some CPU would often be idle. */
    awake = max_u64(awake - (sampled - awake) * awake / sampled / 2, 1);
    return (sched.gomaxprocs * sampled + awake - 1) / awake;
}

static uint64_t waiting_gs(void)
{
    uint64_t count = sched.runnable.length + sched.hogs.length;
    FOR_EACH_P (p)
        count += runq_length(&p->runq) + (load_relaxed(&p->runq.runnext) != nullptr);
    return count;
}

static bool remove_last_p_if_idle(struct m *self)
{
    struct p *last = &sched.ps[sched.procs - 1];
    struct p *taken =
        p_is_surplus(last) && last->status == P_IDLE ? sched_take_idle_p(last) : nullptr;
    if (taken && sched_remove_p(self, taken))
        return true;
    if (taken)
        p_hand_off(self, taken);
    return false;
}

void relief_adjust(struct m *self, uint64_t now)
{
    uint32_t procs = sched.procs;
    uint32_t wanted =
        min_u64(max_u64(procs_to_keep_awake(now), procs_to_get_past_stalls(self, now)),
                sched.gomaxprocs + MAX_RELIEF_PS);
    if (wanted != load_relaxed(&sched.procs_wanted))
        sched.procs_wanted = wanted;
    while (remove_last_p_if_idle(self))
        continue;
    if (wanted <= procs || sched.idle_count)
        return;
    for (uint64_t more = min_u64(min_u64(wanted - procs, procs), waiting_gs()); more; more--) {
        trace_add_track(sched.procs);
        sched_add_p(self);
    }
}
