/* Idle Ps and Ms: who sleeps, for what, and who is woken. */
#include "stage.h"

#define FAR_AHEAD (3600 * SECOND)

TEST(global_work_starts_an_idle_p_on_a_new_m)
{
    struct m *m = stage_begin(2);
    uint64_t ms = ms_ever;
    sched_enqueue_global(m, stage_runnable_g(), &sched.runnable);
    ck_assert_uint_eq(ms_ever, ms + 1);
    ck_assert_ptr_eq(all_ms->next_p, &sched.ps[1]);
    ck_assert_int_eq(p_status(&sched.ps[1]), P_RUNNING);
}

TEST(no_m_is_made_while_every_p_is_busy)
{
    struct m *m = stage_begin(1);
    uint64_t ms = ms_ever;
    sched_enqueue_global(m, stage_runnable_g(), &sched.runnable);
    sched_wake_p(m, true);
    ck_assert(ms_ever == ms && sched.spinning_count == 0);
}

TEST_EACH(a_sleeper_or_an_idle_m_is_reused, 2)
{
    struct m *m = stage_begin(2), *reused = _i ? stage_busy_m() : stage_m();
    pthread_t thread = _i ? stage_sleeper(reused) : stage_idle_m(reused);
    uint64_t ms = ms_ever;
    sched_wake_p(m, false);
    join_thread(thread);
    ck_assert_ptr_eq(reused->p, &sched.ps[1]);
    ck_assert(ms_ever == ms && !sched.idle_ms && !sched.ps[1].sleeper);
}

TEST(an_m_does_not_go_idle_while_global_work_waits)
{
    struct m *m = stage_begin(1);
    sched_enqueue_global(m, stage_runnable_g(), &sched.runnable);
    m_idle(m);
    ck_assert_ptr_eq(m->p, sched.ps);
}

TEST(there_are_at_most_10000_ms_besides_sysmon_and_pinned_ones)
{
    stage_begin(1);
    size_t count = 1;
    while (count <= 10000 && m_spawn(nullptr, nullptr, 0))
        count++;
    ck_assert_uint_eq(count, 10000);
    ck_assert_ptr_nonnull(m_spawn(nullptr, stage_runnable_g(), 0));
}

TEST(work_that_found_no_m_is_kept_and_started_later)
{
    struct m *m = stage_begin(1);
    struct g *g = stage_running_g(m), *waiting;
    stage_fill(m->p, &waiting, 1);
    stage_refuses_clones = true;
    g_enter_syscall(g, true);
    ck_assert(sched.needs_m && p_status(sched.ps) == P_IDLE);
    ck_assert(!sched_restart_idle_ps(sched.sysmon));

    stage_refuses_clones = false;
    ck_assert(sched_restart_idle_ps(sched.sysmon));
    m_await_p(all_ms);
    ck_assert_ptr_eq(p_find_work(all_ms, 0), waiting);
}

TEST(a_sleeper_wakes_for_its_ps_timer)
{
    struct m *m = stage_begin(1);
    struct g *g = stage_parked_g();
    uint64_t deadline = os_now() + MILLISECOND;
    timer_set(&m->p->timers, &g->timer, deadline);
    m_idle(m);
    ck_assert_uint_ge(os_now(), deadline);
    ck_assert_ptr_eq(p_find_work(m, 0), g);
}

TEST_EACH(the_last_p_to_go_idle_waits_in_the_poller_even_when_quiet, 2)
{
    struct m *m = stage_begin(1);
    struct fd_waiter reader;
    int input = stage_reader(&reader);
    sched.quiet_until = _i ? NEVER : 0;
    pthread_t thread = stage_sleeper(m);
    stage_send_byte(input);
    join_thread(thread);
    ck_assert_ptr_eq(runq_get(&m->p->runq), reader.g);
}

TEST(a_sleeper_in_the_poller_can_be_woken)
{
    struct m *m = stage_begin(1);
    struct fd_waiter reader;
    stage_reader(&reader);
    pthread_t thread = stage_sleeper(m);
    sched_enqueue_global(sched.sysmon, stage_runnable_g(), &sched.runnable);
    join_thread(thread);
    ck_assert(m->p == sched.ps && sched.polling_count == 0);
}

TEST(a_sleeper_that_replaces_the_only_poller_polls)
{
    struct m *first = stage_begin(1);
    struct fd_waiter reader;
    stage_reader(&reader);
    pthread_t replaced = stage_sleeper(first);
    struct m *second = stage_busy_m();
    timer_set(&second->p->timers, &stage_parked_g()->timer, os_now() + FAR_AHEAD);
    sched.quiet_until = NEVER;
    stage_sleeper(second);
    join_thread(replaced);
    AWAIT(second->call_state & CALL_IDLE || second->woken);
    ck_assert_uint_eq(sched.polling_count, 1);
}
