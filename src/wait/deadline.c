#include "wait/deadline.h"

uint64_t deadline_remaining(struct deadline deadline)
{
    if (deadline.time == NEVER)
        return NEVER;
    return os_elapsed(os_clock(deadline.wall ? CLOCK_REALTIME : CLOCK_MONOTONIC), deadline.time);
}

bool deadline_park_by_wall(struct g *g, enum wait_reason reason, uintptr_t object, uint64_t time)
{
    struct deadline deadline = {time, true};
    store_relaxed(&g->waits_on_wall_clock, true); /* sysmon wakes it if the clock is set */
    bool early = g_park_until(g, reason, object, deadline_after(deadline_remaining(deadline)).time);
    store_relaxed(&g->waits_on_wall_clock, false);
    return early || deadline_remaining(deadline) > 0;
}

enum wait_result deadline_sleep(struct g *g, enum wait_reason reason, struct deadline deadline)
{
    while (!g_interrupted(g))
        if (!deadline_park(g, reason, 0, deadline))
            return WAIT_TIMED_OUT;
    return WAIT_INTERRUPTED;
}
