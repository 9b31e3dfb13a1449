#include "mutex.h"

#include <limits.h>
#include <sys/single_threaded.h>

/* A G that takes locks more often than this spends its time on their cache misses. It does better
 * to park at once: the Gs of that mutex then gather on one P. */
#define LOCK_BOUND CYCLES_IN_MICROSECONDS(0.25)
#define SPIN_TIME CYCLES_IN_MICROSECONDS(1.5)

enum {
    LOCKS_PER_EARNING = 512
};

static inline bool is_ours(const pthread_mutex_t *mutex)
{
    return !(mutex->__data.__kind & ~(KIND_TYPE | KIND_NO_ELISION));
}

static inline bool try_acquire(pthread_mutex_t *mutex)
{
    int expected = UNLOCKED;
    return solo_compare_exchange(&mutex->__data.__lock, &expected, LOCKED);
}

/* Processes that only ever try can share a mutex that was not made for that, so this is locked. */
static inline bool try_acquire_once(pthread_mutex_t *mutex)
{
    int expected = UNLOCKED;
    return __atomic_compare_exchange_n(&mutex->__data.__lock, &expected, LOCKED, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static NOINLINE int earn_solo(struct g *g)
{
    runtime_enter(g);
    solo_earn(g_m(g)->p, 2 * LOCKS_PER_EARNING);
    return (int)runtime_exit(g, 0);
}

static inline int record_owner(pthread_mutex_t *mutex, struct g *g)
{
    mutex->__data.__owner = load_relaxed(&g->tid);
    mutex->__data.__nusers++;
    return likely(++g->locks_taken % LOCKS_PER_EARNING) ? 0 : earn_solo(g);
}

static bool spin_for(pthread_mutex_t *mutex, struct g *g)
{
    int32_t tid = __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED);
    const struct g *owner = tid ? g_find(tid) : nullptr;
    if (!sched_other_busy_ps() || (owner && !load_relaxed(&owner->cpu.on_cpu)))
        return false;
    uint64_t now = cpu_cycles(), locks = g->locks_taken - g->locks_at_contention;
    if (now - g->contended_at < LOCK_BOUND * (locks + 1)) {
        if (owner) {
            runtime_enter(g);
            sched_note_collision(g_m(g), owner, now);
            runtime_exit(g, 0);
        }
        return false;
    }
    for (uint64_t until = now + SPIN_TIME; cpu_cycles() < until; cpu_relax())
        if (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) == UNLOCKED &&
            try_acquire(mutex))
            return true;
    return false;
}

/* Starts the stretch by which the G's next contention is judged. */
static int end_contention(struct g *g)
{
    g->contended_at = cpu_cycles();
    g->locks_at_contention = g->locks_taken;
    return 0;
}

static NOINLINE int wait_for(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
    struct futex_wait wait = {(uint32_t *)&mutex->__data.__lock, CONTENDED};
    struct g *g = thread_slots.shim;
    if (spin_for(mutex, g))
        return end_contention(g);
    if (time && !timespec_is_normal(time))
        return EINVAL;
    while (solo_exchange(wait.word, CONTENDED) != UNLOCKED) {
        if (!thread_slots.shim) /* a signal handler has forked, and nobody is left to unlock */
            continue;
        runtime_enter(g);
        if (runtime_exit(g, futex_wait(g, wait, ANY_BITSET, WAIT_MUTEX,
                                       deadline_at(clock, time))) == -ETIMEDOUT)
            return ETIMEDOUT;
    }
    return end_contention(g);
}

enum patience {
    TRY,
    WAIT
};

static ALWAYS_INLINE int lock_ours(pthread_mutex_t *mutex, struct g *g, enum patience patience,
                                   clockid_t clock, const struct timespec *time)
{
    int type = mutex->__data.__kind & KIND_TYPE, error = 0;
    if (type == PTHREAD_MUTEX_RECURSIVE && mutex->__data.__owner == g->tid) {
        if (mutex->__data.__count == UINT_MAX)
            return EAGAIN;
        mutex->__data.__count++;
        return 0;
    }
    if (type == PTHREAD_MUTEX_ERRORCHECK && mutex->__data.__owner == g->tid)
        return patience == TRY ? EBUSY : EDEADLK;
    if (patience == TRY && !try_acquire_once(mutex))
        return EBUSY;
    if (patience == WAIT && !try_acquire(mutex) && (error = wait_for(mutex, clock, time)))
        return error;
    if (type == PTHREAD_MUTEX_RECURSIVE)
        mutex->__data.__count = 1;
    return record_owner(mutex, g);
}

void mutex_borrow_tid(struct borrowed_tid *borrowed, const pthread_mutex_t *mutex)
{
    int kind = mutex->__data.__kind, type = kind & KIND_TYPE;
    bool checks_owner = type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK ||
                        kind & (KIND_ROBUST | KIND_INHERITS_PRIORITY);
    tid_borrow(borrowed, kind & KIND_SHARED && checks_owner ? mutex : nullptr,
               kind & KIND_INHERITS_PRIORITY ? &mutex->__data.__lock : nullptr);
}

static NOINLINE int lock_slowly(pthread_mutex_t *mutex, struct g *g)
{
    return g && is_ours(mutex) ? lock_ours(mutex, g, WAIT, 0, nullptr)
                               : PASS_ON(mutex, pthread_mutex_lock, mutex);
}

typedef int mutex_function(pthread_mutex_t *mutex);

/* For a program without threads: libc's function, if a bare jump to it will do. */
static ALWAYS_INLINE mutex_function *shortcut(const pthread_mutex_t *mutex, const struct g *g,
                                              int index)
{
    return !g && likely(!(mutex->__data.__kind & KIND_SHARED)) ? next_functions[index] : nullptr;
}

/* Whether libc would use plain stores. Making them here saves even that jump. */
static ALWAYS_INLINE bool needs_no_atomics(const pthread_mutex_t *mutex, const struct g *g)
{
    return !g && likely(mutex->__data.__kind == PTHREAD_MUTEX_NORMAL && __libc_single_threaded &&
                        libc_tid_offset);
}

int mutex_lock(pthread_mutex_t *mutex)
{
    struct g *g = thread_slots.shim;
    if (likely(g && mutex_is_plain(mutex) && try_acquire(mutex)))
        return record_owner(mutex, g);
    if (needs_no_atomics(mutex, g) && likely(mutex->__data.__lock == UNLOCKED)) {
        mutex->__data.__lock = LOCKED;
        mutex->__data.__owner = *(int *)((char *)__builtin_thread_pointer() + libc_tid_offset);
        mutex->__data.__nusers++;
        return 0;
    }
    mutex_function *libcs = shortcut(mutex, g, NEXT_pthread_mutex_lock);
    return libcs ? libcs(mutex) : lock_slowly(mutex, g);
}
EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex) __attribute__((alias("mutex_lock")));

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    struct g *g = thread_slots.shim;
    return g && is_ours(mutex) ? lock_ours(mutex, g, TRY, 0, nullptr)
                               : PASS_ON(mutex, pthread_mutex_trylock, mutex);
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
    struct g *g = thread_slots.shim;
    return g && is_ours(mutex) ? lock_ours(mutex, g, WAIT, CLOCK_REALTIME, time)
                               : PASS_ON(mutex, pthread_mutex_timedlock, mutex, time);
}

EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                   const struct timespec *time)
{
    struct g *g = thread_slots.shim;
    return g && is_ours(mutex) && is_wait_clock(clock)
               ? lock_ours(mutex, g, WAIT, clock, time)
               : PASS_ON(mutex, pthread_mutex_clocklock, mutex, clock, time);
}

EXPORT int pthread_mutex_consistent(pthread_mutex_t *mutex)
{
    return PASS_ON(mutex, pthread_mutex_consistent, mutex);
}

static NOINLINE int wake_waiter(const pthread_mutex_t *mutex, struct g *g)
{
    runtime_enter(g);
    futex_wake(g, &mutex->__data.__lock, 1, ANY_BITSET);
    return (int)runtime_exit(g, 0);
}

static ALWAYS_INLINE int release(pthread_mutex_t *mutex, struct g *g)
{
    mutex->__data.__nusers--;
    return unlikely(mutex_release(mutex)) ? wake_waiter(mutex, g) : 0;
}

static NOINLINE int unlock_slowly(pthread_mutex_t *mutex, struct g *g)
{
    if (!g || !is_ours(mutex))
        return PASS_ON(mutex, pthread_mutex_unlock, mutex);
    if (mutex->__data.__owner != g->tid || mutex->__data.__lock == UNLOCKED)
        return EPERM;
    if ((mutex->__data.__kind & KIND_TYPE) == PTHREAD_MUTEX_RECURSIVE && --mutex->__data.__count)
        return 0;
    return release(mutex, g);
}

int mutex_unlock(pthread_mutex_t *mutex)
{
    struct g *g = thread_slots.shim;
    if (likely(g && mutex_is_plain(mutex)))
        return release(mutex, g);
    if (needs_no_atomics(mutex, g)) {
        mutex->__data.__owner = 0;
        mutex->__data.__nusers--;
        __atomic_store_n(&mutex->__data.__lock, UNLOCKED, __ATOMIC_RELEASE);
        return 0;
    }
    mutex_function *libcs = shortcut(mutex, g, NEXT_pthread_mutex_unlock);
    return libcs ? libcs(mutex) : unlock_slowly(mutex, g);
}
EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex) __attribute__((alias("mutex_unlock")));
