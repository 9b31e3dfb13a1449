#include "os/clock.h"

#include "os/syscall.h"

#include <dlfcn.h>

enum {
    RATE_SHIFT = 24
};

static int clock_by_syscall(clockid_t clock, struct timespec *time)
{
    return (int)os_call(SYS_clock_gettime, clock, time);
}

static int (*read_clock)(clockid_t, struct timespec *) = clock_by_syscall;
static RUN_STATE uint64_t first_time, first_cycles;
static RUN_STATE _Atomic uint64_t settled_rate;

void os_clock_init(void)
{
    /* Straight to the vDSO: another preloaded library may stand in front of libc's wrapper. */
    void *vdso = read_clock == clock_by_syscall ? dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD)
                                                : nullptr;
    void *function = vdso ? dlsym(vdso, "__vdso_clock_gettime") : nullptr;
    if (function)
        read_clock = (int (*)(clockid_t, struct timespec *))function;
    first_time = os_now();
    first_cycles = cpu_cycles();
}

uint64_t os_clock(clockid_t clock)
{
    struct timespec time = {};
    bool in_vdso = clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME;
    if ((in_vdso ? read_clock : clock_by_syscall)(clock, &time) != 0)
        return NEVER;
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Nanoseconds per cycle, shifted, as measured since the start. */
static uint64_t rate(void)
{
    uint64_t known = load_relaxed(&settled_rate);
    if (known)
        return known;
    uint64_t time = os_now() - first_time, cycles = cpu_cycles() - first_cycles;
    bool settled = time > 50 * MILLISECOND;
    for (; time >> (63 - RATE_SHIFT); time /= 2)
        cycles /= 2;
    known = max_u64((time << RATE_SHIFT) / max_u64(cycles, 1), 1);
    if (settled)
        store_relaxed(&settled_rate, known);
    return known;
}

uint64_t os_cycles_to_time(uint64_t cycles)
{
    return (uint64_t)((unsigned __int128)cycles * rate() >> RATE_SHIFT);
}

uint64_t os_time_to_cycles(uint64_t time)
{
    uint64_t per_cycle = rate();
    return (time / per_cycle << RATE_SHIFT) + (time % per_cycle << RATE_SHIFT) / per_cycle;
}
