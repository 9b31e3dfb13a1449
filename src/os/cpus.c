#include "os/cpus.h"

#include "os/files.h"
#include "os/options.h"
#include "os/syscall.h"

enum {
    PATH_BYTES = 512
};

struct cgroup {
    bool version1;
    char path[PATH_BYTES];      /* within the hierarchy */
    char directory[PATH_BYTES]; /* where that is mounted */
    size_t mount_length, directory_length;
};

unsigned os_affinity_cpus(void)
{
    uint64_t mask[128] = {};
    unsigned count = 0;
    os_call(SYS_sched_getaffinity, 0, sizeof mask, mask);
    for (size_t i = 0; i < COUNT_OF(mask); i++)
        for (; mask[i]; mask[i] &= mask[i] - 1)
            count++;
    return count ? count : 1;
}

static bool lists_cpu(struct span list)
{
    while (span_length(list))
        if (span_is(span_cut(&list, ','), "cpu"))
            return true;
    return false;
}

/* "4:cpu,cpuacct:/path" wins over "0::/path". */
static bool find_membership(struct span line, void *context)
{
    struct cgroup *cgroup = context;
    bool unified = span_is(span_cut(&line, ':'), "0");
    cgroup->version1 = lists_cpu(span_cut(&line, ':'));
    if (cgroup->version1 || unified)
        text_add_span(&TEXT_IN(cgroup->path), line);
    return !cgroup->version1;
}

/* mountinfo writes a space in a path as \040. */
static void add_unescaped(struct text *text, struct span path)
{
    text_add_span(text, span_cut(&path, '\\'));
    for (uint64_t code; span_length(path) >= 3; text_add_span(text, span_cut(&path, '\\'))) {
        char character =
            span_number((struct span){path.start, path.start + 3}, 8, &code) ? code : 0;
        text_add_span(text, (struct span){&character, &character + 1});
        path.start += 3;
    }
}

/* "id parent device root mount-point options... - type source super-options" */
static bool find_mount(struct span line, void *context)
{
    struct cgroup *cgroup = context;
    for (int i = 0; i < 3; i++)
        span_cut(&line, ' ');
    struct span root = span_cut(&line, ' '), mount_point = span_cut(&line, ' ');
    while (span_length(line) && !span_is(span_cut(&line, ' '), "-"))
        continue;
    struct span type = span_cut(&line, ' ');
    span_cut(&line, ' ');
    if (cgroup->version1 ? !span_is(type, "cgroup") || !lists_cpu(line) : !span_is(type, "cgroup2"))
        return true;

    struct span below = span_of(cgroup->path);
    char root_path[PATH_BYTES];
    add_unescaped(&TEXT_IN(root_path), root);
    if (!span_is(root, "/") &&
        (!span_skip(&below, root_path) || (span_length(below) && *below.start != '/')))
        return true;
    struct text directory = TEXT_IN(cgroup->directory);
    add_unescaped(&directory, mount_point);
    cgroup->mount_length = directory.length;
    if (!span_is(below, "/"))
        text_add_span(&directory, below);
    cgroup->directory_length = directory.length;
    return false;
}

/* Up to two numbers; "max" and "-1" leave a 0. */
static bool parse_numbers(struct span line, void *context)
{
    uint64_t *numbers = context;
    for (size_t i = 0; i < 2 && span_length(line); i++)
        if (!span_number(span_trim(span_cut(&line, ' ')), 10, &numbers[i]))
            numbers[i] = 0;
    return false;
}

static void read_numbers(struct span directory, const char *name, uint64_t *numbers)
{
    char path[PATH_BYTES + 32];
    struct text text = TEXT_IN(path);
    text_add_span(&text, directory);
    text_add(&text, "/%s", name);
    os_read_lines(path, parse_numbers, numbers);
}

static uint64_t quota_in(struct span directory, bool version1)
{
    uint64_t numbers[3] = {}; /* the quota and the period */
    read_numbers(directory, version1 ? "cpu.cfs_quota_us" : "cpu.max", numbers);
    if (version1 && numbers[0])
        read_numbers(directory, "cpu.cfs_period_us", numbers + 1);
    return numbers[0] && numbers[1] ? (numbers[0] - 1) / numbers[1] + 1 : NEVER;
}

unsigned os_quota_cpus(const char *cgroup_file, const char *mount_file)
{
    struct cgroup cgroup = {};
    uint64_t tightest = NEVER;
    os_read_lines(cgroup_file, find_membership, &cgroup);
    if (cgroup.path[0])
        os_read_lines(mount_file, find_mount, &cgroup);
    for (size_t end = cgroup.directory_length; end && end >= cgroup.mount_length; end--) {
        struct span directory = {cgroup.directory, cgroup.directory + end};
        if (*directory.end == '/' || *directory.end == '\0')
            tightest = min_u64(tightest, quota_in(directory, cgroup.version1));
    }
    return tightest == NEVER ? 0 : (unsigned)min_u64(tightest, MAX_PROCS);
}

unsigned os_default_procs(unsigned affinity_cpus, unsigned quota_cpus)
{
    return (unsigned)min_u64(affinity_cpus, quota_cpus ? max_u64(quota_cpus, 2) : MAX_PROCS);
}
