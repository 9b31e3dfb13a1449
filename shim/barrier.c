/* Private barriers. Arrivals are counted under the lock of the barrier's bucket, and the count is
 * back at zero before anyone leaves, so any of them may destroy the barrier. */
#include "shim.h"
#include "wait/table.h"

/* Tells its waiters from those of condvars. */
enum {
    BARRIER_BITSET = 1
};

/* As libc's pthread_barrier_init leaves it. */
struct barrier {
    unsigned arrived, round, parties;
    int shared;
};

bool barrier_probe_layout(void)
{
    enum {
        PARTIES = 5
    };
    pthread_barrierattr_t attributes;
    union {
        pthread_barrier_t barrier;
        struct barrier ours;
    } private, shared;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&private.barrier, nullptr, PARTIES);
    pthread_barrier_init(&shared.barrier, &attributes, PARTIES);
    return !private.ours.arrived && private.ours.parties == PARTIES && !private.ours.shared &&
           shared.ours.shared;
}

EXPORT int pthread_barrier_wait(pthread_barrier_t *opaque)
{
    struct barrier *barrier = (struct barrier *)opaque;
    struct g *g = thread_slots.always;
    /* One for a single party may have been used before the runtime started. */
    if (!g || barrier->shared || barrier->parties == 1)
        return NEXT(pthread_barrier_wait)(opaque);
    runtime_enter(g);
    waiter_withdraw(&g->lasting_waiter);
    struct bucket *bucket = bucket_lock((uintptr_t)barrier);
    if (unlikely(libc_has_the_waiters) && !bucket_oldest(bucket, (uintptr_t)barrier)) {
        bucket_unlock(bucket);
        runtime_exit(g, 0);
        return NEXT(pthread_barrier_wait)(opaque);
    }
    if (++barrier->arrived == barrier->parties) {
        barrier->arrived = 0;
        bucket_wake(g, bucket, (uintptr_t)barrier, UINT32_MAX, ANY_BITSET);
        bucket_unlock(bucket);
        sched_share(g_m(g), g);
        runtime_exit(g, 0);
        return PTHREAD_BARRIER_SERIAL_THREAD;
    }
    bucket_add(bucket, (uintptr_t)barrier, &g->lasting_waiter, g, BARRIER_BITSET);
    bucket_unlock(bucket);
    while (waiter_await(g, &g->lasting_waiter, WAIT_BARRIER, NO_DEADLINE) != WAIT_DONE) {
        runtime_exit(g, 0);
        if (thread_slots.always != g) /* a handler has forked */
            return 0;
        runtime_enter(g);
    }
    return (int)runtime_exit(g, 0);
}
