#include "wait/table.h"

#include "os/memory.h"

/* Each step along a bucket's list is a cache miss, so a crowded bucket is split for good. A larger
 * table would do as well, but some thousands of threads would touch all of its pages. */
enum {
    KEYS_BEFORE_SPLIT = 2
};

RUN_STATE struct bucket *wait_table;
RUN_STATE struct waiter *(*split_lists)[1 << SPLIT_BITS];
RUN_STATE _Atomic bool some_bucket_is_split;

bool wait_table_init(void)
{
    return (wait_table = os_allocate(sizeof *wait_table << WAIT_TABLE_BITS)) &&
           (split_lists = os_allocate(sizeof *split_lists << WAIT_TABLE_BITS));
}

void bucket_lock_both(struct bucket *a, struct bucket *b)
{
    lock_take(&(a < b ? a : b)->lock, RANK_FUTEX);
    if (a != b)
        lock_take(&(a < b ? b : a)->lock, RANK_FUTEX_SECOND);
}

void bucket_unlock_both(struct bucket *a, struct bucket *b)
{
    if (a != b)
        lock_drop(&(a < b ? b : a)->lock, RANK_FUTEX_SECOND);
    lock_drop(&(a < b ? a : b)->lock, RANK_FUTEX);
}

static ALWAYS_INLINE struct waiter **list_for(struct bucket *bucket, uintptr_t key)
{
    return likely(!bucket->is_split)
               ? &bucket->rings
               : &split_lists[bucket - wait_table][key * 0xd6e8feb86659fd93 >> (64 - SPLIT_BITS)];
}

static NOINLINE void split_if_crowded(struct bucket *bucket)
{
    size_t keys = 0;
    for (const struct waiter *ring = bucket->rings; ring; ring = ring->next_key)
        keys++;
    if (keys <= KEYS_BEFORE_SPLIT)
        return;
    bucket->is_split = true;
    if (!some_bucket_is_split)
        some_bucket_is_split = true;
    for (struct waiter *ring; (ring = bucket->rings);) {
        struct waiter **list = list_for(bucket, load_relaxed(&ring->key));
        bucket->rings = ring->next_key;
        ring->next_key = *list;
        *list = ring;
    }
}

static ALWAYS_INLINE struct waiter **ring_link(struct bucket *bucket, uintptr_t key)
{
    struct waiter **link = list_for(bucket, key);
    while (*link && load_relaxed(&(*link)->key) != key)
        link = &(*link)->next_key;
    return link;
}

struct waiter *bucket_oldest(struct bucket *bucket, uintptr_t key)
{
    return *ring_link(bucket, key);
}

static ALWAYS_INLINE void link_waiter(struct bucket *bucket, uintptr_t key, struct waiter *waiter)
{
    struct waiter **link = ring_link(bucket, key), *oldest = *link;
    store_relaxed(&waiter->key, key);
    waiter->oldest = !oldest;
    if (oldest) {
        waiter->next = oldest;
        waiter->previous = oldest->previous;
        waiter->previous->next = oldest->previous = waiter;
    } else {
        waiter->next = waiter->previous = waiter;
        waiter->next_key = nullptr;
        *link = waiter;
        if (unlikely(link != &bucket->rings && !bucket->is_split))
            split_if_crowded(bucket);
    }
}

static ALWAYS_INLINE void unlink_waiter(struct bucket *bucket, struct waiter *waiter)
{
    struct waiter *next = waiter->next;
    if (waiter->oldest) {
        struct waiter **link = list_for(bucket, load_relaxed(&waiter->key));
        while (*link != waiter)
            link = &(*link)->next_key;
        if (next == waiter) {
            *link = waiter->next_key;
            return;
        }
        next->oldest = true;
        next->next_key = waiter->next_key;
        *link = next;
    }
    next->previous = waiter->previous;
    waiter->previous->next = next;
}

void bucket_add(struct bucket *bucket, uintptr_t key, struct waiter *waiter, struct g *g,
                uint32_t bitset)
{
    waiter->g = g;
    waiter->bitset = bitset;
    waiter->on_pi_futex = false;
    link_waiter(bucket, key, waiter);
}

void bucket_move(struct bucket *from, struct waiter *waiter, struct bucket *to, uintptr_t key)
{
    unlink_waiter(from, waiter);
    link_waiter(to, key, waiter);
}

void bucket_wake_one(struct g *waker, struct bucket *bucket, struct waiter *waiter, bool next)
{
    struct g *g = waiter->g;
    unlink_waiter(bucket, waiter);
    store_release(&waiter->key, 0); /* from here the record may be gone */
    g_ready(g_m(waker), g, next);
}

uint32_t bucket_wake(struct g *waker, struct bucket *bucket, uintptr_t key, uint32_t limit,
                     uint32_t bitset)
{
    struct waiter *waiter = bucket_oldest(bucket, key);
    if (!waiter)
        return 0;
    uint32_t woken = 0;
    for (const struct waiter *newest = waiter->previous;;) {
        struct waiter *next = waiter->next;
        bool is_last = waiter == newest;
        if (waiter->bitset & bitset) {
            bucket_wake_one(waker, bucket, waiter, limit == 1 || (is_last && !woken));
            woken++;
        }
        if (is_last || woken >= limit)
            return woken;
        waiter = next;
    }
}

enum wait_result waiter_await(struct g *g, const struct waiter *waiter, enum wait_reason reason,
                              struct deadline deadline)
{
    for (uintptr_t key; (key = load_acquire(&waiter->key));) {
        if (g_interrupted(g))
            return WAIT_INTERRUPTED;
        if (!deadline_park(g, reason, key, deadline))
            return WAIT_TIMED_OUT;
    }
    return WAIT_DONE;
}

bool waiter_withdraw(struct waiter *waiter)
{
    for (uintptr_t key; (key = load_acquire(&waiter->key));) {
        struct bucket *bucket = bucket_lock(key);
        bool still_there = load_relaxed(&waiter->key) == key; /* else woken or requeued */
        if (still_there) {
            unlink_waiter(bucket, waiter);
            store_relaxed(&waiter->key, 0);
        }
        bucket_unlock(bucket);
        if (still_there)
            return true;
    }
    return false;
}

enum wait_result waiter_finish(struct g *g, struct waiter *waiter, enum wait_reason reason,
                               struct deadline deadline)
{
    enum wait_result result = waiter_await(g, waiter, reason, deadline);
    return likely(result == WAIT_DONE) || !waiter_withdraw(waiter) ? WAIT_DONE : result;
}
