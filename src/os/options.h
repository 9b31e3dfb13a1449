/* What the user asked for in the environment. */
#pragma once

#include "os/text.h"

enum {
    MAX_PROCS = 1024
};

struct options {
    uint64_t procs; /* 0: the default */
    uint64_t stats, patch, shuffle, schedtrace, scheddetail;
    struct span log; /* points into the text that was parsed */
};
extern struct options options;

/* Each reports what is wrong on the log and goes on with the default. */
void options_parse_procs(struct options *into, const char *value);
void options_parse_debug(struct options *into, const char *value);
/* Reads the environment and opens the log. */
void options_load(void);
