/* Sysmon: the M that needs no P. It preempts, retakes Ps from system calls, watches the timers
 * and descriptors of Ps that are too busy to, and receives the process's signals.
 *
 * It runs on the process's first thread, which therefore keeps the state that the process began
 * with, and keeps /proc/self alive whichever Gs exit. */
#include "os/files.h"
#include "os/memory.h"
#include "os/options.h"
#include "os/syscall.h"
#include "sched/netpoll.h"
#include "sched/report.h"
#include "sched/sched.h"
#include "sched/trace.h"

#include <poll.h>
#include <sched.h>
#include <sys/timerfd.h>

#define FAST_TICK (50 * MICROSECOND)
#define BUSY_TICK MILLISECOND
#define CALM_TICK (4 * MILLISECOND)
#define SLOW_TICK (8 * MILLISECOND)
#define SHORT_SLICE (100 * MICROSECOND)

RUN_STATE KEEP struct sched sched;

static RUN_STATE struct {
    _Atomic uint64_t wakes_at; /* by CLOCK_MONOTONIC */
    _Atomic bool signals_caught, trim_wanted;
    _Atomic(struct g *) retiring_g;
    uint64_t tick, activations, trim_at, report_at;
    uint32_t evictions, calm_looks;
    bool looks_again;
} sysmon;

bool sched_init(unsigned procs, const struct sched_hooks *hooks, uint64_t m_signal_mask)
{
    sched.procs = procs;
    sched.hooks = hooks;
    sched.m_signal_mask = m_signal_mask;
    if (!(sched.ps = os_allocate(procs * sizeof *sched.ps)) || !g_table_init())
        return false;
    for (uint32_t id = procs; id-- > 0;) {
        struct p *p = &sched.ps[id];
        p->id = id;
        timers_init(&p->timers);
        p->next_idle = sched.idle_ps;
        sched.idle_ps = p;
    }
    sched.idle_count = procs;
    return true;
}

/* ---- Its own priority ---- */

struct scheduling_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice, deadline, period;
};

static void set_kernel_slice(uint64_t slice)
{
    struct scheduling_attributes attributes = {0};
    if (os_call(SYS_sched_getattr, 0, &attributes, sizeof attributes) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.slice = slice;
    os_call(SYS_sched_setattr, 0, &attributes);
}

void sysmon_undo_priority(void)
{
    set_kernel_slice(0);
}

/* ---- Requests ---- */

void sysmon_report_signals(void)
{
    sysmon.signals_caught = true;
    m_wake(sched.sysmon);
}

void sysmon_watch(uint64_t deadline)
{
    /* Sysmon stores NEVER before it looks at the Ps, so it has seen this one or is woken. */
    atomic_thread_fence(memory_order_seq_cst);
    if (deadline != NEVER && deadline < load_relaxed(&sysmon.wakes_at))
        m_wake(sched.sysmon);
}

void sysmon_request_trim(void)
{
    if (!load_relaxed(&sysmon.trim_wanted))
        store_relaxed(&sysmon.trim_wanted, true);
}

/* ---- Watching the Ps ---- */

struct survey {
    uint64_t now, cycles;
    uint64_t next_timer; /* of the Ps that cannot watch their own */
    uint32_t stuck;      /* Ps that have been running one G for long */
    bool backlog, hurries, retook, gs_wait;
};

static void preempt(struct p *p)
{
    struct m *m = p->m;
    uint32_t state = m ? m->call_state : 0;
    struct g *g = m ? m->g : NULL;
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
    /* A call is slow if it is still the same at the next look, which comes soon if Gs wait. */
    uint32_t calls = load_relaxed(&p->calls);
    survey->hurries |= !runq_is_empty(&p->runq) || (sched.runnable.length && !sched.idle_count);
    bool is_new = calls != p->calls_seen && !options.shuffle;
    p->calls_seen = calls;
    if (is_new || !atomic_compare_exchange_strong(&p->in_call, &m, NULL))
        return false;
    COUNT(self, handoffs);
    trace_on(p, TRACE_RETAKE, m->g);
    survey->retook = true;
    p_hand_off(self, p);
    return true;
}

static void inspect(struct m *self, struct p *p, struct survey *survey)
{
    if (p->status == P_IDLE && sched.needs_m)
        p_run_timers(self, p, survey->now);
    if (p->status == P_IDLE || retake(self, p, survey))
        return;
    struct m *m = load_acquire(&p->m);
    struct g *g = m ? m->g : NULL;
    if (!g)
        return;
    uint64_t running = os_elapsed(load_relaxed(&p->run_started), survey->cycles);
    bool stuck = running > LONG_BURST;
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
        struct m *m = p->status == P_RUNNING ? load_acquire(&p->m) : NULL;
        struct g *g = m ? m->g : NULL;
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
    uint32_t blocked = 0, skip = sysmon.evictions++;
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

/* Each look takes a CPU from some M. While the Ps only compute, it is needed only to end slices. */
static uint64_t longest_tick(const struct survey *survey, bool unpolled)
{
    enum {
        CALM_LOOKS = 8
    };
    uint32_t busy = sched.procs - sched.idle_count;
    bool is_calm = busy && survey->stuck >= busy && !unpolled && !survey->retook &&
                   !survey->gs_wait && (!survey->backlog || sched_has_retreated(survey->cycles));
    sysmon.calm_looks = is_calm ? min_u64(sysmon.calm_looks + 1, CALM_LOOKS) : 0;
    if (sched.needs_m)
        return BUSY_TICK;
    return !busy ? SLOW_TICK : sysmon.calm_looks == CALM_LOOKS ? CALM_TICK : BUSY_TICK;
}

/* Returns when to look again. */
static uint64_t watch_ps(struct m *self, uint64_t now)
{
    struct survey survey = {.now = now, .cycles = cpu_cycles(), .next_timer = NEVER};
    FOR_EACH_P (p)
        inspect(self, p, &survey);
    bool unpolled = (survey.stuck || sched.needs_m) && sched.polls && !sched.polling_count;
    if (sched.needs_m && !sched_restart_idle_ps(self) && sched.idle_count == sched.procs)
        evict_a_blocked_m();
    if (unpolled && (!sched.idle_count || sched.needs_m))
        netpoll(self);
    if (sched.idle_count && !sched.needs_m && !options.shuffle) {
        if ((survey.backlog || unpolled || sched.runnable.length ||
             (sched.hogs.length && survey.stuck)) &&
            !sched.spinning_count)
            sched_wake_p(self, survey.backlog);
    } else {
        preempt_for_waiting_gs(&survey);
    }

    uint64_t longest = longest_tick(&survey, unpolled);
    bool all_idle = sched.idle_count == sched.procs && !sched.needs_m;
    sysmon.tick = (survey.retook && survey.hurries) || (options.shuffle && !all_idle)
                      ? FAST_TICK
                      : min_u64(2 * sysmon.tick, longest);
    sysmon.looks_again = survey.hurries && !sysmon.looks_again;
    lock_take(&sched.lock, RANK_SCHED);
    sched.sysmon_asleep = sched.idle_count == sched.procs && !sched.needs_m &&
                          sched.activations == sysmon.activations;
    sysmon.activations = sched.activations;
    bool asleep = sched.sysmon_asleep;
    lock_drop(&sched.lock, RANK_SCHED);
    if (asleep) {
        sysmon.tick = BUSY_TICK;
        sysmon.calm_looks = 0;
    }
    return asleep
               ? NEVER
               : min_u64(now + (sysmon.looks_again ? FAST_TICK : sysmon.tick), survey.next_timer);
}

/* ---- The loop ---- */

static void watch_wall_clock(void)
{
    static const struct itimerspec never = {.it_value.tv_sec = INT64_MAX / SECOND};
    os_call(SYS_timerfd_settime, os_own_fds[OWN_CLOCK_CHANGES],
            TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never);
}

static void wall_clock_was_set(struct m *self)
{
    uint64_t count;
    struct g *g;
    os_call(SYS_read, os_own_fds[OWN_CLOCK_CHANGES], &count, sizeof count);
    watch_wall_clock();
    FOR_EACH_G (g)
        if (g->waits_on_wall_clock)
            g_ready(self, g, false);
}

static void sleep_until(struct m *self, uint64_t deadline)
{
    struct pollfd fds[] = {{os_own_fds[OWN_SIGNALS], POLLIN, 0},
                           {os_own_fds[OWN_CLOCK_CHANGES], POLLIN, 0}};
    struct timespec timeout;
    struct syscall call = {SYS_ppoll,
                           {(long)fds, COUNT_OF(fds), (long)os_timeout(deadline, &timeout)}};
    sysmon.wakes_at = deadline;
    /* ppoll refuses more descriptors than RLIMIT_NOFILE, which sandboxes set to 0. */
    if (m_sleep_in_call(self, &call) == -EINVAL) {
        m_sleep(self, min_u64(deadline, os_now() + SLOW_TICK));
        sysmon.signals_caught = true;
    }
    sysmon.wakes_at = NEVER;
    if (atomic_exchange(&sysmon.signals_caught, false) | (fds[0].revents & POLLIN))
        sched.hooks->route_signals(self);
    if (fds[1].revents & POLLIN && fds[1].fd == os_own_fds[OWN_CLOCK_CHANGES])
        wall_clock_was_set(self);
}

static _Noreturn void retire(struct m *self, struct g *g)
{
    lock_take(&m_list_lock, RANK_M_LIST);
    sched.retiring = true;
    lock_drop(&m_list_lock, RANK_M_LIST);
    FOR_EACH_M (m) {
        /* A thread counts for unshare until it is reaped, which is after its tid is cleared. */
        for (unsigned round = 0; m != self && m->last_tid > 0 &&
                                 (m->tid || os_call(SYS_tgkill, os_pid, m->last_tid, 0) == 0);
             round++) {
            m_wake(m);
            os_back_off(round);
        }
    }
    sysmon_undo_priority();
    g->cpu.core = &self->core;
    cpu_switch(&self->g0, &g->cpu);
    __builtin_unreachable();
}

void sched_retire(struct g *main)
{
    /* The M keeps its P and goes on to find that there is nothing to run. */
    sysmon.retiring_g = main;
    m_wake(sched.sysmon);
    g_switch_to_scheduler(main);
}

static _Noreturn void sysmon_main(void *argument)
{
    struct m *self = argument;
    m_begin(self);
    watch_wall_clock();
    sched_enqueue_global(self, all_gs.main, &sched.runnable);
    /* With a short slice the kernel lets sysmon run as soon as it wakes, on a busy CPU too. */
    set_kernel_slice(SHORT_SLICE);
    sysmon.tick = BUSY_TICK;
    sysmon.trim_at = NEVER;
    sysmon.report_at = options.schedtrace ? 0 : NEVER;
    for (;;) {
        if (sysmon.retiring_g)
            retire(self, sysmon.retiring_g);
        pin_serve_spawn();
        uint64_t now = os_now(), deadline = watch_ps(self, now);
        if (now >= sysmon.trim_at ||
            (sysmon.trim_at == NEVER && atomic_exchange(&sysmon.trim_wanted, false)))
            sysmon.trim_at = sched.hooks->trim_memory(now);
        if (now >= sysmon.report_at) {
            report_schedule(now);
            sysmon.report_at = now + options.schedtrace * MILLISECOND;
        }
        sleep_until(self, min_u64(deadline, min_u64(sysmon.trim_at, sysmon.report_at)));
    }
}

bool sched_prepare(void)
{
    long clock_changes = os_call(SYS_timerfd_create, CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (!os_own(OWN_CLOCK_CHANGES, clock_changes) || !(sched.sysmon = m_adopt(sysmon_main)))
        return false;
    /* The first M is made now, while failing still means that the program can stay native. */
    return sched_add_idle_m();
}

void sched_start(struct g *main)
{
    main->cpu.on_cpu = true;
    cpu_switch(&main->cpu, &sched.sysmon->g0);
}
