/* The signal calls: copying their arguments in and out. signal/ does the work. */
#include "signal/signal.h"
#include "sys/sys.h"

static long read_set(long address, long size, uint64_t *set)
{
    if (size != sizeof *set)
        return -EINVAL;
    return user_load64((void *)address, set) ? 0 : -EFAULT;
}

static long write_result(long address, const void *value, size_t size)
{
    return !address || user_copy((void *)address, value, size) ? 0 : -EFAULT;
}

long sys_borrow_mask(struct g *g, long address, long size)
{
    uint64_t mask;
    long error = address ? read_set(address, size, &mask) : 0;
    if (address && !error)
        signal_borrow_mask(g, mask);
    return error;
}

long sys_return_mask(struct g *g, long result)
{
    if (!sys_was_interrupted(result) && !(result == -EINTR && g_interrupted(g)))
        signal_restore_borrowed_mask(g);
    return result;
}

long sys_sigaction(struct g *g, const struct syscall *call)
{
    struct action wanted, old;
    if (call->arg[3] != sizeof wanted.mask)
        return -EINVAL;
    if (call->arg[1] && !user_copy(&wanted, (void *)call->arg[1], sizeof wanted))
        return -EFAULT;
    long error = action_exchange(g_m(g), (int)call->arg[0], call->arg[1] ? &wanted : nullptr, &old);
    return error ? error : write_result(call->arg[2], &old, sizeof old);
}

/* libc makes this call four times for each thread. */
FLATTEN long sys_sigprocmask(struct g *g, const struct syscall *call)
{
    uint64_t old = load_relaxed(&g->signals.mask), set;
    int how = (int)call->arg[0];
    if (call->arg[3] != sizeof set)
        return -EINVAL;
    if (call->arg[1]) {
        if (!user_load64((void *)call->arg[1], &set))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        signal_change_mask(g, how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set);
    }
    return !call->arg[2] || user_store64((void *)call->arg[2], old) ? 0 : -EFAULT;
}

long sys_sigreturn(struct g *g, const struct syscall *)
{
    signal_return(g);
    return RESULT_IN_FRAME;
}

long sys_sigpending(struct g *g, const struct syscall *call)
{
    uint64_t set =
        (kernel_pending() | process_signals.set | g->signals.pending.set) & g->signals.mask;
    if ((size_t)call->arg[1] > sizeof set)
        return -EINVAL;
    return user_copy((void *)call->arg[0], &set, call->arg[1]) ? 0 : -EFAULT;
}

static bool take_awaited(struct g *g, uint64_t set, siginfo_t *info)
{
    return queue_take(&g->signals.pending, set, false, info) || route_take(set, info);
}

static long await_signal(struct g *g, uint64_t set, uint64_t timeout, siginfo_t *info)
{
    struct deadline deadline = deadline_after(timeout);
    for (bool in_time = timeout; !take_awaited(g, set, info);) {
        if (!in_time)
            return -EAGAIN;
        if (g_interrupted(g) && !(g->signals.pending.set & set))
            return -ERESTARTNOHAND;
        g->signals.awaited = set;
        signal_sync_aimed(g);
        route_watch_again(set);
        if (!(g->signals.pending.set & set))
            in_time = deadline_park(g, WAIT_SIGNAL, set, deadline);
    }
    return info->si_signo;
}

long sys_sigtimedwait(struct g *g, const struct syscall *call)
{
    uint64_t set, timeout;
    siginfo_t info;
    long result = read_set(call->arg[0], call->arg[3], &set);
    if (result || (result = sys_read_timeout(call->arg[2], &timeout)))
        return result;
    result = await_signal(g, set & ~UNBLOCKABLE_SIGNALS, timeout, &info);
    g->signals.awaited = 0;
    signal_sync_aimed(g);
    return result > 0 && write_result(call->arg[1], &info, sizeof info) ? -EFAULT : result;
}

long sys_pause(struct g *g, const struct syscall *)
{
    deadline_sleep(g, WAIT_SIGNAL, NO_DEADLINE);
    return -ERESTARTNOHAND;
}

long sys_sigsuspend(struct g *g, const struct syscall *call)
{
    long error = call->arg[0] ? sys_borrow_mask(g, call->arg[0], call->arg[1]) : -EFAULT;
    return error ? error : sys_pause(g, call);
}

long sys_sigaltstack(struct g *g, const struct syscall *call)
{
    stack_t wanted, old;
    if (call->arg[0] && !user_copy(&wanted, (void *)call->arg[0], sizeof wanted))
        return -EFAULT;
    long error = signal_exchange_altstack(g, call->arg[0] ? &wanted : nullptr, &old);
    return error ? error : write_result(call->arg[1], &old, sizeof old);
}

/* A signalfd sees only what the kernel holds for the reading thread or the process. */
static long send_through_kernel(struct g *g, struct g *target, const siginfo_t *info)
{
    struct m *m = signal_aim(g, target, SIGNAL_BIT(info->si_signo));
    if (!m)
        return -EAGAIN;
    long result = os_call(info->si_code == SI_TKILL ? SYS_tgkill : SYS_rt_tgsigqueueinfo, os_pid,
                          m->tid, info->si_signo, info);
    signal_give_news(g_m(g), target);
    return result;
}

long sys_signalfd(struct g *g, const struct syscall *call)
{
    uint64_t set;
    long fd = os_forward(call);
    if (fd < 0 || !user_load64((void *)call->arg[1], &set))
        return fd;
    signalfd_signals |= set;
    for (siginfo_t info;
         queue_take(&g->signals.pending, set & g->signals.mask & ~CAUGHT_SIGNALS, false, &info);)
        send_through_kernel(g, g, &info);
    return fd;
}

long sys_kill(struct g *g, const struct syscall *call)
{
    /* Any thread's tid names its process. */
    struct syscall real = *call;
    if (call->number != SYS_pidfd_send_signal && g_find((int32_t)call->arg[0]))
        real.arg[0] = os_pid;
    uint32_t code;
    if (call->number == SYS_rt_sigqueueinfo && (int32_t)call->arg[0] == g->tid &&
        user_load32(&((siginfo_t *)call->arg[2])->si_code, &code) && (int32_t)code >= 0)
        real.arg[0] = g_m(g)->tid;
    long result = os_forward(&real);
    route_signals(g_m(g));
    return result;
}

long sys_kill_thread(struct g *g, const struct syscall *call)
{
    const long *arg = call->arg + (call->number != SYS_tkill);
    int32_t tid = (int32_t)arg[0];
    siginfo_t info = {.si_signo = (int)arg[1], .si_code = SI_TKILL};
    if (call->number != SYS_tkill && (int32_t)call->arg[0] != os_pid)
        return os_forward(call);
    if (tid <= 0 || info.si_signo < 0 || info.si_signo > SIGNAL_LIMIT)
        return -EINVAL;
    struct g *target = g_find(tid);
    /* Its M's tid stands in a G's descriptor while it uses a shared lock. */
    for (struct m *m = load_acquire(&all_ms); m && !target; m = m->next_in_all)
        if (m->tid == tid && !(target = m->pinned_g))
            return -ESRCH;
    if (!target)
        return call->number == SYS_tkill && tid != os_pid ? os_forward(call) : -ESRCH;

    if (call->number == SYS_rt_tgsigqueueinfo) {
        if (!user_copy(&info, (void *)arg[2], sizeof info))
            return -EFAULT;
        if ((info.si_code >= 0 || info.si_code == SI_TKILL) && target != g)
            return -EPERM;
        info.si_signo = (int)arg[1];
    } else {
        info.si_pid = os_pid;
        info.si_uid = (uid_t)os_call(SYS_getuid);
    }
    if (!info.si_signo)
        return 0;
    uint64_t blocked = target->signals.mask & ~target->signals.awaited;
    if (unlikely(SIGNAL_BIT(info.si_signo) & signalfd_signals & blocked & ~CAUGHT_SIGNALS) &&
        !(blocked & SIGNAL_BIT(CANCEL_SIGNAL) && target != g))
        return send_through_kernel(g, target, &info);
    return signal_send(g_m(g), target, target->tid, &info, false);
}
