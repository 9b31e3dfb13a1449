/* A solo: while one P does all the work, its atomic operations are plain ones (cpu/solo.h).
 *
 * Their words are touched only by an M that holds a P, or that has forbidden solos. Either ends the
 * solo first. That costs a signal and a barrier, so a P must earn its solo: it begins one only
 * after it has spent about as much on locked instructions that nobody needed. */
#include "os/barrier.h"
#include "os/options.h"
#include "sched/sched.h"

enum {
    PRICE = 2048 /* in atomic operations */
};

/* Written under sched.lock, but for the end of solo_end. */
static RUN_STATE struct {
    _Atomic(struct p *) p; /* outlasts the flag, until no M can be acting on that */
    uint32_t vetoes;
} solo;

void solo_init(void)
{
    solo.vetoes = !os_barrier_init();
}

void solo_earn(struct p *p, uint32_t operations)
{
    if (load_relaxed(&solo.p) || sched_other_busy_ps())
        return;
    uint64_t activations = load_relaxed(&sched.activations);
    p->solo_savings = activations == p->solo_activations ? p->solo_savings + operations : 0;
    p->solo_activations = activations;
    if (p->solo_savings < PRICE && !options.shuffle)
        return;
    p->solo_savings = 0;
    lock_take(&sched.lock, RANK_SCHED);
    if (!sched_other_busy_ps() && !solo.vetoes && !solo.p) {
        store_relaxed(&solo.p, p);
        store_relaxed(&cpu_solo.is_on, true);
    }
    lock_drop(&sched.lock, RANK_SCHED);
}

/* Drops sched.lock. The caller's P or veto keeps the next solo from beginning meanwhile. */
static void solo_end(const struct m *self)
{
    struct p *p = solo.p;
    struct m *holder = nullptr;
    if (p) {
        /* An M that takes the P over, or comes back to it from a call, fences and sees this. */
        cpu_solo.is_on = false;
        holder = p->in_call ? nullptr : p->m;
        if (holder == self)
            holder = nullptr;
        if (!holder)
            store_relaxed(&solo.p, nullptr);
    }
    lock_drop(&sched.lock, RANK_SCHED);
    if (!holder)
        return;
    if (m_kick_unless_in_call(holder))
        os_barrier();
    solo.p = nullptr;
}

void solo_admit(const struct m *m, const struct p *p)
{
    const struct p *soloist = solo.p;
    if (likely(!soloist || soloist == p))
        return;
    lock_take(&sched.lock, RANK_SCHED);
    solo_end(m);
}

void solo_forbid(const struct m *m)
{
    lock_take(&sched.lock, RANK_SCHED);
    solo.vetoes++;
    solo_end(m);
}

void solo_allow(void)
{
    lock_take(&sched.lock, RANK_SCHED);
    solo.vetoes--;
    lock_drop(&sched.lock, RANK_SCHED);
}
