/* Sending a signal to a G, and changing a G's mask.
 *
 * The sender queues the signal and then reads the mask; the G stores its mask and then reads the
 * queue. All four are sequentially consistent, so one of the two sees that a handler is due. */
#include "os/syscall.h"
#include "signal/signal.h"

_Atomic uint64_t signalfd_signals;

/* libc blocks its own signals only for a moment, while it creates, signals or ends a thread. */
static bool is_libc_mask(uint64_t mask)
{
    return mask & SIGNAL_BIT(CANCEL_SIGNAL);
}

static NOINLINE void give_back_shared(struct g *g, uint64_t set)
{
    for (siginfo_t info; queue_take(&g->signals.pending, set, true, &info);)
        route_give_back(&info);
}

long signal_send(struct m *m, struct g *target, int32_t tid, const siginfo_t *info, bool shared)
{
    struct g_signals *signals = &target->signals;
    uint64_t bit = SIGNAL_BIT(info->si_signo);
    if (!(signals->mask & bit) && !signal_is_handled(info->si_signo) && !(signals->awaited & bit) &&
        (shared || target != m->g || bit & UNBLOCKABLE_SIGNALS)) {
        signal_act_by_default(info);
        return 0;
    }
    long error = queue_push(&signals->pending, info, shared);
    if (!tid || target->tid != tid) { /* it has exited, and may have missed this one */
        give_back_shared(target, bit);
        queue_discard(&signals->pending, bit);
    } else if (!(signals->mask & bit)) {
        target->cpu.attention |= ATTEND_SIGNAL;
        g_interrupt(m, target); /* even the M's own G: it may be parking, and polling as it does */
    } else if (shared && signals->refused & bit) { /* it has blocked it since it was chosen */
        give_back_shared(target, bit);
    } else {
        signal_announce(m, target, bit);
        g_ready(m, target, false); /* it may be in sigtimedwait */
    }
    return error;
}

NOINLINE void signal_collect(struct g *g, uint64_t set)
{
    for (siginfo_t info; route_take(set, &info);) {
        bool own = info.si_code == SI_TKILL || g->signals.aimed & SIGNAL_BIT(info.si_signo);
        queue_push(&g->signals.pending, &info, !own);
        g->cpu.attention |= ATTEND_SIGNAL;
    }
    route_watch_again(set);
}

NOINLINE void signal_sync_aimed(struct g *g)
{
    const struct g_signals *signals = &g->signals;
    if (signals->aimed && g_m(g)->is_pinned)
        kernel_set_mask(SIG_SETMASK, sched.m_signal_mask &
                                         ~(signals->aimed & (~signals->mask | signals->awaited)));
}

void signal_set_mask(struct g *g, uint64_t mask)
{
    mask &= ~UNBLOCKABLE_SIGNALS;
    store_relaxed(&g->signals.refused, load_relaxed(&g->signals.refused) & mask);
    uint64_t old = solo_exchange(&g->signals.mask, mask), stalled = route_stalled(old & ~mask);
    if (unlikely(stalled))
        signal_collect(g, stalled);
    if (unlikely(g->signals.pending.set & ~mask))
        g->cpu.attention |= ATTEND_SIGNAL;
    if (unlikely(load_relaxed(&g->signals.aimed) & (old ^ mask)))
        signal_sync_aimed(g);
}

void signal_change_mask(struct g *g, uint64_t mask)
{
    uint64_t old = load_relaxed(&g->signals.mask);
    /* Nothing is given back for such a moment, so no sender has to see it at once. */
    if (is_libc_mask(mask) && !(old & ~mask) && likely(!load_relaxed(&g->signals.aimed))) {
        store_relaxed(&g->signals.mask, mask & ~UNBLOCKABLE_SIGNALS);
        return;
    }
    /* The router may not have heard yet of a signal that the program knows to be pending. */
    if (!is_libc_mask(old) && old & ~mask)
        signal_collect(g, old & ~mask);
    if (!is_libc_mask(mask))
        store_relaxed(&g->signals.refused, load_relaxed(&g->signals.refused) | (mask & ~old));
    signal_set_mask(g, mask);
    if (unlikely(g->signals.pending.set & mask & ~old) && !is_libc_mask(mask))
        give_back_shared(g, mask & ~old);
}

void signal_borrow_mask(struct g *g, uint64_t mask)
{
    g->signals.saved_mask = g->signals.mask;
    g->signals.has_saved_mask = true;
    signal_change_mask(g, mask);
}

struct m *signal_aim(struct g *g, struct g *target, uint64_t set)
{
    actions_catch(set);
    struct m *m = g_pin(g, target, PIN_ALONE);
    if (m && ~atomic_fetch_or(&target->signals.aimed, set) & set) {
        target->cpu.attention |= ATTEND_SIGNAL; /* the door syncs the mask */
        if (target != g)
            g_interrupt(g_m(g), target);
    }
    return m;
}

NOINLINE void signal_claim_from_m(struct g *g)
{
    siginfo_t info;
    if (kernel_take(SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ), &info)) {
        queue_push(&g->signals.pending, &info, false);
        g->cpu.attention |= ATTEND_SIGNAL;
    }
}

uint64_t signal_hand_to_kernel(struct g *g)
{
    uint64_t handed = 0;
    give_back_shared(g, ~CAUGHT_SIGNALS);
    for (siginfo_t info; queue_take(&g->signals.pending, ~UINT64_C(0), false, &info) ||
                         queue_take(&process_signals, ~UINT64_C(0), false, &info);) {
        kernel_send_to_self(&info);
        handed |= SIGNAL_BIT(info.si_signo);
    }
    return handed;
}

void signal_thread_exit(struct g *g)
{
    store_relaxed(&g->signals.mask, ~UNBLOCKABLE_SIGNALS);
    store_relaxed(&g->signals.refused, g == all_gs.main ? ~UNBLOCKABLE_SIGNALS : 0);
    store_relaxed(&g->signals.aimed, 0);
    if (unlikely(g->signals.pending.set)) {
        give_back_shared(g, ~UINT64_C(0));
        queue_discard(&g->signals.pending, ~UINT64_C(0));
    }
}
