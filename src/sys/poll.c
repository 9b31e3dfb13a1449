/* poll, select and epoll_wait. Each is made with no timeout; between such tries the G parks on
 * the descriptors. The result is therefore always the kernel's own. */
#include "signal/signal.h"
#include "sys/fd.h"

#include <poll.h>
#include <sys/select.h>

/* A call on more descriptors is handed off: the kernel waits on so many more cheaply. */
enum {
    MAX_WATCHED = 64
};

struct watch {
    size_t count;
    bool holds_file;
    struct pollfd *entries;
    long (*try_now)(const struct syscall *call, struct watch *watch);
};

static size_t join_all(struct g *g, const struct pollfd *entries, size_t count,
                       const uint32_t *edges, uint64_t since, struct fd_waiter *waiters)
{
    size_t joined = 0;
    for (; joined < count; joined++) {
        const struct pollfd *entry = &entries[joined];
        /* The flags of poll and epoll have the same values. */
        waiters[joined] = (struct fd_waiter){.g = g, .fd = entry->fd, .since = since};
        if (!fd_join(&waiters[joined], (uint16_t)entry->events, false, edges[joined]))
            break;
    }
    return joined;
}

static bool take_wake_ups(struct fd_waiter *waiters, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++)
        if (load_relaxed(&waiters[i].woken))
            any |= atomic_exchange(&waiters[i].woken, false);
    return any;
}

static long try_now(struct g *g, const struct syscall *call, struct watch *watch)
{
    struct presentation shown = signal_present(g);
    long result;
    do
        result = watch->try_now(call, watch);
    while (result == -EINTR); /* a kick */
    signal_withdraw(g, &shown);
    return result;
}

/* poll and select look their descriptors up anew each time, but epoll_wait holds on to its file. */
static long try_on_held_file(struct g *g, const struct syscall *call, struct watch *watch,
                             struct fd_waiter *waiter)
{
    struct syscall moved = *call;
    moved.arg[0] = fd_begin_try(waiter);
    long result = fd_must_hand_off(waiter) ? CANNOT_PARK : try_now(g, &moved, watch);
    fd_end_try(waiter, result > 0);
    return result;
}

/* A server's usual way to read: try, poll for that one descriptor, and read again. */
static bool follows_failed_read(struct g *g, const struct syscall *call, const struct watch *watch,
                                uint32_t edges)
{
    const struct fd_record *found_empty = g->found_empty;
    g->found_empty = nullptr;
    return found_empty && call->number == SYS_poll && call->arg[1] == 1 && watch->count == 1 &&
           !(watch->entries->events & ~(POLLIN | POLLPRI | POLLRDHUP)) &&
           found_empty == fd_record(watch->entries->fd) && g->found_empty_edges == edges &&
           !found_empty->has_had_exception;
}

/* Answers such a poll from the poller's own report, if that says plainly "readable". */
static long answer_from_edge(const struct syscall *call, const struct fd_waiter *waiter)
{
    short events = POLLIN;
    return (waiter->reported & ~EPOLLOUT) == EPOLLIN && waiter->events & EPOLLIN &&
           waiter->fd == ((struct pollfd *)call->arg[0])->fd &&
           user_copy(&((struct pollfd *)call->arg[0])->revents, &events, sizeof events);
}

static long watch_until(struct g *g, const struct syscall *call, struct watch *watch,
                        struct deadline deadline)
{
    size_t count = watch->count;
    uint32_t edges[count + 1];
    edges[0] = 0;
    if (!g->found_empty)
        fd_defer(g, &g->polls_to_defer);
    for (size_t i = 0; i < count; i++) {
        const struct fd_record *record = fd_record(watch->entries[i].fd);
        edges[i] = record ? load_acquire(&record->edges) : 0;
    }
    bool known_empty = follows_failed_read(g, call, watch, edges[0]);
    uint64_t since = known_empty ? cpu_cycles() : 0;
    long result = known_empty ? 0 : try_now(g, call, watch);
    if (result)
        return result;

    struct fd_waiter waiters[count + 1];
    size_t joined = join_all(g, watch->entries, count, edges, since, waiters);
    if (known_empty)
        fd_record(watch->entries->fd)->facts.reads_to_defer = CALLS_TO_DEFER;
    else if (count)
        g->polls_to_defer = CALLS_TO_DEFER;
    result = joined < count ? CANNOT_PARK : 0;
    for (bool in_time = true; !result && in_time;) {
        while (in_time && !result && !take_wake_ups(waiters, joined) && !signal_take_news(g)) {
            COUNT(g_m(g), polls);
            if (g_interrupted(g))
                result = -ERESTARTNOHAND;
            else
                in_time = deadline_park(g, WAIT_POLL, joined ? watch->entries->fd : -1, deadline);
        }
        if (!result && known_empty)
            result = answer_from_edge(call, waiters);
        if (!result)
            result = watch->holds_file ? try_on_held_file(g, call, watch, waiters)
                     : fd_may_park(g)  ? try_now(g, call, watch)
                                       : CANNOT_PARK;
        known_empty = false;
    }
    while (joined)
        fd_leave(&waiters[--joined]);
    return result;
}

/* How the calls differ. The mask is always taken out, since the G's is not the M's. */
struct variant {
    struct timeout_argument timeout;
    bool reports_remaining;
    int mask_index; /* 0 if there is none */
};

static long read_timeout(const struct syscall *call, const struct variant *variant, uint64_t *time)
{
    long argument = call->arg[variant->timeout.index];
    struct timeval value;
    *time = NEVER;
    if (variant->timeout.unit == TIMESPEC)
        return sys_read_timeout(argument, time);
    if (variant->timeout.unit == MILLISECONDS) {
        *time = (int)argument < 0 ? NEVER : (int)argument * MILLISECOND;
    } else if (argument) {
        if (!user_copy(&value, (void *)argument, sizeof value))
            return -EFAULT;
        if (value.tv_sec < 0 || value.tv_usec < 0)
            return -EINVAL;
        *time = time_add(time_from_timespec(&(struct timespec){value.tv_sec, 0}),
                         value.tv_usec * MICROSECOND);
    }
    return 0;
}

static void report_remaining(const struct syscall *call, const struct variant *variant,
                             struct deadline deadline)
{
    struct timespec left = time_to_timespec(deadline_remaining(deadline));
    if (variant->timeout.unit == TIMEVAL)
        left.tv_nsec /= 1000;
    user_copy((void *)call->arg[variant->timeout.index], &left, sizeof left);
}

static long borrow_mask(struct g *g, const struct syscall *call, int index)
{
    long mask[2] = {call->arg[index], index < 5 ? call->arg[index + 1] : 0};
    if (call->number == SYS_pselect6 && mask[0] && !user_copy(mask, (void *)mask[0], sizeof mask))
        return -EFAULT;
    return sys_borrow_mask(g, mask[0], mask[1]);
}

/* `watch` is nullptr if the call cannot park. */
static long wait_call(struct g *g, const struct syscall *call, const struct variant *variant,
                      struct watch *watch)
{
    struct syscall unmasked = *call;
    uint64_t timeout;
    long result = read_timeout(call, variant, &timeout);
    if (!result && variant->mask_index) {
        result = borrow_mask(g, call, variant->mask_index);
        unmasked.arg[variant->mask_index] = 0;
    }
    if (result)
        return result;

    struct deadline deadline = deadline_after(timeout);
    result = CANNOT_PARK;
    if (watch && fd_may_park(g))
        result = timeout ? watch_until(g, call, watch, deadline) : try_now(g, call, watch);
    if (result == CANNOT_PARK) {
        result = timeout ? sys_blocks_until(g, &unmasked, variant->timeout, deadline)
                         : g_call(g, &unmasked);
        /* A signal that the new mask lets in ends the call, and must not restart it. */
        if (result == -ERESTARTNOINTR && g->signals.has_saved_mask)
            result = -ERESTARTNOHAND;
    } else if (result > 0) {
        signal_catch_up(g);
    }
    if (variant->reports_remaining && timeout && timeout != NEVER)
        report_remaining(call, variant, deadline);
    if (!result && !timeout && g->signals.has_saved_mask && g_interrupted(g))
        result = -ERESTARTNOHAND;
    return sys_return_mask(g, result);
}

static long poll_now(const struct syscall *call, struct watch *)
{
    return os_call(SYS_poll, call->arg[0], call->arg[1], 0);
}

long sys_poll(struct g *g, const struct syscall *call)
{
    static const struct variant plain = {{2, MILLISECONDS}, false, 0},
                                masked = {{2, TIMESPEC}, true, 3};
    size_t count = (uint32_t)call->arg[1];
    struct pollfd entries[min_u64(count, MAX_WATCHED) + 1];
    struct watch watch = {.entries = entries, .try_now = poll_now};
    bool fits =
        count <= MAX_WATCHED && user_copy(entries, (void *)call->arg[0], count * sizeof *entries);
    for (size_t i = 0; fits && i < count; i++)
        if (entries[i].fd >= 0)
            entries[watch.count++] = entries[i];
    return wait_call(g, call, call->number == SYS_poll ? &plain : &masked, fits ? &watch : nullptr);
}

static void write_sets(const struct syscall *call, const struct watch *watch, bool cleared)
{
    for (const struct pollfd *entry = watch->entries; entry < watch->entries + watch->count;
         entry++) {
        int set = entry->events == POLLIN ? 0 : entry->events == POLLOUT ? 1 : 2;
        uint8_t *byte = (uint8_t *)call->arg[1 + set] + entry->fd / 8, value;
        if (user_load8(byte, &value))
            user_store8(byte, cleared ? 0 : value | 1 << entry->fd % 8);
    }
}

/* The kernel clears the sets when nothing is ready, but the call is not over. */
static long select_now(const struct syscall *call, struct watch *watch)
{
    struct timeval no_wait = {};
    long ready =
        os_call(SYS_select, call->arg[0], call->arg[1], call->arg[2], call->arg[3], &no_wait);
    if (!ready)
        write_sets(call, watch, false);
    return ready;
}

static bool collect_set(const uint64_t *set, int limit, short events, struct watch *watch)
{
    for (int base = 0; set && base < limit; base += 64) {
        uint64_t bits;
        if (!user_load64(set++, &bits))
            return false;
        for (; bits && base + __builtin_ctzll(bits) < limit; bits &= bits - 1) {
            if (watch->count == MAX_WATCHED)
                return false;
            watch->entries[watch->count++] =
                (struct pollfd){base + __builtin_ctzll(bits), events, 0};
        }
    }
    return true;
}

static bool collect_sets(const struct syscall *call, struct watch *watch)
{
    int limit = (int)call->arg[0];
    return limit <= FD_LIMIT && collect_set((uint64_t *)call->arg[1], limit, POLLIN, watch) &&
           collect_set((uint64_t *)call->arg[2], limit, POLLOUT, watch) &&
           collect_set((uint64_t *)call->arg[3], limit, POLLPRI, watch);
}

long sys_select(struct g *g, const struct syscall *call)
{
    static const struct variant plain = {{4, TIMEVAL}, true, 0}, masked = {{4, TIMESPEC}, true, 5};
    struct pollfd entries[MAX_WATCHED];
    struct watch watch = {.entries = entries, .try_now = select_now};
    bool fits = collect_sets(call, &watch);
    long ready =
        wait_call(g, call, call->number == SYS_select ? &plain : &masked, fits ? &watch : nullptr);
    if (!ready && fits)
        write_sets(call, &watch, true);
    return ready;
}

static long epoll_now(const struct syscall *call, struct watch *)
{
    return os_call(SYS_epoll_wait, call->arg[0], call->arg[1], call->arg[2], 0);
}

long sys_epoll_wait(struct g *g, const struct syscall *call)
{
    struct variant variant = {{3, call->number == SYS_epoll_pwait2 ? TIMESPEC : MILLISECONDS},
                              false,
                              call->number == SYS_epoll_wait ? 0 : 4};
    struct pollfd entry = {(int)call->arg[0], POLLIN, 0};
    struct watch watch = {.count = 1, .holds_file = true, .entries = &entry, .try_now = epoll_now};
    return wait_call(g, call, &variant, &watch);
}
