/* Condition variables. Waiters queue in the wait table under the condvar's address. All that we
 * keep in the object is one bit, "may have waiters", in the word that holds libc's flags; a waiter
 * never touches the object again, so it may be destroyed right after a broadcast. */
#include "mutex.h"

enum {
    SHARED = 1,
    MONOTONIC = 2
};
constexpr uint32_t MAY_HAVE_WAITERS = 1U << 31;

static size_t flags_index; /* it has moved between releases of libc */
static bool has_been_used;

bool cond_probe_layout(void)
{
    pthread_condattr_t attributes;
    union {
        pthread_cond_t cond;
        uint32_t words[sizeof(pthread_cond_t) / sizeof(uint32_t)];
    } sample;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_cond_init(&sample.cond, &attributes);
    while (flags_index < COUNT_OF(sample.words) &&
           sample.words[flags_index] != (SHARED | MONOTONIC))
        flags_index++;
    return has_been_used = flags_index < COUNT_OF(sample.words);
}

static inline _Atomic uint32_t *flags_of(pthread_cond_t *cond)
{
    return (_Atomic uint32_t *)cond + flags_index;
}

static ALWAYS_INLINE void note_waiters(pthread_cond_t *cond, bool may_have_some)
{
    uint32_t flags = load_relaxed(flags_of(cond));
    while (may_have_some == !(flags & MAY_HAVE_WAITERS) &&
           !solo_compare_exchange(flags_of(cond), &flags, flags ^ MAY_HAVE_WAITERS))
        continue;
}

static inline struct g *g_for(pthread_cond_t *cond)
{
    struct g *g = thread_slots.always;
    return likely(g && !(load_relaxed(flags_of(cond)) & SHARED) &&
                  !load_relaxed(&libc_has_the_waiters))
               ? g
               : nullptr;
}

static ALWAYS_INLINE int wake(pthread_cond_t *cond, struct g *g, uint32_t limit)
{
    /* A waiter sets the bit before it unlocks its mutex. */
    if (!(load_relaxed(flags_of(cond)) & MAY_HAVE_WAITERS))
        return 0;
    runtime_enter(g);
    struct bucket *bucket = bucket_lock((uintptr_t)cond);
    uint32_t woken = bucket_wake(g, bucket, (uintptr_t)cond, limit, ANY_BITSET);
    if (!woken)
        note_waiters(cond, false);
    bucket_unlock(bucket);
    if (woken)
        sched_share(g_m(g), g);
    return (int)runtime_exit(g, 0);
}

EXPORT int pthread_cond_signal(pthread_cond_t *cond)
{
    struct g *g = g_for(cond);
    return g ? wake(cond, g, 1) : NEXT(pthread_cond_signal)(cond);
}

EXPORT int pthread_cond_broadcast(pthread_cond_t *cond)
{
    struct g *g = g_for(cond);
    return g ? wake(cond, g, UINT32_MAX) : NEXT(pthread_cond_broadcast)(cond);
}

EXPORT int pthread_cond_destroy(pthread_cond_t *cond)
{
    /* libc would take the bit for waiters, also in a forked child. */
    if (has_been_used)
        *flags_of(cond) &= ~MAY_HAVE_WAITERS;
    return NEXT(pthread_cond_destroy)(cond);
}

struct wait {
    pthread_cond_t *cond;
    pthread_mutex_t *mutex;
    struct g *g;
};

/* The mutex counts as in use throughout the wait, so that it cannot be destroyed. */
static int relock(pthread_mutex_t *mutex)
{
    int error = mutex_lock(mutex);
    if (!error || error == EOWNERDEAD)
        mutex->__data.__nusers--;
    return error;
}

/* Leaves the queue without using up a signal that another waiter could have had. */
static void abandon(const struct wait *wait)
{
    struct g *g = wait->g;
    if (thread_slots.always != g)
        return;
    runtime_enter(g);
    if (!waiter_withdraw(&g->lasting_waiter))
        futex_wake(g, wait->cond, 1, ANY_BITSET);
    runtime_exit(g, 0);
}

static void on_cancellation(void *argument)
{
    const struct wait *wait = argument;
    abandon(wait);
    relock(wait->mutex);
}

/* Leaves the runtime to run handlers and act on a cancellation. The G keeps its place in the queue.
 * Returns false if a handler has forked and this is the child. */
static NOINLINE bool attend_while_waiting(struct wait wait)
{
    struct _pthread_cleanup_buffer cleanup;
    _pthread_cleanup_push(&cleanup, on_cancellation, &wait);
    runtime_exit(wait.g, 0);
    pthread_testcancel();
    _pthread_cleanup_pop(&cleanup, false);
    return thread_slots.always == wait.g;
}

/* For a mutex whose unlocking can fail, or needs libc. The G is in the runtime before and after,
 * unless this returns an error. */
static NOINLINE int unlock_outside(struct wait wait)
{
    runtime_exit(wait.g, 0);
    wait.mutex->__data.__nusers++;
    int error = mutex_unlock(wait.mutex);
    if (error) {
        wait.mutex->__data.__nusers--;
        abandon(&wait);
    } else {
        runtime_enter(wait.g);
    }
    return error;
}

static ALWAYS_INLINE int wait_until(struct wait wait, struct deadline deadline)
{
    struct g *g = wait.g;
    struct waiter *waiter = &g->lasting_waiter;
    bool cancellable = likely(!load_relaxed(&g->cancel_requested));
    if (!cancellable)
        pthread_testcancel(); /* if this returns, cancellation is off for the whole wait */
    bool is_plain = mutex_is_plain(wait.mutex);
    runtime_enter(g);
    if (unlikely(waiter_is_queued(waiter))) /* a handler jumped out of an earlier wait */
        waiter_withdraw(waiter);
    struct bucket *bucket = bucket_lock((uintptr_t)wait.cond);
    note_waiters(wait.cond, true);
    bucket_add(bucket, (uintptr_t)wait.cond, waiter, g, ANY_BITSET);
    bucket_unlock(bucket);

    int error = likely(is_plain) ? 0 : unlock_outside(wait);
    if (error)
        return error;
    if (is_plain && mutex_release(wait.mutex))
        futex_wake(g, &wait.mutex->__data.__lock, 1, ANY_BITSET);

    /* The unlock orders this after the queueing, which release_condvar_waiters may have missed. */
    if (unlikely(libc_has_the_waiters))
        waiter_withdraw(waiter);

    for (;;) {
        store_relaxed(&g->at_cancel_point, cancellable);
        enum wait_result result = waiter_await(g, waiter, WAIT_CONDVAR, deadline);
        store_relaxed(&g->at_cancel_point, false);
        if (likely(result != WAIT_INTERRUPTED)) {
            error = result == WAIT_TIMED_OUT && waiter_withdraw(waiter) ? ETIMEDOUT : 0;
            runtime_exit(g, 0);
            break;
        }
        cancellable = !g->cancel_requested;
        if (!attend_while_waiting(wait))
            break;
        runtime_enter(g);
    }
    int lock_error = relock(wait.mutex);
    return lock_error ? lock_error : error;
}

static NOINLINE int wait_in_libc(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    return PASS_ON(mutex, pthread_cond_wait, cond, mutex);
}

EXPORT int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    struct g *g = g_for(cond);
    return g ? wait_until((struct wait){cond, mutex, g}, NO_DEADLINE) : wait_in_libc(cond, mutex);
}

static int wait_by_clock(struct wait wait, clockid_t clock, const struct timespec *time)
{
    return timespec_is_normal(time) && is_wait_clock(clock)
               ? wait_until(wait, deadline_at(clock, time))
               : EINVAL;
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                  const struct timespec *time)
{
    struct g *g = g_for(cond);
    if (!g)
        return PASS_ON(mutex, pthread_cond_timedwait, cond, mutex, time);
    clockid_t clock = load_relaxed(flags_of(cond)) & MONOTONIC ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    return wait_by_clock((struct wait){cond, mutex, g}, clock, time);
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock,
                                  const struct timespec *time)
{
    struct g *g = g_for(cond);
    return g ? wait_by_clock((struct wait){cond, mutex, g}, clock, time)
             : PASS_ON(mutex, pthread_cond_clockwait, cond, mutex, clock, time);
}
