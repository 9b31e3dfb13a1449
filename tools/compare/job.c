#include "job.h"

#include "../common/cli.h"
#include "clock.h"
#include "scratch.h"

#include <assert.h>
#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <paths.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr double MAX_SECONDS_BETWEEN_SCANS = 1.0;

static struct job *newest;

static struct job *job_new(void)
{
    struct job *job = allocated(calloc(1, sizeof *job));
    void *shared = mmap(nullptr, sizeof *job->outcome, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    job->outcome = allocated(shared == MAP_FAILED ? nullptr : shared);
    for (int i = 0; i < STREAM_COUNT; i++)
        job->streams[i] = allocated(fdopen(scratch_file(), "r"));
    job->older = newest;
    newest = job;
    return job;
}

struct job *job_start(struct launch launch, int input)
{
    struct job *job = job_new();
    launch.descriptors[STDOUT_FILENO] = fileno(job->streams[STREAM_OUTPUT]);
    launch.descriptors[STDERR_FILENO] = fileno(job->streams[STREAM_ERROR]);
    pid_t parent = getpid();
    pid_t keeper = fork();
    if (keeper < 0)
        err(EXIT_FAILURE, "cannot start a process");
    if (keeper == 0) {
        launch.descriptors[STDIN_FILENO] =
            input >= 0 ? input : open(_PATH_DEVNULL, O_RDONLY | O_CLOEXEC);
        keeper_main(&launch, job->outcome, parent);
    }
    job->keeper = keeper;
    job->start = clock_seconds();
    job->peak_threads = 1;
    return job;
}

static void collect_keeper(struct job *job, int flags)
{
    int status;
    if (!job->keeper || waitpid(job->keeper, &status, flags) <= 0)
        return;
    job->keeper = 0;
    /* A keeper that failed recorded nothing, which must not pass for a success. */
    if (status != 0)
        job->outcome->status = status;
}

bool job_has_ended(struct job *job)
{
    collect_keeper(job, WNOHANG);
    return !job->keeper;
}

/* Looking for new processes reads all of /proc, so it gets rarer as the job ages. */
void job_sample_threads(struct job *job)
{
    double now = clock_seconds();
    if (job->keeper && now >= job->next_scan) {
        process_tree_scan(&job->tree, job->keeper);
        job->next_scan = now + fmin(now - job->start, MAX_SECONDS_BETWEEN_SCANS);
    }
    int threads = process_tree_threads(&job->tree);
    if (threads > job->peak_threads)
        job->peak_threads = threads;
}

void job_stop(struct job *job)
{
    if (job->keeper)
        kill(job->keeper, SIGTERM);
    collect_keeper(job, 0);
}

FILE *job_stream(const struct job *job, enum stream stream)
{
    rewind(job->streams[stream]);
    return job->streams[stream];
}

void job_free(struct job *job)
{
    assert(job == newest);
    job_stop(job);
    newest = job->older;
    for (int i = 0; i < STREAM_COUNT; i++)
        fclose(job->streams[i]);
    munmap(job->outcome, sizeof *job->outcome);
    process_tree_free(&job->tree);
    free(job);
}

void job_stop_all(void)
{
    for (struct job *job = newest; job; job = job->older)
        job_stop(job);
}
