/* The input is four files, with '|' between them: /proc/self/cgroup, /proc/self/mountinfo, every
 * quota file and every period file. No path that it names is ever opened. */
#include "fuzz.h"
#include "os/cpus.h"
#include "os/files.h"
#include "os/options.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MEMBERSHIP,
    MOUNTS,
    QUOTA,
    PERIOD,
    FILE_COUNT
};

static struct file {
    int fd;
    char path[32];
} files[FILE_COUNT];

typedef bool line_reader(const char *path, bool (*visit)(struct span, void *), void *context);
line_reader __real_os_read_lines, __wrap_os_read_lines;

/* The linker sends the runtime's reads here. */
bool __wrap_os_read_lines(const char *path, bool (*visit)(struct span, void *), void *context)
{
    if (path != files[MEMBERSHIP].path && path != files[MOUNTS].path)
        path = files[strstr(path, "period") ? PERIOD : QUOTA].path;
    return __real_os_read_lines(path, visit, context);
}

static void fill(struct file *file, struct span text)
{
    if (!file->path[0]) {
        file->fd = memfd_create("input", 0);
        snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->fd);
    }
    if (ftruncate(file->fd, 0) != 0 || pwrite(file->fd, text.start, span_length(text), 0) < 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = {(const char *)data, (const char *)data + size};
    for (size_t i = 0; i < FILE_COUNT; i++)
        fill(&files[i], span_cut(&input, '|'));
    unsigned quota = os_quota_cpus(files[MEMBERSHIP].path, files[MOUNTS].path);
    unsigned procs = os_default_procs(64, quota);
    assert(quota <= MAX_PROCS && procs >= 2 && procs <= 64);
    return 0;
}
