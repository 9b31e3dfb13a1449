/* A G in a system call: giving up its P, being interrupted, and getting a P back. */
#include "os/options.h"
#include "os/syscall.h"
#include "sched/sched.h"
#include "sched/trace.h"

#include <pthread.h>
#include <sys/resource.h>

/* A call that takes longer is watched the next time, to see whether it sleeps. */
#define SLOW_CALL CYCLES_IN_MICROSECONDS(30)

static NOINLINE bool cancellation_is_enabled(void)
{
    /* Both calls touch nothing but the calling thread's descriptor. */
    int state = PTHREAD_CANCEL_DISABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_setcancelstate(state, NULL);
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

void g_enter_syscall(struct g *g, bool blocks)
{
    struct m *m = g_m(g);
    struct p *p = m->p;
    INVARIANT(g->status == G_RUNNING);
    m->call_started = cpu_cycles();
    m->old_p = p;
    g->status = G_SYSCALL;
    g->wait_reason = WAIT_SYSCALL;
    if (blocks) {
        g_end_burst(g, m->call_started);
        COUNT(m, handoffs);
        trace(m, TRACE_HANDOFF, g);
        m->p = NULL;
        p_hand_off(m, p);
    } else {
        m->burst_started = load_relaxed(&p->run_started);
        g->stopped_at = m->call_started;
        store_relaxed(&p->call_started, m->call_started);
        /* Publishes the P's state to whoever retakes it. The M's identity keeps this G from
         * winning back a P that has since entered another M's call. */
        store_release(&p->in_call, m);
    }
}

static NOINLINE void find_another_p(struct m *m, struct g *g)
{
    uint64_t since = m->p ? m->burst_started : m->call_started;
    m->p = NULL;
    store_relaxed(&g->cpu_cycles,
                  load_relaxed(&g->cpu_cycles) + m_charge_call(m, os_elapsed(since, cpu_cycles())));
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
    if (likely(m->p && atomic_compare_exchange_strong(&m->p->in_call, &expected, NULL)))
        g->status = G_RUNNING;
    else
        find_another_p(m, g);
}

static long sleeps_so_far(void)
{
    struct rusage usage = {0};
    os_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* The result of a try that a kick ended which was no business of the program's. */
#define TRY_AGAIN (INT64_MIN + 2)

static long try_call(struct g *g, const struct syscall *call)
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

long g_call_around(struct g *g, const struct syscall *call, bool blocks, call_wrapper *around)
{
    g->wait_object = (uintptr_t)call->number;
    blocks |= unlikely(options.shuffle) && random_next(&g_m(g)->random) % 8 == 0;
    for (;;) {
        struct m *m = g_m(g);
        bool watched = g->slow_call == call->number && !blocks;
        long sleeps = unlikely(watched) ? sleeps_so_far() : 0;
        g_enter_syscall(g, blocks || (watched && g->slow_call_blocks));
        long result = around ? around(g, call, try_call) : try_call(g, call);
        if (unlikely(cpu_cycles() - m->call_started > SLOW_CALL) && !blocks) {
            g->slow_call = (int16_t)call->number;
            g->slow_call_blocks = watched && sleeps_so_far() != sleeps;
        } else if (unlikely(watched)) {
            g->slow_call = -1;
        }
        g_exit_syscall(g);
        if (likely(result != TRY_AGAIN))
            return result;
        if (atomic_exchange(&m->evicted, false))
            g_park_until(g, WAIT_SYSCALL, g->wait_object, os_now() + MILLISECOND);
    }
}

long g_blocking_call(struct g *g, const struct syscall *call)
{
    return g_call_around(g, call, true, NULL);
}

long g_call(struct g *g, const struct syscall *call)
{
    return g_call_around(g, call, false, NULL);
}
