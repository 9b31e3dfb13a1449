#include "harness.h"

long clock_ns(clockid_t clock)
{
    struct timespec time;
    OK(clock_gettime(clock, &time));
    return time.tv_sec * SECOND + time.tv_nsec;
}

long now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static struct timespec from_ns(long ns)
{
    return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}

struct timespec duration(long ms)
{
    return from_ns(ms * MS);
}

struct timespec deadline(clockid_t clock, long ms)
{
    return from_ns(clock_ns(clock) + ms * MS);
}

bool has_passed(clockid_t clock, struct timespec time)
{
    return clock_ns(clock) >= time.tv_sec * SECOND + time.tv_nsec;
}

void nap(long ms)
{
    struct timespec left = duration(ms);
    while (nanosleep(&left, &left) != 0)
        CHECK_EQ(errno, EINTR);
}

void burn_cpu(long ms)
{
    long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}
