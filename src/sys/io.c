/* Reading and writing. A call on a socket or a pipe is tried in a form that cannot
 * block, and the G parks between tries. O_NONBLOCK is never set: other processes share it. */
#include "signal/signal.h"
#include "sys/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* The kernel moves no more in one call. */
#define MAX_TRANSFER ((size_t)0x7ffff000)

struct transfer {
    const struct syscall *call;
    enum direction direction;
    bool on_socket;
    bool whole;                 /* a part is not enough */
    int flags;                  /* MSG_... */
    const struct iovec *vector; /* the program's, or `single` */
    size_t count, total, done;
    struct iovec single;
};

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
    struct presentation shown = signal_present(g);
    long result = move_vector(transfer, fd, transfer->vector, transfer->count);
    signal_withdraw(g, &shown);
    return result;
}

static ALWAYS_INLINE long move_first(struct g *g, const struct transfer *transfer, int fd)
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

/* Returns false for a call that only the kernel can get right. */
static ALWAYS_INLINE bool describe(struct transfer *transfer)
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

/* An unconnected socket is not told when the socket that it is sending to has room. */
static bool names_receiver(const struct syscall *call)
{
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

static long try_transfer(struct g *g, int fd, void *context)
{
    struct transfer *transfer = context;
    for (;;) {
        long moved = transfer->done ? move_rest(transfer, fd) : move_first(g, transfer, fd);
        if (moved <= 0)
            return moved;
        transfer->done += moved;
        if (!transfer->whole || transfer->done >= transfer->total ||
            (transfer->direction == READING && !is_stream(fd)))
            return moved;
    }
}

/* The signals that a call raises go to the M that makes it, which the G may leave on its way
 * back. So they are dealt with right around the call. */
static long call_and_claim_signal(struct g *g, const struct syscall *call, call_maker *make)
{
    long result = make(g, call);
    /* A write to a pipe that loses its reader half-way both returns a count and signals. */
    bool is_short = result > 0 && call->number == SYS_write && result < call->arg[2];
    if (result == -EPIPE || result == -EFBIG || is_short)
        signal_claim_from_m(g);
    return result;
}

long sys_may_signal(struct g *g, const struct syscall *call)
{
    if (call->number == SYS_sendmmsg)
        fd_note_sharing();
    return g_call_around(g, call, false, call_and_claim_signal);
}

/* The kernel stops a background job only if its thread has these signals unblocked. */
static long call_as_job(struct g *g, const struct syscall *call, call_maker *make)
{
    uint64_t mask = kernel_set_mask(SIG_UNBLOCK, TERMINAL_SIGNALS & ~g->signals.mask);
    long result = call_and_claim_signal(g, call, make);
    kernel_set_mask(SIG_SETMASK, mask);
    return result;
}

long sys_terminal_call(struct g *g, const struct syscall *call)
{
    return g_call_around(g, call, call->number == SYS_read || call->number == SYS_readv,
                         call_as_job);
}

static long hand_off(struct g *g, const struct syscall *call, enum fd_kind kind,
                     enum direction direction)
{
    if (kind == FD_TERMINAL)
        return g->frame ? sys_terminal_call(g, call) : -ERESTARTNOINTR;
    if (direction == WRITING)
        return sys_may_signal(g, call);
    return kind == FD_SOCKET || kind == FD_NOWAIT ? g_blocking_call(g, call) : g_call(g, call);
}

/* Returns CANNOT_PARK if the call is to be handed off. */
static NOINLINE long finish_transfer(struct g *g, struct transfer *transfer,
                                     struct fd_record *record, uint32_t edges)
{
    int fd = (int)transfer->call->arg[0];
    if (transfer->direction == READING && !(transfer->flags & (MSG_ERRQUEUE | MSG_OOB))) {
        g->found_empty = record;
        g->found_empty_edges = edges;
    }
    if (transfer->flags & (MSG_DONTWAIT | MSG_ERRQUEUE) ||
        (transfer->direction == READING && transfer->flags & MSG_OOB))
        return -EAGAIN;
    struct fd_mode mode = fd_mode(fd, record, transfer->direction);
    if (mode.nonblocking)
        return -EAGAIN;
    if (!transfer->done && names_receiver(transfer->call))
        return CANNOT_PARK;
    if (transfer->direction == READING)
        record->facts.reads_to_defer = CALLS_TO_DEFER;
    struct fd_wait wait = {fd, transfer->direction == READING ? EPOLLIN : EPOLLOUT, edges,
                           deadline_after(mode.timeout)};
    long result;
    /* With no room in the poller, a write that has begun must still be finished. */
    while ((result = fd_wait_and_retry(g, &wait, try_transfer, transfer)) == CANNOT_PARK &&
           transfer->done) {
        struct pollfd entry = {fd, (short)wait.events, 0};
        if (g_blocking_call(g, &(struct syscall){SYS_poll, {(long)&entry, 1, -1}}) < 0 ||
            (result = try_transfer(g, fd, transfer)) != -EAGAIN)
            break;
    }
    return result == -ERESTARTSYS && mode.timeout != NEVER ? -ERESTARTNOHAND : result;
}

static long write_thread_name(struct g *g, const struct syscall *call, int32_t tid)
{
    char name[G_NAME_BYTES] = {0};
    struct g *target = g_find(tid);
    if (!user_copy(name, (void *)call->arg[1], min_u64(call->arg[2], sizeof name - 1)))
        return -EFAULT;
    return target && thread_name_set(g, target, name) == 0 ? call->arg[2] : -ESRCH;
}

/* The forms of read and write that cannot block cost half as much again on a pipe. So when small
 * transfers keep succeeding, the pipe is asked how much more it can move, and the plain call is
 * made for that much. It is only a hint: a call that does block is retaken like any other. */
enum {
    SMALL_TRANSFER = 512,
    STREAK_FOR_CREDIT = 8,
    POOR_CREDIT_PAUSE = 100
};

static NOINLINE void ask_for_credit(int fd, struct fd_facts *facts, enum direction direction,
                                    size_t size)
{
    int queued = 0;
    long credit = os_call(SYS_ioctl, fd, FIONREAD, &queued) == 0 ? queued : 0;
    if (direction == WRITING) /* small writes leave up to an eighth of each page unused */
        credit = (os_call(SYS_fcntl, fd, F_GETPIPE_SZ) - 2 * (long)PAGE_BYTES) / 8 * 7 - queued;
    bool is_poor = credit < 8 * (long)size;
    facts->credit = is_poor ? 0 : credit;
    facts->streak = is_poor ? -POOR_CREDIT_PAUSE : STREAK_FOR_CREDIT - 1;
}

static bool spend_credit(const struct syscall *call, struct fd_facts *facts)
{
    uint32_t credit = facts->credit;
    if (!credit || (call->number != SYS_read && call->number != SYS_write))
        return false;
    bool covers = (size_t)call->arg[2] <= min_u64(credit, SMALL_TRANSFER);
    facts->credit = covers ? credit - call->arg[2] : 0;
    return covers;
}

/* A filter may forbid the calls that would tell. A terminal is nearly always among the first three.
 */
static enum fd_kind known_kind(int fd, const struct fd_record *record)
{
    if (record->facts.kind != FD_UNKNOWN)
        return record->facts.kind;
    return fd <= STDERR_FILENO ? FD_TERMINAL : FD_OTHER;
}

static ALWAYS_INLINE long transfer_call(struct g *g, const struct syscall *call,
                                        enum direction direction)
{
    int fd = (int)call->arg[0];
    struct fd_record *record = likely(!g->has_own_files) ? fd_record(fd) : NULL;
    enum fd_kind kind = !record              ? FD_OTHER
                        : sys_is_filtered(g) ? known_kind(fd, record)
                                             : fd_kind(fd, record);
    if (kind == FD_THREAD_NAME && call->number == SYS_write)
        return write_thread_name(g, call, record->facts.named_tid);
    if (kind == FD_NOWAIT && spend_credit(call, &record->facts))
        return direction == READING ? g_call(g, call) : sys_may_signal(g, call);
    struct transfer transfer = {
        .call = call, .direction = direction, .on_socket = kind == FD_SOCKET};
    if ((kind != FD_SOCKET && (kind != FD_NOWAIT || record->facts.refuses_nowait[direction])) ||
        !describe(&transfer) || sys_needs_original_calls(g) ||
        transfer.flags & (MSG_FASTOPEN | MSG_ZEROCOPY) ||
        (transfer.flags & MSG_WAITALL && transfer.flags & (MSG_PEEK | MSG_TRUNC)))
        return hand_off(g, call, kind, direction);

    transfer.whole = direction == WRITING || transfer.flags & MSG_WAITALL;
    uint32_t generation = load_relaxed(&record->generation);
    if (direction == READING && fd_defer(g, &record->facts.reads_to_defer) &&
        (load_relaxed(&record->generation) != generation || g_m(g)->is_pinned))
        return -ERESTARTNOINTR;
    uint32_t edges = load_acquire(&record->edges);
    long result = move_first(g, &transfer, fd);
    if (kind == FD_NOWAIT && result <= 0)
        record->facts.streak = 0;
    else if (kind == FD_NOWAIT && transfer.total <= SMALL_TRANSFER &&
             ++record->facts.streak >= STREAK_FOR_CREDIT)
        ask_for_credit(fd, &record->facts, direction, transfer.total);
    if (likely(result > 0 && (!transfer.whole || (size_t)result >= transfer.total)))
        return result;
    if (result > 0) {
        transfer.done = result;
        if (direction == READING && !is_stream(fd))
            return result;
        result = try_transfer(g, fd, &transfer);
    }
    if (result == -EAGAIN)
        result = finish_transfer(g, &transfer, record, edges);
    if (result == -EPIPE)
        signal_claim_from_m(g);
    if (transfer.done)
        return (long)transfer.done;
    bool refused =
        kind == FD_NOWAIT && (result == -EOPNOTSUPP || result == -ENOSYS || result == -EPERM);
    if (refused)
        record->facts.refuses_nowait[direction] = true;
    return refused || result == CANNOT_PARK || result == -ENOTSOCK
               ? hand_off(g, call, kind, direction)
               : result;
}

long sys_read(struct g *g, const struct syscall *call)
{
    return transfer_call(g, call, READING);
}

long sys_write(struct g *g, const struct syscall *call)
{
    return transfer_call(g, call, WRITING);
}
