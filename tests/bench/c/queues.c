// Producers and consumers around a bounded queue of one mutex and two condition variables.
#include "team.h"

#include <pthread.h>
#include <stdatomic.h>

static struct {
    pthread_mutex_t lock; // guards all the rest
    pthread_cond_t not_empty, not_full;
    uint64_t *items;
    long capacity, head, length;
    int producers;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .not_empty = PTHREAD_COND_INITIALIZER,
           .not_full = PTHREAD_COND_INITIALIZER};

static void queue_open(long capacity, int producers)
{
    queue.items = allocate(capacity, sizeof *queue.items);
    queue.capacity = capacity;
    queue.producers = producers;
}

static long wrap(long position)
{
    return position < queue.capacity ? position : position - queue.capacity;
}

static void queue_put(uint64_t item)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.length == queue.capacity)
        pthread_cond_wait(&queue.not_full, &queue.lock);
    queue.items[wrap(queue.head + queue.length++)] = item;
    pthread_cond_signal(&queue.not_empty);
    pthread_mutex_unlock(&queue.lock);
}

static void queue_await_empty(void)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.length > 0)
        pthread_cond_wait(&queue.not_full, &queue.lock);
    pthread_mutex_unlock(&queue.lock);
}

// False once the queue is empty and every producer has left.
static bool queue_take(uint64_t *item)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.length == 0 && queue.producers > 0)
        pthread_cond_wait(&queue.not_empty, &queue.lock);
    bool found = queue.length > 0;
    if (found) {
        *item = queue.items[queue.head];
        queue.head = wrap(queue.head + 1);
        queue.length--;
        pthread_cond_signal(&queue.not_full);
    }
    pthread_mutex_unlock(&queue.lock);
    return found;
}

static void queue_leave(void)
{
    pthread_mutex_lock(&queue.lock);
    if (--queue.producers == 0)
        pthread_cond_broadcast(&queue.not_empty);
    pthread_mutex_unlock(&queue.lock);
}

static _Atomic uint64_t sum_put, sum_taken;

static void produce_or_consume(struct worker *self)
{
    uint64_t sum = 0;
    if (self->index < self->team_size / 2) {
        for (uint64_t item = self->index; team_running(); item += self->team_size) {
            queue_put(item);
            sum += item;
        }
        queue_leave();
        sum_put += sum;
    } else {
        for (uint64_t item; queue_take(&item); count_operation(self))
            sum += item;
        sum_taken += sum;
    }
}

static void run_queue(int threads, long capacity)
{
    queue_open(capacity, threads / 2);
    struct team_result result = team_run(threads, 0, produce_or_consume);
    CHECK(sum_put == sum_taken);
    print_figure("time", result.time, "ns per item");
}

static bool buffered; // whether the first stage may go on before its job is taken

static void run_stage(struct worker *self)
{
    if (self->index == 0) {
        for (uint64_t job = 0; team_running(); job++) {
            queue_put(churn(job, self->size));
            if (!buffered)
                queue_await_empty();
        }
        queue_leave();
    } else {
        for (uint64_t job; queue_take(&job); count_operation(self))
            CHECK(churn(job, self->size) == churn_result(self->operations, 2 * self->size));
    }
}

static void run_pipeline(int, long microseconds)
{
    queue_open(1, 1);
    long steps = (long)churn_steps_in(microseconds * MICROSECOND);
    print_figure("time", team_run(2, steps, run_stage).time, "ns per job");
}

static void run_buffered_pipeline(int threads, long microseconds)
{
    buffered = true;
    run_pipeline(threads, microseconds);
}

const struct workload queue_workloads[] = {
    {"queue", run_queue, 2, 128, 16, "half put and half take; the queue holds SIZE items"},
    {"pipeline", run_pipeline, 2, 2, 16, "always two stages, handing over jobs of SIZE us each"},
    {"buffered-pipeline", run_buffered_pipeline, 2, 2, 16, "the same, with a slot between them"},
    {0},
};
