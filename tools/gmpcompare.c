/* gmpcompare: runs a command natively and preloaded in turn, and reports the difference. */
#include "common/cli.h"
#include "common/preload.h"
#include "common/target.h"
#include "compare/events.h"
#include "compare/input.h"
#include "compare/progress.h"
#include "compare/report.h"
#include "compare/run.h"
#include "compare/scratch.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Or the first files that we open would be taken for the standard streams. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open(_PATH_DEVNULL, O_RDWR) != fd)
            err(EXIT_FAILURE, "cannot open " _PATH_DEVNULL);
}

static char *examine_command(const struct options *options)
{
    char *path = target_find(options->command[0]);
    /* --prepare may be what builds the program. */
    if (!path && !options->prepare)
        exit(target_report_failure(options->command[0], errno));
    char *obstacle = path ? target_obstacle(path) : nullptr;
    free(path);
    return obstacle;
}

/* Taking turns spreads a drifting machine's noise over all sides. Each round starts one side
 * later, so that none always runs on the caches that another has left. */
static void measure(struct comparison *comparison)
{
    const struct options *options = comparison->options;
    int rounds = options->warmup + options->runs;
    progress_start(rounds * comparison->side_count);
    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < comparison->side_count; turn++) {
            struct side *side = &comparison->sides[(round + turn) % comparison->side_count];
            progress_next_run(side->name, round < options->warmup ? "Warm-up" : "Measuring");
            run_once(comparison, side, &side->runs[round]);
        }
    }
}

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static void export(const char *path, report_writer *writer, const struct comparison *comparison,
                   const struct findings *findings)
{
    if (!path)
        return;
    FILE *out = is_standard_output(path) ? stdout : fopen(path, "we");
    if (out)
        writer(out, comparison, findings);
    if (!out || fflush(out) != 0 || ferror(out) || (out != stdout && fclose(out) != 0))
        err(EXIT_FAILURE, "cannot write %s", path);
}

int main(int argc, char **argv)
{
    static struct comparison comparison;
    fill_closed_streams();
    /* Reports are in UTF-8 and numbers have a decimal point, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    setlinebuf(stderr);
    const struct options *options = options_parse(argc, argv);
    comparison_init(&comparison, options);
    comparison.obstacle = examine_command(options);
    comparison.library = preload_find_library();
    preload_disable();
    bool exports_to_stdout =
        is_standard_output(options->export_json) || is_standard_output(options->export_markdown);
    FILE *out = exports_to_stdout ? stderr : stdout;

    events_begin();
    scratch_create();
    input_open(options->input);
    report_heading(out, options);
    measure(&comparison);
    events_end();

    comparison_summarize(&comparison);
    struct findings findings = findings_draw(&comparison);
    report_text(out, &comparison, &findings);
    bool reported = fflush(out) == 0 && !ferror(out);
    export(options->export_json, report_json, &comparison, &findings);
    export(options->export_markdown, report_markdown, &comparison, &findings);
    findings_free(&findings);
    if (!reported)
        errx(EXIT_FAILURE, "cannot write the report");
    return EXIT_SUCCESS;
}
