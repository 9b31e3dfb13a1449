// Calls on a disk file in TMPDIR, which no poller can wait for.
#include "team.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHED_BYTES (8 << 20)

static int file;
static long block_count;

char *scratch_path(void)
{
    const char *folder = getenv("TMPDIR");
    char *path;
    MUST(asprintf(&path, "%s/workload-%d-%" PRId64, folder && *folder ? folder : P_tmpdir, getpid(),
                  now()));
    return path;
}

static void open_scratch_file(void)
{
    char *path = scratch_path();
    file = (int)MUST(open(path, O_RDWR | O_CREAT | O_EXCL, 0600));
    MUST(unlink(path));
    free(path);
}

static void write_block(char *block, long size, long number, char stamp)
{
    memset(block, stamp, size);
    CHECK(MUST(pwrite(file, block, size, number * size)) == size);
}

static void check_block(char *block, long size, long number, char stamp)
{
    CHECK(pread(file, block, size, number * size) == size);
    CHECK(block[0] == stamp && block[size - 1] == stamp);
}

static void fill_scratch_file(long blocks, long size)
{
    char *block = allocate(size, 1);
    open_scratch_file();
    block_count = blocks;
    for (long number = 0; number < blocks; number++)
        write_block(block, size, number, (char)number);
    free(block);
}

static void read_blocks(struct worker *self)
{
    char *block = allocate(self->size, 1);
    for (uint64_t random = self->index; team_running(); count_operation(self)) {
        random = churn(random, 1);
        long number = (long)(random >> 32) % block_count;
        check_block(block, self->size, number, (char)number);
    }
    free(block);
}

static void run_file_read(int threads, long size)
{
    fill_scratch_file(CACHED_BYTES / size + 1, size);
    print_figure("time", team_run(threads, size, read_blocks).time, "ns per read");
}

static const char *mapped;

// Each worker has a block of its own, and drops it from the cache after each look.
static void read_uncached(struct worker *self)
{
    char *block = allocate(self->size, 1);
    long offset = self->index * self->size;
    for (; team_running(); count_operation(self)) {
        if (mapped) {
            CHECK(mapped[offset] == (char)self->index);
            MUST(madvise((void *)(mapped + offset), self->size, MADV_DONTNEED));
        } else {
            check_block(block, self->size, self->index, (char)self->index);
        }
        MUST_PTHREAD(posix_fadvise(file, offset, self->size, POSIX_FADV_DONTNEED));
    }
    free(block);
}

static void run_uncached(int threads, bool by_faults)
{
    long size = sysconf(_SC_PAGESIZE);
    fill_scratch_file(threads, size);
    MUST(fsync(file));
    MUST_PTHREAD(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
    MUST_PTHREAD(posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM));
    if (by_faults) {
        mapped = (char *)MUST((long)mmap(nullptr, threads * size, PROT_READ, MAP_SHARED, file, 0));
        MUST(madvise((void *)mapped, threads * size, MADV_RANDOM));
    }
    print_figure("time", team_run(threads, size, read_uncached).time, "ns per read");
}

static void run_disk_read(int threads, long)
{
    run_uncached(threads, false);
}

static void run_disk_fault(int threads, long)
{
    run_uncached(threads, true);
}

static void sync_blocks(struct worker *self)
{
    char *block = allocate(self->size, 1);
    for (; team_running(); count_operation(self)) {
        write_block(block, self->size, self->index, (char)self->operations);
        MUST(fsync(file));
        check_block(block, self->size, self->index, (char)self->operations);
    }
    free(block);
}

static void run_fsync(int threads, long size)
{
    fill_scratch_file(threads, size);
    print_figure("time", team_run(threads, size, sync_blocks).time, "ns per fsync");
}

static void stat_file(struct worker *self)
{
    for (struct stat status; team_running(); count_operation(self))
        CHECK(fstat(file, &status) == 0 && status.st_size == block_count);
}

static void run_fstat(int threads, long size)
{
    fill_scratch_file(1, 1);
    print_figure("time", team_run(threads, size, stat_file).time, "ns per call");
}

static uint64_t guarded_state;

static void lock_file(struct worker *self)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    int own = (int)MUST(open(path, O_RDONLY)); // a lock belongs to an open file
    for (; team_running(); count_operation(self)) {
        MUST(flock(own, LOCK_EX));
        guarded_state = churn(guarded_state, self->size);
        MUST(flock(own, LOCK_UN));
    }
    MUST(close(own));
}

static void run_flock(int threads, long size)
{
    open_scratch_file();
    struct team_result result = team_run(threads, size, lock_file);
    CHECK(guarded_state == churn_result(0, result.operations * size));
    print_figure("time", result.time, "ns per lock");
}

const struct workload file_workloads[] = {
    {"file-read", run_file_read, 0, 16, 3000, "cached reads of SIZE bytes; 0 threads makes none"},
    {"disk-read", run_disk_read, 1, 16, 0, "reads of a page that is not cached"},
    {"disk-fault", run_disk_fault, 1, 16, 0, "faults on a mapped page that is not cached"},
    {"fsync", run_fsync, 1, 16, 4096, "each thread writes SIZE bytes of one file and syncs it"},
    {"fstat", run_fstat, 0, 16, 0, "a cheap system call on a descriptor"},
    {"flock", run_flock, 1, 16, 500, "a lock on one file, around SIZE steps"},
    {0},
};
