// Many threads wait for the last one.
#include "patterns.h"

#include <pthread.h>

static pthread_barrier_t barrier;

static void meet_at_barrier(const struct worker *, uint64_t)
{
    pthread_barrier_wait(&barrier);
}

static void run_barrier(int threads, long)
{
    MUST_PTHREAD(pthread_barrier_init(&barrier, nullptr, threads));
    run_meetings(nullptr, threads, meet_at_barrier);
}

static uint64_t arrivals;

static void meet_by_broadcast(const struct worker *self, uint64_t round)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t complete = PTHREAD_COND_INITIALIZER;

    uint64_t everyone = round * self->team_size;
    pthread_mutex_lock(&lock);
    if (++arrivals == everyone)
        pthread_cond_broadcast(&complete);
    while (arrivals < everyone)
        pthread_cond_wait(&complete, &lock);
    pthread_mutex_unlock(&lock);
}

static void run_broadcast(int threads, long)
{
    run_meetings(nullptr, threads, meet_by_broadcast);
}

const struct workload barrier_workloads[] = {
    {"barrier", run_barrier, 1, 256, 0, "pthread_barrier_wait"},
    {"broadcast", run_broadcast, 1, 16, 0, "the last to arrive wakes all by a condvar"},
    {0},
};
