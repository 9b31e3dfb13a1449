// The table of workloads. Each checks its own results and prints its figures, one to a line, as
// "KEY: VALUE UNIT". A wrong result ends the process with status 1.
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

struct workload {
    const char *name;
    void (*run)(int threads, long size);
    int min_threads;
    int default_threads;
    long default_size; // 0 where the workload has no size
    const char *summary;
};

// One table per family, each ending in an entry without a name.
extern const struct workload barrier_workloads[], compute_workloads[], cxx_workloads[],
    descriptor_workloads[], file_workloads[], libc_workloads[], lifecycle_workloads[],
    lock_workloads[], openmp_workloads[], process_workloads[], queue_workloads[], ring_workloads[],
    scale_workloads[], signal_workloads[], socket_workloads[], timer_workloads[];

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define CACHE_LINE 64

// CHECK is for results, MUST for calls that set errno, and MUST_PTHREAD for those that return it.
#define CHECK(condition) ((condition) ? (void)0 : fail_check(#condition, __FILE__, __LINE__))
#define MUST(call) must_succeed((call), #call)
#define MUST_PTHREAD(call) must_be_zero((call), #call)

[[noreturn]] void fail_check(const char *condition, const char *file, int line);
long must_succeed(long result, const char *call);
void must_be_zero(int error, const char *call);

// Zeroed and aligned to a cache line. Most of it lives until the process ends.
void *allocate(size_t count, size_t size);
void print_figure(const char *key, double value, const char *unit);
// The number after "NAME:" in a status file of /proc.
long status_field(const char *path, const char *name);
// A name in TMPDIR that no other process uses. The caller frees it.
char *scratch_path(void);
void wait_for_success(pid_t child);

int64_t now(void);
int64_t process_cpu_time(void);
void sleep_for(int64_t nanoseconds);
// A time on CLOCK_REALTIME, which the timed waits use by default.
struct timespec deadline_after(int64_t nanoseconds);

// Work whose result can be checked: `churn` takes the steps of a linear congruential generator one
// at a time, and `churn_result` gives the same value in logarithmic time.
uint64_t churn(uint64_t state, uint64_t steps);
uint64_t churn_result(uint64_t state, uint64_t steps);
uint64_t churn_steps_in(int64_t nanoseconds);

#ifdef __cplusplus
}
#endif

#endif
