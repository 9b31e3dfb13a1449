/* Turns jobs that have ended into the measurements of a run. */
#pragma once

#include "comparison.h"

/* The time that JOB took and what it printed. */
void record_result(struct run *run, const struct job *job);

/* What JOB used, and the runtime's log, which is left empty for the next run. */
void record_resources(struct run *run, const struct job *job);

/* Tells whether REGEX finds a figure in JOB's standard output or, failing that, its error. */
bool record_metric(struct run *run, const struct job *job, const regex_t *regex);
