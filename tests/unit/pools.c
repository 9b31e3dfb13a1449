/* The runtime's memory, and its pools of objects, frames and Gs. */
#include "os/memory.h"
#include "stage.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SLOTS = 600
};

static bool is_filled(const char *bytes, size_t count, char value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, count - 1) == 0;
}

PROPERTY(allocations_are_aligned_zeroed_and_apart)
{
    seed_random(_i);
    for (int step = 0; step < 40; step++) {
        size_t bytes = 1 + random_below(step % 10 ? 50000 : 1500000);
        char *block = os_allocate(bytes);
        REQUIRE(block && (uintptr_t)block % PAGE_BYTES == 0 && is_filled(block, bytes, 0));
        memset(block, 1, bytes);
    }
}

TEST(a_guard_page_is_out_of_reach_until_it_is_lifted)
{
    int ends[2];
    char *page = os_allocate(2 * PAGE_BYTES);
    ck_assert(pipe(ends) == 0 && os_guard(page, PAGE_BYTES));
    ck_assert(write(ends[1], page, 1) == -1 && write(ends[1], page + PAGE_BYTES, 1) == 1);
    ck_assert(os_unguard(page, PAGE_BYTES) && write(ends[1], page, 1) == 1);
}

TEST(a_forgotten_run_leaves_no_state)
{
    stage_begin(2);
    stage_runnable_g();
    os_forget_run();
    ck_assert(!sched.ps && !all_ms && !all_gs.count && os_allocate(1));
}

PROPERTY(a_pool_gives_each_object_to_one_holder_and_reuses_free_ones)
{
    static char *held[SLOTS];
    struct pool pool = {};
    seed_random(_i);
    size_t bytes = sizeof(void *) * (1 + random_below(30));
    char *last_given = nullptr;
    for (int step = 0; step < 10000; step++) {
        uint32_t i = random_below(SLOTS);
        if (held[i]) {
            REQUIRE(is_filled(held[i], bytes, (char)i));
            pool_give(&pool, last_given = held[i]);
            held[i] = nullptr;
        } else {
            held[i] = pool_take(&pool, bytes);
            REQUIRE(held[i] && (!last_given || held[i] == last_given));
            memset(held[i], (char)i, bytes);
            last_given = nullptr;
        }
    }
}

TEST(a_frame_that_stays_free_is_trimmed_and_used_again)
{
    bool any_free = false;
    struct m *m = stage_begin(1);
    struct cpu_frame *frame = m->core.spare_frame;
    frame->exact = true;
    m_drop_spare_frame(m);
    ck_assert(frames_unused(&any_free) == 0 && any_free);
    ck_assert_uint_eq(frames_unused(&any_free), 1);
    ck_assert(frames_trim_one() && !frames_trim_one());
    m_add_spare_frame(m);
    ck_assert(m->core.spare_frame == frame && !frame->exact);
}

TEST(every_g_can_hold_a_frame_when_no_more_memory_is_to_be_had)
{
    static struct g *gs[SLOTS];
    struct m *m = stage_begin(1);
    struct rlimit limit;
    for (size_t i = 0; i < SLOTS; i++)
        gs[i] = stage_runnable_g();
    getrlimit(RLIMIT_AS, &limit);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max}), 0);
    for (size_t i = 0; i < SLOTS; i++) {
        m_install(m, gs[i], 0);
        m_claim_frame(m, gs[i], m->core.spare_frame);
    }
    setrlimit(RLIMIT_AS, &limit);
    for (size_t i = 0; i < SLOTS; i++) {
        REQUIRE(!gs[i]->frame->exact);
        gs[i]->frame->exact = true;
    }
}

PROPERTY(gs_are_recycled_between_ps_and_found_by_their_current_tid_only)
{
    static struct g *gs[SLOTS];
    static int32_t tids[SLOTS];
    stage_begin(2);
    seed_random(_i);
    for (int step = 0; step < 20000; step++) {
        uint32_t i = random_below(SLOTS);
        if (gs[i]) {
            REQUIRE(g_find(tids[i]) == gs[i]);
            gs[i]->tid = 0;
            sched.ps[1].gs_died++;
            g_destroy(&sched.ps[1], gs[i]);
            REQUIRE(!g_find(tids[i]));
            gs[i] = nullptr;
        } else {
            gs[i] = g_create(&sched.ps[0]);
            tids[i] = gs[i]->tid;
            REQUIRE(tids[i] >= G_FIRST_TID && tids[i] < G_TID_LIMIT);
        }
    }
    uint64_t live = 0, listed = 0;
    struct g *g;
    for (size_t i = 0; i < SLOTS; i++)
        live += gs[i] != nullptr;
    FOR_EACH_G (g)
        listed++;
    ck_assert(g_live_count() == live && listed == live);
    ck_assert_uint_lt(all_gs.count, 4 * SLOTS);
}

TEST(a_recycled_g_has_a_new_tid)
{
    stage_begin(1);
    struct g *g = stage_runnable_g();
    int32_t old_tid = atomic_exchange(&g->tid, 0);
    g_destroy(sched.ps, g);
    ck_assert(stage_runnable_g() == g && g->tid != old_tid && !g_find(old_tid));
}
