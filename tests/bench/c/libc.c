// The locks inside libc, and system calls that do next to nothing.
#include "team.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LINE_LENGTH 16
#define MALLOC_SLOTS 1024

static FILE *output;

static void print_lines(struct worker *self)
{
    for (; team_running(); count_operation(self))
        CHECK(fprintf(output, "thread %08x\n", self->index) == LINE_LENGTH);
}

static void run_printf(int threads, long size)
{
    output = tmpfile();
    CHECK(output);
    struct team_result result = team_run(threads, size, print_lines);
    CHECK((uint64_t)ftell(output) == result.operations * LINE_LENGTH);
    print_figure("time", result.time, "ns per line");
}

// Blocks change hands through the slots, so most are freed into another thread's arena.
static void trade_blocks(struct worker *self)
{
    static uint64_t *_Atomic slots[MALLOC_SLOTS];
    for (uint64_t random = self->index; team_running(); count_operation(self)) {
        random = churn(random, 1);
        uint64_t words = 1 + (random >> 32) % self->size / sizeof(uint64_t);
        uint64_t *block = malloc(words * sizeof *block);
        CHECK(block);
        block[0] = block[words - 1] = words;
        block = atomic_exchange(&slots[(random >> 20) % MALLOC_SLOTS], block);
        CHECK(!block || block[block[0] - 1] == block[0]);
        free(block);
    }
}

static void run_malloc(int threads, long size)
{
    print_figure("time", team_run(threads, size, trade_blocks).time, "ns per block");
}

static void ask_for_parent(struct worker *self)
{
    for (pid_t parent = getppid(); team_running(); count_operation(self))
        CHECK(getppid() == parent);
}

static void run_getppid(int threads, long size)
{
    print_figure("time", team_run(threads, size, ask_for_parent).time, "ns per call");
}

static void yield_repeatedly(struct worker *self)
{
    for (; team_running(); count_operation(self))
        CHECK(sched_yield() == 0);
}

static void run_yield(int threads, long size)
{
    print_figure("time", team_run(threads, size, yield_repeatedly).time, "ns per call");
}

const struct workload libc_workloads[] = {
    {"printf", run_printf, 0, 16, 0, "fprintf to one stream"},
    {"malloc", run_malloc, 0, 16, 5000, "blocks of up to SIZE bytes, freed by other threads"},
    {"getppid", run_getppid, 0, 16, 0, "a bare system call"},
    {"yield", run_yield, 0, 16, 0, "sched_yield"},
    {0},
};
