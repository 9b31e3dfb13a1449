#include "cli.h"

#include "config.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPTION_HELP = 1,
    OPTION_VERSION,
};

static struct poptOption standard_options[] = {
    {"help", 'h', POPT_ARG_NONE, nullptr, OPTION_HELP, "show this help", nullptr},
    {"version", 'V', POPT_ARG_NONE, nullptr, OPTION_VERSION, "show the version", nullptr},
    POPT_TABLEEND,
};

[[noreturn]] static void answer(const struct command_line *line, poptContext context, int option)
{
    if (option == OPTION_HELP) {
        printf("%s\n\n", line->summary);
        poptSetOtherOptionHelp(context, line->operands);
        poptPrintHelp(context, stdout, 0);
        printf("\n%s\n", line->epilogue);
    } else {
        printf("%s (%s) %s\n", program_invocation_short_name, PACKAGE_NAME, PACKAGE_VERSION);
    }
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write to standard output");
    exit(EXIT_SUCCESS);
}

char **cli_parse(const struct command_line *line, int argc, char **argv)
{
    struct poptOption options[] = {
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, line->options, 0, nullptr, nullptr},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, standard_options, 0, nullptr, nullptr},
        POPT_TABLEEND,
    };
    poptContext context = allocated(
        poptGetContext(nullptr, argc, (const char **)argv, options, POPT_CONTEXT_POSIXMEHARDER));
    int option = poptGetNextOpt(context);
    if (option > 0)
        answer(line, context, option);
    if (option < -1)
        cli_usage_error("%s: %s", poptBadOption(context, 0), poptStrerror(option));

    /* The operands are the tail of argv, which outlives popt's copies. */
    int operands = 0;
    while (poptGetArg(context))
        operands++;
    poptFreeContext(context);
    return operands ? argv + argc - operands : nullptr;
}

void cli_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    exit(EXIT_USAGE);
}

int cli_integer(const char *option, const char *text, int least, int most)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        cli_usage_error("%s needs a whole number from %d to %d, not '%s'", option, least, most,
                        text);
    return (int)value;
}

void cli_require_writable(const char *option, const char *path)
{
    if (!*path)
        cli_usage_error("%s needs a file name", option);
    char *copy = allocated(strdup(path));
    struct stat status;
    int exists = stat(path, &status) == 0;
    if (exists ? S_ISDIR(status.st_mode) : path[strlen(path) - 1] == '/')
        errx(EXIT_USAGE, "%s: cannot write %s: %s", option, path, strerror(EISDIR));
    if ((!exists && errno != ENOENT) || access(exists ? path : dirname(copy), W_OK) != 0)
        err(EXIT_USAGE, "%s: cannot write %s", option, path);
    free(copy);
}

void *allocated(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

char *format_string(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? nullptr : text);
}
