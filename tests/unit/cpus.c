/* The default of GMP_PROCS, from cgroup files laid out in a temporary directory. */
#include "os/cpus.h"
#include "os/options.h"
#include "unit.h"

#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define V2_MOUNT(root, point) "30 25 0:26 " root " " point " rw shared:4 - cgroup2 cgroup2 rw\n"
#define V1_MOUNT(root, point, controllers) \
    "31 25 0:27 " root " " point " rw - cgroup cgroup rw," controllers "\n"
#define V2 V2_MOUNT("/", "v2")
#define V1 V1_MOUNT("/", "sets", "cpuset") V1_MOUNT("/", "v1", "cpu,cpuacct")

static const struct layout {
    unsigned cpus;
    const char *cgroup, *mounts;
    struct {
        const char *path, *text;
    } files[3];
} layouts[] = {
    {3, "0::/\n", V2, {{"v2/cpu.max", "300000 100000\n"}}},
    /* Rounded up. */
    {3, "0::/a\n", V2, {{"v2/a/cpu.max", "200001 100000\n"}}},
    {1, "0::/a\n", V2, {{"v2/a/cpu.max", "1000 100000\n"}}},
    {MAX_PROCS, "0::/a\n", V2, {{"v2/a/cpu.max", "8589934592 1"}}},
    /* No limit, or none that makes sense. */
    {0, "0::/a\n", V2, {{"v2/a/cpu.max", "max 100000\n"}}},
    {0, "0::/a\n", V2, {{"v2/a/cpu.max", "100000 0\n"}}},
    {0, "0::/a\n", V2, {{"v2/a/cpu.max", ""}}},
    {0, "0::/a\n", V2, {{"v2/b/cpu.max", "1 1\n"}, {"cpu.max", "1 1\n"}}},
    {0, "0::/a\n", "", {{"v2/a/cpu.max", "1 1\n"}}},
    {0, "", V2, {{"v2/cpu.max", "1 1\n"}}},
    /* The tightest on the way up. */
    {2, "0::/a/b\n", V2, {{"v2/a/b/cpu.max", "8 1\n"}, {"v2/a/cpu.max", "2 1\n"}}},
    {2, "0::/a/b\n", V2, {{"v2/a/b/cpu.max", "2 1\n"}, {"v2/cpu.max", "8 1\n"}}},
    /* A container's view, and awkward names. */
    {4, "0::/pod/a\n", V2_MOUNT("/pod", "v2"), {{"v2/a/cpu.max", "4 1\n"}}},
    {4, "0::/a\n", V2_MOUNT("/other", "far") V2, {{"v2/a/cpu.max", "4 1\n"}}},
    {4, "0::/ab\n", V2_MOUNT("/a", "far") V2, {{"v2/ab/cpu.max", "4 1\n"}}},
    {4, "0::/a:b\n", V2_MOUNT("/", "v\\0402"), {{"v 2/a:b/cpu.max", "4 1\n"}}},
    /* Version 1, which wins where both are mounted. */
    {3,
     "5:cpuset:/b\n4:cpu,cpuacct:/a\n0::/\n",
     V2 V1,
     {{"v1/a/cpu.cfs_quota_us", "250000\n"},
      {"v1/a/cpu.cfs_period_us", "100000\n"},
      {"v2/cpu.max", "1 1\n"}}},
    {0,
     "4:cpu:/a\n",
     V1,
     {{"v1/a/cpu.cfs_quota_us", "-1\n"}, {"v1/a/cpu.cfs_period_us", "100000\n"}}},
    {0, "4:cpu:/a\n", V1, {{"v1/a/cpu.cfs_quota_us", "100000\n"}}},
    {5, "5:cpuset:/b\n0::/\n", V1 V2, {{"v2/cpu.max", "5 1\n"}}},
};

static void write_file(const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(strndupa(path, slash - path), 0700);
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

TEST_EACH(the_quota_is_read_from_the_processs_cgroups, COUNT_OF(layouts))
{
    const struct layout *layout = &layouts[_i];
    char directory[] = P_tmpdir "/gmpthread-cgroups-XXXXXX";
    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
    write_file("cgroup", layout->cgroup);
    write_file("mountinfo", layout->mounts);
    for (size_t i = 0; i < COUNT_OF(layout->files) && layout->files[i].path; i++)
        write_file(layout->files[i].path, layout->files[i].text);
    unsigned cpus = os_quota_cpus("cgroup", "mountinfo");
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_uint_eq(cpus, layout->cpus);
}

TEST(without_proc_there_is_no_quota)
{
    ck_assert_uint_eq(os_quota_cpus("/dev/null/cgroup", "/dev/null/mountinfo"), 0);
}

TEST(the_default_is_the_affinity_capped_by_a_quota_of_at_least_two)
{
    ck_assert_uint_eq(os_default_procs(16, 0), 16);
    ck_assert_uint_eq(os_default_procs(16, 3), 3);
    ck_assert_uint_eq(os_default_procs(16, 1), 2);
    ck_assert_uint_eq(os_default_procs(1, 1), 1);
    ck_assert_uint_eq(os_default_procs(4, 32), 4);
    ck_assert_uint_eq(os_default_procs(4096, 0), MAX_PROCS);
}

TEST(the_cpus_of_the_affinity_mask_are_counted)
{
    cpu_set_t set;
    ck_assert_int_eq(sched_getaffinity(0, sizeof set, &set), 0);
    ck_assert_uint_eq(os_affinity_cpus(), CPU_COUNT(&set));
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    ck_assert_int_eq(sched_setaffinity(0, sizeof set, &set), 0);
    ck_assert_uint_eq(os_affinity_cpus(), 1);
}
