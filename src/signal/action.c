/* The program's signal actions, and what the kernel is told in their place. */
#include "os/syscall.h"
#include "signal/signal.h"

enum {
    HAS_RESTORER = 0x04000000,
    EXPOSE_TAGBITS = 0x800
};
constexpr uint64_t KNOWN_FLAGS = SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK |
                                 SA_RESTART | SA_NODEFER | SA_RESETHAND | HAS_RESTORER |
                                 EXPOSE_TAGBITS;
constexpr uint64_t IGNORED_BY_DEFAULT =
    SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);

static RUN_STATE struct {
    struct lock lock;
    struct action table[SIGNAL_LIMIT + 1];
    _Atomic uint64_t handled, ignored, aimed; /* written under the lock; `ignored` means SIG_IGN */
} actions;

static void tell_kernel(int signal, const struct action *action)
{
    os_call(SYS_rt_sigaction, signal, action, nullptr, sizeof action->mask);
}

static uint64_t replaced_signals(void)
{
    /* An aimed signal may be awaited though ignored. For these, ignoring has other effects. */
    uint64_t left_ignored = actions.ignored & (SIGNAL_BIT(SIGCHLD) | TERMINAL_SIGNALS);
    return actions.handled | CAUGHT_SIGNALS | (actions.aimed & ~left_ignored);
}

static bool is_replaced(int signal)
{
    return replaced_signals() & SIGNAL_BIT(signal);
}

static void install_ours(int signal)
{
    /* The trap's handler leaves without sigreturn and unblocks SIGSYS itself, so it adds no other.
     */
    bool is_trap = signal == SIGSYS;
    struct action ours = {(void *)signal_catch,
                          SA_SIGINFO | SA_ONSTACK | SA_RESTART | HAS_RESTORER |

                              (actions.table[signal].flags & (SA_NOCLDSTOP | SA_NOCLDWAIT)),
                          (void *)cpu_sigreturn, is_trap ? 0 : ~SIGNAL_BIT(SIGSYS)};
    tell_kernel(signal, &ours);
}

static void record(int signal, const struct action *action)
{
    uint64_t bit = SIGNAL_BIT(signal);
    actions.table[signal] = *action;
    actions.handled = (actions.handled & ~bit) | (action_is_handler(action) ? bit : 0);
    actions.ignored = (actions.ignored & ~bit) | (action->handler == (void *)SIG_IGN ? bit : 0);
}

static void set_action(int signal, const struct action *action)
{
    record(signal, action);
    if (is_replaced(signal))
        install_ours(signal);
    else
        tell_kernel(signal, action);
}

void actions_adopt(void)
{
    for (int signal = 1; signal <= SIGNAL_LIMIT; signal++) {
        struct action action = {};
        os_call(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
        record(signal, &action);
        if (is_replaced(signal))
            install_ours(signal);
    }
}

void actions_catch(uint64_t set)
{
    int signal;
    lock_take(&actions.lock, RANK_SIGNAL_ACTIONS);
    set &= ~(actions.aimed | UNBLOCKABLE_SIGNALS);
    actions.aimed |= set;
    FOR_EACH_SIGNAL (signal, set & replaced_signals())
        install_ours(signal);
    lock_drop(&actions.lock, RANK_SIGNAL_ACTIONS);
}

void actions_restore(bool handlers)
{
    int signal;
    FOR_EACH_SIGNAL (signal, handlers ? replaced_signals() : actions_hidden_ignores())
        tell_kernel(signal, &actions.table[signal]);
}

uint64_t actions_hidden_ignores(void)
{
    return actions.ignored & replaced_signals();
}

void actions_hide_ignores(void)
{
    int signal;
    FOR_EACH_SIGNAL (signal, actions_hidden_ignores())
        install_ours(signal);
}

uint64_t signals_handled(void)
{
    return actions.handled;
}

static bool is_discarded(int signal)
{
    return (actions.ignored | (IGNORED_BY_DEFAULT & ~actions.handled)) & SIGNAL_BIT(signal);
}

long action_exchange(struct m *m, int signal, const struct action *wanted, struct action *old)
{
    if (signal < 1 || signal > SIGNAL_LIMIT || (wanted && SIGNAL_BIT(signal) & UNBLOCKABLE_SIGNALS))
        return -EINVAL;
    /* The kernel keeps an ignored signal that the Ms block. It must not reach the new action. */
    if (wanted && wanted->handler != (void *)SIG_IGN && is_discarded(signal))
        route_signals(m);

    lock_take(&actions.lock, RANK_SIGNAL_ACTIONS);
    *old = actions.table[signal];
    if (wanted)
        set_action(signal, &(struct action){wanted->handler, wanted->flags & KNOWN_FLAGS,
                                            wanted->restorer, wanted->mask & ~UNBLOCKABLE_SIGNALS});
    if (wanted && is_discarded(signal))
        queue_discard_everywhere(&process_signals, signal);
    lock_drop(&actions.lock, RANK_SIGNAL_ACTIONS);
    return 0;
}

struct action action_take(int signal)
{
    lock_take(&actions.lock, RANK_SIGNAL_ACTIONS);
    struct action action = actions.table[signal];
    if (action_is_handler(&action) && action.flags & SA_RESETHAND)
        set_action(signal, &(struct action){SIG_DFL, action.flags, action.restorer, action.mask});
    lock_drop(&actions.lock, RANK_SIGNAL_ACTIONS);
    return action;
}

void signal_make_fatal(const siginfo_t *info)
{
    tell_kernel(info->si_signo, &(struct action){.handler = SIG_DFL});
    kernel_send_to_self(info);
}

void signal_act_by_default(const siginfo_t *info)
{
    uint64_t bit = SIGNAL_BIT(info->si_signo);
    if (is_discarded(info->si_signo))
        return;
    if (is_replaced(info->si_signo))
        signal_make_fatal(info);
    else
        kernel_send_to_self(info);
    kernel_set_mask(SIG_SETMASK, kernel_set_mask(SIG_UNBLOCK, bit));
}
