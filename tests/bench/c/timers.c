// What sleeping costs, and how late it ends.
#include "team.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define SPINNER_STEPS 1000

static void sleep_repeatedly(struct worker *self)
{
    int64_t period = self->size * MICROSECOND;
    for (int64_t start = now(); team_running(); count_operation(self)) {
        sleep_for(period);
        int64_t end = now();
        CHECK(end - start >= period);
        start = end;
    }
}

static void run_sleep(int threads, long microseconds)
{
    print_figure("cpu", team_run(threads, microseconds, sleep_repeatedly).cpu, "ns per sleep");
}

static void time_out_repeatedly(struct worker *self)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (; team_running(); count_operation(self)) {
        struct timespec deadline = deadline_after(self->size * MICROSECOND);
        int outcome;
        do
            outcome = pthread_cond_timedwait(&never, &lock, &deadline);
        while (outcome == 0);
        CHECK(outcome == ETIMEDOUT);
    }
    pthread_mutex_unlock(&lock);
}

static void run_timeout(int threads, long microseconds)
{
    print_figure("cpu", team_run(threads, microseconds, time_out_repeatedly).cpu, "ns per timeout");
}

static struct {
    int64_t *samples;
    size_t count, capacity;
} lateness;

static void sleep_or_spin(struct worker *self)
{
    if (self->index > 0) {
        for (; team_running(); count_operation(self))
            churn(0, SPINNER_STEPS);
        return;
    }
    int64_t period = self->size * MICROSECOND;
    do {
        int64_t start = now();
        sleep_for(period);
        lateness.samples[lateness.count++] = now() - start - period;
    } while (team_running() && lateness.count < lateness.capacity);
}

static int compare_samples(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void run_lateness(int spinners, long microseconds)
{
    lateness.capacity = 2 * team_window / (microseconds * MICROSECOND) + 1;
    lateness.samples = allocate(lateness.capacity, sizeof *lateness.samples);
    team_run(spinners + 1, microseconds, sleep_or_spin);
    qsort(lateness.samples, lateness.count, sizeof *lateness.samples, compare_samples);
    CHECK(lateness.samples[0] >= 0);
    size_t rank = lateness.count * 99 / 100;
    print_figure("p99", (double)lateness.samples[rank], "ns late");
}

const struct workload timer_workloads[] = {
    {"sleep", run_sleep, 1, 2000, 5000, "CPU used by sleeps of SIZE us"},
    {"timeout", run_timeout, 1, 16, 1700, "CPU used by condvar waits that expire after SIZE us"},
    {"lateness", run_lateness, 1, 8, 1000, "one thread sleeps SIZE us beside THREADS spinners"},
    {0},
};
