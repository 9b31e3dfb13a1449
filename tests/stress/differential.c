/* Random programs have the same outcome here as in a process without the library. */
#include "random/program.h"

CASE(random_programs)
{
    unsigned first = setting("STRESS_FIRST_SEED", 1), count = setting("STRESS_SEEDS", 12);
    const uint64_t *expected = native_outcomes(first, count);
    long end = now_ns() + setting("STRESS_REPEAT_MS", 1) * MS;
    do {
        for (unsigned i = 0; i < count; i++)
            check_outcome(first + i, expected[i]);
    } while (now_ns() < end);
    check_new_threads_are_gs();
}
