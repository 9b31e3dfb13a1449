// OpenMP, whose library makes its futex calls in inline assembly and spins before it waits.
#include "patterns.h"

#include <stdatomic.h>

#define LOOP_ITEMS 1024

static void launch_openmp_team(int threads)
{
    atomic_int next_index = 0;
#pragma omp parallel num_threads(threads)
    team_work(next_index++);
}

static void meet_at_barrier(const struct worker *, uint64_t)
{
#pragma omp barrier
}

static void run_barrier(int threads, long)
{
    run_meetings(launch_openmp_team, threads, meet_at_barrier);
}

static int loop_threads;

static void run_loops(struct worker *self)
{
    uint64_t expected = 0;
    for (int item = 0; item < LOOP_ITEMS; item++)
        expected += churn_result(item, self->size);
    for (; team_running(); count_operation(self)) {
        uint64_t sum = 0;
#pragma omp parallel for num_threads(loop_threads) reduction(+ : sum)
        for (int item = 0; item < LOOP_ITEMS; item++)
            sum += churn(item, self->size);
        CHECK(sum == expected);
    }
}

static void run_loop(int threads, long size)
{
    loop_threads = threads;
    print_figure("time", team_run(1, size, run_loops).time, "ns per loop");
}

const struct workload openmp_workloads[] = {
    {"openmp-barrier", run_barrier, 1, 16, 0, "#pragma omp barrier"},
    {"openmp-loop", run_loop, 1, 2, 500, "a parallel sum over 1,024 items of SIZE steps"},
    {0},
};
