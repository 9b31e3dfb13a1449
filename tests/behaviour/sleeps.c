/* The sleep family. */
#include "harness/harness.h"

#include <threads.h>

static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME, CLOCK_TAI};

static void sleep_every_way(void)
{
    const struct timespec request = duration(3);
    TAKES_AT_LEAST(3, ZERO(usleep(3000)));
    TAKES_AT_LEAST(3, ZERO(nanosleep(&request, nullptr)));
    TAKES_AT_LEAST(3, ZERO(thrd_sleep(&request, nullptr)));
    TAKES_AT_LEAST(3, ZERO(syscall(SYS_nanosleep, &request, nullptr)));
    TAKES_AT_LEAST(3, ZERO(RAW(SYS_nanosleep, &request)));
    for (int i = 0; i < LENGTH(clocks); i++) {
        TAKES_AT_LEAST(3, ZERO(clock_nanosleep(clocks[i], 0, &request, nullptr)));
        struct timespec limit = deadline(clocks[i], 3);
        ZERO(clock_nanosleep(clocks[i], TIMER_ABSTIME, &limit, nullptr));
        CHECK(has_passed(clocks[i], limit));
    }
}

CASE(never_end_early)
{
    run_team(8, sleep_every_way);
}

CASE(end_while_every_p_is_busy)
{
    Team spinners = start_spinners(4);
    sleep_every_way();
    stop_spinners(spinners);
}

static atomic_long sleepers;

static void sleep_for_microseconds(void)
{
    long ns = ++sleepers * 3001;
    for (int round = 0; round < 20; round++) {
        long began = now_ns();
        ZERO(nanosleep(&(struct timespec){0, ns}, nullptr));
        CHECK_GE(now_ns() - began, ns);
    }
}

CASE(many_short_timers)
{
    run_team(300, sleep_for_microseconds);
}

CASE(zero_past_and_invalid_times)
{
    ZERO(sleep(0));
    ZERO(usleep(0));
    ZERO(nanosleep(&(struct timespec){0, 0}, nullptr));
    ZERO(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){1, 0}, nullptr));
    FAILS_WITH(EINVAL, nanosleep(&(struct timespec){0, SECOND}, nullptr));
    FAILS_WITH(EINVAL, nanosleep(&(struct timespec){0, -1}, nullptr));
    FAILS_WITH(EINVAL, nanosleep(&(struct timespec){-1, 0}, nullptr));
    const struct timespec instant = {0, 1};
    errno = 0;
    CHECK_EQ(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &instant, nullptr), EINVAL);
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &instant, nullptr), ENOTSUP);
    CHECK_EQ(clock_nanosleep(1000, 0, &instant, nullptr), EINVAL);
    CHECK_EQ(errno, 0);
}

static void sleep_until_the_end_of_time(void)
{
    FAIL("woke with %d", nanosleep(&(struct timespec){INT64_MAX, SECOND - 1}, nullptr));
}

CASE(longest_sleep_does_not_overflow)
{
    CHECK_EQ(pthread_tryjoin_np(start_blocked(sleep_until_the_end_of_time), nullptr), EBUSY);
}

CASE(on_the_process_cpu_clock)
{
    Team spinners = start_spinners(1);
    struct timespec limit = deadline(CLOCK_PROCESS_CPUTIME_ID, BRIEF_MS);
    ZERO(clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, TIMER_ABSTIME, &limit, nullptr));
    CHECK(has_passed(CLOCK_PROCESS_CPUTIME_ID, limit));
    stop_spinners(spinners);
}
