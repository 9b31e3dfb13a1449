/* The runtime's own descriptors, and reading the kernel's small files. */
#pragma once

#include "os/text.h"

enum own_fd {
    OWN_LOG,
    OWN_TRACE,
    OWN_POLLER,
    OWN_SIGNALS,
    OWN_CLOCK_CHANGES,
    OWN_FD_COUNT
};

/* Each is -1 or a high number. It changes when the program claims the number with dup2. */
extern _Atomic int os_own_fds[OWN_FD_COUNT];

/* A close-on-exec duplicate above the numbers that programs count on, or a negative error. */
int os_duplicate_high(int fd);
/* The last resort when the table is full: lifts the soft limit for a moment. */
int os_duplicate_past_limit(int fd);
/* Moves a new descriptor up and keeps it. Takes a negative error, too, and returns false. */
bool os_own(enum own_fd which, long fd);
void os_disown(enum own_fd which);

/* Adds the path as it is from the root, since the program may change its directory. */
void os_absolute_path(struct text *text, struct span path);
void os_write_all(int fd, struct span bytes);

/* Calls visit for each line until it returns false; a very long line is cut short.
 * Returns false if the file cannot be read. */
bool os_read_lines(const char *path, bool (*visit)(struct span line, void *context), void *context);
