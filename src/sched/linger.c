/* A P that runs out of work lingers in the poller before it goes idle.
 *
 * Between a reply and the next request a process is often idle for less time than its core takes to
 * fall asleep and wake again, which costs as much CPU time as polling does. So after a short sleep
 * the last busy P keeps polling, and backs off whenever that was in vain.
 *
 * It yields between looks, since the peer may be waiting for this very CPU. That spares both of
 * them a wake-up, so the other Ps go on too for as long as somebody takes their CPU. */
#include "os/syscall.h"
#include "sched/sched.h"

#define LINGER CYCLES_IN_MICROSECONDS(50)
/* This includes the time that waking took. */
#define SHORT_SLEEP CYCLES_IN_MICROSECONDS(80)
#define UNANSWERED_YIELD CYCLES_IN_MICROSECONDS(2)
/* A yield that takes longer went to a hog, which a thread that wakes up would have preempted. */
#define LOST_SLICE CYCLES_IN_MICROSECONDS(500)
#define LONGEST_PAUSE CYCLES_IN_MICROSECONDS(4e6)

enum {
    MAX_SLEEPS_TO_SKIP = 1024,
    PAUSE_PER_LOSS = 256
};

/* Hints, so lost updates do no harm. None is written while lingering keeps paying. */
static RUN_STATE struct {
    _Atomic bool pays;
    _Atomic uint32_t sleeps_to_skip, back_off;
    _Atomic uint64_t paused_until; /* in cycles */
} CACHE_ALIGNED linger;

void linger_note_sleep(uint64_t began, uint64_t now)
{
    if (load_relaxed(&linger.pays) || os_elapsed(began, now) > SHORT_SLEEP ||
        now < load_relaxed(&linger.paused_until))
        return;
    uint32_t to_skip = load_relaxed(&linger.sleeps_to_skip);
    if (to_skip)
        store_relaxed(&linger.sleeps_to_skip, to_skip - 1);
    else
        store_relaxed(&linger.pays, true);
}

static void judge(bool paid)
{
    uint32_t back_off = load_relaxed(&linger.back_off);
    if (paid) {
        if (back_off)
            store_relaxed(&linger.back_off, back_off * 3 / 4);
        return;
    }
    store_relaxed(&linger.pays, false);
    store_relaxed(&linger.sleeps_to_skip, back_off);
    store_relaxed(&linger.back_off, min_u64(2 * back_off + 1, MAX_SLEEPS_TO_SKIP));
}

struct g *m_linger(struct m *m)
{
    for (uint64_t until = cpu_cycles() + LINGER; load_relaxed(&linger.pays);) {
        uint64_t yielded_at = cpu_cycles();
        os_call(SYS_sched_yield);
        uint64_t now = cpu_cycles(), away = os_elapsed(yielded_at, now);
        if (away < UNANSWERED_YIELD && sched_other_busy_ps())
            break;
        if (away > LOST_SLICE) {
            store_relaxed(&linger.paused_until,
                          now + min_u64(PAUSE_PER_LOSS * away, LONGEST_PAUSE));
            judge(false);
        }
        struct g *g = p_find_work(m, now);
        if (g || now > until) {
            judge(g);
            return g;
        }
    }
    return nullptr;
}
