/* Sets of address ranges, against a map of every address. */
#include "sys/ranges.h"
#include "unit.h"

#include <string.h>

enum {
    SPACE = 4096,
    MARGIN = 64
};

static struct ranges set;
static char present[SPACE + MARGIN];

static void change_at_random(void)
{
    /* Mostly short, so that the array outgrows its first page. */
    uintptr_t start = random_below(SPACE), length = random_below(random_below(20) ? 5 : MARGIN);
    bool adds = random_below(2);
    REQUIRE(ranges_set(&set, start, start + length, adds));
    memset(present + start, adds, length);
}

PROPERTY(a_range_overlaps_the_set_if_one_of_its_addresses_is_in_it)
{
    seed_random(_i);
    for (int step = 0; step < 5000; step++) {
        change_at_random();
        for (int query = 0; query < 10; query++) {
            uintptr_t start = random_below(SPACE), length = 1 + random_below(6);
            REQUIRE(ranges_overlap(&set, start, start + length) ==
                    (memchr(present + start, true, length) != nullptr));
        }
    }
    ck_assert_uint_gt(set.capacity * sizeof(struct range), PAGE_BYTES);
}

static const uintptr_t steady = 2 * SPACE;
static _Atomic bool reading, finished;

static void *read_until_finished(void *unused)
{
    for (; !finished; reading = true)
        REQUIRE(ranges_overlap(&set, steady, steady + 1) &&
                !ranges_overlap(&set, sizeof present, steady));
    return unused;
}

PROPERTY(a_reader_is_not_misled_by_changes_elsewhere)
{
    seed_random(_i);
    ck_assert(ranges_set(&set, steady, steady + 1, true));
    pthread_t reader = start_thread(read_until_finished, nullptr);
    AWAIT(reading);
    for (int step = 0; step < 5000; step++)
        change_at_random();
    finished = true;
    join_thread(reader);
}
