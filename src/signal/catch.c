/* The one handler that the kernel runs, on the M's signal stack. It may have stopped the runtime
 * anywhere, so it takes no lock and touches no TLS. If it stopped program code, it sends the G
 * into the door; otherwise it leaves a note that the G finds on its way out. */
#include "cpu/user.h"
#include "os/patch.h"
#include "os/syscall.h"
#include "signal/signal.h"

enum {
    TRAPPED_BY_DISPATCH = 2
};

/* The G whose own code was stopped, or nullptr. */
static struct g *program_of(const struct m *m, const ucontext_t *context)
{
    struct g *g = m ? load_relaxed(&m->g) : nullptr;
    if (!g || g->cpu.in_runtime || m_on_signal_stack(m, cpu_sp(context->uc_mcontext.gregs)))
        return nullptr;
    return g;
}

static void note_trap(struct m *m, long number, uintptr_t site)
{
    /* These two leave through the door by another way than they came. */
    if (number == SYS_rt_sigreturn)
        patch_note_final_trap(site);
    else if (number != SYS_vfork && patch_note_trap(site))
        COUNT(m, patches);
}

static void catch_syscall(struct m *m, struct g *g, ucontext_t *context)
{
    greg_t *regs = context->uc_mcontext.gregs;
    struct syscall call = cpu_syscall_in(regs);
    if (!g) { /* the vDSO or a library made it for the runtime */
        cpu_set_result(regs, os_forward(&call));
        return;
    }
    g->cpu.in_runtime = true;
    compiler_barrier();
    /* With SA_NODEFER in place of this, a storm of sent ones would overflow the signal stack. */
    kernel_set_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGSYS));
    COUNT(m, traps);
    if (!m->is_pinned && g->has_libc_tls)
        note_trap(m, call.number, cpu_pc(regs) - SYSCALL_INSTRUCTION_BYTES);
    cpu_divert_syscall(&g->cpu, context);
}

/* For a signal that a call of the G's has raised: it is delivered as that call returns. */
static void raise_at_door(struct g *g, const siginfo_t *info)
{
    if (!g->frame) {
        mailbox_post(g->tid, info);
        return;
    }
    g->frame->raised = *info;
    if (info->si_signo == SIGSYS)
        g->frame->raised.si_call_addr = (void *)cpu_pc(g->frame->regs);
    g->cpu.attention |= ATTEND_SIGNAL;
}

static bool is_runtime_step(const struct g *g, const siginfo_t *info, const ucontext_t *context)
{
    uintptr_t pc = cpu_pc(context->uc_mcontext.gregs);
    return info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE &&
           (!g || cpu_in_door_exit(context) || pc == (uintptr_t)cpu_door ||
            patch_original_pc(pc) != pc);
}

static void catch_fault(struct m *m, struct g *g, const siginfo_t *info, ucontext_t *context)
{
    int signal = info->si_signo;
    struct g *running = m ? m->g : nullptr;
    if (((signal == SIGSEGV || signal == SIGBUS) && cpu_user_recover(context)) ||
        is_runtime_step(g, info, context))
        return;
    if (!running || running->signals.mask & SIGNAL_BIT(signal) || !signal_is_handled(signal) ||
        (!g && signal != SIGSYS)) {
        signal_make_fatal(info); /* as this handler returns, so a core file shows the fault */
    } else if (g) {
        cpu_divert(&g->cpu, context);
        m->core.spare_frame->raised = *info;
        g->cpu.attention |= ATTEND_SIGNAL;
    } else {
        raise_at_door(running, info);
    }
}

/* One that somebody sent, to a thread that does not block it. */
static void catch_sent(struct m *m, const siginfo_t *info, ucontext_t *context)
{
    uint64_t bit = SIGNAL_BIT(info->si_signo);
    struct g *running = m ? m->g : nullptr, *pinned = m ? m->pinned_g : nullptr;
    if (bit & TERMINAL_SIGNALS && running && m->call_state & CALL_FOR_G) {
        raise_at_door(running, info);
        cpu_abort_blocking_syscall(context);
    } else if (pinned && pinned->signals.aimed & bit) {
        mailbox_post(pinned->tid, info);
    } else {
        mailbox_post(m == sched.sysmon && info->si_code == SI_TKILL ? os_pid : 0, info);
    }
}

void signal_catch(int signal, siginfo_t *info, void *opaque_context)
{
    ucontext_t *context = opaque_context;
    struct m *m = m_of_handler(context);
    struct g *g = program_of(m, context);
    if (signal == SIGSYS && info->si_code == TRAPPED_BY_DISPATCH) {
        catch_syscall(m, g, context);
        return;
    }
    cpu_restart_solo_operation(context);
    if (SIGNAL_BIT(signal) & FAULT_SIGNALS && info->si_code > 0) {
        catch_fault(m, g, info, context);
    } else if (signal == KICK_SIGNAL && m) {
        if (!m_kick_landed(m, info, context))
            catch_sent(m, info, context);
        if (g && g->cpu.attention)
            cpu_divert(&g->cpu, context);
    } else {
        catch_sent(m, info, context);
    }
}
