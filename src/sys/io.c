/* Reading and writing. A call on a socket or a pipe is tried in a form that cannot
 * block, and the G parks between tries. O_NONBLOCK is never set: other processes share it. */
#include "sys/transfer.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Two Gs that talk through the kernel need no poller while both stay runnable. Once one has parked,
 * the other would find nothing after its turn, and park too; a second turn breaks that cycle. */
constexpr long DEFER_AGAIN = INT64_MIN + 3;

static NOINLINE long hand_off(struct g *g, const struct syscall *call, enum fd_kind kind,
                              enum direction direction)
{
    if (kind == FD_TERMINAL)
        return g->frame ? sys_terminal_call(g, call) : -ERESTARTNOINTR;
    if (direction == WRITING)
        return sys_may_signal(g, call);
    struct fd_record *record =
        kind == FD_NOWAIT ? fd_record_to_park(g, (int)call->arg[0]) : nullptr;
    if (record && record->facts.is_pipe)
        return fd_read_and_learn(g, call, record);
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
        result = transfer_try(g, fd_begin_try(&transfer->waiter), transfer);
        fd_end_try(&transfer->waiter, false);
    }
    return result;
}

static bool deserves_another_turn(const struct transfer *transfer, const struct fd_facts *facts)
{
    enum {
        HOPEFUL_WAITS = 8,
        WAITS_PER_TRY = 16
    };
    return transfer->deferrals == 1 && !transfer->offer && !transfer->waiter.is_linked &&
           (facts->waits_in_a_row < HOPEFUL_WAITS || facts->waits_in_a_row % WAITS_PER_TRY == 0);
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
    if (deserves_another_turn(transfer, &record->facts)) {
        transfer->deferrals++;
        return DEFER_AGAIN;
    }
    int fd = waiter->is_linked ? fd_begin_try(waiter) : waiter->fd;
    struct fd_mode mode = fd_mode(fd, fd_record_if_any(fd), transfer->direction);
    fd_end_try(waiter, false);
    if (mode.nonblocking)
        return transfer->is_untried ? transfer_try(g, fd, transfer) : -EAGAIN;
    if (!transfer->done && transfer_names_receiver(transfer))
        return CANNOT_PARK;
    if (reads) {
        record->facts.reads_to_defer = CALLS_TO_DEFER;
        record->facts.waits_in_a_row++;
    }
    if (transfer->offer)
        transfer->offer->found_empty = true;
    struct fd_wait wait = {.waiter = waiter,
                           .events = reads ? EPOLLIN : EPOLLOUT,
                           .edges = edges,
                           .deadline = deadline_after(mode.timeout),
                           .offer = transfer->offer,
                           .is_untried = transfer->is_untried};
    long result = fd_wait_and_retry(g, &wait, transfer_try, transfer);
    if (result == CANNOT_PARK && transfer->done && waiter->is_linked)
        result = finish_without_poller(g, transfer, (short)wait.events);
    return result;
}

/* A transfer in several steps holds the file: the rest must not go to whatever gets its number. */
static NOINLINE long transfer_in_steps(struct g *g, struct transfer *transfer,
                                       struct fd_record *record)
{
    struct fd_waiter *waiter = &transfer->waiter;
    if (!waiter->is_linked && !fd_hold(waiter, record, transfer->closes))
        return CANNOT_PARK;
    uint32_t edges = load_acquire(&record->edges);
    long result = transfer_try(g, fd_begin_try(waiter), transfer);
    fd_end_try(waiter, false);
    return result == -EAGAIN ? wait_and_transfer(g, transfer, record, edges) : result;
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
        transfer->deferrals += fd_defer(g, &record->facts.reads_to_defer);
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
    transfer->is_untried &= record->facts.served_at == edges + 1;
    bool is_held = transfer->direction == WRITING && transfer->on_socket &&
                   !record->facts.lines[WRITING] && reply_is_worth_holding(g);
    long result = transfer->is_untried ? -EAGAIN
                  : is_held            ? reply_send(g, transfer, record)
                                       : transfer_try_once(g, transfer, fd);
    if (is_held && result == -EAGAIN && load_relaxed(&record->closes) != transfer->closes)
        return -ERESTARTNOINTR;
    if (!transfer->on_socket)
        credit_earn(&record->facts, transfer, result);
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
    transfer->offer = offer_prepare(&offer, transfer->call, record) ? &offer : nullptr;
    uint8_t waits = record->facts.waits_in_a_row;
    long result;
    do {
        if (!(result = defer_read(g, transfer, record, edges)))
            result = transfer_by_parking(g, transfer, record);
    } while (result == DEFER_AGAIN);
    if (record->facts.waits_in_a_row == waits)
        record->facts.waits_in_a_row = 0;
    transfer->was_served = transfer->offer && offer.received;
    transfer->offer = nullptr;
    record->facts.served_at = transfer->was_served ? edges + 1 : 0;
    return result;
}

static ALWAYS_INLINE bool can_park(const struct g *g, struct transfer *transfer,
                                   const struct fd_record *record, enum fd_kind kind)
{
    transfer->on_socket = kind == FD_SOCKET;
    if ((kind != FD_SOCKET && kind != FD_NOWAIT) || !transfer_describe(transfer))
        return false;
    if (kind == FD_NOWAIT && unlikely(record->facts.refuses_nowait[transfer->direction])) {
        transfer->polls_first = transfer->direction == READING && record->facts.polls_truly &&
                                transfer->total < MAX_TRANSFER && !sys_is_filtered(g);
        if (!transfer->polls_first)
            return false;
    }
    transfer->whole = transfer->direction == WRITING || transfer->flags & MSG_WAITALL;
    return (!sys_needs_original_calls(g) || transfer->done) &&
           !(transfer->flags & (MSG_FASTOPEN | MSG_ZEROCOPY)) &&
           !(transfer->flags & MSG_WAITALL && transfer->flags & (MSG_PEEK | MSG_TRUNC));
}

static ALWAYS_INLINE long transfer_through_kernel(struct g *g, struct transfer *transfer,
                                                  struct fd_record *record, enum fd_kind kind)
{
    const struct syscall *call = transfer->call;
    bool reads = transfer->direction == READING;
    if (kind == FD_NOWAIT && credit_spend(call, &record->facts))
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
                                                    const struct fd_record *record,
                                                    enum direction direction)
{
    return (struct transfer){.call = call,
                             .direction = direction,
                             .waiter = {.g = g, .fd = (int)call->arg[0]},
                             .closes = record ? load_acquire(&record->closes) : 0};
}

long sys_read(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    struct fd_record *record = fd_record_for(g, fd);
    enum fd_kind kind = kind_for(g, fd, record);
    if (kind == FD_FILE)
        return g_call(g, call);
    struct transfer transfer = begin_transfer(g, call, record, READING);
    long result = transfer_through_kernel(g, &transfer, record, kind);
    if (result > 0 && kind == FD_SOCKET && !transfer.was_served)
        request_note(g, fd, record);
    if (result >= 0 && !transfer.was_served)
        signal_catch_up(g);
    return result;
}

static NOINLINE long write_to_line(struct g *g, const struct syscall *call,
                                   struct fd_record *record, enum fd_kind kind)
{
    struct transfer transfer = begin_transfer(g, call, record, WRITING);
    size_t size = min_u64(call->arg[2], MAX_TRANSFER);
    bool is_divisible =
        size >= LINE_DIVISIBLE_BYTES && (call->number == SYS_write || call->number == SYS_sendto);
    if (!is_divisible || fd_hold(&transfer.waiter, record, transfer.closes))
        transfer.done = line_give(g, call, record);
    if (likely(transfer.done && transfer.done == size)) {
        if (is_divisible)
            fd_leave(&transfer.waiter);
        return (long)size;
    }
    if (!transfer.waiter.is_linked && load_relaxed(&record->closes) != transfer.closes)
        return -ERESTARTNOINTR; /* other Gs have run meanwhile */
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
    if (kind == FD_FILE)
        return sys_may_signal(g, call);
    if (kind == FD_THREAD_NAME && call->number == SYS_write)
        return procfs_write_name(g, call, record->facts.named_tid);
    if (record && record->facts.lines[WRITING])
        return write_to_line(g, call, record, kind);
    struct transfer transfer = begin_transfer(g, call, record, WRITING);
    return transfer_through_kernel(g, &transfer, record, kind);
}
