/* gmpcompare's command line, checked. */
#pragma once

#include <regex.h>

enum {
    MAX_SCANNED_PROCS = 64,
};

/* A string that the user did not give is nullptr. */
struct options {
    char **command;
    int runs, warmup;
    double timeout;               /* seconds for one run; infinite by default */
    int procs[MAX_SCANNED_PROCS]; /* one 0 if GMP_PROCS is left as it is */
    int procs_count;
    char *metric;
    regex_t metric_regex;
    int lower_is_better;
    char *load, *ready, *prepare;
    char *input;
    int ignore_failure;
    char *export_json, *export_markdown;
};

const struct options *options_parse(int argc, char **argv);
