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

static bool is_listening(int fd)
{
    int listening = 0;
    socklen_t size = sizeof listening;
    os_call(SYS_getsockopt, fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size);
    return listening;
}

static long accept_by_parking(struct g *g, const struct syscall *call, struct fd_record *record,
                              struct fd_mode mode)
{
    int fd = (int)call->arg[0];
    if (mode.nonblocking)
        return g_call(g, call);
    struct fd_waiter waiter = {.g = g, .fd = fd};
    struct fd_wait wait = {&waiter, EPOLLIN, record->edges, deadline_after(mode.timeout),
                           NULL,    false};
    /* One that has stopped listening polls as hung up. */
    long result = try_accept(g, fd, (void *)call);
    if (result == -EAGAIN)
        result = (record->facts.has_listened = record->facts.has_listened || is_listening(fd))
                     ? fd_wait_and_retry(g, &wait, try_accept, (void *)call)
                     : CANNOT_PARK;
    return result == -ERESTARTSYS && mode.timeout != NEVER ? -ERESTARTNOHAND : result;
}

long sys_accept(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    struct fd_record *record = fd_may_park(g) ? fd_record(fd) : NULL;
    bool is_socket = record && fd_kind(fd, record) == FD_SOCKET;
    struct fd_mode mode = is_socket ? fd_mode(fd, record, READING) : (struct fd_mode){0};
    long result = is_socket ? accept_by_parking(g, call, record, mode) : CANNOT_PARK;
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
