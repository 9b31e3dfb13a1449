/* gmprun: sets up the environment, then becomes the command. */
#include "common/cli.h"
#include "common/preload.h"
#include "common/target.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

static char *procs;
static int stats;
static char *trace;

static struct poptOption options[] = {
    {"procs", 'p', POPT_ARG_STRING, &procs, 0, "run at most N threads at once (GMP_PROCS)", "N"},
    {"stats", 0, POPT_ARG_NONE, &stats, 0, "print the scheduler's counters at exit", nullptr},
    {"trace", 0, POPT_ARG_STRING, &trace, 0, "write a timeline that Perfetto opens", "FILE"},
    POPT_TABLEEND,
};

static const struct command_line command_line = {
    .summary = "Run a program with its threads on the gmpthread scheduler.",
    .operands = "[OPTION...] [--] COMMAND [ARGUMENT...]",
    .epilogue = "Example:\n"
                "  gmprun -p 4 --stats xz -T16 -k big.tar\n\n"
                "The exit status is the command's. See gmprun(1) and gmpthread(7).",
    .options = options,
};

/* The path is made absolute, since the program may change its folder before it writes. */
static void enable_trace(const char *path)
{
    cli_require_writable("--trace", path);
    if (*path == '/') {
        setenv("GMP_TRACE", path, 1);
        return;
    }
    char *folder = getcwd(nullptr, 0);
    if (!folder)
        err(EXIT_USAGE, "--trace: cannot find the current folder");
    char *absolute = format_string("%s/%s", folder, path);
    setenv("GMP_TRACE", absolute, 1);
    free(absolute);
    free(folder);
}

/* Only a warning: the programs that this one starts may still load the library. */
static void warn_of_obstacle(const char *name)
{
    char *path = target_find(name);
    char *obstacle = path ? target_obstacle(path) : nullptr;
    if (obstacle)
        warnx("%s, so it cannot be preloaded and runs natively", obstacle);
    free(obstacle);
    free(path);
}

int main(int argc, char **argv)
{
    char **command = cli_parse(&command_line, argc, argv);
    if (procs)
        preload_set_procs(cli_integer("-p", procs, 1, MAX_PROCS));
    if (!command)
        cli_usage_error("no command given");
    if (stats)
        preload_add_debug("stats=1");
    if (trace)
        enable_trace(trace);
    char *library = preload_find_library();
    preload_enable(library);
    free(library);
    warn_of_obstacle(command[0]);
    return target_execute(command);
}
