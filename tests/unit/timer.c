/* A P's timers, against a plain array of deadlines. */
#include "sched/timer.h"
#include "unit.h"

enum {
    TIMER_COUNT = 200,
    BATCH = 5
};

static struct timers timers;
static struct timer all[TIMER_COUNT];
static uint64_t expected[TIMER_COUNT]; /* 0: not set */

static uint64_t expected_earliest(void)
{
    uint64_t earliest = NEVER;
    for (size_t i = 0; i < TIMER_COUNT; i++)
        earliest = min_u64(earliest, expected[i] ? expected[i] : NEVER);
    return earliest;
}

static void take_due(uint64_t now)
{
    struct timer *due[BATCH];
    size_t count = timers_take_due(&timers, now, due, BATCH);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(expected[due[i] - all] == expected_earliest() && due[i]->deadline <= now);
        expected[due[i] - all] = 0;
    }
    REQUIRE(count == BATCH || expected_earliest() > now);
}

PROPERTY(timers_fire_once_earliest_first_and_never_early)
{
    uint64_t now = 1;
    seed_random(_i);
    timers_init(&timers);
    for (int step = 0; step < 20000; step++) {
        uint32_t i = random_below(TIMER_COUNT), choice = random_below(8);
        if (choice == 0) {
            take_due(now += random_below(40));
        } else if (choice <= 2) {
            REQUIRE(timer_cancel(&all[i]) == (expected[i] != 0));
            expected[i] = 0;
        } else if (!expected[i]) {
            /* The longest span goes on the list, and the others mostly into the heap. */
            expected[i] = now + (choice == 3 ? 1000 : random_below(1000));
            timer_set(&timers, &all[i], expected[i]);
        }
        REQUIRE(timers.earliest == expected_earliest());
    }
}

TEST(one_far_deadline_leaves_the_list_to_the_others)
{
    timers_init(&timers);
    timer_set(&timers, all, 3600 * SECOND);
    for (size_t i = 1; i < TIMER_COUNT; i++) {
        timer_set(&timers, &all[i], i);
        REQUIRE(!all[i].in_heap);
    }
}

TEST(a_timer_is_due_at_its_very_nanosecond)
{
    struct timer *due;
    timers_init(&timers);
    timer_set(&timers, all, SECOND + 1);
    ck_assert_uint_eq(timers_take_due(&timers, SECOND, &due, 1), 0);
    ck_assert_uint_eq(timers_take_due(&timers, SECOND + 1, &due, 1), 1);
    ck_assert(due == all && !timer_cancel(all));
}
