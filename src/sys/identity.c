/* Calls that name a thread by its tid, and thread names. */
#include "sys/sys.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* Every M that is not pinned is in the state of the first thread. */
static long stand_in(const struct g *target)
{
    const struct m *pinned_m = target->pinned_m;
    return pinned_m ? pinned_m->tid : os_pid;
}

long sys_real_tid(long tid)
{
    const struct g *target = g_find((int32_t)tid);
    return target ? stand_in(target) : tid;
}

int sys_tid_argument(const struct syscall *call)
{
    enum {
        IOPRIO_OF_THREAD = 1
    };
    if (call->number == SYS_getpriority || call->number == SYS_setpriority)
        return (int)call->arg[0] == PRIO_PROCESS ? 1 : -1;
    if (call->number == SYS_ioprio_get || call->number == SYS_ioprio_set)
        return (int)call->arg[0] == IOPRIO_OF_THREAD ? 1 : -1;
    return 0;
}

long sys_about_thread(struct g *g, const struct syscall *call)
{
    struct syscall real = *call;
    int index = sys_tid_argument(call);
    /* A pidfd is for a process, which a pinned main thread's M cannot stand for. */
    if (index >= 0 && !(call->number == SYS_pidfd_open && (int)call->arg[0] == os_pid))
        real.arg[index] = sys_real_tid(call->arg[index]);
    if (call->number == SYS_kcmp)
        real.arg[1] = sys_real_tid(call->arg[1]);
    return g_call(g, &real);
}

/* Sandboxes forbid new processes first, and then make the calls that pin. */
long sys_set_limit(struct g *g, const struct syscall *call)
{
    enum {
        MS_IN_RESERVE = 2
    };
    const long *arg = call->arg + (call->number == SYS_prlimit64);
    while ((int)arg[0] == RLIMIT_NPROC && arg[1] && !g_m(g)->is_pinned &&
           sched.idle_m_count < MS_IN_RESERVE && sched_add_idle_m())
        continue;
    return call->number == SYS_prlimit64 ? sys_about_thread(g, call) : os_forward(call);
}

long sys_capget(struct g *g, const struct syscall *call)
{
    struct __user_cap_header_struct header;
    if (!user_copy(&header, (void *)call->arg[0], sizeof header) || !g_find(header.pid))
        return sys_direct(g, call);
    header.pid = (int)sys_real_tid(header.pid);
    long result = os_call(SYS_capget, &header, call->arg[1]);
    user_store32((void *)call->arg[0], header.version);
    return result;
}

long sys_perf_event_open(struct g *g, const struct syscall *call)
{
    struct syscall real = *call;
    struct g *target = (int)call->arg[1] ? g_find((int32_t)call->arg[1]) : g;
    if (target) {
        const struct m *m = g_pin(g, target, PIN_LINEAGE);
        if (!m)
            return -ENOMEM;
        real.arg[1] = m->tid;
    }
    return g_call(g, &real);
}

long thread_name_set(struct g *g, struct g *target, const char *name)
{
    __builtin_memcpy(target->name, name, sizeof target->name);
    /* ps shows the first thread's name as that of the process. */
    if (target->tid != os_pid)
        return 0;
    return m_call_on(g_m(g), sched.sysmon, &(struct syscall){SYS_prctl, {PR_SET_NAME, (long)name}});
}
