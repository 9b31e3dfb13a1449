// Checks, clocks and checkable work, for all workloads.
#include "workloads.h"

#include <errno.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHURN_MULTIPLIER UINT64_C(6364136223846793005)
#define CHURN_INCREMENT UINT64_C(1442695040888963407)

void fail_check(const char *condition, const char *file, int line)
{
    fprintf(stderr, "wrong result: %s:%d: %s\n", basename(file), line, condition);
    _exit(EXIT_FAILURE);
}

long must_succeed(long result, const char *call)
{
    if (result < 0)
        error(EXIT_FAILURE, errno, "%s", call);
    return result;
}

void must_be_zero(int code, const char *call)
{
    if (code != 0)
        error(EXIT_FAILURE, code, "%s", call);
}

void *allocate(size_t count, size_t size)
{
    void *memory;
    MUST_PTHREAD(posix_memalign(&memory, CACHE_LINE, count * size));
    return memset(memory, 0, count * size);
}

void print_figure(const char *key, double value, const char *unit)
{
    printf("%s: %.2f %s\n", key, value, unit);
}

long status_field(const char *path, const char *name)
{
    FILE *status = fopen(path, "r");
    CHECK(status);
    char line[256];
    size_t length = strlen(name);
    do
        CHECK(fgets(line, sizeof line, status));
    while (strncmp(line, name, length) != 0 || line[length] != ':');
    fclose(status);
    return strtol(line + length + 1, nullptr, 10);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec to_timespec(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t process_cpu_time(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_for(int64_t nanoseconds)
{
    struct timespec left = to_timespec(nanoseconds);
    while (nanosleep(&left, &left) != 0)
        CHECK(errno == EINTR); // a profiler's signal
}

struct timespec deadline_after(int64_t nanoseconds)
{
    return to_timespec(read_clock(CLOCK_REALTIME) + nanoseconds);
}

uint64_t churn(uint64_t state, uint64_t steps)
{
    while (steps-- > 0) {
        state = state * CHURN_MULTIPLIER + CHURN_INCREMENT;
        __asm__ volatile("" : "+r"(state)); // keeps the compiler from merging steps
    }
    return state;
}

uint64_t churn_result(uint64_t state, uint64_t steps)
{
    uint64_t multiplier = CHURN_MULTIPLIER, increment = CHURN_INCREMENT;
    for (; steps > 0; steps /= 2) {
        if (steps % 2)
            state = state * multiplier + increment;
        increment *= multiplier + 1;
        multiplier *= multiplier;
    }
    return state;
}

// Jobs are counted in steps, since two threads that watched the clock could share a core for free.
uint64_t churn_steps_in(int64_t nanoseconds)
{
    const int64_t sample_steps = 50000;
    int64_t fastest = INT64_MAX;
    for (int trial = 0; trial < 100; trial++) {
        int64_t start = now();
        churn(trial, sample_steps);
        int64_t elapsed = now() - start;
        if (elapsed < fastest)
            fastest = elapsed;
    }
    return nanoseconds * sample_steps / fastest;
}
