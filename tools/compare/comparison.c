#include "comparison.h"

#include "../common/cli.h"

#include <stdlib.h>
#include <string.h>

void comparison_init(struct comparison *comparison, const struct options *options)
{
    *comparison = (struct comparison){.options = options, .side_count = 1 + options->procs_count};
    for (int i = 0; i < comparison->side_count; i++) {
        struct side *side = &comparison->sides[i];
        side->preloaded = i > 0;
        side->procs = side->preloaded ? options->procs[i - 1] : 0;
        if (side->procs)
            snprintf(side->name, sizeof side->name, "GMP_PROCS=%d", side->procs);
        else
            strcpy(side->name, side->preloaded ? "gmpthread" : "native");
        side->runs = allocated(calloc(options->warmup + options->runs, sizeof *side->runs));
    }
}

static void summarize_measures(struct side *side, const struct run *runs, int count)
{
    double *values = allocated(calloc(count, sizeof *values));
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        for (int i = 0; i < count; i++)
            values[i] = runs[i].measures[measure];
        side->summaries[measure] = summarize(values, count);
    }
    free(values);
}

static void summarize_logs(struct runtime_log *total, const struct run *runs, int count)
{
    for (int i = 0; i < count; i++) {
        const struct runtime_log *log = &runs[i].log;
        total->started += log->started > 0;
        total->finished += log->finished > 0;
        total->procs = log->procs ?: total->procs;
        for (int counter = 0; counter < COUNTER_COUNT; counter++)
            total->counters[counter] += log->counters[counter];
        if (*log->native_reason)
            strcpy(total->native_reason, log->native_reason);
        if (*log->message)
            strcpy(total->message, log->message);
    }
    for (int counter = 0; counter < COUNTER_COUNT && total->finished; counter++)
        total->counters[counter] /= total->finished;
}

void comparison_summarize(struct comparison *comparison)
{
    const struct options *options = comparison->options;
    for (int i = 0; i < comparison->side_count; i++) {
        struct side *side = &comparison->sides[i];
        summarize_measures(side, side->runs + options->warmup, options->runs);
        summarize_logs(&side->log, side->runs + options->warmup, options->runs);
    }
}

enum measure comparison_criterion(const struct comparison *comparison)
{
    return comparison->options->metric ? MEASURE_METRIC : MEASURE_WALL;
}

static bool higher_is_better(const struct comparison *comparison)
{
    return comparison->options->metric && !comparison->options->lower_is_better;
}

struct ratio comparison_gain(const struct comparison *comparison, const struct side *side,
                             const struct side *other)
{
    enum measure criterion = comparison_criterion(comparison);
    struct ratio ratio = ratio_of_means(side->summaries[criterion], other->summaries[criterion]);
    return higher_is_better(comparison) ? ratio : ratio_inverse(ratio);
}

static double merit(const struct comparison *comparison, const struct side *side)
{
    double mean = side->summaries[comparison_criterion(comparison)].mean;
    return higher_is_better(comparison) ? mean : -mean;
}

const struct side *comparison_best(const struct comparison *comparison, const struct side *except)
{
    const struct side *best = nullptr;
    for (int i = 1; i < comparison->side_count; i++) {
        const struct side *side = &comparison->sides[i];
        if (side != except && (!best || merit(comparison, side) > merit(comparison, best)))
            best = side;
    }
    return best;
}

/* Warm-up runs count too: a wrong answer matters whenever it comes. */
enum agreement comparison_agreement(const struct comparison *comparison, enum stream stream)
{
    uint64_t expected = comparison->sides[0].runs[0].digests[stream];
    for (int i = 0; i < comparison->side_count; i++) {
        const struct side *side = &comparison->sides[i];
        for (int run = 0; run < comparison->options->warmup + comparison->options->runs; run++)
            if (side->runs[run].digests[stream] != expected)
                return side->preloaded ? OUTPUT_DIFFERS : OUTPUT_VARIES;
    }
    return OUTPUT_EQUAL;
}
