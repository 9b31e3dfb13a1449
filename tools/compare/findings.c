#include "findings.h"

#include "../common/cli.h"
#include "workload.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

constexpr double SHORT_RUN_SECONDS = 0.01;

/* Takes over TEXT, which may be nullptr for nothing to say. */
static void add(struct findings *findings, enum style style, char *text)
{
    if (!text)
        return;
    assert(findings->count < MAX_FINDINGS);
    findings->items[findings->count++] = (struct finding){style, text_printable(text)};
    free(text);
}

/* A ratio as people say it: 0.5 times as fast is 2 times slower. */
static struct ratio at_least_one(struct ratio ratio)
{
    return ratio.value < 1 ? ratio_inverse(ratio) : ratio;
}

static struct label interval(struct ratio ratio)
{
    struct label label = {"one run gives no confidence interval"};
    if (!isnan(ratio.low))
        snprintf(label.text, sizeof label.text, "95%% confidence: %.2f× to %.2f×", ratio.low,
                 ratio.high);
    return label;
}

static struct ratio gain_over_native(const struct comparison *comparison, const struct side *side)
{
    return comparison_gain(comparison, side, &comparison->sides[0]);
}

struct label findings_brief_verdict(const struct comparison *comparison, const struct side *side)
{
    static const char *const words[2][2] = {{"slower", "faster"}, {"worse", "better"}};
    struct ratio gain = gain_over_native(comparison, side);
    struct label label = {"no clear difference"};
    if (ratio_is_clear(gain))
        snprintf(label.text, sizeof label.text, "%.2f× %s", at_least_one(gain).value,
                 words[comparison->options->metric != nullptr][gain.value > 1]);
    return label;
}

struct label findings_mean(const struct side *side, enum measure measure)
{
    struct summary summary = side->summaries[measure];
    bool time = measure != MEASURE_METRIC;
    struct label mean =
        time ? label_seconds(summary.mean, summary.mean) : label_figure(summary.mean);
    if (summary.count < 2)
        return mean;
    struct label deviation =
        time ? label_seconds(summary.deviation, summary.mean) : label_figure(summary.deviation);
    struct label label;
    snprintf(label.text, sizeof label.text, "%.28s ± %.28s", mean.text, deviation.text);
    return label;
}

static void add_verdict(struct findings *findings, const struct comparison *comparison,
                        const struct side *side)
{
    struct ratio gain = gain_over_native(comparison, side);
    if (isnan(gain.value))
        add(findings, STYLE_YELLOW,
            format_string("The metric is not positive, so it has no ratio."));
    else if (ratio_is_clear(gain))
        add(findings, gain.value > 1 ? STYLE_GREEN : STYLE_RED,
            format_string("%s is %s than native (%s).", side->name,
                          findings_brief_verdict(comparison, side).text,
                          interval(at_least_one(gain)).text));
    else
        add(findings, STYLE_BOLD,
            format_string(
                "There is no clear difference between %s and native (speed-up %.2f×; %s).",
                side->name, gain.value, interval(gain).text));
}

static void add_best(struct findings *findings, const struct comparison *comparison,
                     const struct side *best)
{
    const struct side *second = comparison_best(comparison, best);
    if (!second)
        return;
    bool clear = ratio_is_clear(comparison_gain(comparison, best, second));
    add(findings, STYLE_BOLD,
        format_string("The best setting is %s, %s %s.", best->name,
                      clear ? "clearly ahead of" : "but it is not clearly ahead of", second->name));
}

static void add_server_cpu(struct findings *findings, const struct side *side,
                           const struct side *native)
{
    struct ratio cpu = ratio_of_means(side->summaries[MEASURE_CPU], native->summaries[MEASURE_CPU]);
    if (!isnan(cpu.value))
        add(findings, STYLE_PLAIN,
            format_string("The server used %.2f× its native CPU time%s (%s).", cpu.value,
                          ratio_is_clear(cpu) ? "" : ", which is no clear difference",
                          interval(cpu).text));
}

static char *why_not_started(const struct comparison *comparison, const struct runtime_log *log)
{
    static const char consequence[] = "Both sides ran on kernel threads.";
    if (*log->native_reason)
        return format_string("The runtime stayed native: %s. %s", log->native_reason, consequence);
    return format_string("The runtime never started: %s. %s",
                         comparison->obstacle
                             ?: "the command created no thread, or dropped LD_PRELOAD",
                         consequence);
}

static void add_runtime_caveats(struct findings *findings, const struct comparison *comparison,
                                const struct runtime_log *log)
{
    if (log->started < comparison->options->runs)
        add(findings, STYLE_YELLOW,
            format_string("The runtime started in only %d of %d runs.", log->started,
                          comparison->options->runs));
    if (*log->native_reason)
        add(findings, STYLE_YELLOW,
            format_string("Some processes stayed native: %s.", log->native_reason));
    if (!log->finished)
        add(findings, STYLE_PLAIN,
            format_string(
                "The runtime ran but left no counters, as when a signal ends a program."));
}

static void add_explanation(struct findings *findings, const struct side *side)
{
    double cpu = side->summaries[MEASURE_CPU].mean, wall = side->summaries[MEASURE_WALL].mean;
    add(findings, STYLE_PLAIN, workload_explain(side->log.counters, cpu, wall));
    add(findings, STYLE_PLAIN, workload_explain_traps(side->log.counters, cpu));
}

static void add_agreement(struct findings *findings, const struct comparison *comparison)
{
    static const char *const names[] = {"Standard output", "Standard error"};
    int status = comparison->sides[0].runs[0].exit_status;
    bool lone_run = comparison->options->warmup + comparison->options->runs == 1;
    const char *doubt = lone_run ? ", but one run cannot show whether it varies anyway" : "";
    int equal = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        enum agreement agreement = comparison_agreement(comparison, stream);
        equal += agreement == OUTPUT_EQUAL;
        if (agreement == OUTPUT_DIFFERS)
            add(findings, STYLE_RED,
                format_string("%s on gmpthread differs from native%s.", names[stream], doubt));
        if (agreement == OUTPUT_VARIES)
            add(findings, STYLE_PLAIN,
                format_string("%s varies between native runs too, so it cannot be compared.",
                              names[stream]));
    }
    const char *outputs = "";
    if (comparison_agreement(comparison, STREAM_OUTPUT) == OUTPUT_EQUAL)
        outputs = equal == STREAM_COUNT ? ", and the outputs were equal"
                                        : ", and standard output was equal";
    add(findings, STYLE_PLAIN,
        format_string("Every run exited with status %d%s.", status, outputs));
}

static void add_noise_warnings(struct findings *findings, const struct comparison *comparison)
{
    if (comparison->sides[0].summaries[MEASURE_WALL].mean < SHORT_RUN_SECONDS)
        add(findings, STYLE_YELLOW,
            format_string("The runs are so short that they mostly measure starting a process."));
    for (int i = 0; i < comparison->side_count; i++) {
        const struct side *side = &comparison->sides[i];
        if (side->summaries[comparison_criterion(comparison)].has_outlier) {
            add(findings, STYLE_YELLOW,
                format_string("One run (%s) was far from the rest. Try a quiet machine, or more "
                              "--warmup or --runs.",
                              side->name));
            return;
        }
    }
}

struct findings findings_draw(const struct comparison *comparison)
{
    struct findings findings = {};
    const struct side *best = comparison_best(comparison, nullptr);
    const struct runtime_log *log = &best->log;
    /* Without the runtime there is no verdict: a difference would be noise, or loading time. */
    if (log->started) {
        add_best(&findings, comparison, best);
        add_verdict(&findings, comparison, best);
        if (comparison->options->load)
            add_server_cpu(&findings, best, &comparison->sides[0]);
        add_runtime_caveats(&findings, comparison, log);
    } else {
        add(&findings, STYLE_YELLOW, why_not_started(comparison, log));
    }
    if (log->finished)
        add_explanation(&findings, best);
    if (*log->message)
        add(&findings, STYLE_YELLOW, format_string("The runtime said: %s", log->message));
    add_agreement(&findings, comparison);
    add_noise_warnings(&findings, comparison);
    return findings;
}

void findings_free(struct findings *findings)
{
    while (findings->count > 0)
        free(findings->items[--findings->count].text);
}
