/* Time. Deadlines are nanoseconds of CLOCK_MONOTONIC; the scheduler's heuristics use cycles. */
#pragma once

#include "cpu/cpu.h"

#include <time.h>

/* Heuristics need the right order of magnitude, not a calibration. */
#define CYCLES_IN_MICROSECONDS(count) ((uint64_t)((count) * 2500))

void os_clock_init(void);
/* Reads a clock; NEVER if there is no such clock. */
uint64_t os_clock(clockid_t clock);
uint64_t os_cycles_to_time(uint64_t cycles);
uint64_t os_time_to_cycles(uint64_t time);

/* The time between readings that may come from different CPUs. */
static inline uint64_t os_elapsed(uint64_t since, uint64_t now)
{
    return now > since ? now - since : 0;
}

/* A CPU clock's id is the complement of a tid, shifted past these bits. */
enum {
    CPU_CLOCK_BITS = 3,
    CPU_CLOCK_OF_THREAD = 4,
    CPU_CLOCK_EXACT = 2
};

static inline clockid_t thread_cpu_clock(int32_t tid)
{
    return (clockid_t)(~(uint32_t)tid << CPU_CLOCK_BITS | CPU_CLOCK_OF_THREAD | CPU_CLOCK_EXACT);
}

static inline uint64_t os_now(void)
{
    return os_clock(CLOCK_MONOTONIC);
}

static inline uint64_t time_add(uint64_t a, uint64_t b)
{
    return a + b < a ? NEVER : a + b;
}

/* Stops at 0 and at NEVER. */
static inline uint64_t time_shift(uint64_t time, int64_t by)
{
    return by < 0 ? os_elapsed(-by, time) : time_add(time, by);
}

static inline bool timespec_is_normal(const struct timespec *time)
{
    return (uint64_t)time->tv_nsec < SECOND;
}

/* A negative time becomes 0, and one beyond 500 years NEVER. */
static inline uint64_t time_from_timespec(const struct timespec *time)
{
    if (time->tv_sec < 0)
        return 0;
    return (uint64_t)time->tv_sec >= NEVER / SECOND ? NEVER : time->tv_sec * SECOND + time->tv_nsec;
}

static inline struct timespec time_to_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

/* The timeout argument of a call that is to end at the deadline. */
static inline struct timespec *os_timeout(uint64_t deadline, struct timespec *storage)
{
    if (deadline == NEVER)
        return nullptr;
    *storage = time_to_timespec(os_elapsed(os_now(), deadline));
    return storage;
}
