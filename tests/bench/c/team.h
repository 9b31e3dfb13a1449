// Runs a team of threads for a fixed time and finds the cost of one operation.
//
// Only a window in the middle is measured, so starting, warming up and ending the threads are not
// in the figure. A timekeeper thread opens and closes the window. Busy workers look at the clock
// too, because among thousands of them the timekeeper may wait seconds for a core.
#ifndef BENCH_TEAM_H
#define BENCH_TEAM_H

#include "workloads.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OPERATIONS_PER_CLOCK_CHECK 256

struct [[gnu::aligned(CACHE_LINE)]] worker {
    int index;
    int team_size;
    long size;           // the workload's SIZE
    uint64_t operations; // written by the worker, read by whoever opens or closes the window
};

struct team_result {
    double time;         // wall-clock nanoseconds per operation, over the whole team
    double cpu;          // the process's CPU nanoseconds per operation
    uint64_t operations; // all that were made, inside the window or not
};

typedef void worker_body(struct worker *self);
// Calls team_work once for each index, each on its own thread, and waits for them.
typedef void team_launcher(int threads);

extern int64_t team_window;
extern bool team_stopped;

// With 0 threads the caller runs the body itself, and no thread is ever made.
struct team_result team_run(int threads, long size, worker_body *body);
struct team_result team_run_on(team_launcher *launch, int threads, long size, worker_body *body);
void team_work(int index);
void team_check_clock(void);

static inline bool team_running(void)
{
    return !__atomic_load_n(&team_stopped, __ATOMIC_RELAXED);
}

static inline void count_operation(struct worker *self)
{
    __atomic_store_n(&self->operations, self->operations + 1, __ATOMIC_RELAXED);
    if (self->operations % OPERATIONS_PER_CLOCK_CHECK == 0)
        team_check_clock();
}

#ifdef __cplusplus
}
#endif

#endif
