/* A running command with all its descendants and its captured output. No job outlives
 * gmpcompare, however gmpcompare ends. */
#pragma once

#include "keeper.h"
#include "process_tree.h"

#include <stdio.h>

enum stream {
    STREAM_OUTPUT,
    STREAM_ERROR,
    STREAM_COUNT,
};

struct job {
    pid_t keeper; /* 0 once it has ended */
    struct outcome *outcome;
    FILE *streams[STREAM_COUNT];
    double start;
    int peak_threads;
    struct process_tree tree;
    double next_scan;
    struct job *older;
};

/* Starts LAUNCH, whose descriptors are filled in here, reading from INPUT (-1 for nothing). */
struct job *job_start(struct launch launch, int input);

bool job_has_ended(struct job *job);

/* Updates peak_threads. */
void job_sample_threads(struct job *job);

/* Ends whatever is left of the job, and waits until it is gone. */
void job_stop(struct job *job);

/* A stream of an ended job, to be read from its start. */
FILE *job_stream(const struct job *job, enum stream stream);

/* Stops and releases the newest job. */
void job_free(struct job *job);

void job_stop_all(void);
