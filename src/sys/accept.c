/* Accepting a connection: the G parks until one waits. */
#include "sys/fd.h"

#include <sys/socket.h>

static long try_accept(struct g *g, int fd, void *call)
{
    return fd_call_if_ready(g, fd, call);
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
    uint32_t edges = record->edges;
    long result = fd_call_if_ready(g, fd, call);
    if (result != -EAGAIN)
        return result;
    return has_listened(fd, record)
               ? fd_wait_to_read(g, fd, edges, mode.timeout, try_accept, (void *)call)
               : CANNOT_PARK;
}

/* Setting either timeout makes both unknown, and nothing asks a listener for that of writes. */
static bool never_had_timeouts(const struct fd_record *listener)
{
    const struct fd_facts *facts = &listener->facts;
    return fd_is_private(listener) && facts->knows_timeout[READING] &&
           facts->knows_timeout[WRITING] && facts->timeout[READING] == NEVER &&
           facts->timeout[WRITING] == NEVER;
}

long sys_accept(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    uint32_t wakes = g->wakes;
    struct fd_record *record = fd_may_park(g) ? fd_record(fd) : nullptr;
    long result = record && fd_kind(fd, record) == FD_SOCKET ? accept_by_parking(g, call, record)
                                                             : CANNOT_PARK;
    if (result == CANNOT_PARK)
        result = g_blocking_call(g, call);
    signal_catch_up(g);

    /* It may inherit the listener's low-water mark and timeouts. */
    struct fd_facts facts =
        fd_new_facts(record && record->facts.kind == FD_OTHER ? FD_OTHER : FD_SOCKET,
                     call->number == SYS_accept4 && call->arg[3] & SOCK_NONBLOCK);
    facts.knows_timeout[READING] = facts.knows_timeout[WRITING] =
        record && never_had_timeouts(record);
    /* One that was waited for is so new that its request is still to come. */
    if (g->wakes != wakes && !facts.nonblocking)
        facts.reads_to_defer = FIRST_READS_TO_DEFER;
    fd_note_facts(g, result, facts);
    return result;
}
