/* A P's ring and runnext. */
#include "sched/runq.h"
#include "unit.h"

enum {
    G_COUNT = 1000,
    THIEVES = 2
};

static struct g gs[G_COUNT];
static struct runq runq, other;

static void fill(struct runq *queue, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(runq_put(queue, &gs[i]));
}

static void expect_exactly(struct runq *queue, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end; i++)
        REQUIRE(runq_get(queue) == &gs[i]);
    ck_assert_ptr_null(runq_get(queue));
}

TEST_EACH(the_ring_holds_256_in_order_even_where_its_counters_wrap, 2)
{
    runq.head = runq.tail = _i ? UINT32_MAX - 100 : 0;
    fill(&runq, 256);
    ck_assert(!runq_put(&runq, &gs[256]));
    ck_assert_uint_eq(runq_length(&runq), 256);
    expect_exactly(&runq, 0, 256);
}

TEST(runnext_holds_one_g_beside_the_ring)
{
    ck_assert_ptr_null(runq_put_next(&runq, &gs[0]));
    ck_assert(!runq_is_empty(&runq) && runq_length(&runq) == 0);
    ck_assert_ptr_eq(runq_put_next(&runq, &gs[1]), &gs[0]);
    ck_assert_ptr_eq(runq_get_next(&runq), &gs[1]);
    ck_assert(runq_is_empty(&runq));
}

TEST(a_ring_sheds_nothing_once_a_thief_has_made_room)
{
    struct g_list shed = {};
    fill(&runq, RUNQ_SIZE);
    runq_steal_half(&other, &runq);
    ck_assert(!runq_shed_half(&runq, &shed) && !shed.first);
    expect_exactly(&runq, RUNQ_SIZE / 2, RUNQ_SIZE);
}

TEST(a_thief_takes_the_older_half_rounded_up)
{
    for (uint32_t count = 0; count <= RUNQ_SIZE; count++) {
        uint32_t half = (count + 1) / 2;
        fill(&runq, count);
        REQUIRE(runq_steal_half(&other, &runq) == half);
        expect_exactly(&other, 0, half);
        expect_exactly(&runq, half, count);
    }
}

TEST(appending_lists_keeps_order_and_length)
{
    struct g_list list = {}, more = {}, empty = {};
    g_list_push(&more, &gs[0]);
    g_list_append(&list, &more);
    g_list_append(&list, &empty);
    g_list_push(&list, &gs[1]);
    ck_assert_uint_eq(list.length, 2);
    ck_assert(g_list_pop(&list) == &gs[0] && g_list_pop(&list) == &gs[1]);
    ck_assert(!g_list_pop(&list) && list.length == 0);
}

static _Atomic bool queued[G_COUNT], finished;
static _Atomic uint32_t thefts;

static void take(const struct g *g)
{
    if (g)
        REQUIRE(atomic_exchange(&queued[g - gs], false));
}

static void *steal_until_finished(void *unused)
{
    struct runq own = {};
    for (unsigned round = 0; !finished; os_back_off(round++)) {
        if (!runq_steal_half(&own, &runq))
            continue;
        thefts++;
        round = 0;
        for (struct g *g; (g = runq_get(&own));)
            take(g);
        take(runq_get_next(&runq));
    }
    return unused;
}

static void put(struct g *g, bool next)
{
    struct g_list shed = {};
    if (atomic_exchange(&queued[g - gs], true) || (next && !(g = runq_put_next(&runq, g))))
        return;
    while (!runq_put(&runq, g))
        runq_shed_half(&runq, &shed);
    while (shed.first)
        take(g_list_pop(&shed));
}

PROPERTY(among_thieves_each_g_that_is_put_comes_out_once)
{
    pthread_t thieves[THIEVES];
    seed_random(_i);
    for (size_t i = 0; i < THIEVES; i++)
        thieves[i] = start_thread(steal_until_finished, nullptr);
    for (uint32_t step = 0; step < 200000 || !thefts; step++) {
        uint32_t choice = random_below(8);
        if (choice < 5)
            put(&gs[random_below(G_COUNT)], choice == 0);
        else
            take(choice == 5 ? runq_get_next(&runq) : runq_get(&runq));
    }
    finished = true;
    for (size_t i = 0; i < THIEVES; i++)
        join_thread(thieves[i]);
    for (struct g *g; (g = runq_get_next(&runq)) || (g = runq_get(&runq));)
        take(g);
    for (size_t i = 0; i < G_COUNT; i++)
        REQUIRE(!queued[i]);
}
