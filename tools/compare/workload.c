#include "workload.h"

#include "../common/cli.h"
#include "text.h"

#include <math.h>

/* A kernel switch costs some microseconds, so at this rate events take about 1% of a core. */
constexpr int BUSY_EVENTS_PER_SECOND = 2000;
/* Starting and joining a thread takes a few switches in any program. */
constexpr int SWITCHES_PER_G = 4;
constexpr double NOTABLE_SHARE = 0.25;
constexpr double SECONDS_PER_TRAP = 1.5e-6;
constexpr double NOTABLE_TRAP_SHARE = 0.1;

enum workload workload_classify(const double counters[static COUNTER_COUNT], double cpu,
                                double wall)
{
    if (counters[COUNTER_PINS] > fmax(1, NOTABLE_SHARE * counters[COUNTER_GS]))
        return WORKLOAD_PINNED;
    double waits = counters[COUNTER_SWITCHES] - counters[COUNTER_PREEMPTIONS] -
                   SWITCHES_PER_G * counters[COUNTER_GS];
    double busy = BUSY_EVENTS_PER_SECOND * fmax(cpu, NOTABLE_SHARE * wall);
    double notable = fmax(busy, NOTABLE_SHARE * waits);
    if (counters[COUNTER_HANDOFFS] > fmax(notable, counters[COUNTER_POLLS]))
        return WORKLOAD_HANDOFFS;
    if (counters[COUNTER_POLLS] > notable)
        return WORKLOAD_POLLING;
    if (waits > busy)
        return WORKLOAD_SWITCHING;
    return cpu < NOTABLE_SHARE * wall ? WORKLOAD_WAITING : WORKLOAD_COMPUTATION;
}

char *workload_explain(const double counters[static COUNTER_COUNT], double cpu, double wall)
{
    static const struct {
        enum counter evidence;
        const char *format;
    } explanations[] = {
        [WORKLOAD_PINNED] = {COUNTER_PINS,
                             "Many pinned threads: %s of %s Gs needed a kernel thread of their "
                             "own, and those switch at the kernel's speed."},
        [WORKLOAD_HANDOFFS] = {COUNTER_HANDOFFS,
                               "Mostly blocking calls, such as disk I/O: %s hand-offs by %s Gs. "
                               "Each still occupies a kernel thread."},
        [WORKLOAD_POLLING] = {COUNTER_POLLS,
                              "Mostly I/O on sockets and pipes: %s waits by %s Gs went to the "
                              "poller. The transfers themselves cost what they do natively."},
        [WORKLOAD_SWITCHING] = {COUNTER_SWITCHES,
                                "Mostly switching between threads: %s switches among %s Gs were "
                                "made in user space, without the kernel."},
        [WORKLOAD_WAITING] = {COUNTER_SWITCHES,
                              "Mostly waiting: little CPU time and only %s switches among %s Gs, "
                              "so a scheduler has little to save."},
        [WORKLOAD_COMPUTATION] = {COUNTER_SWITCHES,
                                  "Mostly computation: only %s switches among %s Gs, so a "
                                  "scheduler has little to save."},
    };
    enum workload workload = workload_classify(counters, cpu, wall);
    return format_string(explanations[workload].format,
                         label_count(counters[explanations[workload].evidence]).text,
                         label_count(counters[COUNTER_GS]).text);
}

char *workload_explain_traps(const double counters[static COUNTER_COUNT], double cpu)
{
    double seconds = counters[COUNTER_TRAPS] * SECONDS_PER_TRAP;
    if (counters[COUNTER_TRAPS] < BUSY_EVENTS_PER_SECOND || seconds < NOTABLE_TRAP_SHARE * cpu)
        return nullptr;
    return format_string("Many trapped system calls: %s took the slow way into the runtime, at an "
                         "estimated cost of %s.",
                         label_count(counters[COUNTER_TRAPS]).text,
                         label_seconds(seconds, seconds).text);
}
