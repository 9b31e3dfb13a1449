/* A P's timers. Nothing here allocates, so setting a timer cannot fail. */
#pragma once

#include "os/lock.h"

struct timers;

struct timer {
    uint64_t deadline;
    _Atomic(struct timers *) owner; /* nullptr unless set; the owner's lock guards the rest */
    struct timer *next, *previous;  /* in the heap: the next sibling; the previous one or parent */
    struct timer *child;
    bool in_heap;
};

/* Threads mostly wait for equal spans, so deadlines mostly arrive in order. Those go on a list,
 * at constant cost; the others into a pairing heap. */
struct timers {
    struct lock lock;
    _Atomic uint64_t earliest; /* NEVER when empty; written under the lock */
    struct timer *first, *last, *heap;
};

void timers_init(struct timers *timers);
void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline);
/* Returns false if it has fired. */
bool timer_cancel(struct timer *timer);
/* Removes up to `capacity` timers that are due, earliest first, and returns their count. */
size_t timers_take_due(struct timers *timers, uint64_t now, struct timer **due, size_t capacity);
