/* Making, ending and joining threads, and what each thread has to itself. */
#include "harness/harness.h"

#include <aio.h>
#include <dlfcn.h>
#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <threads.h>

enum {
    THREADS = 16,
    ROUNDS = 200
};

static atomic_long counter;
static sem_t gate;

static void *echo(void *argument)
{
    return argument;
}

static void *exit_with(void *argument)
{
    pthread_exit(argument);
}

static void count(void)
{
    counter++;
}

static void wait_at_gate(void)
{
    OK(sem_wait(&gate));
}

COLD_CASE(join_gives_the_result)
{
    for (long i = 0; i < 2000; i++) {
        pthread_t thread;
        ZERO(pthread_create(&thread, nullptr, i % 2 ? echo : exit_with, (void *)i));
        CHECK_EQ(join(thread), i);
    }
    check_new_threads_are_gs();
}

CASE(detached_threads_run)
{
    for (int i = 0; i < ROUNDS; i++)
        ZERO(pthread_detach(start(count)));
    AWAIT(counter == ROUNDS);
}

static void *count_leaves(void *depth)
{
    if (!depth)
        return (void *)1;
    pthread_t left, right;
    ZERO(pthread_create(&left, nullptr, count_leaves, (void *)((long)depth - 1)));
    ZERO(pthread_create(&right, nullptr, count_leaves, (void *)((long)depth - 1)));
    return (void *)((long)join(left) + (long)join(right));
}

CASE(threads_make_threads)
{
    CHECK_EQ(count_leaves((void *)7), 128);
}

CASE(timed_join)
{
    OK(sem_init(&gate, 0, 0));
    pthread_t thread = start(wait_at_gate);
    CHECK_EQ(pthread_tryjoin_np(thread, nullptr), EBUSY);
    struct timespec limit = deadline(CLOCK_MONOTONIC, BRIEF_MS);
    CHECK_EQ(pthread_clockjoin_np(thread, nullptr, CLOCK_MONOTONIC, &limit), ETIMEDOUT);
    CHECK(has_passed(CLOCK_MONOTONIC, limit));
    OK(sem_post(&gate));
    limit = deadline(CLOCK_REALTIME, FOREVER_MS);
    ZERO(pthread_timedjoin_np(thread, nullptr, &limit));
}

static thread_local volatile long initialised = 42, own;
static pthread_key_t key;
static atomic_long destroyed;

static void destroy_value(void *value)
{
    nap(1);
    destroyed += (long)value;
}

static void keep_own_state(void)
{
    CHECK_EQ(initialised, 42);
    CHECK_EQ(own, 0);
    CHECK(!pthread_getspecific(key));
    long id = ++counter;
    pthread_t self = pthread_self();
    pid_t tid = gettid();
    initialised = own = id;
    ZERO(pthread_setspecific(key, (void *)id));
    for (int i = 0; i < ROUNDS; i++) {
        errno = (int)id;
        if (i % 20)
            sched_yield();
        else
            usleep(50);
        CHECK_EQ(errno, id);
        CHECK_EQ(own, id);
        CHECK_EQ(pthread_getspecific(key), id);
        CHECK(pthread_equal(pthread_self(), self));
        CHECK_EQ(gettid(), tid);
    }
}

/* The second team runs on the stacks that the first one dirtied. */
CASE(tls_errno_and_keys_are_per_thread)
{
    ZERO(pthread_key_create(&key, destroy_value));
    run_team(THREADS, keep_own_state);
    run_team(THREADS, keep_own_state);
    CHECK_EQ(destroyed, counter * (counter + 1) / 2);
}

static atomic_int turn;

static void take_turns_by_yielding(void)
{
    int id = (int)counter++;
    for (int round = 0; round < 10; round++) {
        while (turn % 4 != id)
            ZERO(id % 2 ? sched_yield() : RAW(SYS_sched_yield));
        turn++;
    }
}

CASE(yield_lets_others_run)
{
    run_team(4, take_turns_by_yielding);
    CHECK_EQ(turn, 40);
}

static mtx_t c11_mutex;
static cnd_t c11_changed;
static int c11_arrived;

static int meet_the_others(void *)
{
    CHECK_EQ(mtx_lock(&c11_mutex), thrd_success);
    int rank = ++c11_arrived;
    CHECK_EQ(cnd_broadcast(&c11_changed), thrd_success);
    while (c11_arrived < THREADS)
        CHECK_EQ(cnd_wait(&c11_changed, &c11_mutex), thrd_success);
    struct timespec limit = deadline(CLOCK_REALTIME, 1);
    while (cnd_timedwait(&c11_changed, &c11_mutex, &limit) != thrd_timedout)
        continue;
    CHECK_EQ(mtx_unlock(&c11_mutex), thrd_success);
    thrd_yield();
    thrd_exit(rank);
}

COLD_CASE(c11_threads)
{
    CHECK_EQ(mtx_init(&c11_mutex, mtx_timed), thrd_success);
    CHECK_EQ(cnd_init(&c11_changed), thrd_success);
    thrd_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(thrd_create(&threads[i], meet_the_others, nullptr), thrd_success);
    int sum = 0;
    for (int i = 0; i < THREADS; i++) {
        int rank;
        CHECK_EQ(thrd_join(threads[i], &rank), thrd_success);
        sum += rank;
    }
    CHECK_EQ(sum, THREADS * (THREADS + 1) / 2);
}

static atomic_int cloned_tid;

/* It has no TLS of its own, so it makes only raw calls that cannot fail. */
static int run_cloned(void *)
{
    RAW(SYS_nanosleep, &(struct timespec){.tv_nsec = MS});
    cloned_tid = (int)RAW(SYS_gettid);
    return 0;
}

CASE(made_by_clone)
{
    const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                      CLONE_SYSVSEM | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    char *stack = private_memory(16 * PAGE);
    static pid_t announced;
    static atomic_int alive = 1;
    pid_t tid =
        OK(clone(run_cloned, stack + 16 * PAGE, flags, nullptr, &announced, nullptr, &alive));
    CHECK_EQ(announced, tid);
    while (alive)
        RAW(SYS_futex, &alive, FUTEX_WAIT, 1);
    CHECK_EQ(cloned_tid, tid);
}

CASE(made_by_glibc_for_aio)
{
    Channel pipe = open_pipe();
    char byte = 0;
    struct aiocb request = {.aio_fildes = pipe.reader,
                            .aio_buf = &byte,
                            .aio_nbytes = 1,
                            .aio_sigevent.sigev_notify = SIGEV_NONE};
    OK(aio_read(&request));
    wait_until_blocked(getpid());
    CHECK_EQ(aio_error(&request), EINPROGRESS);
    put_byte(pipe.writer, 'x');
    OK(aio_suspend(&(const struct aiocb *){&request}, 1, nullptr));
    CHECK_EQ(aio_return(&request), 1);
    CHECK_EQ(byte, 'x');
}

static void *_Atomic library_tls[THREADS];

/* The C++ library keeps each thread's exception state in TLS, which is made on first use. */
static void use_tls_of_a_loaded_library(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_NOW);
    CHECK(library);
    void *(*own_state)(void) = (void *(*)(void))dlsym(library, "__cxa_get_globals");
    CHECK(own_state);
    int id = turn++;
    library_tls[id] = own_state();
    counter++;
    AWAIT(counter == THREADS);
    for (int other = 0; other < THREADS; other++)
        CHECK_EQ(library_tls[other] == own_state(), other == id);
}

CASE(tls_of_a_library_loaded_later)
{
    run_team(THREADS, use_tls_of_a_loaded_library);
}
