/* Calls that move data from one descriptor to another. A splice into a pipe parks while it waits
 * for its input, which is how a proxy spends its time. */
#include "sys/fd.h"

#include <fcntl.h>
#include <sys/socket.h>

struct splicing {
    const struct syscall *call;
    bool is_from_pipe;
    struct fd_waiter output; /* only holds the file */
};

long sys_bypassing_write(struct g *g, const struct syscall *call)
{
    fd_note_bypass(g, (int)call->arg[call->number == SYS_tee]);
    return sys_may_signal(g, call);
}

/* A full or broken output is left to the kernel, since what it does then depends on the input. */
static bool lacks_only_input(int input, int output)
{
    struct pollfd ends[] = {{input, POLLIN, 0}, {output, POLLOUT, 0}};
    return os_call(SYS_poll, ends, COUNT_OF(ends), 0) == 1 && ends[1].revents == POLLOUT;
}

static long try_splice(struct g *g, int fd, void *context)
{
    struct splicing *splicing = context;
    struct syscall moved = *splicing->call;
    moved.arg[0] = fd;
    moved.arg[2] = fd_begin_try(&splicing->output);
    long result = -EAGAIN;
    if (splicing->is_from_pipe) { /* this shows what poll does not: a wrong end, or no writer yet */
        struct syscall at_once = moved;
        at_once.arg[5] |= SPLICE_F_NONBLOCK;
        result = sys_may_signal(g, &at_once);
    }
    if (result == -EAGAIN || result == -ERESTARTNOINTR)
        result = lacks_only_input(fd, (int)moved.arg[2]) ? -EAGAIN : sys_may_signal(g, &moved);
    fd_end_try(&splicing->output, false);
    return result;
}

static bool is_connected(int fd)
{
    struct sockaddr peer;
    socklen_t size = sizeof peer;
    return os_call(SYS_getpeername, fd, &peer, &size) == 0;
}

static bool is_plain(const struct syscall *call)
{
    return !call->arg[1] && !call->arg[3] && call->arg[4] > 0 &&
           !((uint32_t)call->arg[5] & ~(SPLICE_F_MOVE | SPLICE_F_MORE));
}

static long wait_for_input(struct g *g, struct splicing *splicing, struct fd_record *source,
                           uint32_t edges)
{
    int input = (int)splicing->call->arg[0], output = splicing->output.fd;
    struct fd_mode mode = fd_mode(input, source, READING);
    if (mode.nonblocking || fd_mode(output, fd_record(output), WRITING).nonblocking ||
        !(splicing->is_from_pipe || is_connected(input)))
        return CANNOT_PARK;
    return fd_wait_to_read(g, input, edges, mode.timeout, try_splice, splicing);
}

static long splice_by_parking(struct g *g, const struct syscall *call)
{
    int input = (int)call->arg[0], output = (int)call->arg[2];
    struct fd_record *source = fd_record_to_read(g, input), *target = fd_record(output);
    if (!source || !target)
        return CANNOT_PARK;
    uint32_t edges = source->edges, closes = load_acquire(&target->closes);
    bool is_from_socket = fd_kind(input, source) == FD_SOCKET;
    struct splicing splicing = {call, source->facts.is_pipe, {.g = g, .fd = output}};
    if (!(is_from_socket || splicing.is_from_pipe) || fd_kind(output, target) != FD_NOWAIT ||
        !target->facts.is_pipe || !fd_hold(&splicing.output, target, closes))
        return CANNOT_PARK;
    long result = try_splice(g, input, &splicing);
    if (result == -EAGAIN)
        result = wait_for_input(g, &splicing, source, edges);
    fd_leave(&splicing.output);
    return result;
}

long sys_splice(struct g *g, const struct syscall *call)
{
    fd_note_bypass(g, (int)call->arg[2]);
    long result = is_plain(call) ? splice_by_parking(g, call) : CANNOT_PARK;
    return result == CANNOT_PARK ? sys_may_signal(g, call) : result;
}
