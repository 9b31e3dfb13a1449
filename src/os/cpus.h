/* How many CPUs the process may use. */
#pragma once

#include "base.h"

unsigned os_affinity_cpus(void);
/* The tightest CPU quota of the process's cgroups in whole CPUs, rounded up; 0 if there is none.
 * The arguments name /proc/self/cgroup and /proc/self/mountinfo. */
unsigned os_quota_cpus(const char *cgroup_file, const char *mount_file);
/* Go's default for GOMAXPROCS. */
unsigned os_default_procs(unsigned affinity_cpus, unsigned quota_cpus);
