// Starting other processes, and talking to them.
#include "team.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void wait_for_success(pid_t child)
{
    int status;
    MUST(waitpid(child, &status, 0));
    CHECK(status == 0);
}

static void spawn_repeatedly(struct worker *self)
{
    char *arguments[] = {"/bin/true", nullptr};
    for (; team_running(); count_operation(self)) {
        pid_t child;
        MUST_PTHREAD(posix_spawn(&child, arguments[0], nullptr, nullptr, arguments, environ));
        wait_for_success(child);
        team_check_clock();
    }
}

static void run_spawn(int threads, long size)
{
    print_figure("time", team_run(threads, size, spawn_repeatedly).time, "ns per process");
}

static void fork_repeatedly(struct worker *self)
{
    for (; team_running(); count_operation(self)) {
        pid_t child = (pid_t)MUST(fork());
        if (child == 0)
            _exit(EXIT_SUCCESS);
        wait_for_success(child);
        team_check_clock();
    }
}

static void run_fork(int threads, long size)
{
    print_figure("time", team_run(threads, size, fork_repeatedly).time, "ns per process");
}

static struct helper {
    pid_t process;
    int socket;
} *helpers;

static void serve_calls(int connection, long steps)
{
    for (uint64_t value; MUST(read(connection, &value, sizeof value));) {
        value = churn(value, steps);
        CHECK(write(connection, &value, sizeof value) == sizeof value);
    }
}

static void call_helper(struct worker *self)
{
    const struct helper *helper = &helpers[self->index];
    for (uint64_t value; team_running(); count_operation(self)) {
        CHECK(write(helper->socket, &self->operations, sizeof value) == sizeof value);
        CHECK(read(helper->socket, &value, sizeof value) == sizeof value);
        CHECK(value == churn_result(self->operations, self->size));
    }
    MUST(shutdown(helper->socket, SHUT_WR));
}

static void run_rpc(int threads, long steps)
{
    helpers = allocate(threads, sizeof *helpers);
    for (int i = 0; i < threads; i++) {
        int ends[2];
        MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        helpers[i] = (struct helper){(pid_t)MUST(fork()), ends[0]};
        if (helpers[i].process == 0) {
            MUST(close(ends[0]));
            serve_calls(ends[1], steps);
            _exit(EXIT_SUCCESS);
        }
        MUST(close(ends[1]));
    }
    double time = team_run(threads, steps, call_helper).time;
    for (int i = 0; i < threads; i++)
        wait_for_success(helpers[i].process);
    print_figure("time", time, "ns per call");
}

const struct workload process_workloads[] = {
    {"spawn", run_spawn, 0, 0, 0, "start a program that makes no thread, and wait for it"},
    {"fork", run_fork, 0, 16, 0, "fork a child that ends at once, and wait for it"},
    {"rpc", run_rpc, 1, 16, 100, "each thread asks a process of its own for SIZE steps"},
    {0},
};
