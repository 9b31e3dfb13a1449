/* Creating, cancelling and yielding. */
#include "shim.h"

#include <sched.h>
#include <threads.h>

static pthread_attr_t first_defaults;
static bool has_first_defaults;
_Atomic bool defaults_may_change;

static NOINLINE void probe_and_start(void)
{
    static bool probed;
    int saved_errno = errno;
    if (!probed) {
        prehistory.shim_is_bypassed = next_is_another_library() || !cond_probe_layout() ||
                                      !sem_probe_layout() || !barrier_probe_layout() ||
                                      !rwlock_probe_layout();
        has_first_defaults =
            !defaults_may_change && pthread_getattr_default_np(&first_defaults) == 0;
    }
    probed = true;
    runtime_start();
    errno = saved_errno;
}

/* Starts the runtime if need be, and lets the stack pool answer libc's next mmap. */
static void begin_creating(void)
{
    if (unlikely(!thread_slots.door))
        probe_and_start();
    if (thread_slots.door)
        thread_slots.door->creating_thread = true;
}

static int end_creating(int result)
{
    if (thread_slots.door)
        thread_slots.door->creating_thread = false;
    return result;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument)
{
    begin_creating();
    /* libc would copy its defaults each time, under a lock for the whole process. */
    if (!attributes && has_first_defaults && !load_relaxed(&defaults_may_change))
        attributes = &first_defaults;
    return end_creating(NEXT(pthread_create)(thread, attributes, start, argument));
}

EXPORT int pthread_setattr_default_np(const pthread_attr_t *attributes)
{
    defaults_may_change = true;
    return NEXT(pthread_setattr_default_np)(attributes);
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
    begin_creating();
    return end_creating(NEXT(thrd_create)(thread, start, argument));
}

/* libc may send no signal for a deferred cancel, so a G in one of our waits is told here. */
EXPORT int pthread_cancel(pthread_t thread)
{
    struct g *g = thread_slots.always;
    if (!g) {
        prehistory.was_cancelled |= thread == pthread_self();
        return NEXT(pthread_cancel)(thread);
    }
    /* A pthread_t is the thread pointer. The thread may be gone once libc has been called. */
    struct g *target = slots_at(thread)->always;
    int32_t tid = target ? target->tid : 0;
    int type;
    if (target != g) /* the function is safe under asynchronous cancellation */
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    int error = NEXT(pthread_cancel)(thread);
    if (!error && tid && target->tid == tid) {
        runtime_enter(g);
        target->cancel_requested = true;
        if (target->at_cancel_point)
            g_interrupt(g_m(g), target);
        else
            g_ready(g_m(g), target, false);
        runtime_exit(g, 0);
    }
    if (target != g)
        pthread_setcanceltype(type, nullptr);
    return error;
}

EXPORT int sched_yield(void)
{
    struct g *g = thread_slots.shim;
    if (!g || sys_is_filtered(g))
        return NEXT(sched_yield)();
    runtime_enter(g);
    return (int)runtime_exit(g, sys_sched_yield(g, &(struct syscall){.number = SYS_sched_yield}));
}

/* Its old name, which programs built before glibc 2.34 call. */
EXPORT int old_yield(void) __asm__("pthread_yield");
EXPORT int old_yield(void)
{
    return sched_yield();
}

/* The holder may be waiting for this very P. */
EXPORT int pthread_spin_lock(pthread_spinlock_t *lock)
{
    enum {
        SPINS_BEFORE_YIELDING = 4,
        PAUSES = 16
    };
    if (!thread_slots.shim)
        return NEXT(pthread_spin_lock)(lock);
    for (unsigned round = 0; unlikely(pthread_spin_trylock(lock) != 0); round++) {
        if (round >= SPINS_BEFORE_YIELDING || sched.procs == 1)
            sched_yield();
        for (unsigned i = 0; sched.procs > 1 && i < (unsigned)PAUSES << min_u64(round, 4); i++)
            cpu_relax();
    }
    return 0;
}
