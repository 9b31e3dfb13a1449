/* POSIX timers. One that counts a thread's CPU time, or signals a thread, needs a kernel thread. */
#include "os/memory.h"
#include "signal/signal.h"
#include "sys/sys.h"

/* A timer on the CPU clock of a G's M. The program gives it absolute times by the G's clock. */
struct cpu_timer {
    struct cpu_timer *next;
    int id;
    int64_t clock_lead;
};

static RUN_STATE struct {
    struct lock lock;
    struct cpu_timer *first;
    _Atomic bool has_had_any;
    struct pool pool;
} cpu_timers;

static long create_cpu_timer(const struct syscall *call, int64_t clock_lead)
{
    struct cpu_timer *timer = pool_take(&cpu_timers.pool, sizeof *timer);
    if (!timer)
        return -EAGAIN;
    long result = os_forward(call);
    if (result != 0 || !user_copy(&timer->id, (void *)call->arg[2], sizeof timer->id)) {
        pool_give(&cpu_timers.pool, timer);
        return result;
    }
    timer->clock_lead = clock_lead;
    lock_take(&cpu_timers.lock, RANK_TIMER_CLOCKS);
    timer->next = cpu_timers.first;
    cpu_timers.first = timer;
    cpu_timers.has_had_any = true;
    lock_drop(&cpu_timers.lock, RANK_TIMER_CLOCKS);
    return 0;
}

/* Returns 0 for a timer on any other clock. */
static int64_t look_up_clock_lead(int id, bool forgets)
{
    if (!cpu_timers.has_had_any)
        return 0;
    lock_take(&cpu_timers.lock, RANK_TIMER_CLOCKS);
    struct cpu_timer **link = &cpu_timers.first;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    struct cpu_timer *timer = *link;
    int64_t lead = timer ? timer->clock_lead : 0;
    if (timer && forgets) {
        *link = timer->next;
        pool_give(&cpu_timers.pool, timer);
    }
    lock_drop(&cpu_timers.lock, RANK_TIMER_CLOCKS);
    return lead;
}

long sys_timer_create(struct g *g, const struct syscall *call)
{
    struct syscall real = *call;
    struct sigevent event;
    int64_t clock_lead = 0;
    int32_t tid = clock_tid(g, (clockid_t)call->arg[0]);
    if (tid >= 0) {
        struct g *target = g_find(tid);
        struct m *m = target ? g_pin(g, target, PIN_ALONE) : nullptr;
        if (!m)
            return target ? -EAGAIN : -EINVAL;
        real.arg[0] = thread_cpu_clock(m->tid);
        clock_lead = g_follow_clock_of(target, m);
    }
    if (call->arg[1] && user_copy(&event, (void *)call->arg[1], sizeof event) &&
        event.sigev_notify == SIGEV_THREAD_ID) {
        struct g *target = g_find(event._sigev_un._tid);
        if (!target || event.sigev_signo < 1 || event.sigev_signo > SIGNAL_LIMIT)
            return -EINVAL;
        struct m *m = signal_aim(g, target, SIGNAL_BIT(event.sigev_signo));
        if (!m)
            return -EAGAIN;
        event._sigev_un._tid = m->tid;
        real.arg[1] = (long)&event;
    }
    return tid >= 0 ? create_cpu_timer(&real, clock_lead) : os_forward(&real);
}

long sys_timer_settime(struct g *, const struct syscall *call)
{
    struct syscall real = *call;
    struct itimerspec setting;
    uint64_t time;
    int64_t lead = call->arg[1] & TIMER_ABSTIME ? look_up_clock_lead((int)call->arg[0], false) : 0;
    if (lead && user_copy(&setting, (void *)call->arg[2], sizeof setting) &&
        sys_read_timeout(call->arg[2] + offsetof(struct itimerspec, it_value), &time) == 0 &&
        time) {
        time = time_shift(time, -lead);
        setting.it_value = time_to_timespec(max_u64(time, 1)); /* 0 would disarm it */
        real.arg[2] = (long)&setting;
    }
    return os_forward(&real);
}

long sys_timer_delete(struct g *, const struct syscall *call)
{
    /* Beforehand: afterwards the id may already be a new timer's. */
    look_up_clock_lead((int)call->arg[0], true);
    return os_forward(call);
}
