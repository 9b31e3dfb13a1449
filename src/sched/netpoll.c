#include "sched/netpoll.h"

#include "os/files.h"
#include "os/memory.h"
#include "os/syscall.h"

#include <fcntl.h>

enum {
    SIGNALS_TOKEN = -1
};
/* A try that lasts longer is blocked in the kernel, and so holds the open file by itself. */
constexpr uint64_t LONGEST_TRY = 20 * MILLISECOND;

static RUN_STATE struct {
    struct lock lock; /* for adding a chunk */
    _Atomic(struct fd_record *) *chunks;
    _Atomic int limit;
    _Atomic bool has_had_duplicates, has_stopped_parking;
} table;

/* A file stays in the poller while it is open anywhere, so its events also tell which of the files
 * that have had the number it is. */
static uint64_t token_for(int fd, const struct fd_record *record)
{
    return (uint64_t)load_relaxed(&record->closes) << 32 | (uint32_t)fd;
}

static long control(int operation, int fd, uint32_t events, uint64_t token)
{
    struct epoll_event event = {events | EPOLLET, {.u64 = token}};
    return os_call(SYS_epoll_ctl, os_own_fds[OWN_POLLER], operation, fd, &event);
}

bool netpoll_init(void)
{
    /* With signals among the events, a handler runs before the data that was sent after them. */
    return (table.chunks = os_allocate(FD_LIMIT / FD_CHUNK * sizeof *table.chunks)) &&
           os_own(OWN_POLLER, os_call(SYS_epoll_create1, O_CLOEXEC)) &&
           control(EPOLL_CTL_ADD, os_own_fds[OWN_SIGNALS], EPOLLIN, (uint32_t)SIGNALS_TOKEN) == 0;
}

struct fd_record *fd_record_if_any(int fd)
{
    struct fd_record *chunk =
        (unsigned)fd < FD_LIMIT ? load_acquire(&table.chunks[fd / FD_CHUNK]) : nullptr;
    return chunk ? &chunk[fd % FD_CHUNK] : nullptr;
}

static NOINLINE void add_chunk(int index)
{
    lock_take(&table.lock, RANK_POOL);
    if (!table.chunks[index]) {
        table.chunks[index] = os_allocate(FD_CHUNK * sizeof(struct fd_record));
        table.limit = (int)max_u64(table.limit, (index + 1U) * FD_CHUNK);
    }
    lock_drop(&table.lock, RANK_POOL);
}

struct fd_record *fd_record(int fd)
{
    struct fd_record *record = fd_record_if_any(fd);
    if (likely(record) || (unsigned)fd >= FD_LIMIT)
        return record;
    add_chunk(fd / FD_CHUNK);
    return fd_record_if_any(fd);
}

int fd_record_limit(void)
{
    return table.limit;
}

/* ---- Waiters ---- */

static void link_waiter(struct fd_record *record, struct fd_waiter *waiter)
{
    waiter->is_linked = true;
    waiter->previous = waiter->exclusive ? record->last : nullptr;
    waiter->next = waiter->exclusive ? nullptr : record->first;
    *(waiter->previous ? &waiter->previous->next : &record->first) = waiter;
    *(waiter->next ? &waiter->next->previous : &record->last) = waiter;
}

static void unlink_waiter(struct fd_record *record, const struct fd_waiter *waiter)
{
    *(waiter->previous ? &waiter->previous->next : &record->first) = waiter->next;
    *(waiter->next ? &waiter->next->previous : &record->last) = waiter->previous;
}

static void wake(struct m *m, struct fd_waiter *waiter)
{
    if (!load_relaxed(&waiter->woken)) {
        store_release(&waiter->woken, true);
        g_ready(m, waiter->g, false);
    }
}

static void wake_for(struct m *m, struct fd_waiter *waiter, uint32_t events)
{
    bool broken = events & (EPOLLERR | EPOLLHUP);
    for (; waiter && events; waiter = waiter->next) {
        if (broken || waiter->events & events) {
            wake(m, waiter);
            if (waiter->exclusive && !broken)
                events &= ~waiter->events;
        }
    }
}

/* Asks only for the events that somebody has wanted: each edge costs the other side time. */
static bool register_events(struct fd_record *record, int fd, uint32_t events)
{
    if (likely(!(events & ~record->registered)))
        return true;
    events |= record->registered;
    uint64_t token = token_for(fd, record);
    long result = control(record->registered ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, events, token);
    if (result == -EEXIST || result == -ENOENT)
        result = control(result == -EEXIST ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, events, token);
    if (result == 0)
        record->registered = events;
    if (!sched.polls)
        sched.polls = true;
    return result == 0;
}

static struct fd_record *lock_record_of(const struct fd_waiter *waiter)
{
    for (;;) {
        int fd = load_acquire(&waiter->fd);
        struct fd_record *record = fd_record_if_any(fd);
        lock_take(&record->lock, RANK_FD);
        if (likely(load_relaxed(&waiter->fd) == fd))
            return record;
        lock_drop(&record->lock, RANK_FD);
    }
}

bool fd_hold(struct fd_waiter *waiter, struct fd_record *record, uint32_t closes)
{
    lock_take(&record->lock, RANK_FD);
    if (load_relaxed(&record->closes) == closes && !record->closing)
        link_waiter(record, waiter);
    lock_drop(&record->lock, RANK_FD);
    return waiter->is_linked;
}

bool fd_join(struct fd_waiter *waiter, uint32_t events, bool exclusive, uint32_t edges_before)
{
    if (!fd_record(waiter->fd))
        return false;
    struct fd_record *record = lock_record_of(waiter);
    if (unlikely(record->closing))
        record->registered = 0;
    bool joined = netpoll_parks() && register_events(record, waiter->fd, events | EPOLLHUP);
    if (joined) {
        if (waiter->is_linked)
            unlink_waiter(record, waiter);
        waiter->events = events;
        waiter->exclusive = exclusive;
        link_waiter(record, waiter);
        store_relaxed(&waiter->woken,
                      load_relaxed(&record->edges) != edges_before || waiter->was_moved);
    }
    lock_drop(&record->lock, RANK_FD);
    return joined;
}

static void forget(struct fd_record *record)
{
    record->registered = 0;
    record->has_had_exception = false;
    record->facts = (struct fd_facts){};
    store_relaxed(&record->closes, load_relaxed(&record->closes) + 1);
    store_relaxed(&record->generation, load_relaxed(&record->generation) + 1);
    store_relaxed(&record->edges, load_relaxed(&record->edges) + 1);
}

int fd_begin_try(struct fd_waiter *waiter)
{
    struct fd_record *record = lock_record_of(waiter);
    int fd = load_relaxed(&waiter->fd);
    store_relaxed(&waiter->woken, false);
    store_relaxed(&waiter->trying, true);
    lock_drop(&record->lock, RANK_FD);
    return fd;
}

void fd_leave(struct fd_waiter *waiter)
{
    struct fd_record *record = lock_record_of(waiter);
    unlink_waiter(record, waiter);
    waiter->is_linked = false;
    if (waiter->exclusive && (waiter->has_taken || load_relaxed(&waiter->woken)) &&
        !(waiter->previous && waiter->previous->exclusive &&
          waiter->previous->events == waiter->events))
        wake_for(g_m(waiter->g), waiter->next, waiter->events);
    if (unlikely(record->is_duplicate) && !record->first) {
        control(EPOLL_CTL_DEL, waiter->fd, 0, 0);
        record->is_duplicate = false;
        forget(record);
        os_call(SYS_close, waiter->fd);
    }
    lock_drop(&record->lock, RANK_FD);
}

/* ---- Closing ---- */

/* Moves the waiters to a duplicate. Returns false if none can be had. */
static NOINLINE bool move_waiters(int fd, struct fd_record *record)
{
    int duplicate = os_duplicate_high(fd);
    if (duplicate < 0)
        duplicate = os_duplicate_past_limit(fd);
    struct fd_record *home = fd_record(duplicate);
    table.has_had_duplicates = true;
    if (!home) {
        if (duplicate >= 0)
            os_call(SYS_close, duplicate);
        return false;
    }
    lock_take(&home->lock, RANK_FD_SECOND);
    home->is_duplicate = true;
    home->registered = 0;
    register_events(home, duplicate, record->registered);
    control(EPOLL_CTL_DEL, fd, 0, 0);
    uint64_t give_up_at = os_now() + LONGEST_TRY;
    for (struct fd_waiter *waiter; (waiter = record->first);) {
        for (unsigned round = 0; load_acquire(&waiter->trying) && os_now() < give_up_at; round++)
            os_back_off(round);
        unlink_waiter(record, waiter);
        link_waiter(home, waiter);
        waiter->was_moved = true;
        store_release(&waiter->fd, duplicate);
    }
    lock_drop(&home->lock, RANK_FD_SECOND);
    return true;
}

bool fd_begin_close(int fd, struct fd_record *record, bool may_wait)
{
    lock_take(&record->lock, RANK_FD);
    bool is_free = likely(!record->first) || move_waiters(fd, record);
    if (is_free) {
        record->is_duplicate = false;
        record->closing++;
        forget(record);
    } else if (may_wait) {
        record->is_duplicate = true;
        os_call(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
    }
    lock_drop(&record->lock, RANK_FD);
    return is_free;
}

void fd_end_close(struct m *m, struct fd_record *record)
{
    /* Whoever joined meanwhile may have registered either file, and has to start over. */
    lock_take(&record->lock, RANK_FD);
    record->closing--;
    forget(record);
    for (struct fd_waiter *waiter = record->first; waiter; waiter = waiter->next) {
        register_events(record, waiter->fd, waiter->events | EPOLLHUP);
        wake(m, waiter);
    }
    lock_drop(&record->lock, RANK_FD);
}

bool netpoll_parks(void)
{
    return likely(!load_relaxed(&table.has_stopped_parking));
}

void netpoll_stop_parking(struct m *m)
{
    table.has_stopped_parking = true;
    for (int fd = 0; fd < table.limit; fd++) {
        struct fd_record *record = fd_record_if_any(fd);
        if (!record)
            continue;
        lock_take(&record->lock, RANK_FD);
        /* Those that cannot be moved are woken, to make their calls in the kernel. */
        if (record->first && !record->is_duplicate && !move_waiters(fd, record))
            wake_for(m, record->first, EPOLLERR);
        lock_drop(&record->lock, RANK_FD);
    }
}

void fd_close_duplicates(void)
{
    for (int fd = 0; table.has_had_duplicates && fd < table.limit; fd++) {
        const struct fd_record *record = fd_record_if_any(fd);
        if (record && record->is_duplicate)
            os_call(SYS_close, fd);
    }
}

/* ---- Polling ---- */

void netpoll_deliver(struct m *m, int count, uint64_t since)
{
    if (count <= 0)
        return;
    solo_intrude(m);
    for (int i = 0; i < count; i++)
        if (unlikely(m->events[i].data.fd == SIGNALS_TOKEN))
            sched.hooks->route_signals(m);
    for (int i = 0; i < count; i++) {
        struct fd_record *record = fd_record_if_any(m->events[i].data.fd);
        if (!record)
            continue;
        lock_take(&record->lock, RANK_FD);
        store_relaxed(&record->edges, load_relaxed(&record->edges) + 1);
        record->has_had_exception |= (m->events[i].events & ~(EPOLLIN | EPOLLOUT)) != 0;
        if (record->first && record->first->since && record->first->since < since &&
            m->events[i].data.u64 == token_for(m->events[i].data.fd, record))
            record->first->reported = m->events[i].events;
        wake_for(m, record->first, m->events[i].events);
        lock_drop(&record->lock, RANK_FD);
    }
    solo_withdraw(m);
}

void netpoll(struct m *m)
{
    if (!load_relaxed(&sched.polls))
        return;
    uint64_t since = cpu_cycles();
    long count =
        os_call(SYS_epoll_wait, load_relaxed(&os_own_fds[OWN_POLLER]), m->events, M_POLL_EVENTS);
    netpoll_deliver(m, (int)count, since);
}

int netpoll_sleep(struct m *m, uint64_t deadline)
{
    struct timespec timeout;
    struct syscall call = {SYS_epoll_pwait2,
                           {os_own_fds[OWN_POLLER], (long)m->events, M_POLL_EVENTS,
                            (long)os_timeout(deadline, &timeout)}};
    long count = m_sleep_in_call(m, &call);
    return count > 0 ? (int)count : 0;
}
