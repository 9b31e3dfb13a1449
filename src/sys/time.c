/* Sleeping, yielding, and the clocks of threads. */
#include "signal/signal.h"
#include "sys/sys.h"

#include <sys/resource.h>

long sys_read_timeout(long address, uint64_t *time)
{
    struct timespec value;
    *time = NEVER;
    if (!address)
        return 0;
    if (!user_copy(&value, (void *)address, sizeof value))
        return -EFAULT;
    if (value.tv_sec < 0 || !timespec_is_normal(&value))
        return -EINVAL;
    *time = time_from_timespec(&value);
    return 0;
}

int32_t clock_tid(const struct g *g, clockid_t clock)
{
    if (clock == CLOCK_THREAD_CPUTIME_ID)
        return g->tid;
    if (clock >= 0 || !(clock & CPU_CLOCK_OF_THREAD) || (clock & 3) > CPU_CLOCK_EXACT)
        return -1;
    int32_t tid = ~(clock >> CPU_CLOCK_BITS);
    return tid ? tid : g->tid;
}

/* Another G's CPU time grows no faster than real time, so this never oversleeps. */
static long sleep_on_cpu_clock(struct g *g, int32_t tid, uint64_t *time, bool absolute)
{
    struct g *target = g_find(tid);
    if (!target || target == g)
        return -EINVAL;
    uint64_t end = absolute ? *time : time_add(g_cpu_time(target), *time);
    while ((*time = os_elapsed(g_cpu_time(target), end)) && target->tid == tid)
        if (deadline_sleep(g, WAIT_SLEEP, deadline_after(*time)) == WAIT_INTERRUPTED)
            return -ERESTARTNOHAND;
    return 0;
}

long sys_sleep(struct g *g, const struct syscall *call)
{
    bool has_clock = call->number == SYS_clock_nanosleep;
    clockid_t clock = has_clock ? (clockid_t)call->arg[0] : CLOCK_MONOTONIC;
    bool absolute = has_clock && call->arg[1] & TIMER_ABSTIME;
    long request = call->arg[has_clock ? 2 : 0], remaining = call->arg[has_clock ? 3 : 1];
    int32_t tid = clock < 0 ? clock_tid(g, clock) : -1;
    bool counts_cpu_time = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID;
    if (tid < 0 && ((clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) ||
                    (g_m(g)->is_pinned && sys_needs_original_calls(g))))
        return absolute || counts_cpu_time ? g_blocking_call(g, call)
                                           : sys_blocks_for_span(g, call, has_clock ? 2 : 0);

    uint64_t time;
    long result = request ? sys_read_timeout(request, &time) : -EFAULT;
    if (result)
        return result;
    if (tid >= 0) {
        result = sleep_on_cpu_clock(g, tid, &time, absolute);
    } else {
        struct deadline deadline =
            absolute ? (struct deadline){time, clock == CLOCK_REALTIME} : deadline_after(time);
        if (likely(deadline_sleep(g, WAIT_SLEEP, deadline) == WAIT_TIMED_OUT))
            return 0;
        result = -ERESTARTNOHAND;
        time = deadline_remaining(deadline);
    }
    struct timespec left = time_to_timespec(time);
    if (result == -ERESTARTNOHAND && remaining && !absolute &&
        !user_copy((void *)remaining, &left, sizeof left))
        return -EFAULT;
    return result;
}

long sys_sched_yield(struct g *g, const struct syscall *call)
{
    enum {
        YIELDS_PER_CALL = 8
    };
    p_note_yield(g_m(g)->p);
    /* With no other G to run, what the caller waits for may need this CPU. */
    if (g_yield(g) || (!g_m(g)->is_pinned && g->idle_yields++ % YIELDS_PER_CALL))
        return 0;
    return os_forward(call);
}

long sys_clock(struct g *g, const struct syscall *call)
{
    int32_t tid = clock_tid(g, (clockid_t)call->arg[0]);
    if (tid < 0)
        return os_forward(call);
    struct g *target = g_find(tid);
    if (!target)
        return -EINVAL;
    if (call->number != SYS_clock_gettime)
        return os_call(call->number, thread_cpu_clock(0), call->arg[1]);
    struct timespec time = time_to_timespec(g_cpu_time(target));
    return user_copy((void *)call->arg[1], &time, sizeof time) ? 0 : -EFAULT;
}

static struct timeval to_timeval(uint64_t microseconds)
{
    return (struct timeval){(time_t)(microseconds / 1000000), (long)(microseconds % 1000000)};
}

long sys_getrusage(struct g *g, const struct syscall *call)
{
    if ((int)call->arg[0] != RUSAGE_THREAD)
        return os_forward(call);
    /* The kernel does not know how one G's time divides, so all of it counts as user time. */
    struct rusage usage = {};
    os_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    usage = (struct rusage){.ru_utime = to_timeval(g_cpu_time(g) / MICROSECOND),
                            .ru_maxrss = usage.ru_maxrss,
                            .ru_nvcsw = g->wakes};
    return user_copy((void *)call->arg[1], &usage, sizeof usage) ? 0 : -EFAULT;
}
