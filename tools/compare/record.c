#include "record.h"

#include "metric.h"
#include "scratch.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

constexpr uint64_t FNV_OFFSET = 0xcbf29ce484222325U;
constexpr uint64_t FNV_PRIME = 0x100000001b3U;

/* FNV-1a. It has to notice accidents, not attacks. */
static uint64_t digest(FILE *stream)
{
    uint64_t hash = FNV_OFFSET;
    for (int byte; (byte = getc_unlocked(stream)) != EOF;)
        hash = (hash ^ (unsigned)byte) * FNV_PRIME;
    return hash;
}

void record_result(struct run *run, const struct job *job)
{
    run->measures[MEASURE_WALL] = job->outcome->wall;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        run->digests[stream] = digest(job_stream(job, stream));
}

static struct runtime_log take_log(void)
{
    FILE *file = fopen(scratch_log_path(), "r+e");
    if (!file)
        err(EXIT_FAILURE, "cannot read the runtime's log %s", scratch_log_path());
    struct runtime_log log = runtime_log_parse(file);
    if (ftruncate(fileno(file), 0) != 0)
        err(EXIT_FAILURE, "cannot empty the runtime's log %s", scratch_log_path());
    fclose(file);
    return log;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void record_resources(struct run *run, const struct job *job)
{
    const struct rusage *usage = &job->outcome->usage;
    double *measures = run->measures;
    run->log = take_log();
    measures[MEASURE_USER] = seconds_of(usage->ru_utime);
    measures[MEASURE_SYSTEM] = seconds_of(usage->ru_stime);
    measures[MEASURE_CPU] = measures[MEASURE_USER] + measures[MEASURE_SYSTEM];
    measures[MEASURE_PEAK_MEMORY] = (double)usage->ru_maxrss * 1024;
    measures[MEASURE_CONTEXT_SWITCHES] = (double)(usage->ru_nvcsw + usage->ru_nivcsw);
    measures[MEASURE_KERNEL_THREADS] = job->peak_threads;
}

bool record_metric(struct run *run, const struct job *job, const regex_t *regex)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (metric_find(regex, job_stream(job, stream), &run->measures[MEASURE_METRIC]))
            return true;
    return false;
}
