/* Mutexes. The protocol and the fields are libc's own, so either side may lock or unlock any
 * mutex. We take the private normal, recursive and error-checking ones; libc keeps the rest. */
#pragma once

#include "shim.h"
#include "wait/futex.h"

enum mutex_state {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

enum mutex_kind {
    KIND_TYPE = 3,
    KIND_ROBUST = 16,
    KIND_INHERITS_PRIORITY = 32,
    KIND_PROTECTS_PRIORITY = 64,
    KIND_SHARED = 128,
    KIND_NO_ELISION = 512,
};

/* Ours, and with no use for its owner. */
static inline bool mutex_is_plain(const pthread_mutex_t *mutex)
{
    int kind = mutex->__data.__kind & ~KIND_NO_ELISION;
    return likely(kind == PTHREAD_MUTEX_NORMAL) || kind == PTHREAD_MUTEX_ADAPTIVE_NP;
}

/* Returns true if a waiter has to be woken. The mutex may be freed from here on. */
static inline bool mutex_release(pthread_mutex_t *mutex)
{
    mutex->__data.__owner = 0;
    return solo_exchange(&mutex->__data.__lock, UNLOCKED) == CONTENDED;
}

/* The exported functions, for our own use: the program may have replaced those in turn. */
int mutex_lock(pthread_mutex_t *mutex);
int mutex_unlock(pthread_mutex_t *mutex);
void mutex_borrow_tid(struct borrowed_tid *borrowed, const pthread_mutex_t *mutex);

/* Calls libc's function of that name, which locks or unlocks the mutex, with the arguments. */
#define PASS_ON(mutex, name, ...)                       \
    ({                                                  \
        struct borrowed_tid borrowed;                   \
        mutex_borrow_tid(&borrowed, mutex);             \
        tid_return(&borrowed, NEXT(name)(__VA_ARGS__)); \
    })
