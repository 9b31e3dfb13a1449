// Threads contend for one lock, which guards SIZE steps of work.
#include "team.h"

#include <pthread.h>
#include <stdatomic.h>

#define READS_PER_WRITE 15
#define SPINLOCK_STEPS_OUTSIDE 200

static struct [[gnu::aligned(CACHE_LINE)]] {
    uint64_t state;
    uint64_t copy; // equals state, except to a writer of the rwlock
    pthread_mutex_t mutex;
    pthread_spinlock_t spinlock;
    pthread_rwlock_t rwlock;
} shared = {.mutex = PTHREAD_MUTEX_INITIALIZER, .rwlock = PTHREAD_RWLOCK_INITIALIZER};

static void use_mutex(struct worker *self)
{
    for (; team_running(); count_operation(self)) {
        pthread_mutex_lock(&shared.mutex);
        shared.state = churn(shared.state, self->size);
        pthread_mutex_unlock(&shared.mutex);
    }
}

static void use_timed_mutex(struct worker *self)
{
    struct timespec deadline = deadline_after(team_window + 3600 * SECOND);
    for (; team_running(); count_operation(self)) {
        CHECK(pthread_mutex_timedlock(&shared.mutex, &deadline) == 0);
        shared.state = churn(shared.state, self->size);
        pthread_mutex_unlock(&shared.mutex);
    }
}

// Programs hold a spin lock for a small part of their time, or a holder is always preempted.
static void use_spinlock(struct worker *self)
{
    for (; team_running(); count_operation(self)) {
        pthread_spin_lock(&shared.spinlock);
        shared.state = churn(shared.state, self->size);
        pthread_spin_unlock(&shared.spinlock);
        churn(0, SPINLOCK_STEPS_OUTSIDE);
    }
}

static _Atomic uint64_t rwlock_writes;

static void use_rwlock(struct worker *self)
{
    uint64_t writes = 0;
    for (; team_running(); count_operation(self)) {
        if (self->operations % (READS_PER_WRITE + 1) == 0) {
            CHECK(pthread_rwlock_wrlock(&shared.rwlock) == 0);
            shared.state = churn(shared.state, self->size);
            shared.copy = churn(shared.copy, self->size);
            writes++;
        } else {
            CHECK(pthread_rwlock_rdlock(&shared.rwlock) == 0);
            CHECK(churn(shared.state, self->size) == churn(shared.copy, self->size));
        }
        pthread_rwlock_unlock(&shared.rwlock);
    }
    rwlock_writes += writes;
}

// A lost update leaves the state short of where that many steps lead.
static void report(struct team_result result, uint64_t steps)
{
    CHECK(shared.state == churn_result(0, steps));
    print_figure("time", result.time, "ns per section");
}

static void run_exclusive(int threads, long size, worker_body *body)
{
    struct team_result result = team_run(threads, size, body);
    report(result, result.operations * size);
}

static void run_mutex(int threads, long size)
{
    run_exclusive(threads, size, use_mutex);
}

static void run_timed_mutex(int threads, long size)
{
    run_exclusive(threads, size, use_timed_mutex);
}

static void run_spinlock(int threads, long size)
{
    MUST_PTHREAD(pthread_spin_init(&shared.spinlock, PTHREAD_PROCESS_PRIVATE));
    run_exclusive(threads, size, use_spinlock);
}

static void run_rwlock(int threads, long size)
{
    struct team_result result = team_run(threads, size, use_rwlock);
    report(result, rwlock_writes * size);
}

const struct workload lock_workloads[] = {
    {"mutex", run_mutex, 0, 64, 16, "one mutex around SIZE steps; 0 threads makes none at all"},
    {"timed-mutex", run_timed_mutex, 1, 16, 16, "pthread_mutex_timedlock around SIZE steps"},
    {"spinlock", run_spinlock, 1, 16, 4, "a spin lock around SIZE steps, with 200 outside it"},
    {"rwlock", run_rwlock, 1, 16, 16, "15 reads to each write, of SIZE steps"},
    {0},
};
