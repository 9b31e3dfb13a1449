/* Showing caught signals to signalfd. The kernel never holds those, since the Ms cannot block them
 * for long. So around a call that cannot block, the M does block them and holds the G's. */
#include "os/syscall.h"
#include "signal/signal.h"

static uint64_t hidden_from_signalfd(const struct g *g)
{
    return signalfd_signals & CAUGHT_SIGNALS & g->signals.mask;
}

/* A kick would be read as a signal. Others send none while one seems to be under way. */
static void hold_off_kicks(struct m *m)
{
    for (unsigned round = 0;; m_await_kick(m, round++)) {
        if (m->call_state & CALL_KICKED)
            continue;
        store_relaxed(&m->kicked_at, cpu_cycles());
        if (!(atomic_fetch_or(&m->call_state, CALL_KICKED) & CALL_KICKED))
            return;
    }
}

struct presentation signal_present_slowly(struct g *g)
{
    struct presentation shown = {};
    siginfo_t info;
    uint64_t set = hidden_from_signalfd(g) & (g->signals.pending.set | process_signals.set);
    if (!set)
        return shown;
    hold_off_kicks(g_m(g));
    shown.mask = kernel_set_mask(SIG_BLOCK, set);
    shown.set = set;
    int signal;
    FOR_EACH_SIGNAL (signal, set) {
        bool own = queue_take(&g->signals.pending, SIGNAL_BIT(signal), false, &info);
        if (own || queue_take(&process_signals, SIGNAL_BIT(signal), false, &info))
            kernel_send_to_self(&info);
        shown.own |= own ? SIGNAL_BIT(signal) : 0;
    }
    return shown;
}

void signal_withdraw_slowly(struct g *g, const struct presentation *shown)
{
    for (siginfo_t info; kernel_take(shown->set, &info);) {
        bool own = shown->own & SIGNAL_BIT(info.si_signo);
        queue_push(own ? &g->signals.pending : &process_signals, &info, !own);
    }
    kernel_set_mask(SIG_SETMASK, shown->mask);
    os_call(SYS_tgkill, os_pid, g_m(g)->tid, KICK_SIGNAL); /* stands for any that were held off */
}

void signal_give_news(struct m *m, struct g *g)
{
    g->signals.has_news = true;
    g_ready(m, g, false);
}

void signal_announce(struct m *m, struct g *g, uint64_t set)
{
    if (set & hidden_from_signalfd(g))
        signal_give_news(m, g);
}
