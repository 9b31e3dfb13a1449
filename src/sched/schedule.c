/* Choosing the next G, and the loop that an M runs on its scheduler stack. */
#include "os/options.h"
#include "sched/netpoll.h"
#include "sched/sched.h"

enum {
    GLOBAL_CHECK_TICKS = 61,
    WARM_GS = 16, /* in a ring, under overload; see must_queue_globally */
    ATOMICS_PER_SWITCH = 6,
    YIELDS_PER_LOOK_AROUND = 16,
    PINNED_RUNS_PER_CHORES = 16
};

#define CHORE_INTERVAL CYCLES_IN_MICROSECONDS(20)
/* A G that parks this soon after a fruitless yield need not poll again. */
#define LOOK_IS_FRESH CYCLES_IN_MICROSECONDS(1.5)
#define POLL_INTERVAL CYCLES_IN_MICROSECONDS(500)
/* Gs that wake each other through runnext share this much time while others wait. */
#define CHAIN_SLICE CYCLES_IN_MICROSECONDS(100)
/* While Gs that wake up keep a P busy, a hog still gets this long in each period. */
#define HOG_TURN CYCLES_IN_MICROSECONDS(1000)
#define HOG_PERIOD CYCLES_IN_MICROSECONDS(2000)

static void enqueue_globally(struct g_list *list)
{
    lock_take(&sched.lock, RANK_SCHED);
    g_list_append(&sched.runnable, list);
    lock_drop(&sched.lock, RANK_SCHED);
}

static NOINLINE void overflow(struct p *p, struct g *g)
{
    struct g_list half = {};
    while (!runq_shed_half(&p->runq, &half))
        if (runq_put(&p->runq, g))
            return;
    g_list_push(&half, g);
    enqueue_globally(&half);
}

void p_enqueue(struct p *p, struct g *g)
{
    if (unlikely(!runq_put(&p->runq, g)))
        overflow(p, g);
}

void sched_enqueue_global(struct m *m, struct g *g, struct g_list *queue)
{
    /* A P goes idle under this lock, and only if the queues are empty: no G is left behind. */
    lock_take(&sched.lock, RANK_SCHED);
    g_list_push(queue, g);
    bool some_idle = sched.idle_ps;
    lock_drop(&sched.lock, RANK_SCHED);
    if (some_idle)
        sched_wake_p(m, false);
}

/* Moves a fair share of the global queue to the ring, as far as that has room. */
static void take_global_share(struct p *p)
{
    if (!load_relaxed(&sched.runnable.length))
        return;
    lock_take(&sched.lock, RANK_SCHED);
    uint64_t share = min_u64(sched.runnable.length / sched.procs + 1, RUNQ_SIZE / 2);
    share = min_u64(share, RUNQ_SIZE - runq_length(&p->runq));
    for (const struct g *g; share && (g = sched.runnable.first); share--) {
        if (sched.runnable.length >= OVERLOAD && load_relaxed(&g->burst) >= HEAVY_BURST &&
            runq_length(&p->runq) >= WARM_GS)
            break;
        runq_put(&p->runq, g_list_pop(&sched.runnable));
    }
    lock_drop(&sched.lock, RANK_SCHED);
}

static struct g *take_global(struct g_list *queue)
{
    if (!load_relaxed(&queue->length))
        return nullptr;
    lock_take(&sched.lock, RANK_SCHED);
    struct g *g = g_list_pop(queue);
    lock_drop(&sched.lock, RANK_SCHED);
    return g;
}

static struct g *take_hog(struct p *p, uint64_t grace, uint64_t now)
{
    struct g *g = take_global(&sched.hogs);
    if (g) {
        store_relaxed(&g->grace, grace);
        p->hog_ran_at = now;
    }
    return g;
}

static struct g *take_overdue_hog(struct p *p, uint64_t now)
{
    return os_elapsed(p->hog_ran_at, now) >= HOG_PERIOD ? take_hog(p, HOG_TURN, now) : nullptr;
}

void p_run_timers(struct m *m, struct p *p, uint64_t now)
{
    struct timer *due[16];
    if (load_relaxed(&p->timers.earliest) > now)
        return;
    solo_intrude(m);
    do {
        size_t count = timers_take_due(&p->timers, now, due, COUNT_OF(due));
        for (size_t i = 0; i < count; i++)
            g_ready(m, CONTAINER_OF(due[i], struct g, timer), false);
    } while (load_relaxed(&p->timers.earliest) <= now);
    solo_withdraw(m);
}

static void run_own_timers(struct m *m)
{
    if (load_relaxed(&m->p->timers.earliest) != NEVER)
        p_run_timers(m, m->p, os_now());
}

static void poll_descriptors(struct m *m, uint64_t now)
{
    store_relaxed(&m->p->polled_at, now);
    netpoll(m);
}

/* What keeps a P that never runs out of work fair. Returns a G that must go first, or nullptr. */
static NOINLINE struct g *do_chores(struct m *m, uint64_t now)
{
    struct p *p = m->p;
    p->chores_at = now + CHORE_INTERVAL;
    store_relaxed(&p->cpu, cpu_number());
    relief_sample(m, now);
    uint32_t switches = (uint32_t)load_relaxed(&m->counters.switches);
    solo_earn(p, ATOMICS_PER_SWITCH * (switches - m->switches_at_chores));
    m->switches_at_chores = switches;
    run_own_timers(m);
    if (os_elapsed(load_relaxed(&p->polled_at), now) > POLL_INTERVAL)
        poll_descriptors(m, now);

    if (p->ticks != p->chain_ticks) {
        p->chain_ticks = p->ticks;
        p->chain_started = now;
    } else if (now - p->chain_started > CHAIN_SLICE) {
        struct g *link = runq_get_next(&p->runq);
        if (link)
            p_enqueue(p, link);
    }
    /* The ring is short, so a G that has come back from a call need not wait for the 61st tick. */
    if (runq_length(&p->runq) < GLOBAL_CHECK_TICKS)
        take_global_share(p);
    return runq_is_empty(&p->runq) ? nullptr : take_overdue_hog(p, now);
}

static NOINLINE struct g *look_further(struct m *m, uint64_t now)
{
    struct p *p = m->p;
    take_global_share(p);
    if (runq_is_empty(&p->runq))
        run_own_timers(m);
    if (runq_is_empty(&p->runq) && now >= p->look_is_fresh_until)
        poll_descriptors(m, now);
    if (runq_is_empty(&p->runq))
        return take_hog(p, 0, now);
    struct g *g = take_overdue_hog(p, now);
    return g || (g = runq_get_next(&p->runq)) ? g : runq_get(&p->runq);
}

static NOINLINE struct g *check_global_queue(struct p *p)
{
    struct g *g = take_global(&sched.runnable);
    if (g && runq_length(&p->runq) < RUNQ_SIZE / 2)
        take_global_share(p);
    return g;
}

/* Stacks lie far apart, so each costs a TLB miss. A switch waits for any that is under way, but the
 * CPU can serve several at once. */
static NOINLINE void prefetch_next_gs(struct p *p)
{
    enum {
        BATCH = 8
    };
    const struct g *g;
    uint32_t count = 0;
    for (; count < BATCH && (g = runq_peek(&p->runq, count)); count++)
        cpu_prefetch_thread(&g->cpu);
    p->prefetched = count - (count > 0);
    for (; count < 2 * BATCH && (g = runq_peek(&p->runq, count)); count++) {
        __builtin_prefetch(g, 1);
        __builtin_prefetch(&g->park, 1);
        __builtin_prefetch(&g->status, 1);
    }
}

struct g *p_find_work(struct m *m, uint64_t now)
{
    struct p *p = m->p;
    struct g *g;
    if (unlikely(now >= p->chores_at) && (g = do_chores(m, now)))
        return g;
    if ((g = runq_get_next(&p->runq)))
        return g;
    if (unlikely(++p->ticks % GLOBAL_CHECK_TICKS == 0) && (g = check_global_queue(p)))
        return g;
    if (!(g = runq_get(&p->runq)))
        return look_further(m, now);
    if (p->prefetched)
        p->prefetched--;
    else
        prefetch_next_gs(p);
    return g;
}

struct g *p_find_work_for_yield(struct m *m, uint64_t now)
{
    m->p->look_is_fresh_until = 0;
    /* Gs that yield to each other may all be waiting for one that was preempted. */
    struct g *g = unlikely(++m->p->yields % YIELDS_PER_LOOK_AROUND == 0)
                      ? take_hog(m->p, HOG_TURN, now)
                      : nullptr;
    if (!g && !(g = p_find_work(m, now)) && load_relaxed(&sched.polls))
        m->p->look_is_fresh_until = cpu_cycles() + LOOK_IS_FRESH;
    return g;
}

void p_note_yield(struct p *p)
{
    if (likely(!load_relaxed(&sched.runnable.length)) ||
        ++p->yields_in_round < max_u64(runq_length(&p->runq), OVERLOAD))
        return;
    p->yields_in_round = 0;
    struct g_list round = {};
    for (struct g *g; (g = runq_get(&p->runq));)
        g_list_push(&round, g);
    enqueue_globally(&round);
}

static void run(struct m *m, struct g *g)
{
    for (unsigned round = 0; load_acquire(&g->cpu.on_cpu); round++)
        os_back_off(round);
    m_install(m, g, cpu_cycles());
    cpu_switch(&m->g0, &g->cpu);
}

/* Runs the G here, or passes the P to the M that it is pinned to. */
static void dispatch(struct m *m, struct g *g)
{
    struct m *pinned_m = g->pinned_m;
    if (!pinned_m) {
        run(m, g);
        return;
    }
    struct p *p = m->p;
    m->p = nullptr;
    pinned_m->next_p = p;
    m_wake(pinned_m);
}

static struct g *take_chosen(struct m *m)
{
    struct g *g = m->chosen;
    m->chosen = nullptr;
    return g;
}

/* A P that is handed to a pinned M means that its G is runnable, and in no queue. */
void serve_pinned_g(struct m *m)
{
    for (;;) {
        struct p *p;
        while (!(p = atomic_exchange(&m->next_p, nullptr))) {
            if (!m->pinned_g)
                m_exit(m);
            m_sleep(m, NEVER);
        }
        m_acquire_p(m, p);
        run(m, m->pinned_g);
        struct g *next = take_chosen(m);
        /* Mostly the P goes straight to the next pinned M; now and then it must do its chores. */
        if (!next && m->p && ++m->p->ticks % PINNED_RUNS_PER_CHORES)
            next = runq_get(&m->p->runq);
        if (next && next->pinned_m)
            dispatch(m, next);
        else if (next && (next = runq_put_next(&m->p->runq, next)))
            p_enqueue(m->p, next);
        if ((p = m->p)) {
            m->p = nullptr;
            p_hand_off(m, p);
        }
    }
}

void schedule(struct m *m)
{
    m_await_p(m);
    for (bool looked = false;;) {
        struct g *g = take_chosen(m);
        if (!g && m->p && p_is_surplus(m->p)) {
            m_stop_spinning(m);
            sched_remove_p(m, m->p);
        }
        if (m->retreats && !g && m->p) {
            m_retreat(m);
            looked = false;
        }
        if (!g && m->p && (!looked || !runq_is_empty(&m->p->runq)))
            g = p_find_work(m, cpu_cycles());
        if (!g && m->p)
            g = m_linger(m);
        if (!g && m->p)
            g = m_steal(m);
        looked = g; /* a G comes back here only after looking for a successor */
        if (g) {
            m_stop_spinning(m);
            dispatch(m, g);
        } else {
            m_idle(m);
        }
    }
}
