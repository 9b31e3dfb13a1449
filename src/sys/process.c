/* New processes, exec and the end of this process. A child does not inherit dispatch, but it does
 * inherit our handlers and the M's mask, so it undoes those before it runs program code. */
#include "os/patch.h"
#include "signal/signal.h"
#include "sys/clone.h"
#include "sys/fd.h"
#include "sys/runtime.h"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

struct offspring {
    struct g *parent;
    const struct clone_request *request;
    _Atomic bool started; /* it has no more use for this record or the parent's frame */
};

[[noreturn]] static void process_begin(void *argument)
{
    struct offspring *offspring = argument;
    struct g *parent = offspring->parent;
    uint64_t flags = offspring->request->flags, mask = parent->signals.mask;
    struct cpu_frame frame;
    cpu_frame_copy(&frame, parent->frame->regs, true);
    cpu_set_result(frame.regs, 0);
    if (offspring->request->sp)
        cpu_set_sp(frame.regs, offspring->request->sp);

    if (!(flags & CLONE_SIGHAND))
        runtime_leave(parent, !(flags & CLONE_CLEAR_SIGHAND), !(flags & CLONE_VM));
    if (!(flags & CLONE_VM))
        patch_resume_in_child();
    if (!(flags & (CLONE_VM | CLONE_FILES)))
        runtime_close_descriptors();
    offspring->started = true;
    runtime_resume_natively(frame.regs, mask);
}

long clone_process(struct g *g, const struct syscall *call, const struct clone_request *request)
{
    struct offspring offspring = {g, request, false};
    bool copies_memory = !(request->flags & CLONE_VM), waits = request->flags & CLONE_VFORK;
    bool shares_tls = !copies_memory && !(request->flags & CLONE_SETTLS) && g->has_libc_tls;
    struct thread_slots slots = shares_tls ? *slots_at(g->cpu.tls) : (struct thread_slots){};
    runtime_note_fork();
    fd_note_sharing();
    if (shares_tls)
        slots_share(g);
    if (!copies_memory) /* the child may take the program's locks */
        solo_forbid(g_m(g));

    /* The call is the program's own. With no new stack, the child runs below us on this one. */
    g->wait_object = (uintptr_t)call->number;
    g_enter_syscall(g, false);
    if (copies_memory)
        patch_pause();
    uint64_t mask = kernel_set_mask(SIG_SETMASK, ~SIGNAL_BIT(SIGSYS));
    long pid = cpu_clone(call, process_begin, &offspring);
    kernel_set_mask(SIG_SETMASK, mask);
    if (copies_memory)
        patch_resume();
    uint64_t give_up_at = os_now() + SECOND; /* it may have been killed */
    for (unsigned round = 0;
         pid > 0 && !copies_memory && !waits && !offspring.started && os_now() < give_up_at;
         round++)
        os_back_off(round);
    g_exit_syscall(g);

    fd_note_sharing();
    if (!copies_memory && (waits || pid < 0))
        solo_allow();
    if (shares_tls && (waits || pid < 0))
        *slots_at(g->cpu.tls) = slots;
    return pid;
}

long sys_fork(struct g *g, const struct syscall *call)
{
    struct clone_request request = {.flags =
                                        call->number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0};
    return clone_process(g, call, &request);
}

/* The M takes the place of the first thread, whose parent-death signal must not be lost. */
static void take_over_death_signal(struct g *g)
{
    int signal = 0;
    if (g == all_gs.main && !g_m(g)->is_pinned &&
        m_call_on(g_m(g), sched.sysmon,
                  &(struct syscall){SYS_prctl, {PR_GET_PDEATHSIG, (long)&signal}}) == 0)
        os_call(SYS_prctl, PR_SET_PDEATHSIG, signal);
}

long sys_exec(struct g *g, const struct syscall *call)
{
    if (g_interrupted(g))
        return -ERESTARTNOINTR;
    take_over_death_signal(g);
    struct m *m = g_m(g);
    bool shows_ignores = actions_hidden_ignores();
    struct m_request standstill = {.hold = true};
    g->wait_object = (uintptr_t)call->number;
    g_enter_syscall(g, false);
    uint64_t mask = kernel_set_mask(SIG_BLOCK, g->signals.mask & ~SIGNAL_BIT(KICK_SIGNAL));
    uint64_t handed = signal_hand_to_kernel(g);
    /* A trap on another M would be fatal while SIGSYS is ignored. */
    if (shows_ignores) {
        m_request_begin(m, nullptr, &standstill);
        actions_restore(false);
    }
    kernel_set_mask(SIG_SETMASK, g->signals.mask);
    if (g->timer_slack)
        os_call(SYS_prctl, PR_SET_TIMERSLACK, g->timer_slack);

    long error = os_forward(call);

    if (shows_ignores)
        actions_hide_ignores();
    kernel_set_mask(SIG_SETMASK, mask);
    if (shows_ignores)
        m_request_end(&standstill);
    for (siginfo_t info; kernel_take(handed & ~CAUGHT_SIGNALS, &info);)
        queue_push(&g->signals.pending, &info, false);
    g_exit_syscall(g);
    return error;
}

long sys_exit_group(struct g *g, const struct syscall *call)
{
    route_signals(g_m(g)); /* one that was sent earlier may be fatal */
    runtime_report();
    return os_forward(call);
}

long sys_wait(struct g *g, const struct syscall *call)
{
    /* Any M may have forked the child. */
    struct syscall from_any_m = *call;
    long *flags = &from_any_m.arg[call->number == SYS_wait4 ? 2 : 3];
    *flags &= ~(long)__WNOTHREAD;
    long result = (*flags & WNOHANG ? g_call : g_blocking_call)(g, &from_any_m);
    /* What the child sent before it ended, SIGCHLD too, is delivered before this returns. */
    route_signals(g_m(g));
    return result;
}
