#include "harness.h"

#include <sched.h>

void init_mutex(pthread_mutex_t *mutex, int type, int protocol, int robustness, int sharing)
{
    pthread_mutexattr_t attributes;
    ZERO(pthread_mutexattr_init(&attributes));
    ZERO(pthread_mutexattr_settype(&attributes, type));
    ZERO(pthread_mutexattr_setprotocol(&attributes, protocol));
    ZERO(pthread_mutexattr_setrobust(&attributes, robustness));
    ZERO(pthread_mutexattr_setpshared(&attributes, sharing));
    ZERO(pthread_mutex_init(mutex, &attributes));
}

void init_condition(pthread_cond_t *condition, clockid_t clock, int sharing)
{
    pthread_condattr_t attributes;
    ZERO(pthread_condattr_init(&attributes));
    ZERO(pthread_condattr_setclock(&attributes, clock));
    ZERO(pthread_condattr_setpshared(&attributes, sharing));
    ZERO(pthread_cond_init(condition, &attributes));
}

void increment_slowly(volatile long *counter)
{
    long before = *counter;
    if (before % 256 == 0)
        sched_yield();
    *counter = before + 1;
}
