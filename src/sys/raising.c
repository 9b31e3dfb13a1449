/* Calls in which the kernel may raise a signal: writes, and calls on a terminal. */
#include "sys/fd.h"

/* The signals that a call raises go to the M that makes it, which the G may leave on its way
 * back. So they are dealt with right around the call. */
static ALWAYS_INLINE long call_and_claim_signal(struct g *g, const struct syscall *call,
                                                call_maker *make)
{
    long result = make(g, call);
    /* A write to a pipe that loses its reader half-way both returns a count and signals. */
    bool is_short = result > 0 && call->number == SYS_write && result < call->arg[2];
    if (result == -EPIPE || result == -EFBIG || is_short)
        signal_claim_from_m(g);
    return result;
}

FLATTEN long sys_may_signal(struct g *g, const struct syscall *call)
{
    if (unlikely(call->number == SYS_sendmsg || call->number == SYS_sendmmsg))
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
