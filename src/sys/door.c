/* The C side of the door: one system call, then whatever needs the G's attention. */
#include "signal/signal.h"
#include "sys/sys.h"

long sys_direct(struct g *, const struct syscall *call)
{
    return os_forward(call);
}

static NOINLINE void attend(struct g *g, long number)
{
    if (atomic_fetch_and(&g->cpu.attention, ~(uint32_t)ATTEND_PREEMPT) & ATTEND_PREEMPT) {
        uintptr_t tls = cpu_tls(); /* the program may have set one of its own for a while */
        g_preempt(g);
        cpu_set_tls(tls);
    }
    signal_deliver(g, number);
}

static ALWAYS_INLINE long dispatch(struct g *g, const struct syscall *call)
{
    long verdict;
    if (sys_is_filtered(g) && sys_filter_refuses(g, call, &verdict))
        return verdict;
    /* A call that the table does not know may change the thread. */
    syscall_handler *handler = sys_handler(call->number);
    return (likely(handler) ? handler : sys_pins)(g, call);
}

KEEP void door_syscall(struct cpu_thread *thread, struct cpu_frame *frame)
{
    struct g *g = g_of(thread);
    m_claim_frame(g_m(g), g, frame);
    struct syscall call = cpu_syscall_in(frame->regs);

    long number = call.number == NR_attend ? CALL_FROM_SHIM : call.number;
    long result = unlikely(call.number == NR_attend) ? call.arg[0] : dispatch(g, &call);
    if (likely(result != RESULT_IN_FRAME))
        cpu_set_result(frame->regs, result);
    else
        number = NO_CALL;

    if (unlikely(load_relaxed(&thread->attention) || sys_was_interrupted(result)))
        attend(g, number);
    m_return_frame(g_m(g), g);
    cpu_door_jump(thread, frame, cpu_door_leave);
}

KEEP void door_attend(struct cpu_thread *thread, struct cpu_frame *frame)
{
    struct g *g = g_of(thread);
    m_claim_frame(g_m(g), g, frame);
    attend(g, NO_CALL);
    m_return_frame(g_m(g), g);
}
