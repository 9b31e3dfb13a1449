/* Calls that wait in the kernel, on an M without a P. */
#include "sys/sys.h"

long sys_blocks(struct g *g, const struct syscall *call)
{
    long result = g_blocking_call(g, call);
    signal_catch_up(g);
    return result;
}

/* ---- With a timeout. A kick starts a call over, and that must not start its time over. ---- */

struct timed_call {
    struct syscall call;
    struct timeout_argument timeout;
    struct deadline deadline;
};

static long call_with_time_left(struct g *g, const struct syscall *call, call_maker *make)
{
    const struct timed_call *timed = CONTAINER_OF(call, struct timed_call, call);
    uint64_t left = deadline_remaining(timed->deadline);
    struct timespec value = time_to_timespec(time_add(left, MICROSECOND - 1));
    struct syscall real = *call;
    if (timed->timeout.unit == TIMEVAL)
        value.tv_nsec /= 1000;
    real.arg[timed->timeout.index] = timed->timeout.unit == MILLISECONDS
                                         ? (long)((left + MILLISECOND - 1) / MILLISECOND)
                                         : (long)&value;
    return make(g, &real);
}

long sys_blocks_until(struct g *g, const struct syscall *call, struct timeout_argument timeout,
                      struct deadline deadline)
{
    if (deadline.time == NEVER)
        return sys_blocks(g, call);
    struct timed_call timed = {*call, timeout, deadline};
    long result = g_call_around(g, &timed.call, true, call_with_time_left);
    signal_catch_up(g);
    return result;
}

long sys_blocks_for_span(struct g *g, const struct syscall *call, int index)
{
    uint64_t span;
    if (sys_read_timeout(call->arg[index], &span) != 0 || !span)
        return g_call(g, call);
    return sys_blocks_until(g, call, (struct timeout_argument){index, TIMESPEC},
                            deadline_after(span));
}

long sys_semtimedop(struct g *g, const struct syscall *call)
{
    return sys_blocks_for_span(g, call, 3);
}

long sys_io_getevents(struct g *g, const struct syscall *call)
{
    if (call->number == SYS_io_pgetevents)
        return sys_blocks_with_mask(g, call, 5, 2 * sizeof(uint64_t));
    return call->arg[1] ? sys_blocks_for_span(g, call, 4) : g_call(g, call);
}

/* ---- With a mask, which is the G's business and not the M's ---- */

long sys_blocks_with_mask(struct g *g, const struct syscall *call, int index, size_t record_bytes)
{
    struct syscall unmasked = *call;
    uint64_t record[3] = {};
    long error = 0;
    if (!record_bytes) {
        error = sys_borrow_mask(g, call->arg[index], call->arg[index + 1]);
        unmasked.arg[index] = 0;
    } else if (call->arg[index] && user_copy(record, (void *)call->arg[index], record_bytes)) {
        error = sys_borrow_mask(g, (long)record[0], (uint32_t)record[1]);
        record[0] = 0;
        unmasked.arg[index] = (long)record;
    }
    long result = error                               ? error
                  : call->number == SYS_io_pgetevents ? sys_blocks_for_span(g, &unmasked, 4)
                                                      : sys_blocks(g, &unmasked);
    return sys_return_mask(g, result == -ERESTARTNOINTR && g->signals.has_saved_mask ? -EINTR
                                                                                     : result);
}
