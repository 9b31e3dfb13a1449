/* Signals. Masks, pending sets and alternate stacks belong to Gs; the Ms block nearly everything.
 *
 * A signal for the process therefore stays pending in the kernel, where signalfd and sigpending
 * see it, until the router (route.c) finds a G that takes it. A signal for a thread never reaches
 * the kernel. Either way it ends in the G's queue, and the G delivers it to itself as it leaves the
 * door (deliver.c), so no handler of the program's ever runs inside the runtime. */
#pragma once

#include "sched/sched.h"

enum {
    SIGNAL_LIMIT = 64,
    FIRST_REALTIME_SIGNAL = 32,
    CANCEL_SIGNAL = 32,
    SETXID_SIGNAL = 33
};

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))
constexpr uint64_t UNBLOCKABLE_SIGNALS = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP);
constexpr uint64_t FAULT_SIGNALS = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                                   SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);
/* The Ms never block these, and the kernel's handler for them is always ours. */
constexpr uint64_t CAUGHT_SIGNALS = FAULT_SIGNALS | SIGNAL_BIT(KICK_SIGNAL);
constexpr uint64_t LIBC_SIGNALS = SIGNAL_BIT(CANCEL_SIGNAL) | SIGNAL_BIT(SETXID_SIGNAL);
constexpr uint64_t TERMINAL_SIGNALS = SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU);

static inline int lowest_signal(uint64_t set)
{
    return __builtin_ctzll(set) + 1;
}

#define FOR_EACH_SIGNAL(signal, set)                                 \
    for (uint64_t signal##_rest = (set);                             \
         signal##_rest && ((signal) = lowest_signal(signal##_rest)); \
         signal##_rest &= signal##_rest - 1)

/* ---- The kernel's side (kernel.c) ---- */

uint64_t kernel_set_mask(int how, uint64_t set);
uint64_t kernel_pending(void);
/* Dequeues a signal of the set that is pending for this M or the process. */
bool kernel_take(uint64_t set, siginfo_t *info);
long kernel_send_to_self(const siginfo_t *info);
long kernel_send_to_process(const siginfo_t *info);

/* ---- Actions (action.c) ---- */

/* The kernel's struct sigaction. */
struct action {
    void *handler;
    uint64_t flags;
    void *restorer;
    uint64_t mask;
};

static inline bool action_is_handler(const struct action *action)
{
    return action->handler != (void *)SIG_DFL && action->handler != (void *)SIG_IGN;
}

/* Reads the program's actions and puts our handler in their place. */
void actions_adopt(void);
/* Catches these too, since a pinned M will unblock them for a G that awaits them. */
void actions_catch(uint64_t set);
/* Gives the kernel the program's actions back; with `handlers` false, as exec would leave them. */
void actions_restore(bool handlers);
/* Signals that we catch and the program ignores, which exec has to pass on. */
uint64_t actions_hidden_ignores(void);
/* Undoes actions_restore(false). */
void actions_hide_ignores(void);
long action_exchange(struct m *m, int signal, const struct action *wanted, struct action *old);
/* The action for one delivery: SA_RESETHAND takes effect. */
struct action action_take(int signal);
uint64_t signals_handled(void);

static inline bool signal_is_handled(int signal)
{
    return signals_handled() & SIGNAL_BIT(signal);
}

/* Does what a signal without a handler does: nothing, stop the process, or end it. */
void signal_act_by_default(const siginfo_t *info);
/* Arranges for the signal to end the process as soon as this M has it unblocked. */
void signal_make_fatal(const siginfo_t *info);

/* ---- Queues (queue.c) ---- */

/* Sets memory aside, so that signals can be sent when it has run out. */
bool queue_init(void);
/* Returns 0 or -EAGAIN. `shared` marks a signal that was sent to the process. */
long queue_push(struct signal_queue *queue, const siginfo_t *info, bool shared);
/* Takes the most urgent signal of the set, with `only_shared` among the shared ones. */
bool queue_take(struct signal_queue *queue, uint64_t set, bool only_shared, siginfo_t *info);
void queue_discard(struct signal_queue *queue, uint64_t set);
void queue_discard_everywhere(struct signal_queue *process_queue, int signal);

/* ---- Sending and masks (send.c) ---- */

/* The union of the masks that the program has given signalfd. */
extern _Atomic uint64_t signalfd_signals;

/* Sends a signal to the G with this tid. */
long signal_send(struct m *m, struct g *target, int32_t tid, const siginfo_t *info, bool shared);
void signal_set_mask(struct g *g, uint64_t mask);
/* The same, for a change that the program asked for: what it unblocks is delivered on return. */
void signal_change_mask(struct g *g, uint64_t mask);
/* Sets a mask for the length of a call. If that is interrupted, delivery restores the old one. */
void signal_borrow_mask(struct g *g, uint64_t mask);
void signal_restore_borrowed_mask(struct g *g);
/* Lets the kernel send these signals to the target, which is pinned for it. Returns its M. */
struct m *signal_aim(struct g *g, struct g *target, uint64_t set);
/* Makes the mask of a pinned G's M follow the G's, for the signals that are aimed at it. */
void signal_sync_aimed(struct g *g);
/* After a call that failed with EPIPE or EFBIG: moves the signal from the M to the G. */
void signal_claim_from_m(struct g *g);
/* Leaves the G's pending signals with the kernel, on this M, which must be blocking them. */
uint64_t signal_hand_to_kernel(struct g *g);
void signal_collect(struct g *g, uint64_t set);
void signal_thread_exit(struct g *g);

/* ---- Signals for the process (route.c) ---- */

extern struct signal_queue process_signals; /* caught ones that no G takes yet */

bool route_init(void);
void route_signals(struct m *m);
bool route_take(uint64_t set, siginfo_t *info);
void route_give_back(const siginfo_t *info);
/* Those of the set that may be pending for want of a taker. */
uint64_t route_stalled(uint64_t set);
/* Has the router look at these signals again. */
void route_watch_again(uint64_t set);
void route_catch_up(struct g *g, uint64_t set);

/* For the end of a call that may have heard from another process. A signal which that one sent
 * first must reach its handler first, if this is the thread that the kernel would have chosen. */
static inline void signal_catch_up(struct g *g)
{
    uint64_t set =
        signals_handled() & ~(load_relaxed(&g->signals.mask) | CAUGHT_SIGNALS | LIBC_SIGNALS);
    if (set && g != all_gs.main)
        set &= load_relaxed(&all_gs.main->signals.refused);
    if (unlikely(set))
        route_catch_up(g, set);
}

/* ---- From a handler to the router (mailbox.c) ---- */

/* Leaves a signal for sysmon to send to this tid, or with 0 to the process. */
void mailbox_post(int32_t tid, const siginfo_t *info);
/* Takes what has been left, oldest first. */
void mailbox_open(struct m *m, void (*take)(struct m *m, int32_t tid, const siginfo_t *info));

/* ---- Caught signals and signalfd (present.c) ---- */

struct presentation {
    uint64_t set, own, mask;
};

struct presentation signal_present_slowly(struct g *g);
void signal_withdraw_slowly(struct g *g, const struct presentation *shown);
/* Has a G that waits on descriptors try again, if a signalfd may show it one of these signals. */
void signal_announce(struct m *m, struct g *g, uint64_t set);
/* The same, whatever the signal. */
void signal_give_news(struct m *m, struct g *g);

/* These two bracket a call that cannot block and may read or poll a signalfd. */
static inline struct presentation signal_present(struct g *g)
{
    return unlikely(load_relaxed(&signalfd_signals) & CAUGHT_SIGNALS) ? signal_present_slowly(g)
                                                                      : (struct presentation){};
}

static inline void signal_withdraw(struct g *g, const struct presentation *shown)
{
    if (unlikely(shown->set))
        signal_withdraw_slowly(g, shown);
}

static inline bool signal_take_news(struct g *g)
{
    return unlikely(g->signals.has_news) && atomic_exchange(&g->signals.has_news, false);
}

/* ---- Delivery (deliver.c) ---- */

/* Runs the due handlers by editing the G's frame. `number` is the call whose result the frame
 * holds, or one of these. */
enum {
    NO_CALL = -1,
    CALL_FROM_SHIM = -2
};
void signal_deliver(struct g *g, long number);
void signal_return(struct g *g);
long signal_exchange_altstack(struct g *g, const stack_t *wanted, stack_t *old);

/* ---- The kernel's handler (catch.c) ---- */

void signal_catch(int signal, siginfo_t *info, void *context);
