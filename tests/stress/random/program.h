/* Random threaded programs whose outcome depends on their seed alone.
 *
 * A program is a list of events, each with one or two actors. An actor is a thread that plays its
 * parts in the list's order, so the earliest unfinished event can always finish: no deadlock.
 * Actors fold every result into a hash and pass hashes on to each other. Whatever may happen in
 * any order is summed instead. */
#pragma once

#include "../support/support.h"

#include <semaphore.h>

enum {
    MAX_ACTORS = 12,
    MAX_EVENTS = 300
};

/* The first is waited for. The others interrupt, and reach only the actors that are `noisy`. */
#define AWAITED_SIGNAL SIGRTMIN
#define THREAD_SIGNAL (SIGRTMIN + 1)
#define PROCESS_SIGNAL (SIGRTMIN + 2)

typedef struct {
    atomic_long sent, received; /* sums of the signals' values */
} Tally;

typedef struct {
    pthread_t thread;
    bool noisy;
    uint64_t hash;
    Tally awaited, caught;
} Actor;

typedef struct Event Event;
typedef void Part(Event *event);

typedef struct {
    int weight;
    Part *prepare, *first, *second; /* only `first` is required */
} Step;

struct Event {
    const Step *step;
    Actor *first, *second;
    unsigned choices[2]; /* random; one for each part */
    uint64_t message;
    atomic_int done;
    sem_t semaphore;
    pthread_barrier_t barrier;
    Channel channel;
};

typedef struct {
    int actor_count, event_count;
    bool nested; /* it runs in the child of another program */
    Actor actors[MAX_ACTORS];
    Event events[MAX_EVENTS];
    pthread_barrier_t gate;
    pthread_mutex_t mutexes[MUTEX_KINDS];
    pthread_cond_t condition; /* with the first mutex */
    pthread_rwlock_t rwlock;
    pthread_spinlock_t spinlock;
    volatile long under_mutex[MUTEX_KINDS], under_rwlock[2], under_spinlock;
    atomic_long serial_threads;
    Tally process_signals;
} Program;

extern Program program;
extern thread_local Actor *self;

uint64_t mix(uint64_t hash, uint64_t value);
const Step *choose_step(unsigned random);
void install_handlers(void);

/* Runs the program of that seed in this process, and returns its outcome. */
uint64_t run_program(unsigned seed, bool nested);

/* Has a process without the library run the seeds. Call it first in a case: it restarts that. */
const uint64_t *native_outcomes(unsigned first_seed, unsigned count);
void check_outcome(unsigned seed, uint64_t expected);
