/* The environment that puts a program on the runtime. Each call edits this process's own
 * environment, for the programs that it goes on to execute. */
#pragma once

enum {
    MAX_PROCS = 1024,
};

/* The absolute path of the library that was built or installed with this command. Fails with
 * EXIT_CANNOT_PRELOAD if there is none that the dynamic loader could use. */
char *preload_find_library(void);

/* Puts LIBRARY first in LD_PRELOAD, in place of any other copy of it. */
void preload_enable(const char *library);

/* Takes every copy of the library out of LD_PRELOAD and keeps the rest. */
void preload_disable(void);

void preload_set_procs(int procs);

/* Adds comma-separated SETTINGS to those that GMP_DEBUG already has. */
void preload_add_debug(const char *settings);
