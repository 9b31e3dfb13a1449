#include "signal/signal.h"
#include "sys/line.h"

static enum wait_result await_edge(struct g *g, const struct fd_wait *wait)
{
    const struct fd_waiter *waiter = wait->waiter;
    while (!load_acquire(&waiter->woken) && !signal_take_news(g) &&
           (!wait->offer || waiter_is_queued(&wait->offer->waiter))) {
        if (g_interrupted(g))
            return WAIT_INTERRUPTED;
        COUNT(g_m(g), polls);
        if (!deadline_park(g, wait->events & EPOLLOUT ? WAIT_WRITE : WAIT_READ, waiter->fd,
                           wait->deadline))
            return WAIT_TIMED_OUT;
    }
    return WAIT_DONE;
}

long fd_wait_and_retry(struct g *g, const struct fd_wait *wait, fd_attempt *attempt, void *context)
{
    struct fd_waiter *waiter = wait->waiter;
    bool was_holding = waiter->is_linked;
    if (!fd_join(waiter, wait->events, true, wait->edges))
        return CANNOT_PARK;
    long result = -EAGAIN;
    enum wait_result end = WAIT_DONE;
    while (result == -EAGAIN && end == WAIT_DONE) {
        if (wait->offer)
            offer_post(g, wait->offer);
        end = await_edge(g, wait);
        if (wait->offer && offer_withdraw(wait->offer)) {
            result = (long)wait->offer->received;
        } else if (end != WAIT_INTERRUPTED || (wait->is_untried && !g->cancel_requested)) {
            /* A wait that ends otherwise has one more try: the poller may be behind. */
            int fd = fd_begin_try(waiter);
            result = !fd_must_hand_off(waiter) ? attempt(g, fd, context) : CANNOT_PARK;
            fd_end_try(waiter, result != -EAGAIN);
        }
    }
    if (!was_holding)
        fd_leave(waiter);
    if (result != -ERESTARTSYS && (result != -EAGAIN || end != WAIT_INTERRUPTED))
        return result;
    /* As in the kernel, SA_RESTART does not apply to a socket with a timeout. */
    return wait->deadline.time == NEVER ? -ERESTARTSYS : -ERESTARTNOHAND;
}

long fd_wait_to_read(struct g *g, int fd, uint32_t edges, uint64_t timeout, fd_attempt *attempt,
                     void *context)
{
    fd_record(fd)->facts.reads_to_defer = CALLS_TO_DEFER;
    struct fd_waiter waiter = {.g = g, .fd = fd};
    struct fd_wait wait = {
        .waiter = &waiter, .events = EPOLLIN, .edges = edges, .deadline = deadline_after(timeout)};
    return fd_wait_and_retry(g, &wait, attempt, context);
}
