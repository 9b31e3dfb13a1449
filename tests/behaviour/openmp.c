/* libgomp waits with system calls of its own, which only the trap can see. */
#include "harness/harness.h"

enum {
    THREADS = 32,
    ROUNDS = 20
};

COLD_CASE(teams_work_and_park_between_regions)
{
    volatile long total = 0;
    for (int round = 1; round <= ROUNDS; round++) {
#pragma omp parallel num_threads(THREADS)
        {
#pragma omp critical
            increment_slowly(&total);
#pragma omp barrier
            CHECK_EQ(total, round * THREADS);
        }
    }
    check_threads_are_parked();
}
