/* A G in a system call: giving up its P, being interrupted, and getting a P back. */
#include "os/options.h"
#include "os/syscall.h"
#include "sched/sched.h"
#include "sched/trace.h"

#include <pthread.h>

#define SHORT_DISK_WAIT CYCLES_IN_MICROSECONDS(1000)

static NOINLINE bool cancellation_is_enabled(void)
{
    /* Both calls touch nothing but the calling thread's descriptor. */
    int state = PTHREAD_CANCEL_DISABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_setcancelstate(state, nullptr);
    return state == PTHREAD_CANCEL_ENABLE;
}

bool g_interrupted(struct g *g)
{
    /* The first load is of the flag that is set last, so a cancelling signal is seen with it. */
    bool cancelled = load_acquire(&g->cancel_requested);
    if (unlikely(load_acquire(&g->cpu.attention) & ATTEND_SIGNAL))
        return true;
    return unlikely(cancelled) && load_relaxed(&g->at_cancel_point) && cancellation_is_enabled();
}

static NOINLINE void hand_off_now(struct m *m, struct g *g)
{
    struct p *p = m->p;
    g_end_burst(g, m->burst_started = cpu_cycles());
    COUNT(m, handoffs);
    trace(m, TRACE_HANDOFF, g);
    m->p = nullptr;
    p_hand_off(m, p);
}

void g_enter_syscall(struct g *g, bool blocks)
{
    struct m *m = g_m(g);
    struct p *p = m->p;
    INVARIANT(g->status == G_RUNNING);
    m->old_p = p;
    g->status = G_SYSCALL;
    g->wait_reason = WAIT_SYSCALL;
    if (blocks) {
        hand_off_now(m, g);
        return;
    }
    g->stopped_at = m->burst_started = load_relaxed(&p->run_started);
    store_relaxed(&p->calls, load_relaxed(&p->calls) + 1);
    /* Publishes the P's state to whoever retakes it. The M's identity keeps this G from winning
     * back a P that has since entered another M's call. */
    store_release(&p->in_call, m);
}

static NOINLINE void find_another_p(struct m *m, struct g *g)
{
    if (m->p) /* it was retaken */
        g->slow_call = (int16_t)g->wait_object;
    m->p = nullptr;
    store_relaxed(&g->cpu_cycles, load_relaxed(&g->cpu_cycles) +
                                      m_charge_call(m, os_elapsed(m->burst_started, cpu_cycles())));
    store_relaxed(&g->grace, TIME_SLICE);
    g->wakes++;
    g->status = G_RUNNABLE;
    struct p *p = sched_take_idle_p(m->old_p);
    if (p) {
        m_acquire_p(m, p);
        m_install(m, g, cpu_cycles());
    } else {
        sched_enqueue_global(m, g, &sched.runnable);
        g_switch_to_scheduler(g);
    }
}

void g_exit_syscall(struct g *g)
{
    struct m *m = g_m(g), *expected = m;
    if (likely(m->p && atomic_compare_exchange_strong(&m->p->in_call, &expected, nullptr)))
        g->status = G_RUNNING;
    else
        find_another_p(m, g);
}

/* The result of a try that a kick ended which was no business of the program's. */
constexpr long TRY_AGAIN = INT64_MIN + 2;

static ALWAYS_INLINE long try_call(struct g *g, const struct syscall *call)
{
    struct m *m = g_m(g);
    /* Either g_interrupted sees the reason, or g_interrupt sees this call and kicks it. */
    m_enter_call(m, CALL_FOR_G);
    long result = g_interrupted(g) ? -ERESTARTNOINTR : cpu_blocking_syscall(call, &m->call_state);
    bool kicked = m_leave_call(m);
    if (unlikely(result == -ERESTARTNOINTR || result == -ERESTARTSYS ||
                 (result == -EINTR && kicked && call->number != SYS_close)) &&
        !g_interrupted(g))
        return TRY_AGAIN;
    return result;
}

static ALWAYS_INLINE long call_once(struct g *g, const struct syscall *call, bool blocks,
                                    call_wrapper *around)
{
    g_enter_syscall(g, blocks);
    long result = around ? around(g, call, try_call) : try_call(g, call);
    g_exit_syscall(g);
    return result;
}

/* A call that has lost its P is handed off at once from then on, while it keeps sleeping. That
 * costs two switches of kernel threads, so a short wait for a disk is left to relief Ps. */
static long call_that_was_slow(struct g *g, const struct syscall *call, call_wrapper *around)
{
    g_enter_syscall(g, true);
    struct m_usage before = m_usage_so_far();
    long result = around ? around(g, call, try_call) : try_call(g, call);
    struct m_usage after = m_usage_so_far();
    if (after.sleeps == before.sleeps ||
        (after.transfers != before.transfers &&
         os_elapsed(g_m(g)->burst_started, cpu_cycles()) < SHORT_DISK_WAIT))
        g->slow_call = -1;
    g_exit_syscall(g);
    return result;
}

static NOINLINE long call_until_settled(struct g *g, const struct syscall *call, bool blocks,
                                        call_wrapper *around)
{
    blocks |= unlikely(options.shuffle) && random_next(&g_m(g)->random) % 8 == 0;
    for (;;) {
        struct m *m = g_m(g);
        g->wait_object = (uintptr_t)call->number;
        long result = g->slow_call == call->number && !blocks ? call_that_was_slow(g, call, around)
                                                              : call_once(g, call, blocks, around);
        if (likely(result != TRY_AGAIN))
            return result;
        if (atomic_exchange(&m->evicted, false))
            g_park_until(g, WAIT_SYSCALL, g->wait_object, os_now() + MILLISECOND);
    }
}

long g_call_around(struct g *g, const struct syscall *call, bool blocks, call_wrapper *around)
{
    if (likely(!blocks && g->slow_call != call->number && !options.shuffle)) {
        g->wait_object = (uintptr_t)call->number;
        long result = call_once(g, call, false, around);
        if (likely(result != TRY_AGAIN))
            return result;
    }
    return call_until_settled(g, call, blocks, around);
}

long g_blocking_call(struct g *g, const struct syscall *call)
{
    return call_until_settled(g, call, true, nullptr);
}

FLATTEN long g_call(struct g *g, const struct syscall *call)
{
    return g_call_around(g, call, false, nullptr);
}
