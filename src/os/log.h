/* The runtime's messages. They go to the log file, or to the standard error that the process
 * began with: never to a file that the program has since opened under the same number. */
#pragma once

#include "os/text.h"

/* Notes which file is standard error now. */
void os_log_init(void);
/* Keeps a duplicate of it, since programs close theirs before they exit. */
void os_log_hold_stderr(void);
/* Returns 0 or a negative error. */
long os_log_to_file(const char *path);

/* At the start of a run, from which on our descriptors are safe from the program. */
void os_log_hold_file(void);

void os_log_write(struct span lines);
/* Writes one line that starts with our name. */
[[gnu::format(printf, 1, 2)]] void os_log(const char *format, ...);
