/* What the commands share on the command line: options, messages and exit statuses. */
#pragma once

#include <popt.h>
#include <stddef.h>

enum {
    EXIT_USAGE = 2,
    EXIT_CANNOT_PRELOAD = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

struct command_line {
    const char *summary;  /* the first lines of --help */
    const char *operands; /* what follows the options in the usage line */
    const char *epilogue; /* the last lines of --help */
    struct poptOption *options;
};

/* Stores the options, answers --help and --version, and returns the operands (nullptr if none).
 * Options end at the first operand, so a command's own options need no "--". */
char **cli_parse(const struct command_line *line, int argc, char **argv);

[[noreturn, gnu::format(printf, 1, 2)]] void cli_usage_error(const char *format, ...);

/* The value of an option that takes a whole number. Anything else is a usage error. */
int cli_integer(const char *option, const char *text, int least, int most);

/* Fails unless PATH could be written later. Creates nothing and truncates nothing. */
void cli_require_writable(const char *option, const char *path);

/* Returns the result of an allocation, or fails if there is none. */
[[gnu::returns_nonnull]] void *allocated(void *memory);

/* A formatted string that the caller frees. */
[[gnu::format(printf, 1, 2)]] char *format_string(const char *format, ...);

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
