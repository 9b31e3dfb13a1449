/* While every P is idle: sysmon's sleep and its alarm. The clock is the test's own. */
#include "os/files.h"
#include "stage.h"

#include <sys/timerfd.h>

enum {
    BRIEF_US = 10,
    SHORT_REST_US = 1000,
    LONG_REST_US = 50000,
    YEAR = 365 * 86400
};

static uint64_t now;

static void work_and_rest(uint64_t work_us, uint64_t rest_us)
{
    rest_begin(now += CYCLES_IN_MICROSECONDS(work_us));
    rest_end(now += CYCLES_IN_MICROSECONDS(rest_us));
}

static void begin_with_sysmon_asleep(void)
{
    struct m *m = stage_begin(1);
    os_own_fds[OWN_CLOCK_CHANGES] = timerfd_create(CLOCK_REALTIME, 0);
    p_hand_off(m, m->p);
    now = cpu_cycles();
    rest_end(now);
    ck_assert_uint_ne(watch_ps(sched.sysmon, os_now()), NEVER);
    ck_assert_uint_eq(watch_ps(sched.sysmon, os_now()), NEVER);
}

/* Leaves the timer far ahead, so that the next setting shows. */
static bool alarm_was_set(void)
{
    struct itimerspec far = {.it_value.tv_sec = YEAR}, old;
    ck_assert(timerfd_settime(os_own_fds[OWN_CLOCK_CHANGES], 0, &far, &old) == 0);
    return old.it_value.tv_sec == 0;
}

TEST_EACH(after_a_long_rest_the_alarm_is_set_until_the_next, 2)
{
    begin_with_sysmon_asleep();
    work_and_rest(BRIEF_US, LONG_REST_US);
    ck_assert(!sched.sysmon->woken);
    if (_i)
        rest_begin(now);
    ck_assert(alarm_was_set() == !_i);
}

TEST(brief_work_between_short_rests_only_puts_the_alarm_off_now_and_then)
{
    enum {
        RESTS = 100
    };
    begin_with_sysmon_asleep();
    unsigned settings = 0;
    for (unsigned i = 0; i < RESTS; i++) {
        work_and_rest(BRIEF_US, SHORT_REST_US);
        settings += alarm_was_set();
    }
    ck_assert(!sched.sysmon->woken);
    ck_assert(settings > RESTS / 8 && settings < RESTS / 4);
}

TEST(longer_work_wakes_sysmon)
{
    begin_with_sysmon_asleep();
    work_and_rest(BRIEF_US, SHORT_REST_US);
    work_and_rest(SHORT_REST_US / 4, SHORT_REST_US);
    ck_assert(sched.sysmon->woken && !sched.sysmon_asleep);
}

TEST_EACH(sysmon_goes_to_sleep_beside_brief_work_only, 2)
{
    begin_with_sysmon_asleep();
    sched.sysmon_asleep = false;
    for (unsigned look = 0; look < 10 && !sched.sysmon_asleep; look++) {
        work_and_rest(_i ? BRIEF_US : SHORT_REST_US, SHORT_REST_US);
        watch_ps(sched.sysmon, os_now());
    }
    ck_assert(sched.sysmon_asleep == _i);
}

TEST(a_rest_does_not_use_up_the_quiet)
{
    begin_with_sysmon_asleep();
    sched.quiet_until = now + CYCLES_IN_MICROSECONDS(3 * BRIEF_US / 2);
    work_and_rest(BRIEF_US, LONG_REST_US);
    ck_assert(sched_is_quiet(now));
    work_and_rest(BRIEF_US, LONG_REST_US);
    ck_assert(!sched_is_quiet(now));
}
