#include "signal/signal.h"
#include "sys/fd.h"

long fd_wait_and_retry(struct g *g, const struct fd_wait *wait, fd_attempt *attempt, void *context)
{
    struct fd_waiter waiter = {.g = g, .fd = wait->fd, .events = wait->events, .exclusive = true};
    enum wait_reason reason = wait->events & EPOLLOUT ? WAIT_WRITE : WAIT_READ;
    if (!fd_join(&waiter, wait->edges))
        return CANNOT_PARK;
    long result = -EAGAIN;
    for (bool in_time = true; result == -EAGAIN && in_time;) {
        while (in_time && !load_acquire(&waiter.woken) && !signal_take_news(g)) {
            if (g_interrupted(g)) {
                fd_leave(&waiter);
                return -ERESTARTSYS;
            }
            COUNT(g_m(g), polls);
            in_time = deadline_park(g, reason, wait->fd, wait->deadline);
        }
        /* At the deadline there is one more try: the poller may be behind. */
        result = attempt(g, fd_begin_try(&waiter), context);
        fd_end_try(&waiter);
    }
    fd_leave(&waiter);
    return result;
}
