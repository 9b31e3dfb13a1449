/* Threads that compute, switch and make system calls. */
#include "subject.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool done;
static volatile sig_atomic_t signals_handled;

static FRAME void *busy_spinning(void *unused)
{
    while (!done)
        continue;
    return unused;
}

static FRAME void *busy_yielding(void *unused)
{
    while (!done)
        sched_yield();
    return unused;
}

static FRAME void *busy_calling(void *unused)
{
    for (pid_t group = getpgrp(); !done;)
        REQUIRE(getpgrp() == group);
    return unused;
}

static void count_signal(int signal)
{
    signals_handled += signal == SIGUSR1;
}

static FRAME void *busy_signalling(void *unused)
{
    signal(SIGUSR1, count_signal);
    while (!done) {
        signals_handled = 0;
        raise(SIGUSR1);
        REQUIRE(signals_handled == 1);
    }
    return unused;
}

void scene_busy(void)
{
    pthread_t threads[] = {start_named("spinner", busy_spinning, nullptr),
                           start_named("yielder", busy_yielding, nullptr),
                           start_named("yielder", busy_yielding, nullptr),
                           start_named("caller", busy_calling, nullptr),
                           start_named("signaller", busy_signalling, nullptr)};
    await_end_of_input();
    done = 1;
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], nullptr);
}

static FRAME void compute_inner(void)
{
    /* The call gives this function a frame of its own, which a leaf may lack. */
    for (volatile int i = 0; i < 20000000; i++)
        continue;
    sched_yield();
}

static FRAME void *compute_outer(void *unused)
{
    for (int i = 0; i < 4; i++)
        compute_inner();
    return unused;
}

static FRAME void run_pair(void *(*run)(void *), void *argument)
{
    pthread_t other = start_named(AWKWARD_NAME, run, argument);
    run(argument);
    pthread_join(other, nullptr);
}

void scene_compute(void)
{
    run_pair(compute_outer, nullptr);
}

static void *yield_often(void *times)
{
    for (long i = 0; i < (long)times; i++)
        sched_yield();
    return nullptr;
}

/* Far more switches than a timeline holds, and then one thread more. */
void scene_flood(void)
{
    run_pair(yield_often, (void *)500000);
    pthread_join(start_named("last", yield_often, nullptr), nullptr);
}

void scene_fork(void)
{
    int status;
    pthread_join(start_named("in parent", yield_often, nullptr), nullptr);
    pid_t child = fork();
    if (child == 0) {
        pthread_join(start_named("in child", yield_often, nullptr), nullptr);
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    printf("%d\n", child);
}
