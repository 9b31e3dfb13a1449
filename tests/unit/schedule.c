/* Which G a P runs next, and where it gets more. */
#include "stage.h"

/* The clock is the test's own. Within this many steps of it, nothing may be starved. */
#define STEP CYCLES_IN_MICROSECONDS(20)
enum {
    PATIENCE = 10000
};

/* Plays Gs that run for one step, after which `again` makes them ready, until `wanted` runs. */
static void expect_turn(struct m *m, const struct g *wanted, void (*again)(struct m *, struct g *))
{
    for (uint64_t step = 1; step <= PATIENCE; step++) {
        struct g *g = p_find_work(m, step * STEP);
        if (g == wanted)
            return;
        REQUIRE(g);
        stage_park(g);
        again(m, g);
    }
    ck_abort_msg("the G was starved");
}

static void ready_in_ring(struct m *m, struct g *g)
{
    g_ready(m, g, false);
}

static void ready_as_runnext(struct m *m, struct g *g)
{
    g_ready(m, g, true);
}

static struct fd_waiter reader;
static int reader_input;

static void ready_by_poller(struct m *, struct g *)
{
    fd_begin_try(&reader);
    fd_end_try(&reader, true);
    stage_send_byte(reader_input);
}

TEST(runnext_goes_first_and_whom_it_displaces_last)
{
    struct m *m = stage_begin(1);
    struct g *old, *displaced = stage_parked_g(), *latest = stage_parked_g();
    stage_fill(m->p, &old, 1);
    g_ready(m, displaced, true);
    g_ready(m, latest, true);
    ck_assert_ptr_eq(p_find_work(m, 0), latest);
    ck_assert_ptr_eq(p_find_work(m, 0), old);
    ck_assert_ptr_eq(p_find_work(m, 0), displaced);
    ck_assert_ptr_null(p_find_work(m, 0));
}

TEST(a_g_that_is_woken_twice_is_queued_once)
{
    struct m *m = stage_begin(1);
    struct g *g = stage_parked_g();
    g_ready(m, g, false);
    g_ready(m, g, true);
    ck_assert_ptr_eq(p_find_work(m, 0), g);
    ck_assert_ptr_null(p_find_work(m, 0));
}

TEST(a_full_ring_overflows_by_half_to_the_global_queue)
{
    struct m *m = stage_begin(1);
    struct g *gs[RUNQ_SIZE + 1];
    stage_fill(m->p, gs, RUNQ_SIZE);
    ck_assert_uint_eq(sched.runnable.length, 0);
    stage_fill(m->p, &gs[RUNQ_SIZE], 1);
    ck_assert_uint_eq(runq_length(&m->p->runq), RUNQ_SIZE / 2);
    ck_assert_uint_eq(sched.runnable.length, RUNQ_SIZE / 2 + 1);
    for (size_t i = 0; i < RUNQ_SIZE / 2; i++)
        REQUIRE(g_list_pop(&sched.runnable) == gs[i]);
    ck_assert_ptr_eq(g_list_pop(&sched.runnable), gs[RUNQ_SIZE]);
}

TEST(the_global_queue_is_checked_before_a_full_ring_has_gone_round)
{
    struct m *m = stage_begin(1);
    struct g *global = stage_runnable_g();
    stage_fill(m->p, nullptr, RUNQ_SIZE);
    sched_enqueue_global(m, global, &sched.runnable);
    size_t turns = 0;
    for (struct g *g; turns < RUNQ_SIZE && (g = p_find_work(m, 0)) != global; turns++)
        p_enqueue(m->p, g);
    ck_assert_uint_lt(turns, RUNQ_SIZE);
}

TEST(gs_that_yield_take_turns_with_those_in_the_global_queue)
{
    enum {
        GS = 8 * RUNQ_SIZE,
        ROUNDS = 5
    };
    struct m *m = stage_begin(1);
    uint32_t first = all_gs.count, turns[GS] = {};
    stage_fill(m->p, nullptr, GS);
    for (uint32_t turn = 0; turn < GS * ROUNDS; turn++) {
        p_note_yield(m->p);
        struct g *g = p_find_work_for_yield(m, 0);
        turns[g->index - first]++;
        p_enqueue(m->p, g);
    }
    for (size_t i = 0; i < GS; i++)
        REQUIRE(turns[i] >= ROUNDS - 2);
}

TEST(a_p_leaves_some_of_the_global_queue_to_the_others)
{
    struct m *m = stage_begin(4);
    for (size_t i = 0; i < 100; i++)
        g_list_push(&sched.runnable, stage_runnable_g());
    ck_assert_ptr_nonnull(p_find_work(m, 0));
    ck_assert_uint_gt(sched.runnable.length, 0);
    ck_assert_uint_eq(sched.runnable.length + runq_length(&m->p->runq), 99);
}

TEST(under_overload_heavy_gs_take_their_turns_in_short_bunches)
{
    enum {
        GS = 10 * OVERLOAD,
        ROUNDS = 100
    };
    struct m *m = stage_begin(1);
    uint32_t first = all_gs.count, last_turn[GS] = {}, turns[GS] = {}, quick_returns = 0;
    for (size_t i = 0; i < GS; i++) {
        struct g *g = stage_runnable_g();
        g->burst = 2 * HEAVY_BURST;
        g_list_push(&sched.runnable, g);
    }
    for (uint32_t turn = 1; turn <= GS * ROUNDS; turn++) {
        struct g *g = p_find_work(m, 0);
        uint32_t i = g->index - first;
        quick_returns += last_turn[i] && turn - last_turn[i] < OVERLOAD;
        last_turn[i] = turn;
        turns[i]++;
        g->stopped_at = m->p->run_started;
        g->cpu_cycles += g->burst;
        stage_park(g);
        g_ready(m, g, false);
    }
    ck_assert_uint_gt(quick_returns, GS * ROUNDS / 2);
    for (size_t i = 0; i < GS; i++)
        REQUIRE(turns[i] >= ROUNDS * 3 / 4);
}

/* Each kind of waiting G, behind each kind of work that never runs out. */
enum victim {
    IN_RING,
    IN_GLOBAL_QUEUE,
    AMONG_HOGS,
    ON_TIMER,
    ON_DESCRIPTOR,
    VICTIM_KINDS
};
static void (*const rivals[])(struct m *, struct g *) = {ready_in_ring, ready_as_runnext,
                                                         ready_by_poller};

static struct g *stage_victim(struct m *m, enum victim kind)
{
    static struct fd_waiter waiter;
    if (kind == ON_DESCRIPTOR) {
        stage_send_byte(stage_reader(&waiter));
        return waiter.g;
    }
    struct g *g = kind == ON_TIMER ? stage_parked_g() : stage_runnable_g();
    if (kind == ON_TIMER)
        timer_set(&m->p->timers, &g->timer, os_now());
    else if (kind == IN_RING)
        p_enqueue(m->p, g);
    else
        sched_enqueue_global(m, g, kind == AMONG_HOGS ? &sched.hogs : &sched.runnable);
    return g;
}

TEST_EACH(busy_gs_starve_nobody, VICTIM_KINDS *COUNT_OF(rivals))
{
    struct m *m = stage_begin(1);
    reader_input = stage_reader(&reader);
    rivals[_i / VICTIM_KINDS](m, reader.g);
    expect_turn(m, stage_victim(m, _i % VICTIM_KINDS), rivals[_i / VICTIM_KINDS]);
}

TEST_EACH(a_p_with_nothing_else_to_do_finds_any_waiting_g_at_once, VICTIM_KINDS)
{
    struct m *m = stage_begin(1);
    struct g *g = stage_victim(m, _i);
    ck_assert_ptr_eq(p_find_work(m, 0), g);
}

TEST(sysmon_polls_for_ps_that_switch_but_never_do)
{
    struct m *m = stage_begin(1);
    stage_send_byte(stage_reader(&reader));
    stage_running_g(m);
    m->p->run_started = NEVER; /* never stuck */
    watch_ps(sched.sysmon, os_now());
    ck_assert(reader.woken);
}

TEST(a_g_that_woke_up_goes_before_a_hog)
{
    struct m *m = stage_begin(1);
    stage_victim(m, AMONG_HOGS);
    struct g *woken = stage_victim(m, IN_GLOBAL_QUEUE);
    ck_assert_ptr_eq(p_find_work(m, 0), woken);
}

TEST(only_due_timers_ready_their_gs)
{
    struct m *m = stage_begin(1);
    struct g *gs[100];
    for (size_t i = 0; i < COUNT_OF(gs); i++)
        timer_set(&m->p->timers, &(gs[i] = stage_parked_g())->timer, 1000 - i);
    p_run_timers(m, m->p, 900);
    ck_assert(runq_is_empty(&m->p->runq));
    p_run_timers(m, m->p, 950);
    for (size_t i = COUNT_OF(gs); i-- > 50;)
        REQUIRE(runq_get(&m->p->runq) == gs[i]);
    ck_assert(runq_is_empty(&m->p->runq));
}

/* ---- Spinning and stealing ---- */

/* Returns the M that was woken to spin. */
static struct m *wake_spinner(struct m *waker)
{
    sched_wake_p(waker, true);
    struct m *spinner = all_ms;
    m_await_p(spinner);
    ck_assert(spinner->spinning && sched.spinning_count == 1);
    return spinner;
}

TEST(a_spinning_m_steals_half)
{
    struct m *victim = stage_begin(2), *thief = wake_spinner(victim);
    struct g *gs[10];
    stage_fill(victim->p, gs, COUNT_OF(gs));
    ck_assert_ptr_eq(m_steal(thief), gs[0]);
    ck_assert_uint_eq(runq_length(&thief->p->runq), 4);
    ck_assert_uint_eq(runq_length(&victim->p->runq), 5);
    ck_assert_uint_eq(thief->counters.steals, 1);
}

TEST_EACH(runnext_is_stolen_only_from_a_waker_that_keeps_running, 2)
{
    struct m *victim = stage_begin(2), *thief = wake_spinner(victim);
    struct g *g = stage_parked_g();
    bool keeps_running = _i;
    g_ready(victim, g, true);
    /* A burst that starts in the future stays new, however slowly this test runs. */
    victim->p->run_started = keeps_running ? 0 : NEVER / 2;
    ck_assert_ptr_eq(m_steal(thief), keeps_running ? g : nullptr);
    ck_assert_ptr_eq(victim->p->runq.runnext, keeps_running ? nullptr : g);
}

TEST(a_spinning_m_that_finds_nothing_gives_up)
{
    struct m *spinner = wake_spinner(stage_begin(2));
    ck_assert_ptr_null(m_steal(spinner));
    stage_sleeper(spinner);
    ck_assert(!spinner->spinning && sched.spinning_count == 0 && sched.idle_count == 1);
}

TEST(nobody_spins_when_no_other_p_is_busy)
{
    ck_assert_ptr_null(m_steal(stage_begin(4)));
    ck_assert_uint_eq(sched.spinning_count, 0);
}

TEST(long_bursts_wake_one_spinner_at_a_time)
{
    struct m *m = stage_begin(4);
    struct g *g = stage_running_g(m);
    stage_fill(m->p, nullptr, 10);
    sched_share(m, g);
    ck_assert_uint_eq(sched.idle_count, 3);
    g->burst = TIME_SLICE;
    sched_share(m, g);
    sched_share(m, g);
    ck_assert(sched.idle_count == 2 && sched.spinning_count == 1);
}
