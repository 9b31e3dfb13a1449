// Threads that never wait.
#include "team.h"

static void compute(struct worker *self)
{
    uint64_t state = self->index;
    for (; team_running(); count_operation(self))
        state = churn(state, self->size);
    CHECK(state == churn_result(self->index, self->operations * self->size));
}

static void run_compute(int threads, long size)
{
    print_figure("time", team_run(threads, size, compute).time, "ns per block");
}

const struct workload compute_workloads[] = {
    {"compute", run_compute, 0, 16, 1000, "pure computation in blocks of SIZE steps"},
    {0},
};
