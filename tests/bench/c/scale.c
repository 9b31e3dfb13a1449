// A crowd of threads alive at once: what each costs to make, keep, switch to and put to sleep.
//
// The threads stand in a line, each waiting on its own semaphore. The main thread sends an order
// down the line and waits until all have carried it out.
#include "workloads.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#define STACK_SIZE (64 << 10)
#define LEAST_SWITCHES 50000
#define LEAST_TIMERS 20000
// Longer than it takes to pass an order on, so that all the timers are pending together.
#define SLEEP_PER_THREAD (2 * MICROSECOND)

enum order {
    PASS,
    PASS_AND_SLEEP,
    LEAVE,
};

static struct member {
    pthread_t handle;
    sem_t turn;
} *crowd;
static long crowd_size;
static enum order order; // written by the main thread while all the others wait
static long hand_overs;  // guarded by having the turn
static atomic_long unfinished;
static sem_t all_finished;

static void finish(void)
{
    if (--unfinished == 0)
        MUST(sem_post(&all_finished));
}

static void *stand_in_line(void *position)
{
    long index = (intptr_t)position;
    for (enum order mine = PASS; mine != LEAVE;) {
        finish();
        MUST(sem_wait(&crowd[index].turn));
        mine = order;
        CHECK(hand_overs++ == index);
        if (index + 1 < crowd_size)
            MUST(sem_post(&crowd[index + 1].turn));
        if (mine == PASS_AND_SLEEP)
            sleep_for(crowd_size * SLEEP_PER_THREAD);
    }
    return position;
}

static void give_order(enum order next)
{
    order = next;
    hand_overs = 0;
    unfinished = crowd_size;
    MUST(sem_post(&crowd[0].turn));
}

// The cost of an order per thread, by the given clock.
static double time_order(enum order next, long least_operations, int64_t (*clock)(void))
{
    long operations = 0;
    int64_t start = clock();
    for (; operations < least_operations; operations += crowd_size) {
        give_order(next);
        MUST(sem_wait(&all_finished));
        CHECK(hand_overs == crowd_size);
    }
    return (double)(clock() - start) / (double)operations;
}

static void *do_nothing(void *unused)
{
    return unused;
}

// Keeps what the first thread of a process costs out of the figures.
static void prepare(int threads)
{
    pthread_t first;
    MUST_PTHREAD(pthread_create(&first, nullptr, do_nothing, nullptr));
    MUST_PTHREAD(pthread_join(first, nullptr));
    crowd_size = threads;
    unfinished = threads;
    crowd = allocate(threads, sizeof *crowd);
    MUST(sem_init(&all_finished, 0, 0));
    for (int i = 0; i < threads; i++)
        MUST(sem_init(&crowd[i].turn, 0, 0));
}

static void gather(void)
{
    pthread_attr_t attributes;
    MUST_PTHREAD(pthread_attr_init(&attributes));
    MUST_PTHREAD(pthread_attr_setstacksize(&attributes, STACK_SIZE));
    for (intptr_t i = 0; i < crowd_size; i++)
        MUST_PTHREAD(pthread_create(&crowd[i].handle, &attributes, stand_in_line, (void *)i));
    MUST_PTHREAD(pthread_attr_destroy(&attributes));
    MUST(sem_wait(&all_finished));
}

static void disperse(void)
{
    give_order(LEAVE);
    for (intptr_t i = 0; i < crowd_size; i++) {
        void *position;
        MUST_PTHREAD(pthread_join(crowd[i].handle, &position));
        CHECK((intptr_t)position == i);
    }
}

static double resident_kib(void)
{
    return (double)status_field("/proc/self/status", "VmRSS");
}

static void run_crowd(int threads, long)
{
    prepare(threads);
    double resident = resident_kib();
    int64_t start = now();
    gather();
    print_figure("create", (double)(now() - start) / threads, "ns per thread");
    print_figure("switch", time_order(PASS, LEAST_SWITCHES, now), "ns per hand-over");
    print_figure("timer", time_order(PASS_AND_SLEEP, LEAST_TIMERS, process_cpu_time),
                 "ns of CPU per hand-over and sleep");
    print_figure("resident", (resident_kib() - resident) / threads, "KiB per thread");
    disperse();
}

static void run_burst(int threads, long milliseconds)
{
    prepare(threads);
    double before = resident_kib();
    gather();
    double peak = resident_kib();
    disperse();
    sleep_for(milliseconds * MILLISECOND);
    print_figure("kept", 100 * (resident_kib() - before) / (peak - before), "% of the peak");
}

const struct workload scale_workloads[] = {
    {"crowd", run_crowd, 1, 10000, 0, "the cost of each of many threads with 64 KiB stacks"},
    {"burst", run_burst, 100, 10000, 2000, "memory still held SIZE ms after a crowd has gone"},
    {0},
};
