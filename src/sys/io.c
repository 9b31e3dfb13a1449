/* Reading and writing. A call on a socket or a pipe is tried in a form that cannot
 * block, and the G parks between tries. O_NONBLOCK is never set: other processes share it. */
#include "signal/signal.h"
#include "sys/line.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

struct transfer {
    const struct syscall *call;
    enum direction direction;
    bool on_socket;
    bool whole;                 /* a part is not enough */
    int flags;                  /* MSG_... */
    const struct iovec *vector; /* the program's, or `single` */
    size_t count, total, done;
    struct iovec single;
    struct fd_waiter waiter;
    uint32_t closes;     /* the record's count from before the first step */
    struct offer *offer; /* for a read from a line */
    bool is_untried, was_served;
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

static long hand_off(struct g *g, const struct syscall *call, enum fd_kind kind,
                     enum direction direction)
{
    if (kind == FD_TERMINAL)
        return g->frame ? sys_terminal_call(g, call) : -ERESTARTNOINTR;
    if (direction == WRITING)
        return sys_may_signal(g, call);
    return kind == FD_SOCKET || kind == FD_NOWAIT ? g_blocking_call(g, call) : g_call(g, call);
}

static bool may_wait(const struct transfer *transfer)
{
    return !(transfer->flags & (MSG_DONTWAIT | MSG_ERRQUEUE)) &&
           !(transfer->direction == READING && transfer->flags & MSG_OOB);
}

/* With no room in the poller, a transfer that has begun must still be finished. */
static long finish_without_poller(struct g *g, struct transfer *transfer, short events)
{
    long result = -EAGAIN;
    while (result == -EAGAIN) {
        struct pollfd entry = {transfer->waiter.fd, events, 0};
        if (sys_is_filtered(g) ||
            g_blocking_call(g, &(struct syscall){SYS_poll, {(long)&entry, 1, -1}}) < 0)
            break;
        result = try_transfer(g, fd_begin_try(&transfer->waiter), transfer);
        fd_end_try(&transfer->waiter, false);
    }
    return result;
}

/* After a try that would have blocked. Returns CANNOT_PARK if the call is to be handed off. */
static NOINLINE long wait_and_transfer(struct g *g, struct transfer *transfer,
                                       struct fd_record *record, uint32_t edges)
{
    struct fd_waiter *waiter = &transfer->waiter;
    bool reads = transfer->direction == READING;
    if (reads && !(transfer->flags & (MSG_ERRQUEUE | MSG_OOB))) {
        g->found_empty = record;
        g->found_empty_edges = edges;
    }
    if (!may_wait(transfer))
        return -EAGAIN;
    int fd = waiter->is_linked ? fd_begin_try(waiter) : waiter->fd;
    struct fd_mode mode = fd_mode(fd, fd_record_if_any(fd), transfer->direction);
    fd_end_try(waiter, false);
    if (mode.nonblocking)
        return transfer->is_untried ? try_transfer(g, fd, transfer) : -EAGAIN;
    if (!transfer->done && names_receiver(transfer->call))
        return CANNOT_PARK;
    if (reads)
        record->facts.reads_to_defer = CALLS_TO_DEFER;
    if (transfer->offer)
        transfer->offer->found_empty = true;
    struct fd_wait wait = {waiter,          reads ? EPOLLIN : EPOLLOUT,
                           edges,           deadline_after(mode.timeout),
                           transfer->offer, transfer->is_untried};
    long result = fd_wait_and_retry(g, &wait, try_transfer, transfer);
    if (result == CANNOT_PARK && transfer->done && waiter->is_linked)
        result = finish_without_poller(g, transfer, (short)wait.events);
    return result == -ERESTARTSYS && mode.timeout != NEVER ? -ERESTARTNOHAND : result;
}

/* A transfer in several steps holds the file: the rest must not go to whatever gets its number. */
static NOINLINE long transfer_in_steps(struct g *g, struct transfer *transfer,
                                       struct fd_record *record)
{
    struct fd_waiter *waiter = &transfer->waiter;
    if (!waiter->is_linked) {
        fd_hold(waiter, record);
        if (transfer->done && (record->closes != transfer->closes || record->closing))
            return 0;
    }
    uint32_t edges = load_acquire(&record->edges);
    long result = try_transfer(g, fd_begin_try(waiter), transfer);
    fd_end_try(waiter, false);
    return result == -EAGAIN ? wait_and_transfer(g, transfer, record, edges) : result;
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

static void earn_credit(int fd, struct fd_facts *facts, const struct transfer *transfer,
                        long result)
{
    if (result <= 0)
        facts->streak = 0;
    else if (transfer->total <= SMALL_TRANSFER && ++facts->streak >= STREAK_FOR_CREDIT)
        ask_for_credit(fd, facts, transfer->direction, transfer->total);
}

/* A filter may forbid the calls that would tell. A terminal is mostly among the first three. */
static ALWAYS_INLINE enum fd_kind kind_for(const struct g *g, int fd, struct fd_record *record)
{
    if (likely(record && record->facts.kind != FD_UNKNOWN))
        return record->facts.kind;
    if (record && !sys_is_filtered(g))
        return fd_learn_kind(fd, record);
    return fd <= STDERR_FILENO ? FD_TERMINAL : FD_OTHER;
}

/* Lets other Gs run before a read that would probably find nothing. Returns the result of the read
 * if a writer has served it or it must start over, and otherwise 0. */
static ALWAYS_INLINE long defer_read(struct g *g, struct transfer *transfer,
                                     struct fd_record *record, uint32_t edges)
{
    struct offer *offer = transfer->offer;
    transfer->is_untried = offer && record->facts.served_at == edges + 1;
    /* Parking on a private line takes no system call either. */
    if (transfer->is_untried ? fd_is_private(record) || runq_is_empty(&g_m(g)->p->runq)
                             : !record->facts.reads_to_defer)
        return 0;
    uint32_t generation = load_relaxed(&record->generation);
    if (offer)
        offer_post(g, offer);
    if (transfer->is_untried)
        g_yield(g);
    else
        fd_defer(g, &record->facts.reads_to_defer);
    if (offer && offer_withdraw(offer))
        return (long)offer->received;
    return load_relaxed(&record->generation) != generation || g_m(g)->is_pinned ? -ERESTARTNOINTR
                                                                                : 0;
}

/* For a transfer that one call of the kernel's will most likely complete. */
static ALWAYS_INLINE long transfer_at_once(struct g *g, struct transfer *transfer,
                                           struct fd_record *record)
{
    int fd = (int)transfer->call->arg[0];
    uint32_t edges = load_acquire(&record->edges);
    transfer->closes = load_relaxed(&record->closes);
    transfer->is_untried &= record->facts.served_at == edges + 1;
    long result = transfer->is_untried ? -EAGAIN : move_first(g, transfer, fd);
    if (!transfer->on_socket)
        earn_credit(fd, &record->facts, transfer, result);
    if (result == -EAGAIN)
        return wait_and_transfer(g, transfer, record, edges);
    if (likely(result <= 0 || !transfer->whole || (size_t)result >= transfer->total))
        return result;
    transfer->done = result;
    return transfer_in_steps(g, transfer, record);
}

/* Returns CANNOT_PARK if the call is to be handed off. */
static ALWAYS_INLINE long transfer_by_parking(struct g *g, struct transfer *transfer,
                                              struct fd_record *record)
{
    bool takes_steps =
        transfer->whole && (transfer->direction == READING || transfer->total > PIPE_BUF);
    long result = takes_steps ? transfer_in_steps(g, transfer, record)
                              : transfer_at_once(g, transfer, record);
    if (unlikely(result == -EPIPE))
        signal_claim_from_m(g);
    if (transfer->done)
        return (long)transfer->done;
    if (!transfer->on_socket && (result == -EOPNOTSUPP || result == -ENOSYS || result == -EPERM)) {
        record->facts.refuses_nowait[transfer->direction] = true;
        return CANNOT_PARK;
    }
    return result == -ENOTSOCK ? CANNOT_PARK : result;
}

static ALWAYS_INLINE long read_by_parking(struct g *g, struct transfer *transfer,
                                          struct fd_record *record)
{
    struct offer offer;
    uint32_t edges = load_acquire(&record->edges);
    transfer->offer = offer_prepare(&offer, transfer->call, record) ? &offer : NULL;
    long result = defer_read(g, transfer, record, edges);
    if (!result)
        result = transfer_by_parking(g, transfer, record);
    transfer->was_served = transfer->offer && offer.received;
    transfer->offer = NULL;
    record->facts.served_at = transfer->was_served ? edges + 1 : 0;
    return result;
}

static ALWAYS_INLINE bool can_park(const struct g *g, struct transfer *transfer,
                                   const struct fd_record *record, enum fd_kind kind)
{
    transfer->on_socket = kind == FD_SOCKET;
    if ((kind != FD_SOCKET &&
         (kind != FD_NOWAIT || record->facts.refuses_nowait[transfer->direction])) ||
        !describe(transfer))
        return false;
    transfer->whole = transfer->direction == WRITING || transfer->flags & MSG_WAITALL;
    return !sys_needs_original_calls(g) && !(transfer->flags & (MSG_FASTOPEN | MSG_ZEROCOPY)) &&
           !(transfer->flags & MSG_WAITALL && transfer->flags & (MSG_PEEK | MSG_TRUNC));
}

static ALWAYS_INLINE long transfer_through_kernel(struct g *g, struct transfer *transfer,
                                                  struct fd_record *record, enum fd_kind kind)
{
    const struct syscall *call = transfer->call;
    bool reads = transfer->direction == READING;
    if (kind == FD_NOWAIT && spend_credit(call, &record->facts))
        return reads ? g_call(g, call) : sys_may_signal(g, call);
    long result = !can_park(g, transfer, record, kind) ? CANNOT_PARK
                  : reads                              ? read_by_parking(g, transfer, record)
                                                       : transfer_by_parking(g, transfer, record);
    if (unlikely(transfer->waiter.is_linked))
        fd_leave(&transfer->waiter);
    if (likely(result != CANNOT_PARK))
        return result;
    return transfer->done ? (long)transfer->done : hand_off(g, call, kind, transfer->direction);
}

static ALWAYS_INLINE struct transfer begin_transfer(struct g *g, const struct syscall *call,
                                                    enum direction direction)
{
    return (struct transfer){
        .call = call, .direction = direction, .waiter = {.g = g, .fd = (int)call->arg[0]}};
}

long sys_read(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    struct fd_record *record = fd_record_for(g, fd);
    enum fd_kind kind = kind_for(g, fd, record);
    if (kind == FD_FILE)
        return g_call(g, call);
    struct transfer transfer = begin_transfer(g, call, READING);
    long result = transfer_through_kernel(g, &transfer, record, kind);
    if (result >= 0 && !transfer.was_served)
        signal_catch_up(g);
    return result;
}

static NOINLINE long write_to_line(struct g *g, const struct syscall *call,
                                   struct fd_record *record, enum fd_kind kind)
{
    struct transfer transfer = begin_transfer(g, call, WRITING);
    uint32_t closes = load_relaxed(&record->closes);
    if ((size_t)call->arg[2] >= LINE_DIVISIBLE_BYTES && !takes_vector(call->number))
        fd_hold(&transfer.waiter, record);
    transfer.done = line_give(g, call, record);
    bool is_over = transfer.done
                       ? transfer.done == min_u64(call->arg[2], MAX_TRANSFER)
                       : load_relaxed(&record->closes) != closes && !transfer.waiter.is_linked;
    if (likely(is_over)) {
        if (transfer.waiter.is_linked)
            fd_leave(&transfer.waiter);
        return transfer.done ? (long)transfer.done : -ERESTARTNOINTR;
    }
    record->writes_begun++;
    long result = transfer_through_kernel(g, &transfer, record, kind);
    record->writes_ended++;
    return result;
}

long sys_write(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    struct fd_record *record = fd_record_for(g, fd);
    enum fd_kind kind = kind_for(g, fd, record);
    if (kind == FD_THREAD_NAME && call->number == SYS_write)
        return write_thread_name(g, call, record->facts.named_tid);
    if (record && record->facts.lines[WRITING])
        return write_to_line(g, call, record, kind);
    struct transfer transfer = begin_transfer(g, call, WRITING);
    return transfer_through_kernel(g, &transfer, record, kind);
}
