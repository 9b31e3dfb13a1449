/* What kind of work a program did, judged from the runtime's counters. */
#pragma once

#include "runtime_log.h"

enum workload {
    WORKLOAD_PINNED,
    WORKLOAD_HANDOFFS,
    WORKLOAD_POLLING,
    WORKLOAD_SWITCHING,
    WORKLOAD_WAITING,
    WORKLOAD_COMPUTATION,
};

/* CPU and WALL are the seconds of the run that gave COUNTERS. */
enum workload workload_classify(const double counters[static COUNTER_COUNT], double cpu,
                                double wall);

/* Sentences that the caller frees. The second is nullptr unless traps took much of the CPU time. */
char *workload_explain(const double counters[static COUNTER_COUNT], double cpu, double wall);
char *workload_explain_traps(const double counters[static COUNTER_COUNT], double cpu);
