/* Private semaphores, by libc's own protocol: its other functions keep working on them. */
#include "shim.h"
#include "wait/futex.h"

#include <limits.h>
#include <semaphore.h>

struct semaphore {
    _Atomic uint64_t state; /* the value in the low half, which is the futex; waiters in the high */
    int shared;
};
constexpr uint64_t ONE_WAITER = UINT64_C(1) << 32;

bool sem_probe_layout(void)
{
    enum {
        VALUE = 5
    };
    union {
        sem_t sem;
        struct semaphore ours;
    } private, shared;
    sem_init(&private.sem, false, VALUE);
    sem_init(&shared.sem, true, VALUE);
    return private.ours.state == VALUE && !private.ours.shared && shared.ours.shared;
}

/* Takes one if there is one, and with that also subtracts `leaving`. */
static inline bool take(struct semaphore *semaphore, uint64_t leaving)
{
    uint64_t state = load_relaxed(&semaphore->state);
    while ((uint32_t)state)
        if (solo_compare_exchange(&semaphore->state, &state, state - 1 - leaving))
            return true;
    return false;
}

/* Returns false if libc must do it. */
static ALWAYS_INLINE bool wait_until(sem_t *sem, clockid_t clock, const struct timespec *time,
                                     long *result)
{
    struct semaphore *semaphore = (struct semaphore *)sem;
    struct g *g = uncancelled_g();
    if (!g || semaphore->shared || (time && (!timespec_is_normal(time) || !is_wait_clock(clock))))
        return false;
    *result = 0;
    if (take(semaphore, 0))
        return true;
    struct deadline deadline = deadline_at(clock, time);
    cancel_point_enter(g, STACK_FOR_WAIT);
    solo_fetch_add(&semaphore->state, ONE_WAITER);
    do {
        *result = futex_wait(g, (struct futex_wait){(uint32_t *)sem, 0}, ANY_BITSET, WAIT_SEMAPHORE,
                             deadline);
        if (*result && *result != -EAGAIN) {
            semaphore->state -= ONE_WAITER;
            break;
        }
        *result = 0;
    } while (!take(semaphore, ONE_WAITER));
    *result = cancel_point_exit(g, *result);
    return *result != -ERESTARTNOINTR;
}

EXPORT int sem_wait(sem_t *sem)
{
    long result;
    return wait_until(sem, 0, nullptr, &result) ? (int)with_errno(result) : NEXT(sem_wait)(sem);
}

EXPORT int sem_timedwait(sem_t *sem, const struct timespec *time)
{
    long result;
    return wait_until(sem, CLOCK_REALTIME, time, &result) ? (int)with_errno(result)
                                                          : NEXT(sem_timedwait)(sem, time);
}

EXPORT int sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *time)
{
    long result;
    return wait_until(sem, clock, time, &result) ? (int)with_errno(result)
                                                 : NEXT(sem_clockwait)(sem, clock, time);
}

EXPORT int sem_post(sem_t *sem)
{
    struct semaphore *semaphore = (struct semaphore *)sem;
    struct g *g = thread_slots.shim;
    if (!g || semaphore->shared)
        return NEXT(sem_post)(sem);
    uint64_t state = load_relaxed(&semaphore->state);
    do {
        if ((uint32_t)state == SEM_VALUE_MAX)
            return (int)with_errno(-EOVERFLOW);
    } while (!solo_compare_exchange(&semaphore->state, &state, state + 1));
    if (state < ONE_WAITER)
        return 0;
    runtime_enter(g);
    futex_wake(g, sem, 1, ANY_BITSET);
    return (int)runtime_exit(g, 0);
}
