#include "os/lock.h"

#include "os/syscall.h"

#include <time.h>

enum {
    SPINS = 100,
    YIELDS = 20
};

void os_back_off(unsigned round)
{
    /* Sleeping in the end lets the other M run even if it has a lower priority. */
    static const struct timespec nap = {.tv_nsec = 20 * MICROSECOND};
    if (round < SPINS)
        cpu_relax();
    else if (round < SPINS + YIELDS)
        os_call(SYS_sched_yield);
    else
        os_call(SYS_nanosleep, &nap);
}

NOINLINE void lock_wait(struct lock *lock)
{
    for (unsigned round = 0; load_relaxed(&lock->held); round++)
        os_back_off(round);
}

#ifdef CHECKING
/* The ranks that each kernel thread holds, by its tid. */
static uint32_t *held_ranks(void)
{
    enum {
        PID_LIMIT = 1 << 22
    };
    static uint32_t table[PID_LIMIT];
    return &table[os_call(SYS_gettid)];
}

void lock_note(enum lock_rank rank, bool taken)
{
    uint32_t *held = held_ranks();
    INVARIANT(taken ? *held >> rank == 0 : *held >> rank & 1);
    *held ^= 1U << rank;
}

bool lock_none_held(void)
{
    return *held_ranks() == 0;
}
#endif
