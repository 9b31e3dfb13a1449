#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROW "  %-24s"

enum {
    CHART_COLUMNS = 28,
    WRAP_COLUMNS = 78,
};

static void print_setting(FILE *out, const char *name, const char *value)
{
    if (!value)
        return;
    char *printable = text_printable(value);
    text_print(out, STYLE_BOLD, "%-9s", name);
    fprintf(out, "%s\n", printable);
    free(printable);
}

void report_heading(FILE *out, const struct options *options)
{
    char *command = text_shell_line(options->command);
    print_setting(out, options->load ? "Server:" : "Command:", command);
    free(command);
    print_setting(out, "Client:", options->load);
    print_setting(out, "Metric:", options->metric);
    text_print(out, STYLE_BOLD, "%-9s", "Runs:");
    fprintf(out, "%d of each, in turn, after %d to warm up\n", options->runs, options->warmup);
    fflush(out);
}

static void print_mean(FILE *out, const char *name, const struct side *side, enum measure measure)
{
    struct summary summary = side->summaries[measure];
    fprintf(out, ROW, name);
    text_print(out, STYLE_GREEN, "%s", findings_mean(side, measure).text);
    if (summary.count > 1 && measure == MEASURE_METRIC)
        fprintf(out, "   (%s … %s)", label_figure(summary.min).text,
                label_figure(summary.max).text);
    else if (summary.count > 1)
        fprintf(out, "   (%s … %s)", label_seconds(summary.min, summary.mean).text,
                label_seconds(summary.max, summary.mean).text);
    fputc('\n', out);
}

static void print_side(FILE *out, const struct options *options, const struct side *side)
{
    const struct summary *summaries = side->summaries;
    text_print(out, STYLE_BOLD, "\n%s", side->name);
    if (!side->procs && side->log.procs)
        fprintf(out, " (GMP_PROCS=%d)", side->log.procs);
    fputc('\n', out);
    if (options->metric)
        print_mean(out, "Metric", side, MEASURE_METRIC);
    print_mean(out, options->load ? "Client's time" : "Time", side, MEASURE_WALL);
    double cpu = summaries[MEASURE_CPU].mean;
    fprintf(out, ROW "%s user, %s system\n", options->load ? "Server's CPU" : "CPU",
            label_seconds(summaries[MEASURE_USER].mean, cpu).text,
            label_seconds(summaries[MEASURE_SYSTEM].mean, cpu).text);
    fprintf(out, ROW "%s\n", "Peak memory", label_bytes(summaries[MEASURE_PEAK_MEMORY].mean).text);
    fprintf(out, ROW "%s\n", "Kernel context switches",
            label_count(summaries[MEASURE_CONTEXT_SWITCHES].mean).text);
    fprintf(out, ROW "%s", "Kernel threads",
            label_count(summaries[MEASURE_KERNEL_THREADS].mean).text);
    if (side->log.finished)
        fprintf(out, " for %s Gs", label_count(side->log.counters[COUNTER_GS]).text);
    fputc('\n', out);
}

static void print_chart(FILE *out, const struct comparison *comparison)
{
    const struct options *options = comparison->options;
    enum measure criterion = comparison_criterion(comparison);
    const struct side *best = comparison_best(comparison, nullptr);
    double longest = 0;
    for (int i = 0; i < comparison->side_count; i++)
        longest = fmax(longest, comparison->sides[i].summaries[criterion].mean);

    text_print(out, STYLE_BOLD, "\n%s", options->metric ? "Metric" : "Time");
    fprintf(out, " (%s is better)\n",
            options->metric && !options->lower_is_better ? "longer" : "shorter");
    for (int i = 0; i < comparison->side_count; i++) {
        const struct side *side = &comparison->sides[i];
        double mean = side->summaries[criterion].mean;
        fprintf(out, "  %-15s", side->name);
        text_print_bar(out, side == best ? STYLE_GREEN : STYLE_CYAN, mean / longest, CHART_COLUMNS,
                       " ");
        fprintf(out, " %10s",
                (options->metric ? label_figure(mean) : label_seconds(mean, longest)).text);
        if (side->log.started)
            fprintf(out, "  %s", findings_brief_verdict(comparison, side).text);
        fputc('\n', out);
    }
}

/* Lines are broken for a terminal only, so that a finding stays one line for grep. */
static void print_finding(FILE *out, const struct finding *finding)
{
    const char *rest = finding->text;
    for (int indent = 2; *rest; indent = 4) {
        size_t length = strlen(rest), room = WRAP_COLUMNS - indent;
        const char *space =
            text_is_terminal(out) && length > room ? memrchr(rest, ' ', room) : nullptr;
        if (space)
            length = space - rest;
        text_print(out, finding->style, "%*s%.*s", indent, "", (int)length, rest);
        fputc('\n', out);
        rest += length + (space != nullptr);
    }
}

void report_text(FILE *out, const struct comparison *comparison, const struct findings *findings)
{
    for (int i = 0; i < comparison->side_count; i++)
        print_side(out, comparison->options, &comparison->sides[i]);
    if (comparison->options->procs_count > 1)
        print_chart(out, comparison);
    text_print(out, STYLE_BOLD, "\nSummary");
    fputc('\n', out);
    for (int i = 0; i < findings->count; i++)
        print_finding(out, &findings->items[i]);
}
