/* Ends the comparison over a run that went wrong. */
#pragma once

#include "comparison.h"
#include "text.h"

/* "exited with status 3", "was killed by SIGSEGV" and the like. */
struct label failure_describe_status(int status);

/* Says what happened on SIDE, shows the end of what JOB printed, and exits with status 1. */
[[noreturn, gnu::format(printf, 3, 4)]] void failure_exit(const struct side *side, struct job *job,
                                                          const char *format, ...);
