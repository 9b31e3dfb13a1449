/* Condition variables. */
#include "harness/harness.h"

#include <dlfcn.h>

enum {
    THREADS = 8,
    ITEMS = 2000,
    CAPACITY = 4
};

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER, emptied = PTHREAD_COND_INITIALIZER;
static int stock;
static atomic_int consumed;

static void produce_one(void)
{
    ZERO(pthread_mutex_lock(&mutex));
    while (stock == CAPACITY)
        ZERO(pthread_cond_wait(&emptied, &mutex));
    stock++;
    ZERO(pthread_mutex_unlock(&mutex));
    ZERO(pthread_cond_signal(&filled));
}

static void unlock(void *)
{
    ZERO(pthread_mutex_unlock(&mutex));
}

static void consume_one(void)
{
    ZERO(pthread_mutex_lock(&mutex));
    pthread_cleanup_push(unlock, nullptr);
    while (stock == 0)
        ZERO(pthread_cond_wait(&filled, &mutex));
    stock--;
    consumed++;
    ZERO(pthread_cond_signal(&emptied));
    pthread_cleanup_pop(true);
}

static void produce(void)
{
    for (int i = 0; i < ITEMS; i++)
        produce_one();
}

static void consume(void)
{
    for (int i = 0; i < ITEMS; i++)
        consume_one();
}

static void wake_with_libcs_own(int flags, const char *version)
{
    pthread_t consumer = start_blocked(consume_one);
    void *libc = dlopen("libc.so.6", RTLD_NOW | flags);
    CHECK(libc);
    int (*libcs_signal)(pthread_cond_t *) =
        version ? dlvsym(libc, "pthread_cond_signal", version) : dlsym(libc, "pthread_cond_signal");
    CHECK(libcs_signal);
    wait_until_blocked(getpid());
    ZERO(pthread_mutex_lock(&mutex));
    stock++;
    ZERO(libcs_signal(&filled));
    ZERO(pthread_mutex_unlock(&mutex));
    join(consumer);
    CHECK_EQ(consumed, 1);
}

CASE(shared_with_a_deeply_bound_library)
{
    wake_with_libcs_own(RTLD_DEEPBIND, "GLIBC_2.3.2");
}

CASE(signalled_by_what_dlsym_finds_in_libc)
{
    wake_with_libcs_own(0, nullptr);
}

CASE(signalled_by_what_dlvsym_finds_in_libc)
{
    wake_with_libcs_own(0, "GLIBC_2.3.2");
}

CASE(dlsym_searches_from_its_caller)
{
    CHECK(dlsym(RTLD_NEXT, "pthread_create") == dlsym(RTLD_DEFAULT, "pthread_create"));
    CHECK(!dlsym(RTLD_NEXT, "no such name") && dlerror());
}

static void test_queue(void)
{
    consumed = 0;
    Team consumers = start_team(THREADS, consume);
    run_team(THREADS, produce);
    join_team(consumers);
    CHECK_EQ(consumed, THREADS * ITEMS);
    CHECK_EQ(stock, 0);
}

CASE(bounded_queue)
{
    test_queue();
}

CASE(with_a_recursive_mutex)
{
    init_mutex(&mutex, RECURSIVE_MUTEX, PTHREAD_PROCESS_PRIVATE);
    test_queue();
}

CASE(with_a_robust_inheriting_mutex)
{
    init_mutex(&mutex, ROBUST_INHERITING_MUTEX, PTHREAD_PROCESS_PRIVATE);
    test_queue();
}

CASE(broadcast_wakes_all)
{
    Team consumers = start_team(100, consume_one);
    wait_until_blocked(getpid());
    ZERO(pthread_mutex_lock(&mutex));
    stock = consumers.count;
    ZERO(pthread_cond_broadcast(&filled));
    ZERO(pthread_mutex_unlock(&mutex));
    join_team(consumers);
    CHECK_EQ(stock, 0);
}

static void check_times_out(pthread_cond_t *condition, clockid_t clock, bool names_clock)
{
    struct timespec limit = deadline(clock, BRIEF_MS);
    int error;
    ZERO(pthread_mutex_lock(&mutex));
    do
        error = names_clock ? pthread_cond_clockwait(condition, &mutex, clock, &limit)
                            : pthread_cond_timedwait(condition, &mutex, &limit);
    while (error == 0);
    CHECK_EQ(error, ETIMEDOUT);
    CHECK(has_passed(clock, limit));
    ZERO(pthread_mutex_unlock(&mutex));
}

CASE(timeouts_on_both_clocks)
{
    pthread_cond_t monotonic;
    init_condition(&monotonic, CLOCK_MONOTONIC, PTHREAD_PROCESS_PRIVATE);
    check_times_out(&filled, CLOCK_REALTIME, false);
    check_times_out(&filled, CLOCK_MONOTONIC, true);
    check_times_out(&monotonic, CLOCK_MONOTONIC, false);
    check_times_out(&monotonic, CLOCK_REALTIME, true);
}

CASE(bad_arguments)
{
    CHECK_EQ(pthread_cond_wait(&filled, &mutex), EPERM);
    ZERO(pthread_mutex_lock(&mutex));
    CHECK_EQ(pthread_cond_timedwait(&filled, &mutex, &(struct timespec){0, SECOND}), EINVAL);
    CHECK_EQ(pthread_cond_timedwait(&filled, &mutex, &(struct timespec){0, -1}), EINVAL);
    CHECK_EQ(pthread_cond_timedwait(&filled, &mutex, &(struct timespec){-1, 0}), ETIMEDOUT);
    CHECK_EQ(pthread_cond_timedwait(&filled, &mutex, &(struct timespec){0, 0}), ETIMEDOUT);
    CHECK_EQ(pthread_cond_clockwait(&filled, &mutex, CLOCK_BOOTTIME, &(struct timespec){}), EINVAL);
    ZERO(pthread_mutex_unlock(&mutex));
}

static void wait_until_the_end_of_time(void)
{
    ZERO(pthread_mutex_lock(&mutex));
    while (stock == 0)
        ZERO(pthread_cond_timedwait(&filled, &mutex, &(struct timespec){INT64_MAX, SECOND - 1}));
    ZERO(pthread_mutex_unlock(&mutex));
}

CASE(farthest_deadline_does_not_overflow)
{
    pthread_t waiter = start_blocked(wait_until_the_end_of_time);
    produce_one();
    join(waiter);
}

CASE(cancelled_waiter_swallows_no_signal)
{
    for (int round = 0; round < 20; round++) {
        consumed = 0;
        pthread_t first = start_blocked(consume_one), second = start_blocked(consume_one);
        produce_one();
        ZERO(pthread_cancel(first));
        AWAIT(consumed == 1);
        if (join(first) != PTHREAD_CANCELED)
            produce_one();
        join(second);
    }
}

static void produce_on_timer(union sigval)
{
    produce();
}

static void start_timer_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = produce_on_timer};
    timer_t timer;
    OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
    OK(timer_settime(timer, 0, &(struct itimerspec){.it_value = duration(1)}, nullptr));
}

static void share_with_a_timer_thread(void)
{
    start_timer_thread();
    consume_one();
    pthread_t producer = start(produce_one);
    in_thread(consume);
    join(producer);
    CHECK_EQ(consumed, ITEMS + 1);
}

/* glibc starts these threads itself, without calling pthread_create by name. */
NATIVE_CASE(shared_with_a_sigev_thread_that_came_first)
{
    share_with_a_timer_thread();
}

/* A child of posix_spawn starts with libc's timer signal ignored, and awaits it all the same. */
CASE(shared_with_a_sigev_thread_whose_signal_is_ignored)
{
    enum {
        TIMER_SIGNAL = 32
    };
    uintptr_t ignore[4] = {(uintptr_t)SIG_IGN};
    OK(RAW(SYS_rt_sigaction, TIMER_SIGNAL, ignore, nullptr, 8));
    share_with_a_timer_thread();
}

CASE(shared_with_a_later_sigev_thread)
{
    share_with_a_timer_thread();
}
