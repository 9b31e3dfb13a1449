/* Closing and duplicating descriptors. Calls that wait on one keep their file, and our own
 * descriptors are neither seen nor lost. */
#include "os/files.h"
#include "sys/fd.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>

static _Atomic int *own_slot(int fd)
{
    for (size_t i = 0; i < OWN_FD_COUNT; i++)
        if (load_relaxed(&os_own_fds[i]) == fd && fd >= 0)
            return &os_own_fds[i];
    return nullptr;
}

bool fd_is_ours(int fd)
{
    const struct fd_record *record = fd_record_if_any(fd);
    return own_slot(fd) || (record && record->is_duplicate);
}

/* Makes a call that closes or replaces the descriptor. */
static long close_with(struct g *g, int fd, const struct syscall *call)
{
    struct fd_record *record = g->has_own_files ? nullptr : fd_record(fd);
    bool only_closes = call->number == SYS_close;
    if (record && !fd_begin_close(fd, record, only_closes))
        return only_closes ? 0 : -EMFILE;
    long result = g_call(g, call);
    if (record)
        fd_end_close(g_m(g), record);
    return result;
}

long sys_close(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    if (fd_is_ours(fd))
        return -EBADF;
    return fd < fd_record_limit() + FD_CHUNK ? close_with(g, fd, call) : g_call(g, call);
}

long sys_dup(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    return fd_is_ours(fd) ? -EBADF : fd_note_duplicated(fd, g_call(g, call));
}

long sys_dup_onto(struct g *g, const struct syscall *call)
{
    int from = (int)call->arg[0], onto = (int)call->arg[1];
    if (fd_is_ours(from) || os_call(SYS_fcntl, from, F_GETFD) < 0)
        return -EBADF;
    if (from == onto)
        return os_forward(call);
    _Atomic int *slot = g->has_own_files ? nullptr : own_slot(onto);
    if (slot) {
        int moved = os_duplicate_high(onto);
        if (moved < 0)
            return moved;
        *slot = moved;
    }
    return fd_note_duplicated(from, close_with(g, onto, call));
}

static uint32_t lowest_own_fd(uint32_t from)
{
    uint64_t lowest = UINT32_MAX;
    for (size_t i = 0; i < OWN_FD_COUNT; i++)
        if ((uint32_t)os_own_fds[i] >= from)
            lowest = min_u64(lowest, (uint32_t)os_own_fds[i]);
    return (uint32_t)lowest;
}

/* The next number that cannot simply be closed with its neighbours. */
static uint32_t next_special_fd(const struct g *g, uint32_t from)
{
    uint32_t own = lowest_own_fd(from);
    for (uint32_t fd = from; !g->has_own_files && fd < min_u64(own, fd_record_limit()); fd++) {
        const struct fd_record *record = fd_record_if_any((int)fd);
        if (record && (record->facts.kind || record->registered || record->is_duplicate))
            return fd;
    }
    return own;
}

long sys_close_range(struct g *g, const struct syscall *call)
{
    uint32_t first = call->arg[0], last = call->arg[1], flags = call->arg[2];
    if (first > last || flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC))
        return -EINVAL;
    long error = flags & CLOSE_RANGE_UNSHARE
                     ? sys_namespace(g, &(struct syscall){SYS_unshare, {CLONE_FILES}})
                     : 0;
    if (error || flags & CLOSE_RANGE_CLOEXEC)
        return error ? error : os_forward(call);
    for (uint32_t special;; first = special + 1) {
        special = next_special_fd(g, first);
        if (special > first)
            error = os_call(SYS_close_range, first, min_u64(special - 1, last));
        if (error || special > last || special == UINT32_MAX)
            return error;
        if (sys_close(g, &(struct syscall){SYS_close, {special}}) == -ERESTARTNOINTR)
            return -ERESTARTNOINTR;
        if (special == last)
            return 0;
    }
}
