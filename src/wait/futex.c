#include "wait/futex.h"

#include "cpu/user.h"

#include <errno.h>
#include <linux/futex.h>

long futex_check(struct futex_wait wait)
{
    uint32_t value;
    if (!user_load32(wait.word, &value))
        return -EFAULT;
    return value == wait.expected ? 0 : -EAGAIN;
}

long futex_error(enum wait_result result, struct deadline deadline)
{
    if (result == WAIT_INTERRUPTED)
        return deadline.time == NEVER ? -ERESTARTSYS : -ERESTARTNOHAND;
    return result == WAIT_TIMED_OUT ? -ETIMEDOUT : 0;
}

static ALWAYS_INLINE long join_if_unchanged(struct g *g, struct waiter *waiter,
                                            struct futex_wait wait, uint32_t bitset)
{
    struct bucket *bucket = bucket_lock((uintptr_t)wait.word);
    long error = futex_check(wait);
    if (!error)
        bucket_add(bucket, (uintptr_t)wait.word, waiter, g, bitset);
    bucket_unlock(bucket);
    return error;
}

long futex_wait(struct g *g, struct futex_wait wait, uint32_t bitset, enum wait_reason reason,
                struct deadline deadline)
{
    long error = join_if_unchanged(g, &g->waiter, wait, bitset);
    return error ? error : futex_error(waiter_finish(g, &g->waiter, reason, deadline), deadline);
}

long futex_wait_any(struct g *g, const struct futex_wait *waits, size_t count,
                    struct deadline deadline)
{
    struct waiter waiters[FUTEX_WAITV_MAX];
    size_t joined = 0;
    long result = 0;
    while (joined < count &&
           !(result = join_if_unchanged(g, &waiters[joined], waits[joined], ANY_BITSET)))
        joined++;
    for (size_t queued = 0; !result; queued = 0) {
        while (queued < count && waiter_is_queued(&waiters[queued]))
            queued++;
        if (queued < count)
            break;
        if (g_interrupted(g))
            result = -ERESTARTSYS;
        else if (!deadline_park(g, WAIT_FUTEX, (uintptr_t)waits->word, deadline))
            result = -ETIMEDOUT;
    }
    for (size_t i = 0; i < joined; i++)
        if (!waiter_withdraw(&waiters[i]))
            result = (long)i;
    return result;
}

long futex_wake(struct g *g, const void *word, uint32_t limit, uint32_t bitset)
{
    struct bucket *bucket = bucket_lock((uintptr_t)word);
    uint32_t woken = bucket_wake(g, bucket, (uintptr_t)word, limit, bitset);
    bucket_unlock(bucket);
    if (woken)
        sched_share(g_m(g), g);
    return woken;
}

static uint32_t move_waiters(struct bucket *source, uintptr_t from, struct bucket *target,
                             uintptr_t to, uint32_t limit)
{
    struct waiter *waiter = bucket_oldest(source, from);
    const struct waiter *newest = waiter ? waiter->previous : nullptr;
    uint32_t moved = 0;
    for (; waiter && moved < limit; moved++) {
        struct waiter *next = waiter == newest ? nullptr : waiter->next;
        if (from != to)
            bucket_move(source, waiter, target, to);
        waiter = next;
    }
    return moved;
}

long futex_requeue(struct g *g, uint32_t *from, uint32_t *to, uint32_t wakes, uint32_t moves,
                   const uint32_t *expected)
{
    struct bucket *source = bucket_of((uintptr_t)from), *target = bucket_of((uintptr_t)to);
    bucket_lock_both(source, target);
    long result = expected ? futex_check((struct futex_wait){from, *expected}) : 0;
    if (!result) {
        result = wakes ? bucket_wake(g, source, (uintptr_t)from, wakes, ANY_BITSET) : 0;
        result += move_waiters(source, (uintptr_t)from, target, (uintptr_t)to, moves);
    }
    bucket_unlock_both(source, target);
    sched_share(g_m(g), g);
    return result;
}

/* Applies the encoded operation. Returns the outcome of its comparison, or an error. */
static long operate(uint32_t *word, uint32_t encoded)
{
    uint32_t operation = encoded >> 28 & 7, comparison = encoded >> 24 & 15, old, seen;
    uint32_t operand = (uint32_t)((int32_t)(encoded << 8) >> 20);
    int32_t other = (int32_t)(encoded << 20) >> 20;
    if (encoded >> 28 & FUTEX_OP_OPARG_SHIFT)
        operand = 1U << (operand & 31);
    if (operation > FUTEX_OP_XOR || comparison > FUTEX_OP_CMP_GE)
        return -ENOSYS;
    if (!user_load32(word, &seen))
        return -EFAULT;
    do {
        old = seen;
        uint32_t results[] = {operand, old + operand, old | operand, old & ~operand, old ^ operand};
        if (!user_cas32(word, old, results[operation], &seen))
            return -EFAULT;
    } while (seen != old);
    int32_t value = (int32_t)old;
    bool outcomes[] = {(value == other), (value != other), (value < other),
                       (value <= other), (value > other),  (value >= other)};
    return outcomes[comparison];
}

long futex_wake_op(struct g *g, uint32_t *first, uint32_t *second, uint32_t first_limit,
                   uint32_t second_limit, uint32_t operation)
{
    struct bucket *a = bucket_of((uintptr_t)first), *b = bucket_of((uintptr_t)second);
    bucket_lock_both(a, b);
    long outcome = operate(second, operation), result = outcome;
    if (outcome >= 0)
        result = bucket_wake(g, a, (uintptr_t)first, first_limit, ANY_BITSET);
    if (outcome > 0)
        result += bucket_wake(g, b, (uintptr_t)second, second_limit, ANY_BITSET);
    bucket_unlock_both(a, b);
    sched_share(g_m(g), g);
    return result;
}
