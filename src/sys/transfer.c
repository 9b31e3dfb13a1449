#include "sys/transfer.h"

#include <sys/socket.h>

static bool takes_message(long number)
{
    return number == SYS_recvmsg || number == SYS_sendmsg;
}

static bool takes_address(long number)
{
    return number == SYS_recvfrom || number == SYS_sendto;
}

static bool takes_vector(long number)
{
    return number == SYS_readv || number == SYS_writev;
}

static long move_vector(const struct transfer *transfer, int fd, const struct iovec *vector,
                        size_t count)
{
    bool reads = transfer->direction == READING;
    if (!transfer->on_socket)
        return os_call(reads ? SYS_preadv2 : SYS_pwritev2, fd, vector, count, -1, 0, RWF_NOWAIT);
    struct msghdr message = {.msg_iov = (struct iovec *)vector, .msg_iovlen = count};
    return os_call(reads ? SYS_recvmsg : SYS_sendmsg, fd, &message, transfer->flags | MSG_DONTWAIT);
}

static long read_pipe_or_event(struct g *g, const struct transfer *transfer, int fd)
{
    if (unlikely(transfer->polls_first))
        return fd_call_if_ready(g, fd, transfer->call);
    struct presentation shown = signal_present(g);
    long result = move_vector(transfer, fd, transfer->vector, transfer->count);
    signal_withdraw(g, &shown);
    return result;
}

ALWAYS_INLINE long transfer_try_once(struct g *g, const struct transfer *transfer, int fd)
{
    if (!transfer->on_socket && transfer->direction == READING)
        return read_pipe_or_event(g, transfer, fd);
    const long *arg = transfer->call->arg;
    long number = transfer->call->number, flags = transfer->flags | MSG_DONTWAIT;
    if (!transfer->on_socket || takes_vector(number))
        return move_vector(transfer, fd, transfer->vector, transfer->count);
    if (takes_message(number))
        return os_call(number, fd, arg[1], flags);
    bool addressed = takes_address(number);
    return os_call(transfer->direction == READING ? SYS_recvfrom : SYS_sendto, fd, arg[1], arg[2],
                   flags, addressed ? arg[4] : 0, addressed ? arg[5] : 0);
}

static long move_rest(const struct transfer *transfer, int fd)
{
    size_t skipped = transfer->done;
    for (size_t i = 0; i < transfer->count; i++) {
        struct iovec piece;
        if (!user_copy(&piece, &transfer->vector[i], sizeof piece))
            break;
        if (!skipped)
            return move_vector(transfer, fd, &transfer->vector[i], transfer->count - i);
        if (skipped < piece.iov_len) {
            piece = (struct iovec){(char *)piece.iov_base + skipped, piece.iov_len - skipped};
            return move_vector(transfer, fd, &piece, 1);
        }
        skipped -= piece.iov_len;
    }
    return -EFAULT;
}

ALWAYS_INLINE bool transfer_describe(struct transfer *transfer)
{
    const long *arg = transfer->call->arg;
    long number = transfer->call->number;
    if (!takes_message(number) && !takes_vector(number)) {
        transfer->flags = takes_address(number) ? (int)arg[3] : 0;
        transfer->single = (struct iovec){(void *)arg[1], arg[2]};
        transfer->vector = &transfer->single;
        transfer->count = 1;
        transfer->total = min_u64(arg[2], MAX_TRANSFER);
        return takes_address(number) ? transfer->on_socket : arg[2] > 0;
    }
    struct msghdr message = {.msg_iov = (struct iovec *)arg[1], .msg_iovlen = (size_t)arg[2]};
    if (takes_message(number) &&
        (!transfer->on_socket || !user_copy(&message, (void *)arg[1], sizeof message)))
        return false;
    transfer->flags = takes_message(number) ? (int)arg[2] : 0;
    transfer->vector = message.msg_iov;
    transfer->count = message.msg_iovlen;
    if (message.msg_controllen && transfer->direction == WRITING)
        fd_note_sharing();
    for (size_t i = 0; i < min_u64(transfer->count, UIO_MAXIOV); i++) {
        uint64_t length;
        if (!user_load64(&transfer->vector[i].iov_len, &length))
            return false;
        transfer->total = min_u64(time_add(transfer->total, length), MAX_TRANSFER);
    }
    return transfer->count <= UIO_MAXIOV && (transfer->total || takes_message(number)) &&
           !(message.msg_controllen && transfer->flags & MSG_WAITALL);
}

bool transfer_names_receiver(const struct transfer *transfer)
{
    const struct syscall *call = transfer->call;
    uint64_t name = call->number == SYS_sendto ? call->arg[4] : 0;
    return (call->number != SYS_sendmsg || user_load64((void *)call->arg[1], &name)) && name;
}

static bool is_stream(int fd)
{
    int type = 0;
    socklen_t size = sizeof type;
    os_call(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &size);
    return type == SOCK_STREAM;
}

long transfer_try(struct g *g, int fd, void *context)
{
    struct transfer *transfer = context;
    for (;;) {
        long moved = transfer->done ? move_rest(transfer, fd) : transfer_try_once(g, transfer, fd);
        if (moved <= 0)
            return moved;
        transfer->done += moved;
        if (!transfer->whole || transfer->done >= transfer->total ||
            (transfer->direction == READING && !is_stream(fd)))
            return moved;
    }
}
