/* Relief Ps coming and going. */
#include "stage.h"

enum {
    WHOLE_SHARE = 1024,
    WAITING_GS = 50
};

static void look_with_share(uint32_t share)
{
    uint64_t now = cpu_cycles();
    FOR_EACH_P (p) {
        p->awake_share = share;
        p->sampled_at = now;
    }
    relief_adjust(sched.sysmon, now);
}

TEST_EACH(ps_are_added_only_if_ms_sleep_and_gs_wait, 4)
{
    bool sleeps = _i & 1, gs_wait = _i & 2;
    stage_fill(stage_begin(1)->p, nullptr, gs_wait ? WAITING_GS : 0);
    look_with_share(sleeps ? WHOLE_SHARE / 4 : WHOLE_SHARE);
    ck_assert_uint_eq(sched.procs, sleeps && gs_wait ? 2 : 1);
}

TEST(their_number_follows_the_share_of_sleep)
{
    stage_fill(stage_begin(1)->p, nullptr, WAITING_GS);
    for (int look = 0; look < 10; look++)
        look_with_share(WHOLE_SHARE / 4);
    ck_assert(sched.procs >= 4 && sched.procs <= 8);
}

TEST_EACH(ps_are_added_for_stalls_only_if_all_are_stalled, 2)
{
    struct m *first = stage_begin(2), *second = stage_busy_m();
    stage_running_g(first)->cpu.attention = ATTEND_PREEMPT;
    stage_running_g(second)->cpu.attention = _i ? ATTEND_PREEMPT : 0;
    stage_fill(first->p, nullptr, 1);
    relief_adjust(sched.sysmon, cpu_cycles() + CYCLES_IN_MICROSECONDS(500000));
    ck_assert_uint_eq(sched.procs, _i ? 3 : 2);
    ck_assert_uint_eq(sched.runnable.length, 1);
}

/* Returns the M that holds the one relief P, which is wanted no longer. */
static struct m *stage_surplus_p(void)
{
    stage_fill(stage_begin(1)->p, nullptr, 1);
    look_with_share(0);
    struct m *m = all_ms;
    m_await_p(m);
    m_stop_spinning(m);
    look_with_share(WHOLE_SHARE);
    REQUIRE(p_is_surplus(m->p));
    return m;
}

TEST(one_that_goes_leaves_its_gs_and_timers_to_others)
{
    struct m *m = stage_surplus_p();
    struct g *queued, *sleeping = stage_parked_g();
    uint64_t deadline = os_now() + SECOND;
    stage_fill(m->p, &queued, 1);
    timer_set(&m->p->timers, &sleeping->timer, deadline);
    ck_assert(sched_remove_p(m, m->p) && !m->p && sched.procs == 1);
    ck_assert_ptr_eq(g_list_pop(&sched.runnable), queued);
    watch_ps(sched.sysmon, deadline);
    ck_assert_ptr_eq(g_list_pop(&sched.runnable), sleeping);
}

TEST(sysmon_removes_an_idle_one)
{
    struct m *m = stage_surplus_p();
    p_hand_off(m, m->p);
    look_with_share(WHOLE_SHARE);
    ck_assert(sched.procs == 1 && sched.idle_count == 0 && !sched.idle_ps);
}
