/* Seccomp. The kernel never sees a call that the runtime answers itself, and to kill a thread it
 * would kill the M and leave the G. So the door judges each call by the program's filters first.
 * The kernel holds them too, extended for the runtime's own calls, for whatever passes the door by.
 */
#include "os/memory.h"
#include "os/patch.h"
#include "sys/filter_rules.h"
#include "sys/sys.h"

#include <linux/audit.h>
#include <sys/prctl.h>

/* Never changes once it is installed. */
struct filter {
    const struct filter *older;
    uint32_t depth;
    bool is_strict;
    struct sock_filter rules[BPF_MAXINSNS], extended[BPF_MAXINSNS];
};

RUN_STATE _Atomic(const struct filter *) sys_shared_filter;

/* TSYNC succeeds only if each thread's filters are among the caller's. */
static const struct filter *newest_filter(const struct g *g)
{
    const struct filter *shared = sys_shared_filter;
    return !g->filter || (shared && shared->depth > g->filter->depth) ? shared : g->filter;
}

/* ---- Judging ---- */

static int32_t leniency(uint32_t verdict)
{
    return (int32_t)(verdict & SECCOMP_RET_ACTION_FULL);
}

static uint32_t judge(const struct filter *filter, const struct syscall *call, uintptr_t pc)
{
    struct seccomp_data data = {(int)call->number, AUDIT_ARCH_X86_64, pc, {0}};
    for (size_t i = 0; i < COUNT_OF(data.args); i++)
        data.args[i] = call->arg[i];
    uint32_t harshest = SECCOMP_RET_ALLOW;
    for (; filter; filter = filter->older) {
        uint32_t verdict = rules_run(filter->rules, &data);
        if (leniency(verdict) < leniency(harshest))
            harshest = verdict;
    }
    return harshest;
}

NOINLINE bool sys_filter_refuses(struct g *g, const struct syscall *call, long *result)
{
    enum {
        MAX_ERRNO = 4095,
        TRAPPED_BY_FILTER = 1
    };
    const struct filter *filter = newest_filter(g);
    uintptr_t pc = cpu_pc(g->frame->regs);
    uint32_t verdict = judge(filter, call, pc), action = verdict & SECCOMP_RET_ACTION_FULL;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || action == SECCOMP_RET_TRACE ||
        action == SECCOMP_RET_USER_NOTIF)
        return false;
    if (action == SECCOMP_RET_ERRNO) {
        *result = -(long)min_u64(verdict & SECCOMP_RET_DATA, MAX_ERRNO);
        return true;
    }
    if (action == SECCOMP_RET_KILL_THREAD && g_live_count() > 1)
        sys_exit(g, &(struct syscall){.number = SYS_exit});

    siginfo_t *info = &g->frame->raised;
    *info = (siginfo_t){.si_signo = filter->is_strict ? SIGKILL : SIGSYS,
                        .si_errno = (int)(verdict & SECCOMP_RET_DATA),
                        .si_code = TRAPPED_BY_FILTER};
    info->si_call_addr = (void *)pc;
    info->si_syscall = (int)call->number;
    info->si_arch = AUDIT_ARCH_X86_64;
    if (action != SECCOMP_RET_TRAP)
        signal_make_fatal(info);
    g->cpu.attention |= ATTEND_SIGNAL;
    *result = call->number;
    return true;
}

/* ---- Installing ---- */

/* Both seccomp and prctl take the filter as their third argument. */
static long install(struct g *g, const struct syscall *call, bool is_strict)
{
    struct sock_fprog program;
    if (!user_copy(&program, (void *)call->arg[2], sizeof program) || program.len > BPF_MAXINSNS)
        return sys_pins(g, call);
    struct filter *filter = os_allocate(sizeof *filter);
    if (!filter)
        return -ENOMEM;
    if (!user_copy(filter->rules, program.filter, program.len * sizeof *filter->rules))
        return sys_pins(g, call);
    size_t count = rules_extend(filter->extended, filter->rules, program.len);
    if (!count)
        return -EINVAL;
    program = (struct sock_fprog){count, filter->extended};
    struct syscall real = *call;
    real.arg[2] = (long)&program;
    long result = sys_pins(g, &real);
    /* With TSYNC, a failure may be told by the tid of the thread that is in the way. */
    bool gives_listener =
        call->number == SYS_seccomp && call->arg[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER;
    if (gives_listener ? result < 0 : result != 0)
        return result;
    filter->older = newest_filter(g);
    filter->depth = filter->older ? filter->older->depth + 1 : 0;
    filter->is_strict = is_strict;
    g->filter = filter;
    if (call->number == SYS_seccomp && call->arg[1] & SECCOMP_FILTER_FLAG_TSYNC) {
        sys_shared_filter = filter;
        patch_disable();
    }
    return result;
}

/* The kernel's strict mode would leave the runtime no call at all, so a filter stands in. */
static long enter_strict_mode(struct g *g)
{
    static const struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(rules), (struct sock_filter *)rules};
    if (sys_is_filtered(g) || os_call(SYS_prctl, PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED)
        return -EINVAL;
    long error = sys_pins(g, &(struct syscall){SYS_prctl, {PR_SET_NO_NEW_PRIVS, 1}});
    struct syscall call = {SYS_prctl, {PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long)&program}};
    return error ? error : install(g, &call, true);
}

long sys_seccomp(struct g *g, const struct syscall *call)
{
    const long *arg = call->arg;
    bool is_prctl = call->number == SYS_prctl;
    if (is_prctl ? arg[1] == SECCOMP_MODE_STRICT
                 : (int)arg[0] == SECCOMP_SET_MODE_STRICT && !(int)arg[1] && !arg[2])
        return enter_strict_mode(g);
    if (arg[2] &&
        (is_prctl ? arg[1] == SECCOMP_MODE_FILTER : (int)arg[0] == SECCOMP_SET_MODE_FILTER))
        return install(g, call, false);
    return os_forward(call); /* a question, or a probe that fails */
}
