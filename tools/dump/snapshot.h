/* Every live G of a process at one moment. */
#pragma once

#include "sched/g.h"
#include "unwind.h"

struct g_record {
    struct g g; /* a copy: its pointers are addresses in the process */
    uintptr_t address;
    struct backtrace backtrace;
    int m_id;           /* of the M that it is on, or -1 */
    int32_t holder_tid; /* of the lock that it waits for, or 0 */
};

struct snapshot {
    struct g_record *records; /* by index */
    size_t count, m_count;
    uint64_t cycles, time; /* when it was taken */
    double seconds_per_cycle;
};

/* Fails with a message if the runtime has not started. */
struct snapshot snapshot_take(pid_t pid);
