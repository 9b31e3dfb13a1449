/* What the runtime wrote to its log during one run, added up over the run's processes. */
#pragma once

#include <stdio.h>

enum counter {
    COUNTER_GS,
    COUNTER_MS,
    COUNTER_SWITCHES,
    COUNTER_STEALS,
    COUNTER_HANDOFFS,
    COUNTER_PREEMPTIONS,
    COUNTER_TRAPS,
    COUNTER_PATCHES,
    COUNTER_PINS,
    COUNTER_POLLS,
    COUNTER_COUNT,
};

extern const char *const counter_names[COUNTER_COUNT];

enum {
    LOG_TEXT_SIZE = 256,
};

struct runtime_log {
    int started;  /* processes in which the runtime started */
    int finished; /* processes that lived to write their counters */
    int procs;
    double counters[COUNTER_COUNT];
    char native_reason[LOG_TEXT_SIZE]; /* why a process stayed native, or empty */
    char message[LOG_TEXT_SIZE];       /* the first other thing that the runtime said, or empty */
};

struct runtime_log runtime_log_parse(FILE *file);
