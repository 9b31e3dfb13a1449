/* The wait table: queues of Gs by address. Futexes, condvars, semaphores and barriers all use it,
 * so an object needs no memory of ours and can be freed right after its last use. */
#pragma once

#include "wait/deadline.h"

enum {
    WAIT_TABLE_BITS = 18
};
constexpr uint32_t ANY_BITSET = UINT32_MAX;

struct bucket {
    struct lock lock;
    bool is_split;        /* its keys have been spread over several lists; see table.c */
    struct waiter *rings; /* the oldest waiter of each key */
};

enum {
    SPLIT_BITS = 3
};

extern struct bucket *wait_table;
extern struct waiter *(*split_lists)[1 << SPLIT_BITS]; /* by the bucket's index */
extern _Atomic bool some_bucket_is_split;

bool wait_table_init(void);

static inline struct bucket *bucket_of(uintptr_t key)
{
    /* Two addresses in a page share a cache line of buckets only if they share one. */
    uint64_t page = key / PAGE_BYTES * 0x9e3779b97f4a7c15 >> (64 - WAIT_TABLE_BITS);
    return &wait_table[((page & -4UL) + key % PAGE_BYTES / sizeof(struct bucket)) %
                       (1 << WAIT_TABLE_BITS)];
}

static inline struct bucket *bucket_lock(uintptr_t key)
{
    struct bucket *bucket = bucket_of(key);
    if (unlikely(load_relaxed(&some_bucket_is_split)))
        __builtin_prefetch(split_lists[bucket - wait_table], 1);
    lock_take(&bucket->lock, RANK_FUTEX);
    return bucket;
}

static inline void bucket_unlock(struct bucket *bucket)
{
    lock_drop(&bucket->lock, RANK_FUTEX);
}

/* The two may be the same. */
void bucket_lock_both(struct bucket *a, struct bucket *b);
void bucket_unlock_both(struct bucket *a, struct bucket *b);

/* These need the bucket's lock. */
struct waiter *bucket_oldest(struct bucket *bucket, uintptr_t key);
void bucket_add(struct bucket *bucket, uintptr_t key, struct waiter *waiter, struct g *g,
                uint32_t bitset);
void bucket_move(struct bucket *from, struct waiter *waiter, struct bucket *to, uintptr_t key);
void bucket_wake_one(struct g *waker, struct bucket *bucket, struct waiter *waiter, bool next);
/* Wakes the oldest waiters whose bitsets match, and returns how many. */
uint32_t bucket_wake(struct g *waker, struct bucket *bucket, uintptr_t key, uint32_t limit,
                     uint32_t bitset);

static inline bool waiter_is_queued(const struct waiter *waiter)
{
    return load_acquire(&waiter->key); /* pairs with the waker's store of 0 */
}

/* Parks until the waiter is woken. After a timeout or an interruption it is still queued. */
enum wait_result waiter_await(struct g *g, const struct waiter *waiter, enum wait_reason reason,
                              struct deadline deadline);
/* Takes the waiter out of the table. Returns false if it had been woken. */
bool waiter_withdraw(struct waiter *waiter);
/* Both in turn: the waiter is out of the table on return, and a wake-up wins. */
enum wait_result waiter_finish(struct g *g, struct waiter *waiter, enum wait_reason reason,
                               struct deadline deadline);
