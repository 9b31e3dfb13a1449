/* Mutexes of every type and protocol, within one process. */
#include "harness/harness.h"

enum {
    THREADS = 8,
    ROUNDS = 1000
};

static pthread_mutex_t *mutex;
static int type, robustness;
static volatile long guarded;

static void for_each_kind(Body *test)
{
    static pthread_mutex_t mutexes[MUTEX_KINDS];
    for (int i = 0; i < MUTEX_KINDS; i++) {
        now_checking(mutex_kinds[i].name);
        mutex = &mutexes[i];
        type = mutex_kinds[i].type;
        robustness = mutex_kinds[i].robustness;
        init_mutex(mutex, i, PTHREAD_PROCESS_PRIVATE);
        test();
        ZERO(pthread_mutex_destroy(mutex));
    }
}

static void lock(void)
{
    ZERO(pthread_mutex_lock(mutex));
}

static void unlock(void)
{
    ZERO(pthread_mutex_unlock(mutex));
}

static void increment(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        lock();
        increment_slowly(&guarded);
        unlock();
    }
}

static void test_exclusion(void)
{
    guarded = 0;
    run_team(THREADS, increment);
    CHECK_EQ(guarded, THREADS * ROUNDS);
}

CASE(exclusion)
{
    for_each_kind(test_exclusion);
}

static void find_it_taken(void)
{
    CHECK_EQ(pthread_mutex_trylock(mutex), EBUSY);
    if (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK)
        CHECK_EQ(pthread_mutex_unlock(mutex), EPERM);
}

static void test_ownership(void)
{
    lock();
    if (type == PTHREAD_MUTEX_RECURSIVE) {
        lock();
        ZERO(pthread_mutex_trylock(mutex));
        unlock();
        unlock();
    } else if (type == PTHREAD_MUTEX_ERRORCHECK) {
        CHECK_EQ(pthread_mutex_lock(mutex), EDEADLK);
    } else {
        CHECK_EQ(pthread_mutex_trylock(mutex), EBUSY);
    }
    in_thread(find_it_taken);
    if (robustness == PTHREAD_MUTEX_STALLED)
        CHECK_EQ(pthread_mutex_destroy(mutex), EBUSY);
    unlock();
}

CASE(ownership)
{
    for_each_kind(test_ownership);
}

CASE(static_initializers)
{
    static pthread_mutex_t mutexes[] = {
        [PTHREAD_MUTEX_NORMAL] = PTHREAD_MUTEX_INITIALIZER,
        [PTHREAD_MUTEX_RECURSIVE] = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
        [PTHREAD_MUTEX_ERRORCHECK] = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
        [PTHREAD_MUTEX_ADAPTIVE_NP] = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
    };
    for (type = 0; type < LENGTH(mutexes); type++) {
        mutex = &mutexes[type];
        test_ownership();
        test_exclusion();
    }
}

static void time_out(void)
{
    struct timespec limit = deadline(CLOCK_REALTIME, 5);
    CHECK_EQ(pthread_mutex_timedlock(mutex, &limit), ETIMEDOUT);
    CHECK(has_passed(CLOCK_REALTIME, limit));
    limit = deadline(CLOCK_MONOTONIC, 5);
    CHECK_EQ(pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &limit), ETIMEDOUT);
    CHECK(has_passed(CLOCK_MONOTONIC, limit));
    CHECK_EQ(pthread_mutex_clocklock(mutex, CLOCK_PROCESS_CPUTIME_ID, &limit), EINVAL);
    limit.tv_nsec = SECOND;
    CHECK_EQ(pthread_mutex_timedlock(mutex, &limit), EINVAL);
}

static void lock_in_time(void)
{
    struct timespec limit = deadline(CLOCK_REALTIME, FOREVER_MS);
    ZERO(pthread_mutex_timedlock(mutex, &limit));
    unlock();
}

static void test_timed_lock(void)
{
    lock();
    in_thread(time_out);
    pthread_t waiter = start_blocked(lock_in_time);
    unlock();
    join(waiter);
}

CASE(timed_lock)
{
    for_each_kind(test_timed_lock);
}

static void test_waiters_park(void)
{
    lock();
    Team waiters = start_team(32, lock_in_time);
    check_threads_are_parked();
    unlock();
    join_team(waiters);
}

CASE(waiters_park)
{
    for_each_kind(test_waiters_park);
}

COLD_CASE(records_its_owner_without_threads)
{
    pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
    ZERO(pthread_mutex_lock(&plain));
    CHECK_EQ(plain.__data.__owner, getpid());
    CHECK_EQ(pthread_mutex_trylock(&plain), EBUSY);
    CHECK_EQ(pthread_mutex_destroy(&plain), EBUSY);
    ZERO(pthread_mutex_unlock(&plain));
    ZERO(pthread_mutex_destroy(&plain));
    check_new_threads_are_gs();
}

COLD_CASE(held_since_before_the_first_thread)
{
    static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    mutex = &recursive;
    type = PTHREAD_MUTEX_RECURSIVE;
    lock();
    lock();
    in_thread(find_it_taken);
    pthread_t waiter = start_blocked(lock_in_time);
    unlock();
    unlock();
    join(waiter);
}

static atomic_bool holding, may_exit;

static void exit_holding_it(void)
{
    lock();
    holding = true;
    AWAIT(may_exit);
}

static void recover(void)
{
    CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD);
    ZERO(pthread_mutex_consistent(mutex));
    unlock();
}

static void test_owner_death(void)
{
    if (robustness != PTHREAD_MUTEX_ROBUST)
        return;
    holding = may_exit = false;
    pthread_t owner = start(exit_holding_it);
    AWAIT(holding);
    pthread_t heir = start_blocked(recover);
    may_exit = true;
    join(heir);
    join(owner);

    in_thread(lock);
    CHECK_EQ(pthread_mutex_trylock(mutex), EOWNERDEAD);
    unlock();
    CHECK_EQ(pthread_mutex_lock(mutex), ENOTRECOVERABLE);
}

CASE(robust_owner_exits)
{
    for_each_kind(test_owner_death);
}
