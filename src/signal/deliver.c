/* Running the program's handlers, and returning from them, as the kernel does. */
#include "os/patch.h"
#include "os/syscall.h"
#include "signal/signal.h"

enum {
    AUTODISARM = (int)(1U << 31),
    MIN_ALTSTACK_BYTES = 2048
};

static bool on_altstack(const struct g *g, uintptr_t sp)
{
    const stack_t *stack = &g->signals.altstack;
    return !(stack->ss_flags & AUTODISARM) && sp - (uintptr_t)stack->ss_sp - 1 < stack->ss_size;
}

static stack_t describe_altstack(const struct g *g)
{
    stack_t stack = g->signals.altstack;
    stack.ss_flags = (stack.ss_flags & AUTODISARM) | (stack.ss_size ? 0 : SS_DISABLE);
    return stack;
}

long signal_exchange_altstack(struct g *g, const stack_t *wanted, stack_t *old)
{
    bool in_use = on_altstack(g, cpu_sp(g->frame->regs));
    *old = describe_altstack(g);
    old->ss_flags |= in_use ? SS_ONSTACK : 0;
    if (!wanted)
        return 0;
    int mode = wanted->ss_flags & ~AUTODISARM;
    if (in_use)
        return -EPERM;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
        return -EINVAL;
    if (mode != SS_DISABLE && wanted->ss_size < MIN_ALTSTACK_BYTES)
        return -ENOMEM;
    g->signals.altstack = mode == SS_DISABLE ? (stack_t){.ss_flags = wanted->ss_flags} : *wanted;
    return 0;
}

/* A signal that the thread caused cannot be blocked or ignored. */
static void die_unless_handled(const struct g *g, const siginfo_t *info)
{
    if (g->signals.mask & SIGNAL_BIT(info->si_signo) || !signal_is_handled(info->si_signo))
        signal_make_fatal(info);
}

static void raise_bad_frame(struct g *g, int signal)
{
    siginfo_t info = {.si_signo = SIGSEGV, .si_code = SI_KERNEL};
    if (signal == SIGSEGV)
        signal_make_fatal(&info);
    g->frame->raised = info;
    g->cpu.attention |= ATTEND_SIGNAL;
}

/* Settles an interrupted call, now that it is known what handler runs, if any. */
static void settle_call(struct cpu_frame *frame, long number, const struct action *action)
{
    long result = cpu_result(frame->regs);
    if (number == NO_CALL || result < -ERESTARTNOHAND || result > -ERESTARTSYS)
        return;
    if (action &&
        (result == -ERESTARTNOHAND || (result == -ERESTARTSYS && !(action->flags & SA_RESTART))))
        cpu_set_result(frame->regs, -EINTR);
    else if (number == CALL_FROM_SHIM)
        cpu_set_result(frame->regs, -ERESTARTNOINTR);
    else
        cpu_frame_restart(frame, number);
}

static void call_handler(struct g *g, const struct action *action, const siginfo_t *info)
{
    struct g_signals *signals = &g->signals;
    greg_t *regs = g->frame->regs;
    /* Unwinders and libc's cancellation handler must see the program's own address. */
    uintptr_t pc = cpu_pc(regs);
    uintptr_t original = pc == (uintptr_t)cpu_door ? cpu_door_site(regs) : patch_original_pc(pc);
    cpu_set_pc(regs, original);
    g->frame->exact = true;

    struct cpu_handler_call call = {
        .handler = action->handler,
        .restorer = g->has_libc_tls && cpu_tls() == g->cpu.tls
                        ? cpu_quickest_restorer(action->restorer)
                        : action->restorer,
        .info = info,
        .saved_mask = signals->has_saved_mask ? signals->saved_mask : signals->mask,
        .saved_altstack = describe_altstack(g),
        .stack_top = cpu_sp(regs) - RED_ZONE_BYTES,
    };
    bool nested = on_altstack(g, cpu_sp(regs));
    bool switches = action->flags & SA_ONSTACK && signals->altstack.ss_size && !nested;
    if (switches)
        call.stack_top = (uintptr_t)signals->altstack.ss_sp + signals->altstack.ss_size;
    if (switches || nested)
        call.stack_limit = (uintptr_t)signals->altstack.ss_sp;
    if (!cpu_frame_call_handler(g->frame, &call)) {
        raise_bad_frame(g, info->si_signo);
        return;
    }
    if (signals->altstack.ss_flags & AUTODISARM)
        signals->altstack = (stack_t){};
    signals->repeats_setxid |=
        info->si_signo == SETXID_SIGNAL && info->si_code == SI_TKILL && info->si_pid == os_pid;
    signals->has_saved_mask = false;
    signal_set_mask(g, signals->mask | action->mask |
                           (action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(info->si_signo)));
}

static bool take_due_signal(struct g *g, siginfo_t *info)
{
    siginfo_t *raised = &g->frame->raised;
    g->cpu.attention &= ~(uint32_t)ATTEND_SIGNAL;
    if (!raised->si_signo)
        return queue_take(&g->signals.pending, ~g->signals.mask, false, info);
    *info = *raised;
    raised->si_signo = 0;
    if (SIGNAL_BIT(info->si_signo) & FAULT_SIGNALS)
        die_unless_handled(g, info);
    return true;
}

void signal_deliver(struct g *g, long number)
{
    signal_sync_aimed(g);
    for (siginfo_t info; take_due_signal(g, &info);) {
        struct action action = action_take(info.si_signo);
        if (action_is_handler(&action)) {
            settle_call(g->frame, number, &action);
            number = NO_CALL;
            call_handler(g, &action, &info);
        } else {
            signal_act_by_default(&info);
        }
    }
    settle_call(g->frame, number, nullptr);
    signal_restore_borrowed_mask(g);
}

void signal_restore_borrowed_mask(struct g *g)
{
    if (g->signals.has_saved_mask) {
        g->signals.has_saved_mask = false;
        signal_set_mask(g, g->signals.saved_mask);
    }
}

void signal_return(struct g *g)
{
    uint64_t mask;
    stack_t altstack, old;
    if (!cpu_frame_return_from_handler(g->frame, &mask, &altstack)) {
        raise_bad_frame(g, 0);
        return;
    }
    signal_exchange_altstack(g, &altstack, &old);
    signal_set_mask(g, mask);
}
