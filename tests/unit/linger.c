/* When a P without work keeps polling. */
#include "stage.h"

enum {
    SHORT_US = 30,
    LONG_US = 1000,
    PLENTY = 2000
};

/* Far ahead, so that no pause counts which a busy machine has caused. */
static void note_sleep(uint64_t microseconds)
{
    uint64_t began = cpu_cycles() + CYCLES_IN_MICROSECONDS(1e9);
    linger_note_sleep(began, began + CYCLES_IN_MICROSECONDS(microseconds));
}

static void linger_in_vain(struct m *m)
{
    for (unsigned i = 0; i < PLENTY; i++)
        note_sleep(SHORT_US);
    ck_assert_ptr_null(m_linger(m));
}

static unsigned sleeps_until_it_lingers(struct m *m)
{
    unsigned sleeps = 0;
    stage_fill(m->p, nullptr, 1);
    for (; !m_linger(m); sleeps++) {
        REQUIRE(sleeps < PLENTY);
        note_sleep(SHORT_US);
    }
    return sleeps;
}

TEST_EACH(a_p_lingers_in_the_poller_after_a_short_sleep_only, 2)
{
    struct m *m = stage_begin(2);
    struct fd_waiter waiter;
    stage_send_byte(stage_reader(&waiter));
    note_sleep(_i ? SHORT_US : LONG_US);
    ck_assert_ptr_eq(m_linger(m), _i ? waiter.g : nullptr);
}

TEST(lingering_in_vain_gets_rare_but_is_never_given_up)
{
    struct m *m = stage_begin(1);
    for (unsigned i = 0; i < 20; i++)
        linger_in_vain(m);
    ck_assert_uint_gt(sleeps_until_it_lingers(m), PLENTY / 2);
}

TEST(lingering_that_pays_makes_up_for_earlier_failures)
{
    struct m *m = stage_begin(1);
    for (unsigned i = 0; i < 20; i++)
        linger_in_vain(m);
    for (unsigned i = 0; i < 50; i++)
        sleeps_until_it_lingers(m);
    linger_in_vain(m);
    ck_assert_uint_lt(sleeps_until_it_lingers(m), 10);
}
