/* One run: starting its commands in order, waiting for them, and judging how they ended. */
#include "run.h"

#include "clock.h"
#include "events.h"
#include "failure.h"
#include "input.h"
#include "listener.h"
#include "record.h"
#include "scratch.h"

#include <math.h>
#include <paths.h>
#include <signal.h>
#include <sys/wait.h>

constexpr double DEFAULT_READY_SECONDS = 60.0;
constexpr double SECONDS_BETWEEN_PROBES = 0.05;
constexpr double MIN_SECONDS_BETWEEN_SAMPLES = 0.002;
constexpr double MAX_SECONDS_BETWEEN_SAMPLES = 0.05;

struct trial {
    const struct comparison *comparison;
    const struct options *options;
    const struct side *side;
    struct job *subject; /* the command under comparison, once it has started */
    double deadline;
};

static struct job *start_shell(char *line, int input)
{
    char *command[] = {_PATH_BSHELL, "-c", line, nullptr};
    return job_start((struct launch){.command = command}, input);
}

static void start_subject(struct trial *trial, int input)
{
    struct launch launch = {
        .command = trial->options->command,
        .library = trial->side->preloaded ? trial->comparison->library : nullptr,
        .log_path = scratch_log_path(),
        .procs = trial->side->procs,
        .server = trial->options->load != nullptr,
    };
    trial->subject = job_start(launch, input);
    trial->deadline = trial->subject->start + trial->options->timeout;
}

static void require_live_server(const struct trial *trial, const char *moment)
{
    if (job_has_ended(trial->subject))
        failure_exit(trial->side, trial->subject, "the server %s %s",
                     failure_describe_status(trial->subject->outcome->status).text, moment);
}

/* Waits until JOB, or the server that it talks to, has ended; false if DEADLINE comes first.
 * Samples are dense at first, for short commands, and then sparse, to disturb little. */
static bool await(const struct trial *trial, struct job *job, double deadline)
{
    double next_sample = job->start + MIN_SECONDS_BETWEEN_SAMPLES;
    while (!job_has_ended(job)) {
        double now = clock_seconds();
        if (now >= deadline)
            return false;
        if (trial->subject && job != trial->subject && job_has_ended(trial->subject))
            return true;
        if (now >= next_sample) {
            if (trial->subject)
                job_sample_threads(trial->subject);
            next_sample = now + fmin(MIN_SECONDS_BETWEEN_SAMPLES + (now - job->start) / 10,
                                     MAX_SECONDS_BETWEEN_SAMPLES);
        }
        events_wait(fmin(next_sample, deadline) - now);
    }
    return true;
}

static void finish(const struct trial *trial, struct job *job, const char *role)
{
    if (!await(trial, job, trial->deadline))
        failure_exit(trial->side, job, "the %s timed out after %g s", role,
                     trial->options->timeout);
}

static void require_status(const struct trial *trial, struct job *job, const char *role,
                           struct run *run)
{
    int status = job->outcome->status;
    if (!WIFEXITED(status) || (status != 0 && !trial->options->ignore_failure))
        failure_exit(trial->side, job, "the %s %s", role, failure_describe_status(status).text);
    run->exit_status = WEXITSTATUS(status);
    int expected = trial->comparison->sides[0].runs[0].exit_status;
    if (run->exit_status != expected)
        failure_exit(trial->side, job, "the %s %s, but with %d in the first native run", role,
                     failure_describe_status(status).text, expected);
}

static void prepare(struct trial *trial)
{
    struct job *job = start_shell(trial->options->prepare, -1);
    trial->deadline = job->start + trial->options->timeout;
    finish(trial, job, "--prepare command");
    if (job->outcome->status != 0)
        failure_exit(trial->side, job, "the --prepare command %s",
                     failure_describe_status(job->outcome->status).text);
    job_free(job);
}

static bool server_is_ready(const struct trial *trial, double deadline)
{
    if (!trial->options->ready)
        return listener_exists(trial->subject->keeper);
    struct job *probe = start_shell(trial->options->ready, -1);
    bool ready = await(trial, probe, deadline) && job_has_ended(probe) && !probe->outcome->status;
    job_free(probe);
    return ready;
}

static void await_readiness(const struct trial *trial)
{
    const struct options *options = trial->options;
    double limit = isfinite(options->timeout) ? options->timeout : DEFAULT_READY_SECONDS;
    double deadline = trial->subject->start + limit;
    for (;;) {
        await(trial, trial->subject, clock_seconds() + SECONDS_BETWEEN_PROBES);
        require_live_server(trial, "before it was ready");
        if (server_is_ready(trial, deadline))
            return;
        if (clock_seconds() >= deadline)
            failure_exit(trial->side, trial->subject, "the server was not ready after %g s: %s",
                         limit,
                         options->ready ? "the --ready command did not succeed"
                                        : "no listening socket was seen (try --ready)");
    }
}

static void stop_server(const struct trial *trial)
{
    struct job *server = trial->subject;
    job_sample_threads(server);
    job_stop(server);
    int status = server->outcome->status;
    bool obeyed =
        status == 0 || status == W_EXITCODE(0, SIGTERM) || status == W_EXITCODE(128 + SIGTERM, 0);
    bool crashed = WIFSIGNALED(status) && !obeyed && !server->outcome->killed;
    if (trial->options->ignore_failure && !crashed)
        return;
    if (server->outcome->killed)
        failure_exit(trial->side, server, "the server still ran %d s after SIGTERM",
                     SERVER_GRACE_SECONDS);
    if (!obeyed)
        failure_exit(trial->side, server, "the server %s when it was told to stop",
                     failure_describe_status(status).text);
}

static void record(const struct trial *trial, struct job *timed, struct run *run)
{
    record_result(run, timed);
    record_resources(run, trial->subject);
    if (trial->options->metric && !record_metric(run, timed, &trial->options->metric_regex))
        failure_exit(trial->side, timed, "--metric '%s' finds no number in the output",
                     trial->options->metric);
}

static void run_batch(struct trial *trial, struct run *run)
{
    start_subject(trial, input_begin_run());
    finish(trial, trial->subject, "command");
    require_status(trial, trial->subject, "command", run);
    record(trial, trial->subject, run);
}

static void run_server(struct trial *trial, struct run *run)
{
    start_subject(trial, -1);
    await_readiness(trial);
    struct job *client = start_shell(trial->options->load, input_begin_run());
    finish(trial, client, "client");
    /* A dying server fails its client too, often first. Give the cause time to show. */
    if (client->outcome->status != 0)
        await(trial, trial->subject, clock_seconds() + SECONDS_BETWEEN_PROBES);
    require_live_server(trial, "under load");
    require_status(trial, client, "client", run);
    stop_server(trial);
    record(trial, client, run);
    job_free(client);
}

void run_once(const struct comparison *comparison, const struct side *side, struct run *run)
{
    struct trial trial = {.comparison = comparison, .options = comparison->options, .side = side};
    if (trial.options->prepare)
        prepare(&trial);
    if (trial.options->load)
        run_server(&trial, run);
    else
        run_batch(&trial, run);
    input_end_run();
    job_free(trial.subject);
}
