/* What the stress tests add to the behaviour harness. */
#pragma once

#include "../../behaviour/harness/harness.h"

/* A positive number from the environment; tests/stress/run --help lists them. */
unsigned setting(const char *name, unsigned fallback);
/* Memory that stays shared across exec: a file in the working directory. */
void *shared_file(const char *name, size_t size);
void keep_to_one_cpu(void);
/* As restart_case, but the runner will not hear of it if the runtime declines to start. */
void restart_case_with_own_log(void);
