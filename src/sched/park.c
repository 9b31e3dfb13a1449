/* How a G leaves its M and comes back.
 *
 * A G that parks picks its successor and switches straight to it; the scheduler stack is used
 * only when there is none. So a G can be woken, and taken by another M, before its registers are
 * saved. That M waits for `on_cpu` to clear, but only on its scheduler stack: two Gs that waited
 * for each other would wait for ever. */
#include "os/options.h"
#include "os/syscall.h"
#include "sched/sched.h"
#include "sched/trace.h"

#define GUESSED_BURST CYCLES_IN_MICROSECONDS(0.04)
#define BRIEF_BURST CYCLES_IN_MICROSECONDS(1)
#define CACHES_STAY_WARM CYCLES_IN_MICROSECONDS(20000)
#define TENURE CYCLES_IN_MICROSECONDS(150)
#define SURPRISE CYCLES_IN_MICROSECONDS(30)

static NOINLINE void enqueue_unusually(struct m *m, struct g *g)
{
    struct m *pinned_m = g->pinned_m;
    struct p *idle = pinned_m ? sched_take_idle_p(nullptr) : nullptr;
    uint32_t choice = options.shuffle ? random_next(&m->random) % 4 : 1;
    if (idle) {
        pinned_m->next_p = idle;
        m_wake(pinned_m);
    } else if (!m->p || choice == 0) {
        sched_enqueue_global(m, g, &sched.runnable);
    } else if (choice == 1 || (g = runq_put_next(&m->p->runq, g))) {
        p_enqueue(m->p, g);
    }
}

/* While Gs wait in the global queue, one that enters the ring overtakes them, and under overload
 * that starves them. But a heavy G comes back from that queue to cold caches, so it then has a
 * tenure: some CPU time in which it takes its turns from a ring that is kept short. */
static NOINLINE bool must_queue_globally(const struct p *p, struct g *g)
{
    uint32_t waiting = load_relaxed(&sched.runnable.length);
    if (load_relaxed(&g->burst) < HEAVY_BURST)
        return waiting;
    if (waiting < OVERLOAD) {
        const struct g *far_back = runq_peek(&p->runq, OVERLOAD);
        return waiting || (far_back && load_relaxed(&far_back->burst) > BURST_WORTH_SHARING);
    }
    uint64_t used = load_relaxed(&g->cpu_cycles);
    if (os_elapsed(g->tenure_began, used) < TENURE &&
        os_elapsed(g->stopped_at, load_relaxed(&p->run_started)) < CACHES_STAY_WARM)
        return false;
    g->tenure_began = used;
    return true;
}

/* For a G that runs briefly, the global queue's lock would cost too much. */
static ALWAYS_INLINE void enqueue_last(struct m *m, struct g *g)
{
    if (unlikely(load_relaxed(&g->burst) > BURST_WORTH_SHARING) && must_queue_globally(m->p, g))
        sched_enqueue_global(m, g, &sched.runnable);
    else
        p_enqueue(m->p, g);
}

static ALWAYS_INLINE void enqueue(struct m *m, struct g *g, bool next)
{
    g->status = G_RUNNABLE;
    if (unlikely(!m->p || load_relaxed(&g->pinned_m) || options.shuffle))
        enqueue_unusually(m, g);
    else if (!next)
        enqueue_last(m, g);
    else if ((g = runq_put_next(&m->p->runq, g)))
        p_enqueue(m->p, g);
}

void g_ready(struct m *m, struct g *g, bool next)
{
    /* Even NOTIFIED is written back: the CAS is what publishes the waker's news to the G. */
    int32_t park = G_PARKED;
    INVARIANT(m->p || !cpu_solo.is_on);
    while (!solo_compare_exchange(&g->park, &park, park == G_PARKED ? G_AWAKE : G_NOTIFIED))
        continue;
    if (park == G_PARKED) {
        INVARIANT(g->status == G_WAITING);
        trace(m, TRACE_WAKE, g);
        if (next)
            cpu_prefetch_thread(&g->cpu);
        enqueue(m, g, next);
    }
}

void g_start(struct m *m, struct g *g)
{
    trace(m, TRACE_CREATE, g);
    enqueue(m, g, !load_relaxed(&m->p->runq.runnext));
}

/* Charges the burst that ends now to the G. */
static ALWAYS_INLINE void end_burst(struct m *m, struct g *g, uint64_t now)
{
    uint64_t cycles = os_elapsed(load_relaxed(&m->p->run_started), now);
    if (unlikely(cycles > LONG_BURST))
        cycles = m_charge_long_burst(m, cycles);
    else
        m->cycles_since_mark += cycles;
    store_relaxed(&g->cpu_cycles, load_relaxed(&g->cpu_cycles) + cycles);
    store_relaxed(&g->burst, (3 * load_relaxed(&g->burst) + min_u64(cycles, TIME_SLICE)) / 4);
    store_relaxed(&m->p->run_started, now);
    g->stopped_at = now;
    trace(m, TRACE_STOP, g);
}

void g_end_burst(struct g *g, uint64_t now)
{
    end_burst(g_m(g), g, now);
}

static NOINLINE uint64_t read_time(struct p *p)
{
    enum {
        GUESSES = 15,
        READINGS_AFTER_SURPRISE = 1024
    };
    uint64_t now = cpu_cycles();
    /* Some G that is taken for brief was not. Find out which, so that the right one is charged. */
    if (p->guesses_left == 0 && os_elapsed(load_relaxed(&p->run_started), now) > SURPRISE)
        p->guesses_left = -READINGS_AFTER_SURPRISE;
    else
        p->guesses_left = p->guesses_left < -1 ? p->guesses_left + 1 : GUESSES;
    return now;
}

/* When the G's burst ends. Reading the counter is a sixth of a switch, so among Gs that only ever
 * run briefly it is mostly guessed; the next reading makes up the difference. */
static ALWAYS_INLINE uint64_t burst_end_time(struct p *p, const struct g *g)
{
    uint32_t burst = load_relaxed(&g->burst);
    if (burst >= BRIEF_BURST || p->guesses_left <= 0)
        return read_time(p);
    p->guesses_left--;
    return load_relaxed(&p->run_started) + GUESSED_BURST;
}

static NOINLINE void prepare_for_long_burst(struct m *m, const struct g *g)
{
    if (!runq_is_empty(&m->p->runq))
        sched_share(m, g);
    if (load_relaxed(&g->burst) > LONG_BURST)
        sysmon_watch(load_relaxed(&m->p->timers.earliest));
}

void m_install(struct m *m, struct g *g, uint64_t now)
{
    INVARIANT(g->status == G_RUNNABLE && m->p->m == m && m->p->status == P_RUNNING);
    g->status = G_RUNNING;
    __atomic_store_n(&g->cpu.core, &m->core, __ATOMIC_RELAXED);
    store_relaxed(&g->cpu.on_cpu, true);
    store_relaxed(&m->g, g);
    store_relaxed(&m->p->run_started, now);
    if (unlikely(!m->core.spare_frame) && !g->frame)
        m_add_spare_frame(m);
    COUNT(m, switches);
    trace(m, TRACE_RUN, g);
    if (unlikely(load_relaxed(&g->burst) > BURST_WORTH_SHARING))
        prepare_for_long_burst(m, g);
}

static ALWAYS_INLINE void switch_from(struct g *g, struct cpu_thread *to)
{
    INVARIANT(lock_none_held());
    if (g->frame)
        cpu_switch_keeping_vectors(&g->cpu, to);
    else
        cpu_switch(&g->cpu, to);
}

void g_switch_to_scheduler(struct g *g)
{
    struct m *m = g_m(g);
    store_relaxed(&m->g, nullptr);
    switch_from(g, &m->g0);
}

static ALWAYS_INLINE bool belongs_on(const struct g *g, const struct m *m)
{
    return load_relaxed(&g->pinned_m) == (m->is_pinned ? m : nullptr);
}

/* Runs `next`, which may be the G itself or nullptr. */
static ALWAYS_INLINE void run_next(struct m *m, struct g *g, struct g *next, uint64_t now)
{
    if (likely(next && belongs_on(next, m) && (next == g || !load_acquire(&next->cpu.on_cpu)))) {
        m_install(m, next, now);
        if (next != g)
            switch_from(g, &next->cpu);
    } else {
        m->chosen = next;
        g_switch_to_scheduler(g);
    }
}

/* A pinned M leaves the search to another: a filter may forbid it the calls that that takes. */
static ALWAYS_INLINE struct g *successor(struct m *m, uint64_t now)
{
    return likely(!m->is_pinned && !m->retreats) ? p_find_work(m, now) : nullptr;
}

void g_park(struct g *g, enum wait_reason reason, uintptr_t object)
{
    struct m *m = g_m(g);
    uint64_t now = burst_end_time(m->p, g);
    INVARIANT(g->cpu.in_runtime && g->status == G_RUNNING);
    g->wait_reason = reason;
    g->wait_object = object;
    g->status = G_WAITING;
    end_burst(m, g, now);
    store_relaxed(&g->grace, TIME_SLICE);
    g->wakes++;
    if (unlikely(solo_fetch_add(&g->park, -1) == G_NOTIFIED)) {
        g->status = G_RUNNING;
        trace(m, TRACE_RUN, g);
        return;
    }
    run_next(m, g, successor(m, now), now);
}

bool g_park_until(struct g *g, enum wait_reason reason, uintptr_t object, uint64_t deadline)
{
    if (likely(deadline == NEVER)) {
        g_park(g, reason, object);
        return true;
    }
    timer_set(&g_m(g)->p->timers, &g->timer, deadline);
    g_park(g, reason, object);
    return timer_cancel(&g->timer);
}

static bool others_wait(const struct p *p)
{
    return !runq_is_empty(&p->runq) || load_relaxed(&sched.runnable.length) ||
           load_relaxed(&sched.hogs.length);
}

bool g_yield(struct g *g)
{
    struct m *m = g_m(g);
    uint64_t now = burst_end_time(m->p, g);
    struct g *next = likely(!m->is_pinned) ? p_find_work_for_yield(m, now) : nullptr;
    if (!next && belongs_on(g, m) && !(m->is_pinned && others_wait(m->p)))
        return false;
    end_burst(m, g, now);
    g->status = G_RUNNABLE;
    enqueue_last(m, g);
    run_next(m, g, next, now);
    return true;
}

void g_yield_to_next(struct g *g)
{
    struct m *m = g_m(g);
    struct g *next = runq_get_next(&m->p->runq);
    if (!next)
        return;
    uint64_t now = burst_end_time(m->p, g);
    end_burst(m, g, now);
    enqueue(m, g, true);
    run_next(m, g, next, now);
}

void g_pause(struct g *g)
{
    struct m *m = g_m(g);
    uint64_t now = cpu_cycles(), so_far = os_elapsed(load_relaxed(&m->p->run_started), now);
    struct g *next = so_far < LONG_BURST ? p_find_work(m, now) : nullptr;
    if (!next)
        return;
    trace(m, TRACE_STOP, g);
    sharing_discount_switch(m);
    g->status = G_RUNNABLE;
    p_enqueue(m->p, g);
    run_next(m, g, next, now);
    p_shorten_burst(g_m(g)->p, -(int64_t)so_far);
}

void g_move(struct g *g, struct p *p)
{
    /* Only a P's own M adds to its ring, so the G comes as a timer that is due. A P that goes idle
     * looks at its timers under this lock. */
    timer_set(&p->timers, &g->timer, 0);
    lock_take(&sched.lock, RANK_SCHED);
    bool is_running = p->status == P_RUNNING;
    lock_drop(&sched.lock, RANK_SCHED);
    if (is_running) {
        sharing_discount_switch(g_m(g));
        g_park(g, WAIT_NONE, 0);
    }
    timer_cancel(&g->timer);
}

void g_step_aside(struct g *g)
{
    struct m *m = g_m(g);
    end_burst(m, g, cpu_cycles());
    enqueue(m, g, false);
    g_switch_to_scheduler(g);
}

void g_preempt(struct g *g)
{
    struct m *m = g_m(g);
    uint64_t now = cpu_cycles();
    if (!belongs_on(g, m)) {
        g_yield(g);
        return;
    }
    if (p_is_surplus(m->p)) {
        g_step_aside(g);
        return;
    }
    /* The request may date from an earlier burst. */
    if (os_elapsed(load_relaxed(&m->p->run_started), now) < g->grace && !options.shuffle)
        return;
    m->p->hog_ran_at = now;
    m->p->chores_at = 0;
    m->retreats = false;
    struct g *next = successor(m, now);
    if (!next && !m->is_pinned)
        return;
    COUNT(m, preemptions);
    trace(m, TRACE_PREEMPT, g);
    end_burst(m, g, now);
    g->status = G_RUNNABLE;
    sched_enqueue_global(m, g, &sched.hogs);
    run_next(m, g, next, now);
}

void g_exit(struct g *g)
{
    struct m *m = g_m(g);
    uint64_t now = burst_end_time(m->p, g);
    trace(m, TRACE_EXIT, g);
    g_forget_pin(g);
    m_return_frame(m, g);
    g_destroy(m->p, g);
    run_next(m, g, successor(m, now), now);
    unreachable();
}

void g_interrupt(struct m *m, struct g *g)
{
    g_ready(m, g, false);
    /* If the G is being switched to just now, this may miss it; sysmon then kicks it. */
    for (struct m *host; (host = g_m(g)) && host != m;) {
        uint32_t state = host->call_state;
        if (host->g != g || m_kick(host, state))
            break;
    }
}
