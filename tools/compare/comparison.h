/* The measurements of a comparison, and the figures that follow from them. */
#pragma once

#include "job.h"
#include "options.h"
#include "runtime_log.h"
#include "statistics.h"

#include <stdint.h>

/* With --load, the time and the metric are the client's and the rest are the server's. */
enum measure {
    MEASURE_WALL,
    MEASURE_METRIC,
    MEASURE_USER,
    MEASURE_SYSTEM,
    MEASURE_CPU,
    MEASURE_PEAK_MEMORY,
    MEASURE_CONTEXT_SWITCHES,
    MEASURE_KERNEL_THREADS,
    MEASURE_COUNT,
};

struct run {
    double measures[MEASURE_COUNT];
    int exit_status;
    uint64_t digests[STREAM_COUNT];
    struct runtime_log log;
};

/* One way to run the command: natively, or preloaded with one value of GMP_PROCS. */
struct side {
    char name[32];
    bool preloaded;
    int procs;
    struct run *runs; /* the warm-up runs, then the measured ones */

    /* The rest is filled in by comparison_summarize, from the measured runs. */
    struct summary summaries[MEASURE_COUNT];
    /* Here started and finished count runs, and the counters are means over the finished. */
    struct runtime_log log;
};

struct comparison {
    const struct options *options;
    const char *library;
    const char *obstacle; /* why the command cannot be preloaded, or nullptr */
    int side_count;
    struct side sides[1 + MAX_SCANNED_PROCS]; /* native is first */
};

enum agreement {
    OUTPUT_EQUAL,
    OUTPUT_DIFFERS, /* the native runs agree, and some preloaded run does not */
    OUTPUT_VARIES,  /* the native runs disagree among themselves */
};

void comparison_init(struct comparison *comparison, const struct options *options);
void comparison_summarize(struct comparison *comparison);

/* What decides the comparison: the metric if there is one, or else the time. */
enum measure comparison_criterion(const struct comparison *comparison);

/* How many times better SIDE is than OTHER by the criterion. */
struct ratio comparison_gain(const struct comparison *comparison, const struct side *side,
                             const struct side *other);

/* The preloaded side with the best mean, leaving out EXCEPT (which may be nullptr). */
const struct side *comparison_best(const struct comparison *comparison, const struct side *except);

enum agreement comparison_agreement(const struct comparison *comparison, enum stream stream);
