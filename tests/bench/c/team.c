#include "team.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define WARM_UP_SHARE 4 // the warm-up lasts a quarter of the window
#define NOT_DUE INT64_MAX

struct snapshot {
    int64_t time, cpu;
    uint64_t operations;
};

int64_t team_window = 200 * MILLISECOND;
alignas(CACHE_LINE) bool team_stopped;

static struct {
    struct worker *workers;
    int size;
    worker_body *body;
    pthread_barrier_t gate;
    atomic_int arrived, started;
    int64_t warm_up_limit; // written before the first time is due
    // When the window next opens or closes. Whoever swaps in NOT_DUE owns the fields below.
    _Atomic int64_t due;
    bool window_open;
    struct snapshot opened, closed;
} team;

static struct snapshot take_snapshot(void)
{
    struct snapshot snapshot = {.cpu = process_cpu_time()};
    for (int i = 0; i < team.size; i++)
        snapshot.operations += __atomic_load_n(&team.workers[i].operations, __ATOMIC_RELAXED);
    snapshot.time = now();
    return snapshot;
}

void team_check_clock(void)
{
    int64_t due = team.due;
    if (now() < due || !atomic_compare_exchange_strong(&team.due, &due, NOT_DUE))
        return;
    // Thousands of threads take a while to leave the gate, and seconds if they never block.
    if (!team.window_open && team.started < team.size && now() < team.warm_up_limit) {
        team.due = now() + team_window / WARM_UP_SHARE;
        return;
    }
    team.closed = take_snapshot();
    if (!team.window_open) {
        team.window_open = true;
        team.opened = team.closed;
        team.due = team.opened.time + team_window;
    } else if (team.closed.operations == team.opened.operations) {
        team.due = team.closed.time + MILLISECOND; // no figure without an operation
    } else {
        __atomic_store_n(&team_stopped, true, __ATOMIC_RELAXED);
    }
}

static void *keep_time(void *unused)
{
    while (team_running()) {
        int64_t due = team.due;
        int64_t wait = due == NOT_DUE ? team_window / WARM_UP_SHARE : due - now();
        if (wait > 0)
            sleep_for(wait);
        team_check_clock();
    }
    return unused;
}

void team_work(int index)
{
    if (++team.arrived == team.size) {
        team.warm_up_limit = now() + team_window;
        team.due = now() + team_window / WARM_UP_SHARE;
    }
    pthread_barrier_wait(&team.gate);
    team.started++;
    team.body(&team.workers[index]);
}

static void prepare(int threads, long size, worker_body *body)
{
    team.workers = allocate(threads, sizeof *team.workers);
    for (int i = 0; i < threads; i++)
        team.workers[i] = (struct worker){.index = i, .team_size = threads, .size = size};
    team.size = threads;
    team.body = body;
    team.due = NOT_DUE;
    MUST_PTHREAD(pthread_barrier_init(&team.gate, nullptr, threads));
}

static struct team_result result(void)
{
    double operations = (double)(team.closed.operations - team.opened.operations);
    return (struct team_result){
        .time = (double)(team.closed.time - team.opened.time) / operations,
        .cpu = (double)(team.closed.cpu - team.opened.cpu) / operations,
        .operations = take_snapshot().operations,
    };
}

struct team_result team_run_on(team_launcher *launch, int threads, long size, worker_body *body)
{
    pthread_t timekeeper;
    prepare(threads, size, body);
    MUST_PTHREAD(pthread_create(&timekeeper, nullptr, keep_time, nullptr));
    launch(threads);
    CHECK(!team_running());
    MUST_PTHREAD(pthread_join(timekeeper, nullptr));
    return result();
}

static void *start_worker(void *index)
{
    team_work((int)(intptr_t)index);
    return nullptr;
}

static void launch_pthreads(int threads)
{
    pthread_t *handles = allocate(threads, sizeof *handles);
    for (intptr_t i = 0; i < threads; i++)
        MUST_PTHREAD(pthread_create(&handles[i], nullptr, start_worker, (void *)i));
    for (int i = 0; i < threads; i++)
        MUST_PTHREAD(pthread_join(handles[i], nullptr));
    free(handles);
}

struct team_result team_run(int threads, long size, worker_body *body)
{
    if (threads > 0)
        return team_run_on(launch_pthreads, threads, size, body);
    prepare(1, size, body);
    team_work(0);
    return result();
}
