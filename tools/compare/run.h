#pragma once

#include "comparison.h"

/* Runs the command once on SIDE and fills in RUN. A run that fails ends gmpcompare. The first
 * native run comes before all others, which must repeat its exit status. */
void run_once(const struct comparison *comparison, const struct side *side, struct run *run);
