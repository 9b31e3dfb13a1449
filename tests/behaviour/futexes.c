/* Every futex operation, on each kind of word: the runtime serves some and the kernel others. */
#include "harness/harness.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>

/* Newer than the oldest headers that we build with. */
enum {
    NR_FUTEX_WAKE = 454,
    NR_FUTEX_WAIT = 455,
    NR_FUTEX_REQUEUE = 456
};

static atomic_uint *first, *second;
static int private_flag;
static atomic_int woken;

static long futex(atomic_uint *word, int operation, long value, long timeout_or_count,
                  atomic_uint *other, long extra)
{
    static atomic_uint calls;
    operation |= private_flag;
    return calls++ % 2 ? syscall(SYS_futex, word, operation, value, timeout_or_count, other, extra)
                       : RAW(SYS_futex, word, operation, value, timeout_or_count, other, extra);
}

static long plain_futex(atomic_uint *word, int operation, long value, const struct timespec *time)
{
    return futex(word, operation, value, (long)time, nullptr, FUTEX_BITSET_MATCH_ANY);
}

static long wake(atomic_uint *word, int count)
{
    return plain_futex(word, FUTEX_WAKE, count, nullptr);
}

static void test_on(const char *name, atomic_uint *words, int flag, Body *test)
{
    now_checking(name);
    first = &words[0];
    second = &words[1];
    private_flag = flag;
    woken = 0;
    test();
}

#define FUTEX_CASE(name)                                                                \
    static void test_##name(void);                                                      \
    CASE(name)                                                                          \
    {                                                                                   \
        test_on("private", private_memory(PAGE), FUTEX_PRIVATE_FLAG, test_##name);      \
        test_on("shared call on private memory", private_memory(PAGE), 0, test_##name); \
        test_on("shared", shared_memory(PAGE), 0, test_##name);                         \
    }                                                                                   \
    static void test_##name(void)

static void wait_on_first(void)
{
    ZERO(plain_futex(first, FUTEX_WAIT, 0, nullptr));
    woken++;
}

static void wait_on_second(void)
{
    ZERO(plain_futex(second, FUTEX_WAIT, 0, nullptr));
}

static Team start_waiters(int count, Body *body)
{
    Team waiters = start_team(count, body);
    wait_until_blocked(getpid());
    return waiters;
}

FUTEX_CASE(wait_and_wake)
{
    CHECK_EQ(wake(first, 1), 0);
    FAILS_WITH(EAGAIN, plain_futex(first, FUTEX_WAIT, 1, nullptr));
    Team waiters = start_waiters(6, wait_on_first);
    CHECK_EQ(wake(second, INT_MAX), 0);
    CHECK_EQ(wake(first, 2), 2);
    wait_until_blocked(getpid());
    CHECK_EQ(woken, 2);
    CHECK_EQ(wake(first, INT_MAX), 4);
    join_team(waiters);
}

FUTEX_CASE(timeouts)
{
    struct timespec time = duration(5);
    TAKES_AT_LEAST(5, FAILS_WITH(ETIMEDOUT, plain_futex(first, FUTEX_WAIT, 0, &time)));
    time = deadline(CLOCK_MONOTONIC, 5);
    FAILS_WITH(ETIMEDOUT, plain_futex(first, FUTEX_WAIT_BITSET, 0, &time));
    CHECK(has_passed(CLOCK_MONOTONIC, time));
    time = deadline(CLOCK_REALTIME, 5);
    FAILS_WITH(ETIMEDOUT, plain_futex(first, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &time));
    CHECK(has_passed(CLOCK_REALTIME, time));
    CHECK_EQ(wake(first, 1), 0);
}

FUTEX_CASE(bad_arguments)
{
    atomic_uint *misaligned = (atomic_uint *)((char *)first + 1);
    FAILS_WITH(EINVAL, plain_futex(misaligned, FUTEX_WAIT, 0, nullptr));
    FAILS_WITH(EINVAL, wake(misaligned, 1));
    FAILS_WITH(EINVAL, plain_futex(first, FUTEX_WAIT, 0, &(struct timespec){0, SECOND}));
    FAILS_WITH(EINVAL, plain_futex(first, FUTEX_WAIT, 0, &(struct timespec){-1, 0}));
    FAILS_WITH(EINVAL, futex(first, FUTEX_WAIT_BITSET, 0, 0, nullptr, 0));
    FAILS_WITH(EINVAL, futex(first, FUTEX_WAKE_BITSET, 1, 0, nullptr, 0));
    FAILS_WITH(EINVAL, futex(first, FUTEX_CMP_REQUEUE, -1, 1, second, 0));
    FAILS_WITH(ENOSYS, plain_futex(first, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1, nullptr));
    FAILS_WITH(ENOSYS, plain_futex(first, FUTEX_FD, 0, nullptr));
    FAILS_WITH(ENOSYS, plain_futex(first, 99, 0, nullptr));
}

static void wait_on_own_bit(void)
{
    static atomic_int waiters;
    ZERO(futex(first, FUTEX_WAIT_BITSET, 0, 0, nullptr, 1 << waiters++ % 4));
}

FUTEX_CASE(bitsets)
{
    Team waiters = start_waiters(4, wait_on_own_bit);
    CHECK_EQ(futex(first, FUTEX_WAKE_BITSET, INT_MAX, 0, nullptr, 0xf0), 0);
    CHECK_EQ(futex(first, FUTEX_WAKE_BITSET, INT_MAX, 0, nullptr, 0x05), 2);
    CHECK_EQ(futex(first, FUTEX_WAKE_BITSET, INT_MAX, 0, nullptr, 0x07), 1);
    CHECK_EQ(wake(first, INT_MAX), 1);
    join_team(waiters);
}

FUTEX_CASE(requeue)
{
    Team waiters = start_waiters(8, wait_on_first);
    FAILS_WITH(EAGAIN, futex(first, FUTEX_CMP_REQUEUE, 1, 2, second, 1));
    CHECK_EQ(futex(first, FUTEX_CMP_REQUEUE, 1, 2, second, 0), 3);
    CHECK_EQ(futex(first, FUTEX_REQUEUE, 0, 1, second, 0), 1);
    wait_until_blocked(getpid());
    CHECK_EQ(woken, 1);
    CHECK_EQ(wake(second, INT_MAX), 3);
    CHECK_EQ(wake(first, INT_MAX), 4);
    join_team(waiters);
}

FUTEX_CASE(wake_op)
{
    static const struct {
        unsigned operation, result, wakes_second;
    } steps[] = {
        {FUTEX_OP(FUTEX_OP_SET, 6, FUTEX_OP_CMP_EQ, 12), 6, true},
        {FUTEX_OP(FUTEX_OP_ADD, -2, FUTEX_OP_CMP_NE, 12), 10, false},
        {FUTEX_OP(FUTEX_OP_OR, 3, FUTEX_OP_CMP_LT, 13), 15, true},
        {FUTEX_OP(FUTEX_OP_ANDN, 4, FUTEX_OP_CMP_LE, -1), 8, false},
        {FUTEX_OP(FUTEX_OP_XOR, 5, FUTEX_OP_CMP_GT, 12), 9, false},
        {FUTEX_OP((FUTEX_OP_OR | FUTEX_OP_OPARG_SHIFT), 4U, FUTEX_OP_CMP_GE, 12), 28, true},
    };
    for (int i = 0; i < LENGTH(steps); i++) {
        *second = 0;
        pthread_t one = start(wait_on_first), other = start_blocked(wait_on_second);
        *second = 12;
        CHECK_EQ(futex(first, FUTEX_WAKE_OP, 1, 1, second, steps[i].operation),
                 1 + steps[i].wakes_second);
        CHECK_EQ(*second, steps[i].result);
        CHECK_EQ(wake(second, 1), !steps[i].wakes_second);
        join(one);
        join(other);
    }
}

static void unlock_as_owner(atomic_uint *word)
{
    CHECK_EQ(*word & FUTEX_TID_MASK, gettid());
    ZERO(plain_futex(word, FUTEX_UNLOCK_PI, 0, nullptr));
}

static void fail_to_lock(void)
{
    FAILS_WITH(EAGAIN, plain_futex(first, FUTEX_TRYLOCK_PI, 0, nullptr));
    FAILS_WITH(EPERM, plain_futex(first, FUTEX_UNLOCK_PI, 0, nullptr));
    struct timespec limit = deadline(CLOCK_REALTIME, 5);
    FAILS_WITH(ETIMEDOUT, plain_futex(first, FUTEX_LOCK_PI, 0, &limit));
    CHECK(has_passed(CLOCK_REALTIME, limit));
    limit = deadline(CLOCK_MONOTONIC, 5);
    CHECK_EQ(plain_futex(first, FUTEX_LOCK_PI2, 0, &limit), -1);
    CHECK(errno == ENOSYS || (errno == ETIMEDOUT && has_passed(CLOCK_MONOTONIC, limit)));
}

static void lock_and_unlock(void)
{
    ZERO(plain_futex(first, FUTEX_LOCK_PI, 0, nullptr));
    unlock_as_owner(first);
}

static void hold_contended_lock(void)
{
    ZERO(plain_futex(first, FUTEX_TRYLOCK_PI, 0, nullptr));
    FAILS_WITH(EDEADLK, plain_futex(first, FUTEX_LOCK_PI, 0, nullptr));
    in_thread(fail_to_lock);
    Team waiters = start_waiters(3, lock_and_unlock);
    CHECK_EQ(*first, FUTEX_WAITERS | gettid());
    unlock_as_owner(first);
    join_team(waiters);
    CHECK_EQ(*first, 0);
}

FUTEX_CASE(priority_inheritance)
{
    hold_contended_lock();
    in_thread(hold_contended_lock);
}

static void wait_for_requeue_to_lock(void)
{
    ZERO(futex(first, FUTEX_WAIT_REQUEUE_PI, 0, 0, second, 0));
    woken++;
    unlock_as_owner(second);
}

FUTEX_CASE(requeue_to_priority_inheritance)
{
    Team waiters = start_waiters(3, wait_for_requeue_to_lock);
    ZERO(plain_futex(second, FUTEX_LOCK_PI, 0, nullptr));
    CHECK_EQ(futex(first, FUTEX_CMP_REQUEUE_PI, 1, INT_MAX, second, 0), 3);
    wait_until_blocked(getpid());
    CHECK_EQ(woken, 0);
    unlock_as_owner(second);
    join_team(waiters);

    waiters = start_waiters(2, wait_for_requeue_to_lock);
    CHECK_EQ(futex(first, FUTEX_CMP_REQUEUE_PI, 1, INT_MAX, second, 0), 2);
    join_team(waiters);
    CHECK_EQ(*second, 0);
}

static struct futex_waitv *both_words(struct futex_waitv *words)
{
    words[0] = (struct futex_waitv){.uaddr = (uintptr_t)first, .flags = FUTEX_32 | private_flag};
    words[1] = (struct futex_waitv){.uaddr = (uintptr_t)second, .flags = FUTEX_32 | private_flag};
    return words;
}

static long wait_on_both(const struct timespec *limit)
{
    struct futex_waitv words[2];
    return RAW(SYS_futex_waitv, both_words(words), 2, 0, limit, CLOCK_MONOTONIC);
}

static void be_woken_through_second(void)
{
    CHECK_EQ(wait_on_both(nullptr), 1);
}

FUTEX_CASE(waitv)
{
    struct timespec limit = deadline(CLOCK_MONOTONIC, 5);
    if (wait_on_both(&limit) == -1 && errno == ENOSYS)
        skip("no futex_waitv");
    CHECK(errno == ETIMEDOUT && has_passed(CLOCK_MONOTONIC, limit));
    pthread_t waiter = start_blocked(be_woken_through_second);
    CHECK_EQ(wake(second, 1), 1);
    join(waiter);
    CHECK_EQ(wake(first, 1), 0);
    *second = 1;
    FAILS_WITH(EAGAIN, wait_on_both(nullptr));
}

static long new_wake(atomic_uint *word)
{
    return RAW(NR_FUTEX_WAKE, word, FUTEX_BITSET_MATCH_ANY, 1, FUTEX_32 | private_flag);
}

static void new_wait_on_first(void)
{
    ZERO(RAW(NR_FUTEX_WAIT, first, 0, FUTEX_BITSET_MATCH_ANY, FUTEX_32 | private_flag));
}

FUTEX_CASE(new_calls_meet_the_old_one)
{
    if (new_wake(first) == -1 && errno == ENOSYS)
        skip("no futex_wake");
    pthread_t waiter = start_blocked(wait_on_first);
    CHECK_EQ(new_wake(first), 1);
    join(waiter);
    waiter = start_blocked(new_wait_on_first);
    struct futex_waitv words[2];
    CHECK_EQ(RAW(NR_FUTEX_REQUEUE, both_words(words), 0, 0, 1), 1);
    CHECK_EQ(wake(second, 1), 1);
    join(waiter);
}

CASE(one_word_at_two_addresses)
{
    first = shared_memory(PAGE);
    second = (atomic_uint *)OK(mremap(first, 0, PAGE, MREMAP_MAYMOVE));
    pthread_t waiter = start_blocked(wait_on_first);
    CHECK_EQ(wake(second, 1), 1);
    join(waiter);
}

static void wake_first(void)
{
    CHECK_EQ(wake(first, 1), 1);
}

CASE(woken_by_another_process)
{
    first = shared_memory(PAGE);
    pthread_t waiter = start_blocked(wait_on_first);
    in_child(wake_first);
    join(waiter);
}
