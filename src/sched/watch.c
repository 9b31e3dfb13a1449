/* One look of sysmon's at the Ps: it preempts, retakes Ps from system calls, shares a backlog, and
 * minds the timers and descriptors of Ps that are too busy to. */
#include "os/options.h"
#include "sched/netpoll.h"
#include "sched/sched.h"
#include "sched/trace.h"

constexpr uint64_t FAST_TICK = 50 * MICROSECOND;
constexpr uint64_t BUSY_TICK = MILLISECOND;
constexpr uint64_t CALM_TICK = 4 * MILLISECOND;
constexpr uint64_t SLOW_TICK = 8 * MILLISECOND;
#define POLL_OVERDUE CYCLES_IN_MICROSECONDS(2000)

static RUN_STATE struct {
    uint64_t tick;
    uint32_t evictions, calm_looks;
    bool looks_again;
} watch;

struct survey {
    uint64_t now, cycles;
    uint64_t next_timer;   /* of the Ps that cannot watch their own */
    uint64_t orphan_timer; /* of those that are out of service */
    uint32_t stuck;        /* Ps that have been running one G for long */
    bool backlog, hurries, retook, gs_wait;
};

static void preempt(struct p *p)
{
    struct m *m = p->m;
    uint32_t state = m ? m->call_state : 0;
    struct g *g = m ? m->g : nullptr;
    if (!g)
        return;
    g->cpu.attention |= ATTEND_PREEMPT;
    if (!(state & (CALL_FOR_G | CALL_IDLE)))
        m_kick(m, state);
}

static bool retake(struct m *self, struct p *p, struct survey *survey)
{
    struct m *m = load_acquire(&p->in_call);
    if (!m)
        return false;
    /* A call is slow if it is still the same at the next look, which comes soon if Gs wait
     * and no relief Ps see to them. */
    uint32_t calls = load_relaxed(&p->calls);
    survey->hurries |= sched.procs == sched.gomaxprocs &&
                       (!runq_is_empty(&p->runq) || (sched.runnable.length && !sched.idle_count));
    bool is_new = calls != p->calls_seen && !options.shuffle;
    p->calls_seen = calls;
    if (is_new || !atomic_compare_exchange_strong(&p->in_call, &m, nullptr))
        return false;
    COUNT(self, handoffs);
    trace_on(p, TRACE_RETAKE, m->g);
    survey->retook = true;
    p_hand_off(self, p);
    return true;
}

static void inspect(struct m *self, struct p *p, struct survey *survey)
{
    if (p->status == P_OFF) {
        p_run_timers(self, p, survey->now);
        survey->orphan_timer = min_u64(survey->orphan_timer, p->timers.earliest);
        return;
    }
    if (p->status == P_IDLE && sched.needs_m)
        p_run_timers(self, p, survey->now);
    if (p->status == P_IDLE || retake(self, p, survey))
        return;
    struct m *m = load_acquire(&p->m);
    struct g *g = m ? m->g : nullptr;
    if (!g)
        return;
    uint64_t running = os_elapsed(load_relaxed(&p->run_started), survey->cycles);
    bool stuck = running > LONG_BURST;
    /* To go out of service, or to take a sample. */
    if (p_is_surplus(p) || (sched.procs > sched.gomaxprocs && running > TIME_SLICE &&
                            os_elapsed(load_relaxed(&p->sampled_at), survey->cycles) > TIME_SLICE))
        preempt(p);
    if (stuck && load_relaxed(&g->burst) < running)
        store_relaxed(&g->burst, min_u64(running, TIME_SLICE));
    if (load_relaxed(&g->burst) > LONG_BURST) {
        p_run_timers(self, p, survey->now);
        survey->next_timer = min_u64(survey->next_timer, p->timers.earliest);
    }
    survey->stuck += stuck;
    if (stuck ? !runq_is_empty(&p->runq)
              : runq_length(&p->runq) > 0 && !sched_is_quiet(survey->cycles))
        survey->backlog = true;
    uint32_t state = m->call_state;
    if (g->cpu.attention && stuck && !(state & (CALL_FOR_G | CALL_IDLE)))
        m_kick(m, state);
}

static void preempt_for_waiting_gs(struct survey *survey)
{
    uint32_t woken = sched.runnable.length, hogs = sched.hogs.length;
    FOR_EACH_P (p) {
        struct m *m = p->status == P_RUNNING ? load_acquire(&p->m) : nullptr;
        struct g *g = m ? m->g : nullptr;
        if (!g)
            continue;
        uint64_t running = os_elapsed(load_relaxed(&p->run_started), survey->cycles);
        bool past_grace = running >= load_relaxed(&g->grace);
        survey->gs_wait |= woken || !runq_is_empty(&p->runq);
        if (options.shuffle || (past_grace && !runq_is_empty(&p->runq))) {
            preempt(p);
        } else if (past_grace && woken) {
            woken--;
            preempt(p);
        } else if (running >= TIME_SLICE && hogs) {
            hogs--;
            preempt(p);
        }
    }
}

/* With no M to be had, one that is blocked must leave its call and run other Gs for a while. */
static void evict_a_blocked_m(void)
{
    uint32_t blocked = 0, skip = watch.evictions++;
    FOR_EACH_M (m)
        blocked += !m->is_pinned && m->call_state & CALL_FOR_G;
    FOR_EACH_M (m) {
        uint32_t state = m->call_state;
        if (blocked && !m->is_pinned && state & CALL_FOR_G && skip-- % blocked == 0) {
            m->evicted = true;
            m_kick(m, state);
            return;
        }
    }
}

/* Each look takes a CPU from some M. While the Ps only compute, or do best as one, few are needed.
 */
static uint64_t longest_tick(const struct survey *survey, bool unpolled)
{
    enum {
        CALM_LOOKS = 8
    };
    uint32_t busy = sched.procs - sched.idle_count;
    bool is_calm =
        busy && !unpolled && !survey->retook && !survey->gs_wait &&
        ((survey->stuck >= busy && !survey->backlog) || sched_has_retreated(survey->cycles));
    watch.calm_looks = is_calm ? min_u64(watch.calm_looks + 1, CALM_LOOKS) : 0;
    if (sched.needs_m || sched.procs > sched.gomaxprocs)
        return BUSY_TICK;
    return !busy ? SLOW_TICK : watch.calm_looks == CALM_LOOKS ? CALM_TICK : BUSY_TICK;
}

uint64_t watch_ps(struct m *self, uint64_t now)
{
    struct survey survey = {
        .now = now, .cycles = cpu_cycles(), .next_timer = NEVER, .orphan_timer = NEVER};
    uint64_t polled_at = 0;
    relief_adjust(self, survey.cycles);
    FOR_EACH_P (p) {
        inspect(self, p, &survey);
        polled_at = max_u64(polled_at, load_relaxed(&p->polled_at));
    }
    /* Ps that only pass from one pinned M or blocking call to the next never poll. */
    bool unpolled =
        (survey.stuck || sched.needs_m || os_elapsed(polled_at, survey.cycles) > POLL_OVERDUE) &&
        sched.polls && !sched.polling_count;
    if (sched.needs_m && !sched_restart_idle_ps(self) && sched.idle_count == sched.procs)
        evict_a_blocked_m();
    if (unpolled && (!sched.idle_count || sched.needs_m))
        netpoll(self);
    bool has_idle_p = sched.idle_count && !sched.needs_m;
    if (has_idle_p && !sched.spinning_count &&
        (survey.backlog || unpolled || sched.runnable.length ||
         (sched.hogs.length && survey.stuck)))
        sched_wake_p(self, survey.backlog);
    if (!has_idle_p || options.shuffle)
        preempt_for_waiting_gs(&survey);

    uint64_t longest = longest_tick(&survey, unpolled);
    bool all_idle = sched.idle_count == sched.procs && !sched.needs_m;
    watch.tick = (survey.retook && survey.hurries) || (options.shuffle && !all_idle)
                     ? FAST_TICK
                     : min_u64(watch.tick ? 2 * watch.tick : BUSY_TICK, longest);
    watch.looks_again = survey.hurries && !watch.looks_again;
    bool asleep = rest_lets_sysmon_sleep(watch.tick == SLOW_TICK);
    if (asleep) {
        watch.tick = BUSY_TICK;
        watch.calm_looks = 0;
    }
    uint64_t next_look = now + (watch.looks_again ? FAST_TICK : watch.tick);
    return min_u64(asleep ? NEVER : min_u64(next_look, survey.next_timer), survey.orphan_timer);
}
