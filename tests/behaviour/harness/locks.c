#include "harness.h"

#include <sched.h>

/* In the order of their enum. */
const MutexKind mutex_kinds[MUTEX_KINDS] = {
    {"normal", PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED},
    {"recursive", PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED},
    {"error-checking", PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED},
    {"adaptive", PTHREAD_MUTEX_ADAPTIVE_NP, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED},
    {"inheriting", PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED},
    {"recursive inheriting", PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED},
    {"checking inheriting", PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED},
    {"robust", PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST},
    {"recursive robust", PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST},
    {"robust inheriting", PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_ROBUST},
};

void init_mutex(pthread_mutex_t *mutex, int kind, int sharing)
{
    pthread_mutexattr_t attributes;
    ZERO(pthread_mutexattr_init(&attributes));
    ZERO(pthread_mutexattr_settype(&attributes, mutex_kinds[kind].type));
    ZERO(pthread_mutexattr_setprotocol(&attributes, mutex_kinds[kind].protocol));
    ZERO(pthread_mutexattr_setrobust(&attributes, mutex_kinds[kind].robustness));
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

enum {
    COOPERATORS = 4,
    INCREMENTS = 1000
};
static Channel tokens;
static volatile long total;

static void cooperate(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    char token = get_byte(tokens.reader);
    nap(1);
    put_byte(tokens.writer, token);
    for (int i = 0; i < INCREMENTS; i++) {
        ZERO(pthread_mutex_lock(&mutex));
        increment_slowly(&total);
        ZERO(pthread_mutex_unlock(&mutex));
    }
}

void check_threads_cooperate(void)
{
    tokens = open_pipe();
    total = 0;
    Team spinners = start_spinners(2), team = start_team(COOPERATORS, cooperate);
    put_byte(tokens.writer, 'x');
    join_team(team);
    stop_spinners(spinners);
    CHECK_EQ(total, COOPERATORS * INCREMENTS);
}
