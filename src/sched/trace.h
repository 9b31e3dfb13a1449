/* The timeline that GMP_TRACE asks for, in the JSON that Perfetto opens. Each P keeps its latest
 * events in a ring, so memory is bounded, and the file is written when the process exits. */
#pragma once

#include "sched/sched.h"

enum trace_kind : uint8_t {
    TRACE_RUN,
    TRACE_STOP,
    TRACE_EXIT,
    TRACE_CREATE,
    TRACE_WAKE,
    TRACE_STEAL,
    TRACE_HANDOFF,
    TRACE_RETAKE,
    TRACE_PREEMPT,
};

extern bool tracing;

/* At load: reads GMP_TRACE. */
void trace_configure(void);
/* When the runtime starts. */
void trace_start(void);
/* Before a relief P goes into service. */
void trace_add_track(uint32_t p_id);
void trace_write(void);
/* Records an event on a P's track, or with nullptr on the track of Ms without one. */
void trace_record(const struct p *p, enum trace_kind kind, const struct g *g);

static inline void trace_on(const struct p *p, enum trace_kind kind, const struct g *g)
{
    if (unlikely(tracing) && g)
        trace_record(p, kind, g);
}

static inline void trace(const struct m *m, enum trace_kind kind, const struct g *g)
{
    trace_on(m->p, kind, g);
}
