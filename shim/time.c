/* The sleep family, and the clocks that the vDSO answers with a system call. */
#include "shim.h"

#include <unistd.h>

static bool sleep_for(clockid_t clock, int flags, const struct timespec *time,
                      struct timespec *remaining, long *result)
{
    struct syscall call = {SYS_clock_nanosleep, {clock, flags, (long)time, (long)remaining}};
    return is_wait_clock(clock) && shim_call(sys_sleep, call, result);
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                           struct timespec *remaining)
{
    long result;
    return sleep_for(clock, flags, time, remaining, &result)
               ? (int)-result
               : NEXT(clock_nanosleep)(clock, flags, time, remaining);
}

EXPORT int nanosleep(const struct timespec *time, struct timespec *remaining)
{
    long result;
    return sleep_for(CLOCK_MONOTONIC, 0, time, remaining, &result)
               ? (int)with_errno(result)
               : NEXT(nanosleep)(time, remaining);
}

EXPORT int usleep(useconds_t microseconds)
{
    struct timespec time = time_to_timespec(microseconds * MICROSECOND);
    long result;
    return sleep_for(CLOCK_MONOTONIC, 0, &time, nullptr, &result) ? (int)with_errno(result)
                                                                  : NEXT(usleep)(microseconds);
}

EXPORT unsigned sleep(unsigned seconds)
{
    struct timespec time = {.tv_sec = seconds};
    long result;
    if (!sleep_for(CLOCK_MONOTONIC, 0, &time, &time, &result))
        return NEXT(sleep)((unsigned)time.tv_sec + (time.tv_nsec > 0));
    return with_errno(result) ? (unsigned)time.tv_sec : 0;
}

/* The vDSO cannot be patched, so its call would trap every time. */
static NOINLINE int read_cpu_clock(clockid_t clock, struct timespec *time)
{
    struct g *g = thread_slots.shim;
    if (!g || sys_is_filtered(g))
        return NEXT(clock_gettime)(clock, time);
    runtime_enter(g);
    return (int)with_errno(
        runtime_exit(g, sys_clock(g, &(struct syscall){SYS_clock_gettime, {clock, (long)time}})));
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (unlikely(clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID ||
                 clock == CLOCK_THREAD_CPUTIME_ID))
        return read_cpu_clock(clock, time);
    return NEXT(clock_gettime)(clock, time);
}
