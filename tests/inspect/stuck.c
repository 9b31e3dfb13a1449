/* Threads that wait for ever, each in its own way. */
#include "subject.h"

#include <signal.h>
#include <unistd.h>

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t inheriting_lock;
static pthread_cond_t no_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_hold_one;

static FRAME void *lock_both(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(first == &first_lock ? &second_lock : &first_lock); /* deadlocks here */
    return nullptr;
}

static FRAME void *lock_one(void *mutex)
{
    pthread_mutex_lock(mutex);
    return nullptr;
}

static FRAME void *idle(void *unused)
{
    pthread_mutex_lock(&idle_lock);
    for (;;)
        pthread_cond_wait(&no_work, &idle_lock);
    return unused;
}

static FRAME void *read_pipe(void *unused)
{
    int ends[2];
    volatile int answer = 42;
    char byte;
    REQUIRE(pipe(ends) == 0 && dup2(ends[0], 40) == 40);
    REQUIRE(read(40, &byte, 1) == answer);
    return unused;
}

static FRAME void *join(void *thread)
{
    pthread_join((pthread_t)thread, nullptr);
    return nullptr;
}

static FRAME void sleep_in_handler(int signal)
{
    sleep(3600 + signal);
}

static FRAME void *raise_signal(void *unused)
{
    signal(SIGUSR1, sleep_in_handler);
    raise(SIGUSR1);
    return unused;
}

static FRAME void *recurse(void *depth)
{
    void *volatile result = depth ? recurse((char *)depth - 1) : lock_one(&first_lock);
    return result;
}

static void start_idlers(int count)
{
    for (int i = 0; i < count; i++)
        start_named("idler", idle, nullptr);
}

void scene_stuck(void)
{
    pthread_barrier_init(&both_hold_one, nullptr, 3);
    pthread_t left = start_named("left", lock_both, &first_lock);
    start_named("right", lock_both, &second_lock);
    pthread_barrier_wait(&both_hold_one);
    start_named("bystander", lock_one, &first_lock);
    start_named("reader", read_pipe, nullptr);
    start_named("joiner", join, (void *)left);
    start_named("handler", raise_signal, nullptr);

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting_lock, &attributes);
    pthread_mutex_lock(&inheriting_lock);
    start_named(AWKWARD_NAME, lock_one, &inheriting_lock);

    start_named("deep", recurse, (void *)1000);
    start_idlers(12);
    await_end_of_input();
}

void scene_crowd(void)
{
    start_idlers(2000);
    await_end_of_input();
}
