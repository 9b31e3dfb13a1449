#include "report.h"

#include "../common/cli.h"

#include <stdlib.h>
#include <string.h>

static void print_row(FILE *out, const struct comparison *comparison, const struct side *side)
{
    const struct summary *summaries = side->summaries;
    double cpu = summaries[MEASURE_CPU].mean;
    fprintf(out, "| %s ", side->name);
    if (comparison->options->metric)
        fprintf(out, "| %s ", findings_mean(side, MEASURE_METRIC).text);
    fprintf(out, "| %s | %s | %s | %s | %s | %s | %s | %s |\n",
            findings_mean(side, MEASURE_WALL).text,
            label_seconds(summaries[MEASURE_USER].mean, cpu).text,
            label_seconds(summaries[MEASURE_SYSTEM].mean, cpu).text,
            label_bytes(summaries[MEASURE_PEAK_MEMORY].mean).text,
            label_count(summaries[MEASURE_CONTEXT_SWITCHES].mean).text,
            label_count(summaries[MEASURE_KERNEL_THREADS].mean).text,
            side->log.finished ? label_count(side->log.counters[COUNTER_GS]).text : "",
            side->log.started ? findings_brief_verdict(comparison, side).text : "");
}

static void print_finding(FILE *out, const char *text)
{
    fputs("- ", out);
    for (; *text; text++)
        fprintf(out, strchr("\\`*_[]<>&~$", *text) ? "\\%c" : "%c", *text);
    fputc('\n', out);
}

/* An indented code block, since no printable text can end one early. */
static void print_heading(FILE *out, const struct options *options)
{
    char *heading;
    size_t size;
    FILE *memory = allocated(open_memstream(&heading, &size));
    report_heading(memory, options);
    fclose(memory);
    for (char *line = strtok(heading, "\n"); line; line = strtok(nullptr, "\n"))
        fprintf(out, "    %s\n", line);
    free(heading);
}

void report_markdown(FILE *out, const struct comparison *comparison,
                     const struct findings *findings)
{
    const struct options *options = comparison->options;
    print_heading(out, options);
    fprintf(out,
            "\n| %s| %s | User | System | Peak memory | Kernel context switches | Kernel threads "
            "| Gs | Against native |\n|:--|%s--:|--:|--:|--:|--:|--:|--:|:--|\n",
            options->metric ? "| Metric " : "", options->load ? "Client's time" : "Time",
            options->metric ? "--:|" : "");
    for (int i = 0; i < comparison->side_count; i++)
        print_row(out, comparison, &comparison->sides[i]);
    fputc('\n', out);
    for (int i = 0; i < findings->count; i++)
        print_finding(out, findings->items[i].text);
}
