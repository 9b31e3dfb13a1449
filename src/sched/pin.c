/* Pinning: a kernel thread of its own for a G that needs state which only a kernel thread has.
 * That M starts in the state that all others share, never runs another G, and ends with its G. */
#include "sched/sched.h"

static RUN_STATE struct lock pin_lock;

/* A pinned M's order to sysmon, under the pin lock. */
static RUN_STATE struct {
    _Atomic(struct g *) g;
    struct m *made;
} order;

void pin_serve_spawn(void)
{
    if (order.g) {
        order.made = m_spawn(nullptr, order.g, 0);
        order.g = nullptr;
    }
}

static struct m *spawn_clean(const struct m *self, struct g *g)
{
    if (!self->is_pinned)
        return m_spawn(nullptr, g, 0);
    order.g = g;
    m_wake(sched.sysmon);
    for (unsigned round = 0; order.g; round++)
        os_back_off(round);
    return order.made;
}

struct m *g_pin(struct g *g, struct g *target, enum pin_kind kind)
{
    struct m *self = g_m(g);
    lock_take(&pin_lock, RANK_PIN);
    /* Either the target's exit sees the kind and takes the lock, or this sees that it is dead. */
    uint8_t old_kind = target->pin_kind;
    target->pin_kind = (uint8_t)max_u64(old_kind, kind);
    struct m *m = target->tid ? target->pinned_m : nullptr;
    if (!m && target->tid && ((m = spawn_clean(self, target)) || (m = sched_pin_idle_m(target)))) {
        target->pinned_m = m;
        target->cpu.attention |= ATTEND_PREEMPT;
        COUNT(self, pins);
    }
    if (!m)
        target->pin_kind = old_kind;
    lock_drop(&pin_lock, RANK_PIN);
    if (m && target != g)
        g_interrupt(self, target);
    else if (m && m != self)
        g_yield(g);
    return m;
}

bool g_pin_child(struct g *parent, struct g *child, unsigned long unshared)
{
    child->pinned_m = m_spawn(nullptr, child, unshared);
    child->pin_kind = child->pinned_m ? PIN_LINEAGE : PIN_NONE;
    COUNT(g_m(parent), pins);
    return child->pinned_m;
}

void g_forget_pin(struct g *g)
{
    if (likely(!g->pin_kind))
        return;
    lock_take(&pin_lock, RANK_PIN);
    struct m *m = g->pinned_m;
    g->pinned_m = nullptr;
    g->pin_kind = PIN_NONE;
    g->clock_lead = 0;
    lock_drop(&pin_lock, RANK_PIN);
    if (m) {
        m->pinned_g = nullptr;
        m_wake(m);
    }
}

void g_unpin(struct g *g)
{
    struct m *m = g_m(g);
    store_relaxed(&m->counters.pins, load_relaxed(&m->counters.pins) - 1);
    g_forget_pin(g);
    g_yield(g);
}
