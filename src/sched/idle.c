/* Idle Ps and Ms, and passing a P from one M to another.
 *
 * While an idle P has timers, its sleeper wakes in time for the earliest. While all Ps are idle,
 * some sleeper is in the poller. A P that an M takes for itself keeps its sleeper, so that a G
 * which makes one blocking call after another wakes nobody. */
#include "sched/netpoll.h"
#include "sched/sched.h"

void m_acquire_p(struct m *m, struct p *p)
{
    INVARIANT(!m->p && p->status == P_RUNNING);
    m->p = p;
    store_relaxed(&p->cpu, cpu_number());
    store_relaxed(&p->run_started, p->unsampled_since = cpu_cycles());
    p->m = m; /* a fence, for solo_end */
    solo_admit(m, p);
}

static void rest_begin_if_all_idle(void)
{
    if (sched.idle_count == sched.procs)
        rest_begin(cpu_cycles());
}

static void put_idle_p(struct p *p)
{
    store_relaxed(&p->m, nullptr);
    store_relaxed(&p->status, P_IDLE);
    p->next_idle = sched.idle_ps;
    sched.idle_ps = p;
    store_relaxed(&sched.idle_count, load_relaxed(&sched.idle_count) + 1);
    rest_begin_if_all_idle();
}

static struct p *take_idle_p(struct p *preferred)
{
    struct p **link = &sched.idle_ps;
    if (preferred && load_relaxed(&preferred->status) == P_IDLE)
        while (*link != preferred)
            link = &(*link)->next_idle;
    struct p *p = *link;
    if (!p)
        return nullptr;
    *link = p->next_idle;
    store_relaxed(&p->run_started, cpu_cycles());
    store_relaxed(&p->status, P_RUNNING);
    if (sched.idle_count == sched.procs)
        rest_end(load_relaxed(&p->run_started));
    store_relaxed(&sched.idle_count, load_relaxed(&sched.idle_count) - 1);
    store_relaxed(&sched.activations, load_relaxed(&sched.activations) + 1);
    return p;
}

struct p *sched_take_idle_p(struct p *preferred)
{
    if (!load_relaxed(&sched.idle_count))
        return nullptr;
    lock_take(&sched.lock, RANK_SCHED);
    struct p *p = take_idle_p(preferred);
    lock_drop(&sched.lock, RANK_SCHED);
    return p;
}

static struct m *dismiss_sleeper(struct p *p)
{
    struct m *sleeper = p->sleeper;
    if (sleeper && p->sleeper_polls)
        store_relaxed(&sched.polling_count, load_relaxed(&sched.polling_count) - 1);
    p->sleeper = nullptr;
    return sleeper;
}

static bool global_work_waits(void)
{
    return sched.runnable.first || sched.hogs.first;
}

/* Whether the last P to go idle has to leave somebody in the poller. */
static bool lacks_poller(void)
{
    return sched.polls && !sched.polling_count && !sched_other_busy_ps();
}

static bool timers_are_watched(const struct p *p)
{
    return load_relaxed(&p->timers.earliest) >= (p->sleeper ? p->sleeper_deadline : NEVER);
}

static struct m *take_idle_m(void)
{
    struct m *m = sched.idle_ms;
    if (m) {
        sched.idle_ms = m->next_idle;
        sched.idle_m_count--;
    }
    return m;
}

static void give_up_local_queue(struct p *p)
{
    for (struct g *g; (g = runq_get_next(&p->runq)) || (g = runq_get(&p->runq));)
        g_list_push(&sched.runnable, g);
}

/* Finds an M for the P. Drops sched.lock. */
static void start_m(struct m *self, struct p *p, bool spinning)
{
    struct m *m = dismiss_sleeper(p);
    if (!m)
        m = take_idle_m();
    store_relaxed(&p->m, nullptr);
    p->woken_to_spin = spinning;
    if (m)
        m->next_p = p;
    lock_drop(&sched.lock, RANK_SCHED);
    if (m) {
        m_wake(m);
        return;
    }
    /* A new thread would inherit what a pinned M was pinned for. */
    if (!self->is_pinned && m_spawn(p, nullptr, 0))
        return;
    sched.spinning_count -= spinning;
    lock_take(&sched.lock, RANK_SCHED);
    p->woken_to_spin = false;
    give_up_local_queue(p);
    put_idle_p(p);
    sched.needs_m = true;
    lock_drop(&sched.lock, RANK_SCHED);
    if (self != sched.sysmon)
        m_wake(sched.sysmon);
}

void sched_wake_p(struct m *m, bool spinning)
{
    if (m->p && load_relaxed(&sched.idle_count))
        solo_admit(m, nullptr); /* ending its own solo costs nothing */
    lock_take(&sched.lock, RANK_SCHED);
    struct p *p = take_idle_p(nullptr);
    if (p) {
        sched.spinning_count += spinning;
        start_m(m, p, spinning);
    } else {
        lock_drop(&sched.lock, RANK_SCHED);
    }
}

static bool needs_m(const struct p *p)
{
    return !runq_is_empty(&p->runq) || global_work_waits() || !timers_are_watched(p) ||
           lacks_poller();
}

void p_hand_off(struct m *m, struct p *p)
{
    lock_take(&sched.lock, RANK_SCHED);
    if (needs_m(p)) {
        start_m(m, p, false);
    } else {
        put_idle_p(p);
        lock_drop(&sched.lock, RANK_SCHED);
    }
}

bool sched_restart_idle_ps(struct m *m)
{
    sched.needs_m = false;
    FOR_EACH_P (p) {
        lock_take(&sched.lock, RANK_SCHED);
        bool taken = p->status == P_IDLE && take_idle_p(p);
        lock_drop(&sched.lock, RANK_SCHED);
        if (taken)
            p_hand_off(m, p);
    }
    return !sched.needs_m;
}

void sched_add_p(struct m *m)
{
    lock_take(&sched.lock, RANK_SCHED);
    struct p *p = &sched.ps[sched.procs];
    if (sched.procs == sched.procs_ever) {
        p->id = sched.procs;
        timers_init(&p->timers);
        sched.procs_ever++;
    }
    sched.procs++;
    put_idle_p(p);
    lock_drop(&sched.lock, RANK_SCHED);
    sched_wake_p(m, true);
}

bool sched_remove_p(struct m *m, struct p *p)
{
    lock_take(&sched.lock, RANK_SCHED);
    if (!p_is_surplus(p)) {
        lock_drop(&sched.lock, RANK_SCHED);
        return false;
    }
    struct m *sleeper = dismiss_sleeper(p);
    give_up_local_queue(p);
    store_relaxed(&p->m, nullptr);
    store_relaxed(&p->status, P_OFF);
    sched.procs--;
    rest_begin_if_all_idle();
    m->p = nullptr;
    /* One of the others takes over its Gs and its place in the poller, and sysmon its timers. */
    bool leaves_work = global_work_waits() || (sched.polls && !sched.polling_count);
    lock_drop(&sched.lock, RANK_SCHED);
    if (sleeper)
        m_wake(sleeper);
    if (leaves_work)
        sched_wake_p(m, false);
    if (m != sched.sysmon)
        m_wake(sched.sysmon);
    return true;
}

void m_await_p(struct m *m)
{
    while (!m->next_p && !m->is_pinned) {
        if (sched.retiring)
            m_exit(m);
        m_sleep(m, NEVER);
    }
    if (m->is_pinned)
        serve_pinned_g(m);
    struct p *p = atomic_exchange(&m->next_p, nullptr);
    m_acquire_p(m, p);
    m->spinning = p->woken_to_spin;
    p->woken_to_spin = false;
    if (m->spinning)
        sharing_begin(m);
}

static void put_idle_m(struct m *m)
{
    m->next_idle = sched.idle_ms;
    sched.idle_ms = m;
    sched.idle_m_count++;
}

bool sched_add_idle_m(void)
{
    struct m *m = m_spawn(nullptr, nullptr, 0);
    lock_take(&sched.lock, RANK_SCHED);
    if (m)
        put_idle_m(m);
    lock_drop(&sched.lock, RANK_SCHED);
    return m;
}

struct m *sched_pin_idle_m(struct g *g)
{
    lock_take(&sched.lock, RANK_SCHED);
    struct m *m = sched.idle_ms && m_convert(sched.idle_ms, g) ? take_idle_m() : nullptr;
    lock_drop(&sched.lock, RANK_SCHED);
    return m;
}

/* Takes an idle P that has need of an M, or else joins the idle Ms. Drops sched.lock. */
static void stop_m(struct m *m)
{
    bool wanted = !sched.retiring && (sched.needs_m || global_work_waits());
    struct p *p = wanted ? take_idle_p(nullptr) : nullptr;
    if (p)
        m->next_p = p;
    else
        put_idle_m(m);
    lock_drop(&sched.lock, RANK_SCHED);
    m_await_p(m);
}

/* Sleeps for the P, which is idle. Drops sched.lock. Returns with a P if one is to be had. */
static void sleep_for(struct m *m, struct p *p, bool polls)
{
    uint64_t deadline = load_relaxed(&p->timers.earliest);
    p->sleeper = m;
    p->sleeper_deadline = deadline;
    p->sleeper_polls = polls;
    store_relaxed(&sched.polling_count, load_relaxed(&sched.polling_count) + polls);
    lock_drop(&sched.lock, RANK_SCHED);

    uint64_t slept_at = cpu_cycles();
    int events = 0;
    if (polls)
        events = netpoll_sleep(m, deadline);
    else
        m_sleep(m, deadline);

    lock_take(&sched.lock, RANK_SCHED);
    if (p->sleeper == m) {
        dismiss_sleeper(p);
        m->next_p = sched.retiring ? nullptr : take_idle_p(p);
    }
    /* Gs that sleep in step gather on one P, and then cost one wake-up between them. */
    struct p *neighbour = sched.idle_ps;
    lock_drop(&sched.lock, RANK_SCHED);
    if (m->next_p || sched.retiring) {
        m_await_p(m);
        if (neighbour && !events && load_relaxed(&neighbour->timers.earliest) != NEVER)
            p_run_timers(m, neighbour, os_now());
        if (events) {
            linger_note_sleep(slept_at, cpu_cycles());
            sharing_begin_if_rival(m, slept_at);
        }
    }
    netpoll_deliver(m, events, 0);
}

void m_idle(struct m *m)
{
    struct p *p = m->p;
    bool retreats = m->retreats;
    m->retreats = false;
    m_stop_spinning(m);
    bool quiet = sched_is_quiet(cpu_cycles());
    lock_take(&sched.lock, RANK_SCHED);
    if (!p || sched.retiring) {
        stop_m(m);
        return;
    }
    if (retreats && sched_other_busy_ps()) {
        give_up_local_queue(p); /* a P that is still running will come to them */
    } else if (global_work_waits() || !runq_is_empty(&p->runq)) {
        lock_drop(&sched.lock, RANK_SCHED);
        return;
    }
    bool polls = lacks_poller() || (p->sleeper && p->sleeper_polls) || (sched.polls && !quiet);
    bool has_sleeper = p->sleeper && timers_are_watched(p) && (p->sleeper_polls || !polls);
    m->p = nullptr;
    put_idle_p(p);
    if (has_sleeper) {
        stop_m(m);
        return;
    }
    struct m *replaced = dismiss_sleeper(p);
    if (replaced)
        m_wake(replaced);
    sleep_for(m, p, polls);
}
