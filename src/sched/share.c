/* Sharing work between Ps: when to wake an idle one, spinning, and stealing.
 *
 * A switch costs 0.05 µs, a cache miss as much, and waking an idle core 10 µs or more. Gs that
 * hand small items to each other are therefore fastest on one P. A P is woken only for Gs whose
 * bursts are long, and each stretch of work that a P got from elsewhere is judged when it ends.
 * If it was too short or its bursts too small, the scheduler stays quiet for a while, twice as
 * long each time: nobody is woken and nobody spins. Sysmon still shares a backlog that lasts.
 * Ps whose Gs only fight over one lock do worse than one P, so all but one of them retreat. */
#include "os/options.h"
#include "sched/netpoll.h"
#include "sched/sched.h"
#include "sched/trace.h"

#define STRETCH_WORTH_SHARING CYCLES_IN_MICROSECONDS(10)
#define WAKE_UP_TIME CYCLES_IN_MICROSECONDS(25)
#define COLLISION_MEMORY CYCLES_IN_MICROSECONDS(30)
/* Gs that take one lock this often spend most of the time moving its cache line. */
#define BOUNCING_LOCK CYCLES_IN_MICROSECONDS(0.25)
#define MIN_QUIET CYCLES_IN_MICROSECONDS(2)
#define MAX_QUIET CYCLES_IN_MICROSECONDS(4000)
#define MIN_SPIN CYCLES_IN_MICROSECONDS(3)
#define MAX_SPIN CYCLES_IN_MICROSECONDS(60)
/* Each look takes the victim's cache lines away, and a waker that parks needs this long to. */
#define LOOK_INTERVAL CYCLES_IN_MICROSECONDS(0.7)

bool sched_is_quiet(uint64_t now)
{
    return now < load_relaxed(&sched.quiet_until) && !options.shuffle;
}

/* Only time spent working counts, or a process that mostly rests would try at every wake-up. */
void sharing_skip_rest(uint64_t began, uint64_t cycles)
{
    uint64_t until = load_relaxed(&sched.quiet_until);
    if (until > began)
        store_relaxed(&sched.quiet_until, time_add(until, cycles));
}

bool sched_has_retreated(uint64_t now)
{
    return os_elapsed(load_relaxed(&sched.retreated_at), now) < 4 * MAX_QUIET;
}

NOINLINE void sched_share_slow(struct m *m)
{
    struct p *p = m->p;
    if (!p || load_relaxed(&sched.spinning_count) || runq_is_empty(&p->runq))
        return;
    uint64_t now = cpu_cycles();
    if (sched_is_quiet(now))
        return;
    sched_wake_p(m, true);
    /* The waking must not lengthen the burst, or it would seem to justify itself. */
    p_shorten_burst(p, (int64_t)(cpu_cycles() - now));
}

void sharing_begin(struct m *m)
{
    m->p->sharing.since = cpu_cycles();
    m->p->sharing.discounted = 0;
    m->p->sharing.switches = load_relaxed(&m->counters.switches);
}

static void judge(bool paid, uint64_t now)
{
    uint64_t span = load_relaxed(&sched.quiet_span);
    if (paid) {
        if (span)
            store_relaxed(&sched.quiet_span, span / 2);
        return;
    }
    store_relaxed(&sched.quiet_span, min_u64(max_u64(2 * span, MIN_QUIET), MAX_QUIET));
    store_relaxed(&sched.quiet_until, now + span);
}

enum rivals {
    NONE_RUNS,
    WAITS_FOR_OUR_CPU, /* the only Gs that run are on Ms that last ran on this very CPU */
    SOME_WORK,
};

static enum rivals look_at_rivals(const struct m *m)
{
    enum rivals rivals = NONE_RUNS;
    uint32_t cpu = cpu_number();
    FOR_EACH_P (p) {
        const struct m *holder = p != m->p ? load_relaxed(&p->m) : nullptr;
        if (!holder || !load_relaxed(&holder->g))
            continue;
        if (load_relaxed(&p->cpu) != cpu)
            return SOME_WORK;
        rivals = WAITS_FOR_OUR_CPU;
    }
    return rivals;
}

/* Judges the stretch that has just ended, unless it has yet to find its first G. Only the part
 * during which another P also worked counts: taking turns is no gain. */
static void sharing_end(struct m *m, uint64_t now)
{
    struct sharing *sharing = &m->p->sharing;
    uint64_t switches = load_relaxed(&m->counters.switches) - sharing->switches;
    if (sharing->since && !switches)
        return;
    if (sharing->since) {
        uint64_t overlap = os_elapsed(
            sharing->since, look_at_rivals(m) == SOME_WORK ? now : load_relaxed(&sched.ran_dry_at));
        uint64_t bursts = max_u64(os_elapsed(sharing->discounted, switches), 1);
        judge(overlap > STRETCH_WORTH_SHARING &&
                  os_elapsed(sharing->since, now) / bursts > BURST_WORTH_SHARING,
              now);
    }
    sharing->since = 0;
    if (sched.procs > 1)
        store_relaxed(&sched.ran_dry_at, now);
}

void sharing_begin_if_rival(struct m *m, uint64_t slept_at)
{
    uint64_t ran_dry_at = load_relaxed(&sched.ran_dry_at);
    if (sched_other_busy_ps() ||
        (ran_dry_at > slept_at && os_elapsed(ran_dry_at, cpu_cycles()) < WAKE_UP_TIME))
        sharing_begin(m);
}

void sched_note_collision(struct m *m, const struct g *rival, uint64_t now)
{
    enum {
        COLLISIONS_BEFORE_RETREAT = 4
    };
    struct sharing *sharing = &m->p->sharing;
    bool is_recent =
        os_elapsed(sharing->collided_at, now) < (rival ? COLLISION_MEMORY : COLLISION_MEMORY / 6);
    sharing->collisions = is_recent ? sharing->collisions + 1 : 1;
    sharing->collided_at = now;
    /* Of two Ms, only one gives way. */
    m->retreats = sharing->collisions >= COLLISIONS_BEFORE_RETREAT && !m->is_pinned &&
                  (rival ? g_m(rival)->id < m->id : m->p->id > 0);
}

NOINLINE void sched_note_lock_rate(struct g *g, uintptr_t lock)
{
    struct m *m = g_m(g);
    uint64_t now = cpu_cycles(), since = g->lock_rate_noted_at;
    g->lock_rate_noted_at = now;
    solo_earn(m->p, 2 * LOCKS_PER_NOTE);
    if (now - since > LOCKS_PER_NOTE * BOUNCING_LOCK || m->is_pinned)
        return;
    store_relaxed(&m->p->sharing.hot_lock, lock);
    store_relaxed(&m->p->sharing.hot_lock_at, now);
    for (const struct p *p = sched.ps; p < m->p && !m->retreats; p++)
        m->retreats = load_relaxed(&p->sharing.hot_lock) == lock &&
                      load_relaxed(&p->sharing.hot_lock_at) > since;
    if (m->retreats)
        g_step_aside(g);
}

void m_retreat(struct m *m)
{
    uint64_t now = cpu_cycles();
    store_relaxed(&sched.quiet_span, sched_has_retreated(now) ? MAX_QUIET : MAX_QUIET / 4);
    store_relaxed(&sched.retreated_at, now);
    judge(false, now);
    m->p->sharing.since = 0;
    m_idle(m);
}

void m_stop_spinning(struct m *m)
{
    if (m->spinning) {
        m->spinning = false;
        sched.spinning_count--;
    }
}

/* A G in runnext is left alone if it and its waker run briefly, or if the waker parks now. */
static struct g *steal_from(struct m *m, struct p *victim, uint64_t now)
{
    struct runq *runq = &m->p->runq;
    if (runq_length(runq) || runq_steal_half(runq, &victim->runq))
        return runq_get(runq);
    struct g *g = load_relaxed(&victim->runq.runnext);
    uint64_t started = load_relaxed(&victim->run_started);
    if (!g || max_u64(os_elapsed(started, now), load_relaxed(&g->burst)) < BURST_WORTH_SHARING)
        return nullptr;
    for (uint64_t until = cpu_cycles() + LOOK_INTERVAL / 2; cpu_cycles() < until;)
        cpu_relax();
    return load_relaxed(&victim->run_started) == started &&
                   atomic_compare_exchange_strong(&victim->runq.runnext, &g, nullptr)
               ? g
               : nullptr;
}

static struct g *steal_from_any(struct m *m, uint64_t now)
{
    uint32_t first = random_next(&m->random);
    for (uint32_t i = 0, procs = sched.procs; i < procs; i++) {
        struct p *victim = &sched.ps[(first + i) % procs];
        struct g *g = victim != m->p ? steal_from(m, victim, now) : nullptr;
        if (g) {
            COUNT(m, steals);
            trace(m, TRACE_STEAL, g);
            return g;
        }
    }
    return nullptr;
}

struct g *m_steal(struct m *m)
{
    struct sharing *sharing = &m->p->sharing;
    uint64_t now = cpu_cycles();
    sharing_end(m, now);
    if (!m->spinning) {
        if (2 * load_relaxed(&sched.spinning_count) >= sched_other_busy_ps() ||
            sched_is_quiet(now)) {
            sharing->since = 0;
            return nullptr;
        }
        m->spinning = true;
        sched.spinning_count++;
    }

    uint64_t budget = max_u64(sharing->spin_budget, MIN_SPIN);
    for (uint64_t until = now + budget; now < until && sched_other_busy_ps();) {
        struct g *g = steal_from_any(m, now);
        if (g || (g = p_find_work(m, now))) {
            sharing->spin_budget = min_u64(2 * budget, MAX_SPIN);
            sharing_begin(m);
            return g;
        }
        if (look_at_rivals(m) == WAITS_FOR_OUR_CPU)
            break;
        for (uint64_t next_look = now + LOOK_INTERVAL; (now = cpu_cycles()) < next_look;)
            cpu_relax();
    }
    sharing->spin_budget = budget - budget / 4;
    if (sharing->since) /* it was woken for nothing */
        judge(false, now);
    sharing->since = 0;
    return nullptr;
}
