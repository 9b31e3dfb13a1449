/* Read-write locks. While there is no writer, readers come and go here, by libc's own protocol.
 * All else is libc's, under a borrowed tid if other processes see the lock. */
#include "shim.h"

/* In __readers. The bits below the count tell of writers, and the top one of overflow. */
enum {
    ONE_READER = 8
};
constexpr uint32_t NEEDS_LIBC = 1U << 31 | (ONE_READER - 1);

bool rwlock_probe_layout(void)
{
    pthread_rwlock_t reading = PTHREAD_RWLOCK_INITIALIZER, writing = PTHREAD_RWLOCK_INITIALIZER;
    NEXT(pthread_rwlock_rdlock)(&reading);
    NEXT(pthread_rwlock_wrlock)(&writing);
    return reading.__data.__readers == ONE_READER && writing.__data.__readers & NEEDS_LIBC;
}

static ALWAYS_INLINE bool add_readers(pthread_rwlock_t *lock, unsigned change)
{
    unsigned readers = __atomic_load_n(&lock->__data.__readers, __ATOMIC_RELAXED);
    return !((readers | (readers + change)) & NEEDS_LIBC) && likely(!lock->__data.__shared) &&
           solo_compare_exchange(&lock->__data.__readers, &readers, readers + change);
}

/* Defines in_libc_NAME. A rwlock records its writer, and a reader checks that it is not that. */
#define DEFINE_IN_LIBC(name, parameters, ...)                                               \
    static NOINLINE int shared_##name parameters                                            \
    {                                                                                       \
        struct borrowed_tid borrowed;                                                       \
        tid_borrow(&borrowed, lock, nullptr);                                               \
        return tid_return(&borrowed, NEXT(name)(__VA_ARGS__));                              \
    }                                                                                       \
    static NOINLINE int in_libc_##name parameters                                           \
    {                                                                                       \
        return (unlikely(lock->__data.__shared) ? shared_##name : NEXT(name))(__VA_ARGS__); \
    }
#define WRAP(name, parameters, ...)               \
    DEFINE_IN_LIBC(name, parameters, __VA_ARGS__) \
    EXPORT int name parameters __attribute__((alias("in_libc_" #name)));

DEFINE_IN_LIBC(pthread_rwlock_rdlock, (pthread_rwlock_t * lock), lock)
DEFINE_IN_LIBC(pthread_rwlock_unlock, (pthread_rwlock_t * lock), lock)
WRAP(pthread_rwlock_wrlock, (pthread_rwlock_t * lock), lock)
WRAP(pthread_rwlock_trywrlock, (pthread_rwlock_t * lock), lock)
WRAP(pthread_rwlock_timedrdlock, (pthread_rwlock_t * lock, const struct timespec *time), lock, time)
WRAP(pthread_rwlock_timedwrlock, (pthread_rwlock_t * lock, const struct timespec *time), lock, time)
WRAP(pthread_rwlock_clockrdlock,
     (pthread_rwlock_t * lock, clockid_t clock, const struct timespec *time), lock, clock, time)
WRAP(pthread_rwlock_clockwrlock,
     (pthread_rwlock_t * lock, clockid_t clock, const struct timespec *time), lock, clock, time)

EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    return thread_slots.shim && likely(add_readers(lock, ONE_READER))
               ? 0
               : in_libc_pthread_rwlock_rdlock(lock);
}

static NOINLINE int unlock_and_note_rate(pthread_rwlock_t *lock, struct g *g)
{
    int error = in_libc_pthread_rwlock_unlock(lock);
    runtime_enter(g);
    sched_note_lock_rate(g, (uintptr_t)lock);
    runtime_exit(g, 0);
    return error;
}

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    struct g *g = thread_slots.shim;
    if (g && unlikely(++g->rwlocks_released % LOCKS_PER_NOTE == 0))
        return unlock_and_note_rate(lock, g);
    return g && likely(add_readers(lock, -(unsigned)ONE_READER))
               ? 0
               : in_libc_pthread_rwlock_unlock(lock);
}
