/* The router: finding a G for each signal that is pending for the process.
 *
 * A signalfd that is never read tells sysmon and the poller that something is pending. A signal
 * with no taker is stalled: it stays in the kernel and leaves that signalfd's mask, until a G that
 * unblocks or awaits it asks for it to be watched again. */
#include "os/files.h"
#include "os/syscall.h"
#include "signal/signal.h"

#include <fcntl.h>

enum {
    ROUTED_AT_ONCE = 256
};

RUN_STATE struct signal_queue process_signals;

static RUN_STATE struct {
    struct lock lock;
    _Atomic uint64_t stalled; /* written under the lock */
} router;

static long set_watched(int fd)
{
    uint64_t watched = ~(router.stalled | CAUGHT_SIGNALS);
    return os_call(SYS_signalfd4, fd, &watched, sizeof watched, O_CLOEXEC | O_NONBLOCK);
}

bool route_init(void)
{
    return queue_init() && os_own(OWN_SIGNALS, set_watched(-1));
}

static void hold_for_process(struct m *m, const siginfo_t *info)
{
    struct g *g;
    queue_push(&process_signals, info, true);
    if (signalfd_signals & SIGNAL_BIT(info->si_signo))
        FOR_EACH_G (g)
            signal_announce(m, g, SIGNAL_BIT(info->si_signo));
}

static void forward_letter(struct m *m, int32_t tid, const siginfo_t *info)
{
    struct g *target = g_find(tid);
    if (target)
        signal_send(m, target, tid, info, false);
    else if (!tid &&
             (SIGNAL_BIT(info->si_signo) & CAUGHT_SIGNALS || kernel_send_to_process(info) != 0))
        hold_for_process(m, info);
}

bool route_take(uint64_t set, siginfo_t *info)
{
    return queue_take(&process_signals, set, false, info) ||
           kernel_take(set & ~CAUGHT_SIGNALS, info);
}

void route_give_back(const siginfo_t *info)
{
    if (SIGNAL_BIT(info->si_signo) & CAUGHT_SIGNALS || kernel_send_to_process(info) != 0)
        mailbox_post(0, info);
}

static bool takes(const struct g *g, uint64_t bit)
{
    return g && g->tid && (~g->signals.mask | g->signals.awaited) & bit;
}

/* As in the kernel: the main thread if it will, but for a profiling timer one that is running. */
static struct g *find_taker(struct m *m, int signal)
{
    uint64_t bit = SIGNAL_BIT(signal);
    struct g *g;
    for (uint32_t i = 0, first = random_next(&m->random);
         (signal == SIGPROF || signal == SIGVTALRM) && i < sched.procs; i++) {
        const struct m *host = sched.ps[(first + i) % sched.procs].m;
        if (host && takes(g = host->g, bit))
            return g;
    }
    if (takes(all_gs.main, bit))
        return all_gs.main;
    FOR_EACH_G (g)
        if (takes(g, bit))
            return g;
    return nullptr;
}

static void route_one_kind(struct m *m, int signal)
{
    uint64_t bit = SIGNAL_BIT(signal);
    siginfo_t info;
    for (int routed = 0; routed < ROUTED_AT_ONCE; routed++) {
        struct g *taker = find_taker(m, signal);
        /* A G stores its mask and then reads `stalled`; this does the reverse. */
        if (!taker && !(atomic_fetch_or(&router.stalled, bit) & bit))
            taker = find_taker(m, signal);
        if (!taker)
            return;
        router.stalled &= ~bit;
        int32_t tid = taker->tid; /* before the last look, since the G may exit and be used again */
        if (!takes(taker, bit))
            continue;
        if (!route_take(bit, &info))
            return;
        if (info.si_code == SI_TKILL) { /* another process named our first thread */
            signal_send(m, all_gs.main, os_pid, &info, false);
            continue;
        }
        /* One ends a sigtimedwait. The others stay in order in the kernel, for the next. */
        bool claimed =
            taker->signals.mask & bit && atomic_fetch_and(&taker->signals.awaited, ~bit) & bit;
        signal_send(m, taker, tid, &info, !claimed);
    }
}

void route_signals(struct m *m)
{
    int signal;
    const struct g *pinned_g = m->pinned_g;
    lock_take(&router.lock, RANK_SIGNAL_ROUTE);
    mailbox_open(m, forward_letter);
    uint64_t stalled = router.stalled;
    uint64_t pending = kernel_pending() & ~(pinned_g ? pinned_g->signals.aimed : 0);
    FOR_EACH_SIGNAL (signal, pending | process_signals.set)
        route_one_kind(m, signal);
    if (router.stalled != stalled)
        set_watched(os_own_fds[OWN_SIGNALS]);
    lock_drop(&router.lock, RANK_SIGNAL_ROUTE);
}

NOINLINE void route_catch_up(struct g *g, uint64_t set)
{
    /* A router that has taken the signal from the kernel holds the lock until the G has it. */
    if (kernel_pending() & set || atomic_load(&router.lock.held))
        route_signals(g_m(g));
}

uint64_t route_stalled(uint64_t set)
{
    return router.stalled & set;
}

void route_watch_again(uint64_t set)
{
    if (!route_stalled(set))
        return;
    lock_take(&router.lock, RANK_SIGNAL_ROUTE);
    router.stalled &= ~set;
    set_watched(os_own_fds[OWN_SIGNALS]);
    lock_drop(&router.lock, RANK_SIGNAL_ROUTE);
    if (process_signals.set & set)
        sysmon_report_signals();
}
