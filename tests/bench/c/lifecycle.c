// Starting threads, and doing nothing.
#include "team.h"

#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define IDLE_SETTLING (300 * MILLISECOND)

static void *add_one(void *number)
{
    return (void *)((intptr_t)number + 1);
}

static void create_and_join(pthread_t *handles, long batch)
{
    for (intptr_t i = 0; i < batch; i++)
        MUST_PTHREAD(pthread_create(&handles[i], nullptr, add_one, (void *)i));
    for (intptr_t i = 0; i < batch; i++) {
        void *result;
        MUST_PTHREAD(pthread_join(handles[i], &result));
        CHECK((intptr_t)result == i + 1);
    }
}

static void create_batches(struct worker *self)
{
    pthread_t *handles = allocate(self->size, sizeof *handles);
    while (team_running()) {
        create_and_join(handles, self->size);
        for (long i = 0; i < self->size; i++)
            count_operation(self);
    }
    free(handles);
}

static void run_create(int threads, long)
{
    print_figure("time", team_run(1, threads, create_batches).time, "ns per thread");
}

static void run_first_thread(int threads, long)
{
    pthread_t *handles = allocate(threads, sizeof *handles);
    int64_t start = now();
    create_and_join(handles, threads);
    print_figure("time", (double)(now() - start), "ns in all");
    free(handles);
}

// How often the kernel threads of a process have gone back to sleep.
static long count_wake_ups(pid_t process)
{
    char pattern[64];
    glob_t tasks;
    long total = 0;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/status", process);
    CHECK(glob(pattern, 0, nullptr, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++)
        total += status_field(tasks.gl_pathv[i], "voluntary_ctxt_switches");
    globfree(&tasks);
    return total;
}

// Runs in a process of its own, so that the watching wakes nothing in the idle one.
static void watch_parent(int ready, int64_t duration)
{
    char byte;
    CHECK(read(ready, &byte, 1) == 1);
    sleep_for(IDLE_SETTLING);
    long before = count_wake_ups(getppid());
    sleep_for(duration);
    long wake_ups = count_wake_ups(getppid()) - before;
    print_figure("wake-ups", (double)wake_ups * SECOND / (double)duration, "per second");
}

static void *wait_for_release(void *release)
{
    MUST(sem_wait(release));
    return nullptr;
}

static void run_idle(int threads, long milliseconds)
{
    int ready[2];
    MUST(pipe(ready));
    pid_t watcher = (pid_t)MUST(fork());
    if (watcher == 0) {
        MUST(close(ready[1]));
        watch_parent(ready[0], milliseconds * MILLISECOND);
        fflush(stdout);
        _exit(EXIT_SUCCESS);
    }

    sem_t release;
    MUST(sem_init(&release, 0, 0));
    pthread_t *handles = allocate(threads, sizeof *handles);
    for (int i = 0; i < threads; i++)
        MUST_PTHREAD(pthread_create(&handles[i], nullptr, wait_for_release, &release));
    MUST(write(ready[1], "", 1));
    wait_for_success(watcher);
    for (int i = 0; i < threads; i++)
        MUST(sem_post(&release));
    for (int i = 0; i < threads; i++)
        MUST_PTHREAD(pthread_join(handles[i], nullptr));
    free(handles);
}

const struct workload lifecycle_workloads[] = {
    {"create", run_create, 1, 100, 0, "create and join, in batches of THREADS"},
    {"first-thread", run_first_thread, 1, 1, 0, "create and join the process's first threads"},
    {"idle", run_idle, 1, 16, 1000, "wake-ups while all threads are blocked for SIZE ms"},
    {0},
};
