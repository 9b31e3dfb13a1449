/* Sysmon: the M that needs no P. It watches the Ps (watch.c), receives the process's signals, and
 * starts and stops the scheduler.
 *
 * It runs on the process's first thread, which therefore keeps the state that the process began
 * with, and keeps /proc/self alive whichever Gs exit. */
#include "os/files.h"
#include "os/memory.h"
#include "os/options.h"
#include "os/syscall.h"
#include "sched/report.h"
#include "sched/sched.h"

#include <sched.h>
#include <sys/timerfd.h>

constexpr uint64_t SIGNAL_POLL_PERIOD = 8 * MILLISECOND;
constexpr uint64_t SHORT_SLICE = 100 * MICROSECOND;

RUN_STATE KEEP struct sched sched;

static RUN_STATE struct {
    _Atomic uint64_t wakes_at; /* by CLOCK_MONOTONIC */
    _Atomic bool signals_caught, trim_wanted, wall_clock_was_set;
    _Atomic(struct g *) retiring_g;
    uint64_t trim_at, report_at;
} sysmon;

bool sched_init(unsigned procs, const struct sched_hooks *hooks, uint64_t m_signal_mask)
{
    sched.procs = sched.procs_ever = sched.procs_wanted = sched.gomaxprocs = procs;
    sched.hooks = hooks;
    solo_init();
    sched.m_signal_mask = m_signal_mask;
    if (!(sched.ps = os_allocate((procs + MAX_RELIEF_PS) * sizeof *sched.ps)) || !g_table_init())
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
    struct scheduling_attributes attributes = {};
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
    if (!load_relaxed(&sysmon.trim_wanted) && !atomic_exchange(&sysmon.trim_wanted, true) &&
        sched.sysmon_asleep)
        m_wake(sched.sysmon);
}

/* The timer that tells of changes to the wall clock serves as the alarm too. */
bool sysmon_set_alarm(uint64_t span)
{
    struct itimerspec setting = {.it_value.tv_sec = INT64_MAX / SECOND};
    if (span != NEVER)
        setting.it_value = time_to_timespec(os_clock(CLOCK_REALTIME) + span);
    long error = os_call(SYS_timerfd_settime, os_own_fds[OWN_CLOCK_CHANGES],
                         TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &setting);
    if (error == -ECANCELED) {
        sysmon.wall_clock_was_set = true;
        m_wake(sched.sysmon);
    }
    return !error;
}

/* ---- The loop ---- */

static void wake_wall_clock_waiters(struct m *self)
{
    struct g *g;
    solo_forbid(self);
    FOR_EACH_G (g)
        if (g->waits_on_wall_clock)
            g_ready(self, g, false);
    solo_allow();
}

static void pass_signals_on(struct m *self)
{
    solo_forbid(self);
    sched.hooks->route_signals(self);
    solo_allow();
}

static void trim_memory(struct m *self, uint64_t now)
{
    solo_forbid(self);
    sysmon.trim_at = sched.hooks->trim_memory(now);
    solo_allow();
}

static void sleep_until(struct m *self, uint64_t deadline)
{
    struct pollfd *fds = self->watched;
    fds[0] = (struct pollfd){os_own_fds[OWN_SIGNALS], POLLIN, 0};
    fds[1] = (struct pollfd){os_own_fds[OWN_CLOCK_CHANGES], POLLIN, 0};
    __atomic_store_n(&fds[M_WATCHED_FDS].fd, -1, __ATOMIC_RELAXED);
    struct timespec timeout;
    struct syscall call = {
        SYS_ppoll, {(long)fds, COUNT_OF(self->watched), (long)os_timeout(deadline, &timeout)}};
    sysmon.wakes_at = deadline;
    /* ppoll refuses more descriptors than RLIMIT_NOFILE, which sandboxes set to 0. */
    if (m_sleep_in_call(self, &call) == -EINVAL) {
        m_sleep(self, min_u64(deadline, os_now() + SIGNAL_POLL_PERIOD));
        sysmon.signals_caught = true;
    }
    sysmon.wakes_at = NEVER;
    if (atomic_exchange(&sysmon.signals_caught, false) | (fds[0].revents & POLLIN))
        pass_signals_on(self);
    if (fds[1].revents & POLLIN)
        sysmon_set_alarm(NEVER);
    if (atomic_exchange(&sysmon.wall_clock_was_set, false))
        wake_wall_clock_waiters(self);
}

[[noreturn]] static void retire(struct m *self, struct g *g)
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
    unreachable();
}

void sched_retire(struct g *main)
{
    /* The M keeps its P and goes on to find that there is nothing to run. */
    sysmon.retiring_g = main;
    m_wake(sched.sysmon);
    g_switch_to_scheduler(main);
}

[[noreturn]] static void sysmon_main(void *argument)
{
    struct m *self = argument;
    m_begin(self);
    sysmon_set_alarm(NEVER);
    sched_enqueue_global(self, all_gs.main, &sched.runnable);
    /* With a short slice the kernel lets sysmon run as soon as it wakes, on a busy CPU too. */
    set_kernel_slice(SHORT_SLICE);
    sysmon.trim_at = NEVER;
    sysmon.report_at = options.schedtrace ? 0 : NEVER;
    for (;;) {
        if (sysmon.retiring_g)
            retire(self, sysmon.retiring_g);
        pin_serve_spawn();
        uint64_t now = os_now(), deadline = watch_ps(self, now);
        if (now >= sysmon.trim_at ||
            (sysmon.trim_at == NEVER && atomic_exchange(&sysmon.trim_wanted, false)))
            trim_memory(self, now);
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
