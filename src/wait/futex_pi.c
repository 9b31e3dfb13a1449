/* Priority-inheriting futexes. The word holds its owner's tid. Once it has FUTEX_WAITERS, the
 * program no longer writes it, and it changes only under the bucket's lock. */
#include "cpu/user.h"
#include "wait/futex.h"

#include <errno.h>
#include <linux/futex.h>

enum {
    MUST_WAIT = 1
};

/* Takes the futex for `tid` if it is free, and otherwise marks it as waited for. */
static long acquire(struct bucket *bucket, uint32_t *word, uint32_t tid, enum pi_mode mode)
{
    bool has_waiters = bucket_oldest(bucket, (uintptr_t)word);
    uint32_t value, seen;
    if (!user_load32(word, &value))
        return -EFAULT;
    for (;; value = seen) {
        uint32_t owner = value & FUTEX_TID_MASK;
        uint32_t taken = tid | (value & FUTEX_OWNER_DIED) | (has_waiters ? FUTEX_WAITERS : 0);
        if (owner == tid)
            return -EDEADLK;
        if (!user_cas32(word, value, owner ? value | FUTEX_WAITERS : taken, &seen))
            return -EFAULT;
        if (seen != value)
            continue;
        if (!owner)
            return 0;
        if (!has_waiters && !(mode & PI_SHARED) && !g_find((int32_t)owner))
            return -ESRCH;
        return mode & PI_TRY ? -EAGAIN : MUST_WAIT;
    }
}

static long lock_once(struct g *g, uint32_t *word, enum pi_mode mode, struct deadline deadline)
{
    struct bucket *bucket = bucket_lock((uintptr_t)word);
    long result = acquire(bucket, word, (uint32_t)g->tid, mode);
    if (result == MUST_WAIT) {
        bucket_add(bucket, (uintptr_t)word, &g->waiter, g, ANY_BITSET);
        g->waiter.on_pi_futex = true;
    }
    bucket_unlock(bucket);
    if (result != MUST_WAIT)
        return result;
    enum wait_result outcome = waiter_finish(g, &g->waiter, WAIT_PI_FUTEX, deadline);
    return outcome == WAIT_INTERRUPTED ? -ERESTARTNOINTR : futex_error(outcome, deadline);
}

long futex_lock_pi(struct g *g, uint32_t *word, enum pi_mode mode, struct deadline deadline)
{
    /* An owner in another process cannot wake us. */
    while (mode & PI_SHARED && deadline_remaining(deadline) > MILLISECOND) {
        long result = lock_once(g, word, mode, deadline_after(MILLISECOND));
        if (result != -ETIMEDOUT)
            return result;
    }
    return lock_once(g, word, mode, deadline);
}

static struct waiter *heir_to(struct bucket *bucket, const uint32_t *word)
{
    struct waiter *oldest = bucket_oldest(bucket, (uintptr_t)word);
    return oldest && oldest->on_pi_futex ? oldest : nullptr;
}

long futex_unlock_pi(struct g *g, uint32_t *word)
{
    struct bucket *bucket = bucket_lock((uintptr_t)word);
    struct waiter *heir = heir_to(bucket, word);
    uint32_t value, passed_on = heir ? (uint32_t)heir->g->tid | FUTEX_WAITERS : 0;
    long result = -EFAULT;
    if (user_load32(word, &value))
        result = (value & FUTEX_TID_MASK) != (uint32_t)g->tid ? -EPERM
                 : user_store32(word, passed_on)              ? 0
                                                              : -EFAULT;
    if (result == 0 && heir)
        bucket_wake_one(g, bucket, heir, true);
    bucket_unlock(bucket);
    sched_share(g_m(g), g);
    return result;
}

void futex_bequeath_pi(struct g *g, uint32_t *word)
{
    struct bucket *bucket = bucket_lock((uintptr_t)word);
    struct waiter *heir = heir_to(bucket, word);
    if (heir && acquire(bucket, word, (uint32_t)heir->g->tid, PI_WAIT) == 0)
        bucket_wake_one(g, bucket, heir, true);
    bucket_unlock(bucket);
}

long futex_wait_requeue_pi(struct g *g, struct futex_wait wait, struct deadline deadline)
{
    long result = futex_wait(g, wait, ANY_BITSET, WAIT_FUTEX, deadline);
    if (result == -ERESTARTSYS || result == -ERESTARTNOHAND)
        return g->waiter.on_pi_futex ? -EAGAIN : -ERESTARTNOINTR;
    return result == 0 && !g->waiter.on_pi_futex ? -EAGAIN : result;
}

long futex_requeue_pi(struct g *g, struct futex_wait from, uint32_t *to, uint32_t moves)
{
    struct bucket *source = bucket_of((uintptr_t)from.word), *target = bucket_of((uintptr_t)to);
    bucket_lock_both(source, target);
    long error = futex_check(from), count = 0;
    for (struct waiter *waiter;
         error >= 0 && count <= moves && (waiter = bucket_oldest(source, (uintptr_t)from.word));
         count++) {
        error = acquire(target, to, (uint32_t)waiter->g->tid, PI_WAIT);
        waiter->on_pi_futex = error >= 0;
        if (error == 0)
            bucket_wake_one(g, source, waiter, false);
        else if (error == MUST_WAIT)
            bucket_move(source, waiter, target, (uintptr_t)to);
    }
    bucket_unlock_both(source, target);
    sched_share(g_m(g), g);
    return error < 0 ? error : count;
}
