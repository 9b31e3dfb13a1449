/* When a solo begins and ends, and its operations. */
#include "stage.h"

enum {
    PLENTY = 1 << 20
};

static struct m *earn_solo(struct m *m)
{
    solo_earn(m->p, PLENTY);
    solo_earn(m->p, PLENTY);
    return m;
}

TEST(only_a_p_that_works_alone_gets_one)
{
    struct m *m = stage_begin(2), *other = stage_busy_m();
    earn_solo(m);
    ck_assert(!cpu_solo.is_on);
    p_hand_off(other, other->p);
    earn_solo(m);
    ck_assert(cpu_solo.is_on);
}

TEST(savings_are_lost_when_another_p_wakes)
{
    struct m *m = stage_begin(2);
    for (int round = 0; round < 1000; round++) {
        solo_earn(m->p, 100);
        struct m *other = stage_busy_m();
        p_hand_off(other, other->p);
    }
    ck_assert(!cpu_solo.is_on);
    for (int round = 0; round < 1000; round++)
        solo_earn(m->p, 100);
    ck_assert(cpu_solo.is_on);
}

TEST(an_m_that_takes_another_p_ends_it)
{
    earn_solo(stage_begin(2));
    stage_busy_m();
    ck_assert(!cpu_solo.is_on);
}

TEST(it_goes_with_its_p_to_another_m)
{
    struct m *m = earn_solo(stage_begin(1));
    p_hand_off(m, m->p);
    stage_busy_m();
    ck_assert(cpu_solo.is_on);
}

TEST(none_begins_while_it_is_forbidden)
{
    struct m *m = earn_solo(stage_begin(1));
    solo_forbid(sched.sysmon);
    earn_solo(m);
    ck_assert(!cpu_solo.is_on);
    solo_allow();
    earn_solo(m);
    ck_assert(cpu_solo.is_on);
}

TEST_EACH(sysmon_ends_it_only_for_a_timer_that_is_due, 2)
{
    struct m *m = earn_solo(stage_begin(1));
    timer_set(&m->p->timers, &stage_parked_g()->timer, 1);
    p_run_timers(sched.sysmon, m->p, _i);
    ck_assert_int_eq(cpu_solo.is_on, !_i);
}

PROPERTY(the_operations_act_as_the_locked_ones_do)
{
    _Atomic uint64_t word = 0, twin = 0;
    seed_random(_i);
    for (int step = 0; step < 10000; step++) {
        uint64_t value = (uint64_t)random_below(3) << 31, seen = word ^ random_below(2);
        uint64_t twin_seen = seen;
        cpu_solo.is_on = random_below(2);
        REQUIRE(solo_compare_exchange(&word, &seen, value) ==
                atomic_compare_exchange_strong(&twin, &twin_seen, value));
        REQUIRE(seen == twin_seen);
        REQUIRE(solo_fetch_add(&word, -value) == atomic_fetch_sub(&twin, value));
        REQUIRE(solo_exchange(&word, value) == atomic_exchange(&twin, value));
    }
}
