/* The symbol door. An exported function calls the runtime on the program's own stack, and owes it
 * no more registers than any function does. Whenever it cannot help (the runtime is off, the call
 * must be restarted, the thread is cancelled) it calls libc's, which reaches the other doors. */
#pragma once

#include "sys/runtime.h"
#include "sys/sys.h"

#include <pthread.h>

#define EXPORT __attribute__((visibility("default")))

/* clang-format off */
/* Functions that a G may never pass on to the next library. */
#define REPLACED_FUNCTIONS(X)                                                                  \
    X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_timedlock)                  \
    X(pthread_mutex_clocklock) X(pthread_mutex_unlock)                                         \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_unlock)                                          \
    X(sem_wait) X(sem_timedwait) X(sem_clockwait) X(sem_post)                                  \
    X(pthread_spin_lock) X(sched_yield) X(read) X(readv) X(recv) X(recvfrom) X(recvmsg)        \
    X(write) X(writev) X(send) X(sendto) X(sendmsg) X(nanosleep) X(clock_nanosleep) X(usleep)  \
    X(sleep) X(syscall) X(clock_gettime) X(pread) X(pread64) X(pwrite) X(pwrite64)             \
    X(poll) X(epoll_wait)
/* So are these and the next, whose waiters libc's versions would not find. */
#define WAITING_FUNCTIONS(X) X(pthread_barrier_wait) X(pthread_cond_clockwait)
/* These also exist in a version from before 2003, which stays libc's. */
#define VERSIONED_FUNCTIONS(X)                                                                 \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_signal)                      \
    X(pthread_cond_broadcast) X(pthread_cond_destroy)
/* Functions that are always passed on. */
#define WRAPPED_FUNCTIONS(X)                                                                   \
    X(pthread_create) X(thrd_create) X(pthread_cancel) X(pthread_mutex_consistent)             \
    X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock) X(pthread_rwlock_wrlock)       \
    X(pthread_rwlock_trywrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock)    \
    X(prctl) X(ptrace) X(signalfd) X(pipe) X(pipe2) X(socketpair)                              \
    X(dlopen) X(dlmopen) X(dlsym) X(dlvsym) X(pthread_setattr_default_np)
#define ALL_FUNCTIONS(X)                                                                       \
    REPLACED_FUNCTIONS(X) WAITING_FUNCTIONS(X) VERSIONED_FUNCTIONS(X) WRAPPED_FUNCTIONS(X)
/* clang-format on */

#define NEXT_INDEX(name) NEXT_##name,
enum {
    ALL_FUNCTIONS(NEXT_INDEX) NEXT_COUNT
};

extern void *next_functions[NEXT_COUNT];
void *next_resolve(int index);
/* Whether some other library replaces a function that we would never pass on to it. */
bool next_is_another_library(void);
/* Where libc keeps a thread's tid; 0 unless the next mutex functions are libc's own. */
extern uint32_t libc_tid_offset;
bool next_needs_own_waiters(const char *name);

/* The function that the program would have called without us. */
#define NEXT(name)                                                                       \
    ((typeof(&(name)))(likely(next_functions[NEXT_##name]) ? next_functions[NEXT_##name] \
                                                           : next_resolve(NEXT_##name)))

/* For new threads' attributes (thread.c). */
extern _Atomic bool defaults_may_change;

/* (lookup.c) */
extern _Atomic bool libc_has_the_waiters;
void *before_dlopen(const char *file, int flags);
void *before_dlmopen(void);
void *before_dlsym(const void *handle, const char *name);
void *before_dlvsym(const void *handle, const char *name);

/* Each finds out whether libc lays an object out as its file expects. */
bool cond_probe_layout(void);
bool sem_probe_layout(void);
bool barrier_probe_layout(void);
bool rwlock_probe_layout(void);

/* How much of the program's stack the runtime may use. */
enum {
    STACK_FOR_WAIT = 1536,
    STACK_FOR_SYSTEM_CALL = 2048
};

static ALWAYS_INLINE void runtime_enter_with(struct g *g, size_t stack_bytes)
{
    cpu_probe_stack(stack_bytes);
    g->cpu.in_runtime = true;
    compiler_barrier();
}

static ALWAYS_INLINE void runtime_enter(struct g *g)
{
    runtime_enter_with(g, STACK_FOR_WAIT);
}

/* Runs any handlers that are due, so the caller must not be in any queue that they could need.
 * An interrupted call's result comes back as -EINTR, or as -ERESTARTNOINTR to make it again. */
static ALWAYS_INLINE long runtime_exit(struct g *g, long result)
{
    compiler_barrier();
    if (likely(!sys_was_interrupted(result))) {
        g->cpu.in_runtime = false;
        compiler_barrier();
        if (likely(!load_relaxed(&g->cpu.attention)))
            return result;
        g->cpu.in_runtime = true;
        compiler_barrier();
    }
    return cpu_door_call(&g->cpu, NR_attend, result);
}

/* The calling G, if it may use a fast path at a cancellation point. libc knows best what to do
 * for a thread that has been cancelled. */
static ALWAYS_INLINE struct g *uncancelled_g(void)
{
    struct g *g = thread_slots.shim;
    return g && likely(!load_relaxed(&g->cancel_requested)) ? g : nullptr;
}

static ALWAYS_INLINE void cancel_point_enter(struct g *g, size_t stack_bytes)
{
    runtime_enter_with(g, stack_bytes);
    store_relaxed(&g->at_cancel_point, true);
}

static ALWAYS_INLINE long cancel_point_exit(struct g *g, long result)
{
    store_relaxed(&g->at_cancel_point, false);
    result = runtime_exit(g, result);
    if (unlikely(result == -EINTR))
        pthread_testcancel();
    return result;
}

/* Makes a system call that is a cancellation point. False: libc must make it. */
static ALWAYS_INLINE bool shim_call(syscall_handler *handler, struct syscall call, long *result)
{
    struct g *g = uncancelled_g();
    if (!g || sys_needs_original_calls(g))
        return false;
    cancel_point_enter(g, STACK_FOR_SYSTEM_CALL);
    *result = cancel_point_exit(g, handler(g, &call));
    /* Programs cancel a thread and then close the other end. The cancel came first. */
    if (*result <= 0 && unlikely(load_acquire(&g->cancel_requested)))
        pthread_testcancel();
    return *result != -ERESTARTNOINTR;
}

static inline long with_errno(long result)
{
    if (likely(result >= 0))
        return result;
    errno = (int)-result;
    return -1;
}

static inline bool is_wait_clock(clockid_t clock)
{
    return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC;
}

/* Clean-up handlers that cost no setjmp. libc runs them on cancellation and on longjmp. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

/* ---- Locks that other processes see (shared.c) ---- */

struct borrowed_tid {
    struct _pthread_cleanup_buffer cleanup;
    uint32_t *word, own; /* word is nullptr if nothing was borrowed */
};

/* If the lock is in shared memory, pins the G and has libc see its M's tid, which no other process
 * uses, until tid_return. `pi_word` is the futex of a priority-inheriting lock, or nullptr. */
void tid_borrow(struct borrowed_tid *borrowed, const void *lock, const int *pi_word);
int tid_return(struct borrowed_tid *borrowed, int result);
