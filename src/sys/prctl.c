/* prctl, whose options are a table of calls of their own. One that is not known here pins. */
#include "sys/runtime.h"
#include "sys/sys.h"

#include <sys/prctl.h>

static long set_name(struct g *g, const struct syscall *call)
{
    char name[G_NAME_BYTES] = {};
    if (user_copy_string(name, (const char *)call->arg[1], sizeof name) < 0)
        return -EFAULT;
    return thread_name_set(g, g, name);
}

/* The first thread keeps these for the main G: they are how the process looks from outside. */
static bool is_kept_by_first_thread(const struct g *g)
{
    return g->tid == os_pid;
}

long sys_prctl(struct g *g, const struct syscall *call)
{
    enum {
        SET_MDWE = 65,
        GET_MDWE,
        SET_MEMORY_MERGE,
        GET_MEMORY_MERGE,
        FUTEX_HASH = 78
    };
    enum {
        GET_AUXV = 0x41555856,
        SET_VMA = 0x53564d41
    };
    int option = (int)call->arg[0];
    switch (option) {
    case PR_SET_NAME:
        return set_name(g, call);
    case PR_GET_NAME:
        if (is_kept_by_first_thread(g))
            m_call_on(g_m(g), sched.sysmon, &(struct syscall){SYS_prctl, {option, (long)g->name}});
        return user_copy((void *)call->arg[1], g->name, sizeof g->name) ? 0 : -EFAULT;
    case PR_SET_PDEATHSIG:
    case PR_GET_PDEATHSIG:
        if (is_kept_by_first_thread(g))
            return m_call_on(g_m(g), sched.sysmon, call);
        if (option == PR_GET_PDEATHSIG && !g_m(g)->is_pinned)
            return user_store32((void *)call->arg[1], 0) ? 0 : -EFAULT;
        return sys_pins_alone(g, call);
    case PR_SET_TIMERSLACK:
        g->timer_slack = call->arg[1];
        return 0;
    case PR_GET_TIMERSLACK:
        return g->timer_slack ? (long)g->timer_slack : os_forward(call);
    case PR_GET_TID_ADDRESS:
        return user_store64((void *)call->arg[1], (uintptr_t)g->clear_tid) ? 0 : -EFAULT;
    case PR_SET_SYSCALL_USER_DISPATCH:
        runtime_retire_if_alone(g, true);
        return -EINVAL;
    case PR_SET_KEEPCAPS:
    case PR_SET_NO_NEW_PRIVS:
        if (os_call(SYS_prctl, option == PR_SET_KEEPCAPS ? PR_GET_KEEPCAPS : PR_GET_NO_NEW_PRIVS) ==
            call->arg[1])
            return os_forward(call);
        return sys_pins(g, call);
    case PR_SET_SECCOMP:
        return sys_seccomp(g, call);
    case PR_CAP_AMBIENT:
        return call->arg[1] == PR_CAP_AMBIENT_IS_SET ? os_forward(call) : sys_pins(g, call);
    case PR_GET_DUMPABLE:
    case PR_SET_DUMPABLE:
    case PR_GET_KEEPCAPS:
    case PR_GET_TIMING:
    case PR_GET_SECCOMP:
    case PR_CAPBSET_READ:
    case PR_GET_TSC:
    case PR_GET_SECUREBITS:
    case PR_MCE_KILL_GET:
    case PR_SET_MM:
    case PR_SET_PTRACER:
    case PR_SET_CHILD_SUBREAPER:
    case PR_GET_CHILD_SUBREAPER:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_THP_DISABLE:
    case PR_GET_THP_DISABLE:
    case PR_GET_SPECULATION_CTRL:
    case PR_GET_IO_FLUSHER:
    case SET_MDWE:
    case GET_MDWE:
    case SET_MEMORY_MERGE:
    case GET_MEMORY_MERGE:
    case FUTEX_HASH:
    case GET_AUXV:
    case SET_VMA:
        return os_forward(call); /* queries, and settings of the whole process */
    default:
        return sys_pins(g, call);
    }
}
