#include "options.h"

#include "../common/cli.h"
#include "../common/preload.h"
#include "metric.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_RUNS = 5,
    DEFAULT_WARMUP = 1,
    MAX_RUNS = 100000,
};

static struct options options;
static char *runs, *warmup, *timeout, *procs;

static struct poptOption measuring_options[] = {
    {"runs", 'r', POPT_ARG_STRING, &runs, 0, "measure each side N times (default 5)", "N"},
    {"warmup", 'w', POPT_ARG_STRING, &warmup, 0, "first run each side N times (default 1)", "N"},
    {"timeout", 't', POPT_ARG_STRING, &timeout, 0, "fail if one run takes longer", "SECONDS"},
    {"procs", 'p', POPT_ARG_STRING, &procs, 0, "try each of these values of GMP_PROCS", "N,N..."},
    {"metric", 'm', POPT_ARG_STRING, &options.metric, 0,
     "compare the figure that REGEX finds in the output, not the time", "REGEX"},
    {"lower-is-better", 0, POPT_ARG_NONE, &options.lower_is_better, 0,
     "the metric is a cost, such as a latency", nullptr},
    {"input", 0, POPT_ARG_STRING, &options.input, 0, "give each run FILE as its input", "FILE"},
    {"prepare", 0, POPT_ARG_STRING, &options.prepare, 0, "run this before each run, untimed",
     "'SHELL'"},
    {"ignore-failure", 'i', POPT_ARG_NONE, &options.ignore_failure, 0,
     "accept a non-zero exit status if every run has the same one", nullptr},
    POPT_TABLEEND,
};

static struct poptOption server_options[] = {
    {"load", 'l', POPT_ARG_STRING, &options.load, 0,
     "COMMAND is a server: measure this client, which runs natively", "'SHELL'"},
    {"ready", 0, POPT_ARG_STRING, &options.ready, 0,
     "the server is ready when this succeeds (default: when it listens)", "'SHELL'"},
    POPT_TABLEEND,
};

static struct poptOption export_options[] = {
    {"export-json", 0, POPT_ARG_STRING, &options.export_json, 0,
     "write every measurement as JSON (- for stdout)", "FILE"},
    {"export-markdown", 0, POPT_ARG_STRING, &options.export_markdown, 0,
     "write a Markdown table (- for stdout)", "FILE"},
    POPT_TABLEEND,
};

static struct poptOption all_options[] = {
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, measuring_options, 0, "Measuring:", nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, server_options, 0, "Servers:", nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, export_options, 0, "Other options:", nullptr},
    POPT_TABLEEND,
};

static const struct command_line command_line = {
    .summary = "Find out whether a program runs better on gmpthread than on kernel threads.",
    .operands = "[OPTION...] [--] COMMAND [ARGUMENT...]",
    .epilogue = "Examples:\n"
                "  gmpcompare -- sysbench threads --threads=256 --events=500 run\n"
                "  gmpcompare --procs 1,2,4 -- xz -T8 < big.tar\n"
                "  gmpcompare --load 'wrk -d5 http://127.0.0.1:8080/' --metric 'Requests/sec:' \\\n"
                "      -- ./server --port 8080\n\n"
                "See gmpcompare(1) and gmpthread(7).",
    .options = all_options,
};

static double parse_timeout(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !isfinite(seconds) || seconds <= 0)
        cli_usage_error("--timeout needs a positive number of seconds, not '%s'", text);
    return seconds;
}

static void parse_procs(char *list)
{
    for (char *item; (item = strsep(&list, ","));) {
        int value = cli_integer("--procs", item, 1, MAX_PROCS);
        for (int i = 0; i < options.procs_count; i++)
            if (options.procs[i] == value)
                cli_usage_error("--procs names %d twice", value);
        if (options.procs_count == MAX_SCANNED_PROCS)
            cli_usage_error("--procs takes at most %d values", MAX_SCANNED_PROCS);
        options.procs[options.procs_count++] = value;
    }
}

static void compile_metric(void)
{
    int error = metric_compile(&options.metric_regex, options.metric);
    if (error) {
        char reason[128];
        regerror(error, &options.metric_regex, reason, sizeof reason);
        cli_usage_error("--metric '%s': %s", options.metric, reason);
    }
}

/* Checked now, so that a mistyped path does not cost the user the whole measurement. */
static void check_export(const char *option, const char *path)
{
    if (path && strcmp(path, "-") != 0)
        cli_require_writable(option, path);
}

static void check_combinations(void)
{
    if (!options.command)
        cli_usage_error("no command given");
    if (options.load && !*options.load)
        cli_usage_error("--load needs a command");
    if (options.ready && !options.load)
        cli_usage_error("--ready needs --load");
    if (options.lower_is_better && !options.metric)
        cli_usage_error("--lower-is-better needs --metric");
    if (options.export_json && options.export_markdown &&
        strcmp(options.export_json, options.export_markdown) == 0)
        cli_usage_error("--export-json and --export-markdown name the same file");
}

const struct options *options_parse(int argc, char **argv)
{
    options.command = cli_parse(&command_line, argc, argv);
    options.runs = runs ? cli_integer("--runs", runs, 1, MAX_RUNS) : DEFAULT_RUNS;
    options.warmup = warmup ? cli_integer("--warmup", warmup, 0, MAX_RUNS) : DEFAULT_WARMUP;
    options.timeout = timeout ? parse_timeout(timeout) : INFINITY;
    if (procs)
        parse_procs(procs);
    else
        options.procs_count = 1;
    if (options.metric)
        compile_metric();
    check_combinations();
    check_export("--export-json", options.export_json);
    check_export("--export-markdown", options.export_markdown);
    return &options;
}
