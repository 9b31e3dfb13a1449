/* Accepting a connection: the G parks until one waits. */
#include "sys/fd.h"

#include <poll.h>
#include <sys/socket.h>

/* accept has no flag against blocking. If another process takes the connection first, it blocks,
 * and the P is retaken. */
static long try_accept(struct g *g, int fd, void *context)
{
    struct syscall call = *(const struct syscall *)context;
    struct pollfd entry = {fd, POLLIN, 0};
    call.arg[0] = fd;
    return os_call(SYS_poll, &entry, 1, 0) > 0 ? g_call(g, &call) : -EAGAIN;
}

/* One that has stopped listening polls as hung up, so the answer keeps. */
static bool has_listened(int fd, struct fd_record *record)
{
    int listening = record->facts.has_listened;
    socklen_t size = sizeof listening;
    if (!listening)
        os_call(SYS_getsockopt, fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size);
    return record->facts.has_listened = listening;
}

static long accept_by_parking(struct g *g, const struct syscall *call, struct fd_record *record)
{
    int fd = (int)call->arg[0];
    struct fd_mode mode = fd_mode(fd, record, READING);
    if (mode.nonblocking)
        return g_call(g, call);
    struct fd_waiter waiter = {.g = g, .fd = fd};
    struct fd_wait wait = {.waiter = &waiter,
                           .events = EPOLLIN,
                           .edges = record->edges,
                           .deadline = deadline_after(mode.timeout)};
    long result = try_accept(g, fd, (void *)call);
    if (result == -EAGAIN)
        result = has_listened(fd, record) ? fd_wait_and_retry(g, &wait, try_accept, (void *)call)
                                          : CANNOT_PARK;
    return result == -ERESTARTSYS && mode.timeout != NEVER ? -ERESTARTNOHAND : result;
}

long sys_accept(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    struct fd_record *record = fd_may_park(g) ? fd_record(fd) : NULL;
    long result = record && fd_kind(fd, record) == FD_SOCKET ? accept_by_parking(g, call, record)
                                                             : CANNOT_PARK;
    if (result == CANNOT_PARK)
        result = g_blocking_call(g, call);
    signal_catch_up(g);

    /* It may inherit the listener's low-water mark and timeouts. */
    struct fd_facts facts =
        fd_new_facts(record && record->facts.kind == FD_OTHER ? FD_OTHER : FD_SOCKET,
                     call->number == SYS_accept4 && call->arg[3] & SOCK_NONBLOCK);
    facts.knows_timeout[READING] = facts.knows_timeout[WRITING] = false;
    fd_note_facts(g, result, facts);
    return result;
}
