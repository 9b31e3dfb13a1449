#include "report.h"

#include "../common/cli.h"
#include "config.h"

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>

static const char *const measure_keys[MEASURE_COUNT] = {
    [MEASURE_WALL] = "wall_seconds",
    [MEASURE_METRIC] = "metric",
    [MEASURE_USER] = "user_seconds",
    [MEASURE_SYSTEM] = "system_seconds",
    [MEASURE_CPU] = "cpu_seconds",
    [MEASURE_PEAK_MEMORY] = "peak_memory_bytes",
    [MEASURE_CONTEXT_SWITCHES] = "context_switches",
    [MEASURE_KERNEL_THREADS] = "kernel_threads",
};

static const char *const agreement_names[] = {
    [OUTPUT_EQUAL] = "equal",
    [OUTPUT_DIFFERS] = "differs",
    [OUTPUT_VARIES] = "varies",
};

/* JSON has no NaN; json-c takes nullptr for null. */
static json_object *number(double value)
{
    if (!isfinite(value))
        return nullptr;
    char digits[32];
    snprintf(digits, sizeof digits, "%.12g", value);
    return json_object_new_double_s(value, digits);
}

/* Null for no text. json-c would pass invalid UTF-8 through. */
static json_object *string(const char *text)
{
    if (!text || !*text)
        return nullptr;
    char *printable = text_printable(text);
    json_object *object = json_object_new_string(printable);
    free(printable);
    return object;
}

struct member {
    const char *key;
    json_object *value;
};

static json_object *object_of(const struct member *members)
{
    json_object *object = allocated(json_object_new_object());
    for (; members->key; members++)
        json_object_object_add(object, members->key, members->value);
    return object;
}

#define OBJECT(...) object_of((struct member[]){__VA_ARGS__, {nullptr, nullptr}})

static json_object *measure_json(const struct options *options, const struct side *side,
                                 enum measure measure)
{
    struct summary summary = side->summaries[measure];
    json_object *values = allocated(json_object_new_array());
    for (int i = 0; i < options->runs; i++)
        json_object_array_add(values, number(side->runs[options->warmup + i].measures[measure]));
    return OBJECT({"mean", number(summary.mean)},
                  {"stddev", number(summary.count > 1 ? summary.deviation : NAN)},
                  {"median", number(summary.median)}, {"min", number(summary.min)},
                  {"max", number(summary.max)}, {"values", values});
}

static json_object *runtime_json(const struct runtime_log *log)
{
    json_object *counters = log->finished ? allocated(json_object_new_object()) : nullptr;
    for (int i = 0; counters && i < COUNTER_COUNT; i++)
        json_object_object_add(counters, counter_names[i], number(log->counters[i]));
    return OBJECT({"started_runs", number(log->started)},
                  {"procs", log->procs ? number(log->procs) : nullptr},
                  {"stayed_native", string(log->native_reason)}, {"counters", counters});
}

static json_object *ratio_json(struct ratio ratio)
{
    return OBJECT({"ratio", number(ratio.value)}, {"low", number(ratio.low)},
                  {"high", number(ratio.high)},
                  {"clear", json_object_new_boolean(ratio_is_clear(ratio))});
}

static json_object *side_json(const struct comparison *comparison, const struct side *side)
{
    json_object *object = OBJECT({"name", string(side->name)});
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        if (measure != MEASURE_METRIC || comparison->options->metric)
            json_object_object_add(object, measure_keys[measure],
                                   measure_json(comparison->options, side, measure));
    if (side->preloaded) {
        struct ratio gain = comparison_gain(comparison, side, &comparison->sides[0]);
        json_object_object_add(object, "speedup", side->log.started ? ratio_json(gain) : nullptr);
        json_object_object_add(object, "runtime", runtime_json(&side->log));
    }
    return object;
}

void report_json(FILE *out, const struct comparison *comparison, const struct findings *findings)
{
    const struct options *options = comparison->options;
    const struct side *best = comparison_best(comparison, nullptr);
    json_object *results = allocated(json_object_new_array());
    for (int i = 0; i < comparison->side_count; i++)
        json_object_array_add(results, side_json(comparison, &comparison->sides[i]));
    json_object *summary = allocated(json_object_new_array());
    for (int i = 0; i < findings->count; i++)
        json_object_array_add(summary, string(findings->items[i].text));
    char *command = text_shell_line(options->command);

    json_object *report =
        OBJECT({"version", string(PACKAGE_VERSION)}, {"command", string(command)},
               {"load", string(options->load)}, {"metric", string(options->metric)},
               {"runs", number(options->runs)}, {"warmup", number(options->warmup)},
               {"exit_status", number(comparison->sides[0].runs[0].exit_status)},
               {"stdout", string(agreement_names[comparison_agreement(comparison, STREAM_OUTPUT)])},
               {"stderr", string(agreement_names[comparison_agreement(comparison, STREAM_ERROR)])},
               {"best", best->log.started ? string(best->name) : nullptr}, {"results", results},
               {"summary", summary});
    int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    fprintf(out, "%s\n", json_object_to_json_string_ext(report, flags));
    json_object_put(report);
    free(command);
}
