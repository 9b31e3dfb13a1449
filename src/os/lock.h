/* The runtime's lock. It is held briefly, by an M, and never across a park. */
#pragma once

#include "cpu/solo.h"

/* The lock order: an M may take only a lock of a later rank than all that it holds. */
enum lock_rank {
    RANK_PATCH = 1,
    RANK_CREDENTIALS,
    RANK_SIGNAL_ROUTE,
    RANK_SIGNAL_ACTIONS,
    RANK_SIGNAL_QUEUE,
    RANK_PIN,
    RANK_FUTEX,
    RANK_FUTEX_SECOND,
    RANK_FD,
    RANK_FD_SECOND,
    RANK_TIMERS,
    RANK_TIMER_CLOCKS,
    RANK_MAPPINGS,
    RANK_SCHED,
    RANK_M_LIST,
    RANK_STACKS,
    RANK_POOL,
    RANK_MEMORY,
};

/* Locks that an M takes only with a P, or having forbidden solos. */
constexpr uint32_t SOLO_RANKS =
    1U << RANK_FUTEX | 1U << RANK_FD | 1U << RANK_TIMERS | 1U << RANK_STACKS;

struct lock {
    _Atomic uint32_t held;
};

void lock_wait(struct lock *lock);
/* One more round of waiting for another M: spins, then yields, then sleeps. */
void os_back_off(unsigned round);

#ifdef CHECKING
void lock_note(enum lock_rank rank, bool taken);
bool lock_none_held(void);
#else
#define lock_note(rank, taken) ((void)(rank))
#define lock_none_held() true
#endif

static ALWAYS_INLINE bool lock_try(struct lock *lock, enum lock_rank rank)
{
    if (SOLO_RANKS >> rank & 1 ? solo_exchange(&lock->held, 1)
                               : atomic_exchange_explicit(&lock->held, 1, memory_order_acquire))
        return false;
    lock_note(rank, true);
    return true;
}

static ALWAYS_INLINE void lock_take(struct lock *lock, enum lock_rank rank)
{
    while (unlikely(!lock_try(lock, rank)))
        lock_wait(lock);
}

static ALWAYS_INLINE void lock_drop(struct lock *lock, enum lock_rank rank)
{
    lock_note(rank, false);
    store_release(&lock->held, 0);
}
