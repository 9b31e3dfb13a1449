/* The dump as text. */
#pragma once

#include "snapshot.h"

/* Prints to standard output. Each group of Gs with equal stacks lists at most LISTED of them. */
void report_print(pid_t pid, const struct snapshot *snapshot, size_t listed);
