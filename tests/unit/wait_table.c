/* The wait table, against an array that says who waits for what since when. */
#include "stage.h"
#include "wait/table.h"

enum {
    WAITERS = 40,
    KEYS = 12,
    COLLIDING_KEYS = 10
};

static uintptr_t keys[KEYS];
static uint64_t arrivals;
static struct entry {
    struct g *g;
    uintptr_t key; /* 0: not waiting */
    uint64_t arrival;
    uint32_t bitset;
} entries[WAITERS];

static void choose_keys(void)
{
    uintptr_t key = 0;
    for (size_t i = 0; i < KEYS; i++) {
        do
            key += sizeof(uint32_t);
        while (i > 0 && i < COLLIDING_KEYS && bucket_of(key) != bucket_of(keys[0]));
        keys[i] = key;
    }
}

static struct entry *expected_oldest(uintptr_t key, uint32_t bitset)
{
    struct entry *oldest = nullptr;
    for (struct entry *entry = entries; entry < entries + WAITERS; entry++)
        if (entry->key == key && entry->bitset & bitset &&
            (!oldest || entry->arrival < oldest->arrival))
            oldest = entry;
    return oldest;
}

static void add_or_move(struct entry *entry, uintptr_t key, uint32_t bitset)
{
    struct bucket *from = bucket_of(entry->key ? entry->key : key), *to = bucket_of(key);
    bucket_lock_both(from, to);
    if (entry->key)
        bucket_move(from, &entry->g->waiter, to, key);
    else
        bucket_add(to, key, &entry->g->waiter, entry->g, entry->bitset = bitset);
    bucket_unlock_both(from, to);
    entry->key = key;
    entry->arrival = arrivals++;
}

static void wake(struct g *waker, uintptr_t key, uint32_t limit, uint32_t bitset)
{
    struct bucket *bucket = bucket_lock(key);
    uint32_t woken = bucket_wake(waker, bucket, key, limit, bitset), count = 0;
    bucket_unlock(bucket);
    for (struct entry *entry; count < limit && (entry = expected_oldest(key, bitset)); count++) {
        REQUIRE(entry->g->status == G_RUNNABLE);
        entry->key = 0;
    }
    REQUIRE(woken == count);
    for (struct g *g; (g = p_find_work(g_m(waker), 0)); count--)
        stage_park(g);
    REQUIRE(count == 0);
}

PROPERTY(waiters_are_woken_oldest_first_by_key_and_bitset)
{
    struct g *waker = stage_running_g(stage_begin(1));
    seed_random(_i);
    choose_keys();
    for (size_t i = 0; i < WAITERS; i++)
        entries[i].g = stage_parked_g();
    for (int step = 0; step < 10000; step++) {
        struct entry *entry = &entries[random_below(WAITERS)];
        uintptr_t key = keys[random_below(KEYS)];
        uint32_t choice = random_below(6), bitset = 1 + random_below(3);
        if (choice == 0) {
            wake(waker, key, 1 + random_below(4), bitset);
        } else if (choice == 1) {
            REQUIRE(waiter_withdraw(&entry->g->waiter) == (entry->key != 0));
            entry->key = 0;
        } else {
            add_or_move(entry, key, bitset);
        }
        for (size_t i = 0; i < WAITERS; i++)
            REQUIRE(entries[i].g->waiter.key == entries[i].key);
        entry = expected_oldest(key, ANY_BITSET);
        REQUIRE(bucket_oldest(bucket_of(key), key) == (entry ? &entry->g->waiter : nullptr));
    }
}

TEST(a_lone_waiter_becomes_its_wakers_runnext)
{
    struct m *m = stage_begin(1);
    struct g *g = entries->g = stage_parked_g();
    add_or_move(entries, 8, ANY_BITSET);
    bucket_wake(stage_running_g(m), bucket_lock(8), 8, UINT32_MAX, ANY_BITSET);
    ck_assert_ptr_eq(m->p->runq.runnext, g);
}
