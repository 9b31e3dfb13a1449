/* gmpdump: prints every G of a running process, from outside. */
#include "common/cli.h"
#include "dump/memory.h"
#include "dump/modules.h"
#include "dump/report.h"

#include <err.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>

enum {
    USUALLY_LISTED = 10
};

static int all;

static struct poptOption options[] = {
    {"all", 'a', POPT_ARG_NONE, &all, 0, "list every G that shares a stack, not the first ten",
     nullptr},
    POPT_TABLEEND,
};

static const struct command_line command_line = {
    .summary = "Show what every thread of a process on gmpthread is doing.",
    .operands = "[OPTION...] PID",
    .epilogue = "Example:\n"
                "  gmpdump $(pidof memcached) | less\n\n"
                "The process runs on afterwards. See gmpdump(1) and gmpthread(7).",
    .options = options,
};

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    char **operands = cli_parse(&command_line, argc, argv);
    if (!operands)
        cli_usage_error("no process id given");
    if (operands[1])
        cli_usage_error("unexpected '%s' after the process id", operands[1]);
    pid_t pid = cli_integer("PID", operands[0], 1, INT_MAX);
    memory_open(pid);
    modules_open(pid);
    struct snapshot snapshot = snapshot_take(pid);
    report_print(pid, &snapshot, all ? SIZE_MAX : USUALLY_LISTED);
    free(snapshot.records);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write to standard output");
    return EXIT_SUCCESS;
}
