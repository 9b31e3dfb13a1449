/* When a wait ends, on either of the clocks that programs wait by. */
#pragma once

#include "sched/sched.h"

struct deadline {
    uint64_t time;
    bool wall; /* CLOCK_REALTIME, which may be set during the wait */
};

#define NO_DEADLINE ((struct deadline){NEVER, false})

enum wait_result {
    WAIT_DONE,
    WAIT_TIMED_OUT,
    WAIT_INTERRUPTED
};

static inline struct deadline deadline_after(uint64_t span)
{
    return span == NEVER ? NO_DEADLINE : (struct deadline){time_add(os_now(), span), false};
}

static inline struct deadline deadline_at(clockid_t clock, const struct timespec *time)
{
    return time ? (struct deadline){time_from_timespec(time), clock == CLOCK_REALTIME}
                : NO_DEADLINE;
}

uint64_t deadline_remaining(struct deadline deadline);
bool deadline_park_by_wall(struct g *g, enum wait_reason reason, uintptr_t object, uint64_t time);

/* Like g_park_until. */
static inline bool deadline_park(struct g *g, enum wait_reason reason, uintptr_t object,
                                 struct deadline deadline)
{
    return deadline.wall ? deadline_park_by_wall(g, reason, object, deadline.time)
                         : g_park_until(g, reason, object, deadline.time);
}

/* Waits for nothing but the deadline or an interruption. */
enum wait_result deadline_sleep(struct g *g, enum wait_reason reason, struct deadline deadline);
