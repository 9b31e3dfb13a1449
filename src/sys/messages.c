/* recvmmsg: the G parks if the call waits for its first message only. */
#include "sys/fd.h"

#include <sys/socket.h>

static long try_receive(struct g *, int fd, void *context)
{
    const long *arg = ((const struct syscall *)context)->arg;
    return os_call(SYS_recvmmsg, fd, arg[1], arg[2], arg[3] | MSG_DONTWAIT, nullptr);
}

static bool waits_once(const struct syscall *call)
{
    int flags = (int)call->arg[3];
    return (flags & MSG_WAITFORONE || (uint32_t)call->arg[2] == 1) && !call->arg[4] &&
           !(flags & (MSG_DONTWAIT | MSG_WAITALL | MSG_ERRQUEUE | MSG_OOB));
}

long sys_recvmmsg(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    struct fd_record *record = waits_once(call) ? fd_record_to_read(g, fd) : nullptr;
    if (!record || fd_kind(fd, record) != FD_SOCKET)
        return g_call(g, call);
    uint32_t edges = record->edges;
    long result = try_receive(g, fd, (void *)call);
    if (result == -EAGAIN) {
        struct fd_mode mode = fd_mode(fd, record, READING);
        if (mode.nonblocking)
            return result;
        result = fd_wait_to_read(g, fd, edges, mode.timeout, try_receive, (void *)call);
    }
    if (result == CANNOT_PARK)
        return sys_blocks(g, call);
    signal_catch_up(g);
    return result;
}
