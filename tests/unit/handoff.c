/* A G in a system call, and its P. What takes sysmon or a switch is in live.c. */
#include "stage.h"

enum need {
    NO_NEED,
    LOCAL_WORK,
    GLOBAL_WORK,
    A_HOG,
    A_TIMER,
    A_DESCRIPTOR,
    NEED_KINDS
};

TEST_EACH(a_blocking_call_hands_the_p_to_another_m_only_if_it_needs_one, NEED_KINDS)
{
    struct m *m = stage_begin(1);
    struct g *g = stage_running_g(m);
    struct fd_waiter reader;
    if (_i == LOCAL_WORK)
        stage_fill(m->p, nullptr, 1);
    else if (_i == GLOBAL_WORK || _i == A_HOG)
        sched_enqueue_global(m, stage_runnable_g(), _i == A_HOG ? &sched.hogs : &sched.runnable);
    else if (_i == A_TIMER)
        timer_set(&m->p->timers, &stage_parked_g()->timer, os_now() + SECOND);
    else if (_i == A_DESCRIPTOR)
        stage_reader(&reader);
    g_enter_syscall(g, true);
    ck_assert(!m->p && g->status == G_SYSCALL && m->counters.handoffs == 1);
    ck_assert_int_eq(p_status(sched.ps), _i == NO_NEED ? P_IDLE : P_RUNNING);
    ck_assert_ptr_eq(all_ms->next_p, _i == NO_NEED ? nullptr : sched.ps);
}

TEST(a_call_that_is_not_retaken_keeps_its_p)
{
    struct m *m = stage_begin(1);
    struct g *g = stage_running_g(m);
    stage_fill(m->p, nullptr, 1);
    g_enter_syscall(g, false);
    ck_assert_int_eq(p_status(sched.ps), P_SYSCALL);
    g_exit_syscall(g);
    ck_assert(m->p == sched.ps && p_status(m->p) == P_RUNNING && g->status == G_RUNNING);
    ck_assert(m->counters.handoffs == 0 && all_ms == m);
}

TEST(a_g_returns_to_its_old_p_among_several_idle_ones)
{
    struct m *m = stage_begin(3), *other = stage_busy_m();
    struct g *g = stage_running_g(m);
    g_enter_syscall(g, true);
    g_enter_syscall(stage_running_g(other), true);
    g_exit_syscall(g);
    ck_assert(m->p == sched.ps && m->p->m == m && g->status == G_RUNNING);
}

TEST(a_g_whose_p_is_busy_returns_to_an_idle_one)
{
    struct m *m = stage_begin(2);
    struct g *g = stage_running_g(m);
    stage_fill(m->p, nullptr, 1);
    g_enter_syscall(g, true);
    g_exit_syscall(g);
    ck_assert(m->p == &sched.ps[1] && m->p->m == m && g->status == G_RUNNING);
}

TEST(a_retaken_p_is_not_won_back_from_the_next_ms_call)
{
    struct m *m = stage_begin(2);
    struct g *g = stage_running_g(m);
    g_enter_syscall(g, false);
    sched.ps->in_call = nullptr; /* as sysmon retakes it */
    p_hand_off(sched.sysmon, sched.ps);
    struct m *next = stage_busy_m();
    g_enter_syscall(stage_running_g(next), false);
    g_exit_syscall(g);
    ck_assert_ptr_eq(sched.ps->in_call, next);
    ck_assert_ptr_eq(m->p, &sched.ps[1]);
}

TEST(one_blocking_call_after_another_wakes_nobody)
{
    struct m *sleeper = stage_begin(1);
    timer_set(&sleeper->p->timers, &stage_parked_g()->timer, os_now() + 3600 * SECOND);
    stage_sleeper(sleeper);
    struct m *m = stage_busy_m();
    struct g *g = stage_running_g(m);
    for (int i = 0; i < 10; i++) {
        g_enter_syscall(g, true);
        g_exit_syscall(g);
    }
    ck_assert(m->p == sched.ps && m->p->sleeper == sleeper && all_ms == m);
}
