/* Calls that name a thread by its tid or by its folder in /proc, and thread names. */
#include "os/text.h"
#include "sys/fd.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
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

/* A file that reads as the name. A write to it is recognised by its descriptor. */
static long open_thread_name(const struct g *target, long flags)
{
    char line[G_NAME_BYTES + 2];
    struct text text = TEXT_IN(line);
    text_add_span(&text, span_of(target->name));
    text_add(&text, "\n");
    long fd = os_call(SYS_memfd_create, "comm", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    if (fd >= 0)
        os_call(SYS_pwrite64, fd, line, text.length, 0);
    fd_note_thread_name(fd, target->tid);
    return fd;
}

/* Returns the G whose folder the path is in, and leaves what follows that in *path. */
static const struct g *folder_owner(const struct g *g, struct span *path)
{
    uint64_t number;
    span_skip(path, "/proc/");
    struct span first = span_cut(path, '/');
    if (span_is(first, "thread-self"))
        return g;
    bool is_number = span_number(first, 10, &number) && number < G_TID_LIMIT;
    if (is_number && number != (uint64_t)os_pid)
        return g_find((int32_t)number);
    if ((!is_number && !span_is(first, "self")) || !span_skip(path, "task/"))
        return NULL;
    return span_number(span_cut(path, '/'), 10, &number) && number < G_TID_LIMIT
               ? g_find((int32_t)number)
               : NULL;
}

static NOINLINE long call_on_proc_path(struct g *g, const struct syscall *call, int index)
{
    char given[256], real_path[sizeof given + 32];
    long length = user_copy_string(given, (const char *)call->arg[index], sizeof given);
    struct span rest = {given, given + (length < 0 ? 0 : length)};
    const struct g *owner = length + 1 < (long)sizeof given ? folder_owner(g, &rest) : NULL;
    if (!owner)
        return g_call(g, call);
    if (span_is(rest, "comm") && (call->number == SYS_open || call->number == SYS_openat))
        return open_thread_name(owner, call->arg[index + 1]);

    struct text text = TEXT_IN(real_path);
    if (span_is(span_of(given), "/proc/thread-self") &&
        (call->number == SYS_readlink || call->number == SYS_readlinkat)) {
        text_add(&text, "%d/task/%d", os_pid, g->tid);
        size_t count = min_u64(text.length, (uint32_t)call->arg[index + 2]);
        return user_copy((void *)call->arg[index + 1], real_path, count) ? (long)count : -EFAULT;
    }
    struct syscall real = *call;
    text_add(&text, "/proc/self/task/%d/",
             owner == g && g != all_gs.main ? g_m(g)->tid : (int)stand_in(owner));
    text_add_span(&text, rest);
    real.arg[index] = (long)real_path;
    return g_call(g, &real);
}

static long call_on_path(struct g *g, const struct syscall *call, int index)
{
    uint64_t start;
    bool in_proc = user_load64((void *)call->arg[index], &start) &&
                   span_is((struct span){(char *)&start, (char *)&start + 6}, "/proc/");
    return unlikely(in_proc) ? call_on_proc_path(g, call, index) : g_call(g, call);
}

long sys_path(struct g *g, const struct syscall *call)
{
    return call_on_path(g, call, 0);
}

long sys_path_at(struct g *g, const struct syscall *call)
{
    return call_on_path(g, call, 1);
}
