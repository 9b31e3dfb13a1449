/* What GMP_DEBUG prints. */
#pragma once

#include "base.h"

void report_start(void);
void report_end_of_run(void);
void report_stats(void);
/* One SCHED line, and with scheddetail one more for each P, M and G. */
void report_schedule(uint64_t now);
