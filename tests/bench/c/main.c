// workloads NAME [THREADS] [SIZE] runs one workload. Without arguments it lists them all.
#include "team.h"

#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define EXIT_USAGE 2
#define LARGEST_COUNT 100000000
#define LONGEST_WINDOW_MS 3600000

static const struct workload *const families[] = {
    ring_workloads,       queue_workloads,   lock_workloads,   barrier_workloads, timer_workloads,
    descriptor_workloads, socket_workloads,  file_workloads,   libc_workloads,    compute_workloads,
    lifecycle_workloads,  process_workloads, signal_workloads, scale_workloads,   cxx_workloads,
    openmp_workloads,     nullptr,
};

static void list_workloads(void)
{
    puts("usage: [WORKLOAD_MS=200] workloads NAME [THREADS] [SIZE]\n");
    printf("%-18s %7s %8s\n", "NAME", "THREADS", "SIZE");
    for (const struct workload *const *family = families; *family; family++)
        for (const struct workload *entry = *family; entry->name; entry++)
            printf("%-18s %7d %8ld  %s\n", entry->name, entry->default_threads, entry->default_size,
                   entry->summary);
}

static const struct workload *find_workload(const char *name)
{
    for (const struct workload *const *family = families; *family; family++)
        for (const struct workload *entry = *family; entry->name; entry++)
            if (strcmp(entry->name, name) == 0)
                return entry;
    error(0, 0, "no workload is named '%s'; run without arguments for a list", name);
    exit(EXIT_USAGE);
}

static long parse_number(const char *what, const char *text, long least, long most)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        error(EXIT_USAGE, 0, "%s must be a number from %ld to %ld, not '%s'", what, least, most,
              text);
    return value;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    MUST(setrlimit(RLIMIT_NOFILE, &limit));
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--help") == 0) {
        list_workloads();
        return EXIT_SUCCESS;
    }
    if (argc > 4)
        error(EXIT_USAGE, 0, "too many arguments: expected NAME [THREADS] [SIZE]");

    const struct workload *workload = find_workload(argv[1]);
    long threads = workload->default_threads, size = workload->default_size;
    if (argc > 2)
        threads = parse_number("THREADS", argv[2], workload->min_threads, LARGEST_COUNT);
    if (argc > 3 && size == 0)
        error(EXIT_USAGE, 0, "%s takes no SIZE", workload->name);
    if (argc > 3)
        size = parse_number("SIZE", argv[3], 1, LARGEST_COUNT);
    const char *window = getenv("WORKLOAD_MS");
    if (window && *window)
        team_window = parse_number("WORKLOAD_MS", window, 1, LONGEST_WINDOW_MS) * MILLISECOND;

    raise_descriptor_limit();
    workload->run((int)threads, size);
    return EXIT_SUCCESS;
}
