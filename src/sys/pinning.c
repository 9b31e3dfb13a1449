/* Calls that change state which only a kernel thread can hold. A pin costs speed for life, so a
 * call that fails or changes nothing leaves none. */
#include "signal/signal.h"
#include "sys/fd.h"
#include "sys/runtime.h"

#include <linux/capability.h>
#include <sched.h>

static long call_pinned(struct g *g, const struct syscall *call, enum pin_kind kind)
{
    if (kind == PIN_LINEAGE)
        runtime_retire_if_alone(g, false);
    bool is_first = !g->pinned_m;
    if (!g_pin(g, g, kind))
        return -EAGAIN;
    long result = g_call(g, call);
    if (is_first && os_failed(result))
        g_unpin(g);
    return result;
}

long sys_pins(struct g *g, const struct syscall *call)
{
    return call_pinned(g, call, PIN_LINEAGE);
}

long sys_pins_alone(struct g *g, const struct syscall *call)
{
    return call_pinned(g, call, PIN_ALONE);
}

/* ---- Telling whether a call changes anything ---- */

static bool equals_user(const void *ours, long theirs, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        uint8_t byte;
        if (!user_load8((const char *)theirs + i, &byte) || byte != ((const uint8_t *)ours)[i])
            return false;
    }
    return true;
}

/* The kernel drops CPUs that the process may not use, so it is asked what the mask comes to. */
static bool keeps_affinity(const struct syscall *call)
{
    uint8_t current[1024] = {}, wanted[sizeof current] = {};
    long size = os_call(SYS_sched_getaffinity, 0, sizeof current, current);
    if (size <= 0 ||
        !user_copy(wanted, (void *)call->arg[2], min_u64((uint32_t)call->arg[1], size)))
        return false;
    for (long i = 0; i < size; i++)
        if (current[i] & ~wanted[i])
            return false;
    os_call(SYS_sched_setaffinity, 0, size, wanted);
    os_call(SYS_sched_getaffinity, 0, size, wanted);
    os_call(SYS_sched_setaffinity, 0, size, current);
    return equals_user(current, (long)wanted, size);
}

/* What the first thread has, every M that is not pinned has. */
static bool keeps_scheduling(const struct g *g, const struct syscall *call)
{
    enum {
        NICE_BIAS = 20
    };
    const long *arg = call->arg;
    int priority = -1;
    os_call(SYS_sched_getparam, os_pid, &priority);
    switch (call->number) {
    case SYS_sched_setaffinity:
        return !g_m(g)->is_pinned && keeps_affinity(call);
    case SYS_setpriority:
        return os_call(SYS_getpriority, arg[0], os_pid) == NICE_BIAS - (int)arg[2];
    case SYS_ioprio_set:
        return os_call(SYS_ioprio_get, arg[0], os_pid) == (int)arg[2];
    case SYS_sched_setparam:
        return equals_user(&priority, arg[1], sizeof priority);
    case SYS_sched_setscheduler:
        return os_call(SYS_sched_getscheduler, os_pid) == (int)arg[1] &&
               equals_user(&priority, arg[2], sizeof priority);
    default:
        return false;
    }
}

long sys_sets_thread(struct g *g, const struct syscall *call)
{
    int index = sys_tid_argument(call);
    struct g *target = index < 0               ? nullptr
                       : (int)call->arg[index] ? g_find((int32_t)call->arg[index])
                                               : g;
    if (!target)
        return g_call(g, call);
    bool is_first = !target->pinned_m;
    if (is_first && keeps_scheduling(g, call))
        return 0;
    if (target == g)
        runtime_retire_if_alone(g, false);
    const struct m *m = g_pin(g, target, PIN_LINEAGE);
    if (!m)
        return target->tid ? -EAGAIN : -ESRCH;
    struct syscall real = *call;
    real.arg[index] = m->tid;
    long result = os_forward(&real);
    if (is_first && result < 0 && target == g)
        g_unpin(g);
    return result;
}

static bool keeps_capabilities(const struct syscall *call)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct current[_LINUX_CAPABILITY_U32S_3] = {};
    return equals_user(&header, call->arg[0], sizeof header) &&
           os_call(SYS_capget, &header, current) == 0 &&
           equals_user(current, call->arg[1], sizeof current);
}

static long set_capabilities(struct g *g, const struct syscall *call)
{
    struct __user_cap_header_struct header;
    if (keeps_capabilities(call))
        return 0;
    if (!user_copy(&header, (void *)call->arg[0], sizeof header) || header.pid != g->tid)
        return sys_pins(g, call);
    header.pid = 0;
    return sys_pins(g, &(struct syscall){SYS_capset, {(long)&header, call->arg[1]}});
}

long sys_pins_if_change(struct g *g, const struct syscall *call)
{
    uint32_t wanted = (uint32_t)call->arg[0];
    int policy = -1;
    bool changes;
    if (call->number == SYS_capset)
        return set_capabilities(g, call);
    if (call->number == SYS_set_mempolicy) /* 0 is the default policy */
        changes = wanted || os_call(SYS_get_mempolicy, &policy) != 0 || policy;
    else /* the others, given -1, only tell the current value */
        changes = wanted != UINT32_MAX && wanted != os_call(call->number, UINT32_MAX);
    return changes ? sys_pins(g, call) : os_forward(call);
}

long sys_namespace(struct g *g, const struct syscall *call)
{
    int flags = (int)call->arg[call->number == SYS_setns];
    bool unshares = call->number == SYS_unshare;
    if (unshares && !flags)
        return 0;
    runtime_retire_if_alone(
        g, !unshares || flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_VM | CLONE_SIGHAND));
    long result = sys_pins(g, call);
    if (unshares && result == 0 && flags & CLONE_FILES) {
        g->has_own_files = true;
        fd_note_sharing();
    }
    return result;
}
