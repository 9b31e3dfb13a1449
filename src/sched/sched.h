/* The scheduler: Ps, the global queues, and how a G waits and is woken.
 *
 * It is Go's, with three changes for programs that were written against the kernel's:
 *   - A preempted G is a hog. Hogs wait in a queue of their own, and a G that wakes up preempts
 *     one at once.
 *   - An idle P is woken only for work that is expected to pay for the move (see share.c).
 *   - Each idle P has a sleeper: an M that waits for its timers, and in the poller. */
#pragma once

#include "os/clock.h"
#include "sched/m.h"
#include "sched/runq.h"

/* A G may run this long before it is preempted for others. */
#define TIME_SLICE CYCLES_IN_MICROSECONDS(3000)
/* Shorter bursts run faster together on one P than apart on two. */
#define BURST_WORTH_SHARING CYCLES_IN_MICROSECONDS(3)
/* A G with longer bursts touches enough memory to gain from warm caches. */
#define HEAVY_BURST CYCLES_IN_MICROSECONDS(6)
/* A P that runs a longer burst cannot be trusted to watch its timers. */
#define LONG_BURST CYCLES_IN_MICROSECONDS(200)

enum {
    OVERLOAD = 32, /* Gs in one queue */
    MAX_RELIEF_PS = 1024
};

enum p_status : uint32_t {
    P_IDLE,    /* on the idle list; changed under sched.lock */
    P_RUNNING, /* an M has it, or is being handed it */
    P_SYSCALL, /* as P_RUNNING, with `in_call` set; only p_status gives this value */
    P_OFF,     /* a relief P that is out of service; changed under sched.lock */
};

/* Unless noted, a field belongs to the M that holds the P. */
struct p {
    _Atomic uint64_t run_started; /* when the running G was switched to, in cycles */
    uint64_t chores_at;           /* when to look beyond the local queue, in cycles */
    int32_t guesses_left;         /* see burst_end_time */
    uint32_t ticks;               /* Gs taken from the ring */
    _Atomic enum p_status status;
    _Atomic uint32_t cpu; /* on which its M was last seen */
    _Atomic(struct m *) m;
    _Atomic(struct m *) in_call; /* its M, during a call; that M and sysmon race to clear it */
    _Atomic uint32_t calls;
    uint32_t calls_seen; /* sysmon's */
    struct g *free_gs;
    uint32_t free_count;
    uint32_t id;
    _Atomic uint64_t gs_born, gs_died;

    _Atomic uint64_t polled_at;                              /* in cycles */
    uint64_t chain_started, look_is_fresh_until, hog_ran_at; /* in cycles */
    uint32_t chain_ticks, yields, yields_in_round;
    uint32_t prefetched; /* Gs in the ring, after the first */
    struct sharing {
        uint64_t since, switches; /* the start of a stretch of work that came from elsewhere */
        uint64_t discounted;
        uint64_t spin_budget;
        uint64_t collided_at;
        uint32_t collisions;
        _Atomic uintptr_t hot_lock; /* other Ps read these two */
        _Atomic uint64_t hot_lock_at;
    } sharing;

    uint64_t unsampled_since; /* these four are for relief.c; times are in cycles */
    uint64_t obeyed_at;       /* sysmon's */
    _Atomic uint64_t sampled_at;
    _Atomic uint32_t awake_share;

    uint64_t solo_activations; /* these two are for solo.c */
    uint32_t solo_savings;

    bool woken_to_spin;  /* for the M that it is being handed to */
    struct p *next_idle; /* these four are under sched.lock */
    struct m *sleeper;
    uint64_t sleeper_deadline;
    bool sleeper_polls;

    uint16_t local_requests, requests_to_skip; /* see sys/follow.c */
    struct replies {
        struct lock lock; /* guards the rest; see sys/reply.c */
        uint32_t count;
        struct reply *first, *last;
    } replies;

    struct timers timers CACHE_ALIGNED;
    struct runq runq CACHE_ALIGNED;
} CACHE_ALIGNED;

/* How the layers above are called back. Each runs in the runtime, on the given M. */
struct sched_hooks {
    /* The kernel holds signals for the process, or a handler has caught some. */
    void (*route_signals)(struct m *m);
    /* Gives unused memory back. Returns when to be called again, or NEVER. */
    uint64_t (*trim_memory)(uint64_t now);
};

struct sched {
    struct p *ps; /* these do not change */
    uint32_t gomaxprocs;
    struct m *sysmon;
    const struct sched_hooks *hooks;
    uint64_t m_signal_mask;
    /* The first so many Ps are in service, have ever been, and should be. See relief.c. */
    _Atomic uint32_t procs, procs_ever, procs_wanted;
    _Atomic bool polls;    /* some G has waited for a descriptor */
    _Atomic bool retiring; /* every M is to end */

    /* Hints that hot paths read; they change when a P goes idle or wakes. */
    _Atomic uint32_t idle_count CACHE_ALIGNED, spinning_count;
    _Atomic uint64_t quiet_until, quiet_span, ran_dry_at, retreated_at; /* in cycles; see share.c */

    struct lock lock CACHE_ALIGNED; /* guards the rest */
    struct g_list runnable;         /* Go's global queue */
    struct g_list hogs;
    struct p *idle_ps;
    struct m *idle_ms;
    uint32_t idle_m_count;
    _Atomic uint32_t polling_count; /* sleepers in the poller */
    _Atomic uint64_t activations;   /* of idle Ps */
    _Atomic bool sysmon_asleep;
    _Atomic bool needs_m; /* an idle P has work, but no M was to be had */
};
extern struct sched sched;

static inline enum p_status p_status(const struct p *p)
{
    return load_relaxed(&p->in_call) ? P_SYSCALL : load_relaxed(&p->status);
}

/* For a caller that holds a P. */
static inline uint32_t sched_other_busy_ps(void)
{
    return load_relaxed(&sched.procs) - 1 - load_relaxed(&sched.idle_count);
}

#define FOR_EACH_P(p) for (struct p * (p) = sched.ps; (p) < sched.ps + sched.procs_ever; (p)++)

/* For work that the running G did for another, or with a negative count the reverse. */
static inline void p_shorten_burst(struct p *p, int64_t cycles)
{
    store_relaxed(&p->run_started, load_relaxed(&p->run_started) + cycles);
}

/* ---- Starting and stopping (sysmon.c) ---- */

bool sched_init(unsigned procs, const struct sched_hooks *hooks, uint64_t m_signal_mask);
/* The last step that can fail. */
bool sched_prepare(void);
/* Turns the caller, whose G this is, into sysmon. The G returns on another M. */
void sched_start(struct g *main);
/* Ends every other M. The G, which must be the only one, returns on the first thread. */
void sched_retire(struct g *main);
/* Has sysmon call hooks->route_signals. Safe in a signal handler. */
void sysmon_report_signals(void);
/* Has sysmon look again by this time. */
void sysmon_watch(uint64_t deadline);
/* Has sysmon look after this span, without waking it now; NEVER takes that back. */
bool sysmon_set_alarm(uint64_t span);
/* Has sysmon call hooks->trim_memory. */
void sysmon_request_trim(void);
void sysmon_undo_priority(void);

/* ---- Waiting and waking (park.c) ---- */

/* Queues the G if it is parked, or else makes its next park return at once. `m` is the caller's.
 * With `next` it runs as soon as the caller parks. Call sched_share after one or many. */
void g_ready(struct m *m, struct g *g, bool next);
/* Queues a G that has never run. */
void g_start(struct m *m, struct g *g);
/* Gives up the P until g_ready. May return for no reason, so check the condition in a loop. */
void g_park(struct g *g, enum wait_reason reason, uintptr_t object);
/* The same, until a deadline at most. Returns false if that has passed. */
bool g_park_until(struct g *g, enum wait_reason reason, uintptr_t object, uint64_t deadline);
/* Lets other Gs run. Returns false if there were none. */
bool g_yield(struct g *g);
/* For a yield by the program, which may be waiting for a G in the global queue. Once the Gs in the
 * ring have had a turn each, they all go behind those. */
void p_note_yield(struct p *p);
/* Lets the G that it has just readied run, and goes on as soon as that one parks. */
void g_yield_to_next(struct g *g);
/* Lets the Gs in the P's ring run first, and then goes on with the same burst. */
void g_pause(struct g *g);
/* Goes on on another P, if that one is still running. */
void g_move(struct g *g, struct p *p);
void g_preempt(struct g *g);
/* Ends the G, which must be inside the door. */
[[noreturn]] void g_exit(struct g *g);
/* Makes the G look at its attention bits and its reasons to stop waiting, wherever it is. */
void g_interrupt(struct m *m, struct g *g);

/* ---- System calls (handoff.c) ---- */

/* Whether a wait must end early: a handler is due, or the G is cancelled. */
bool g_interrupted(struct g *g);
/* Makes a call that is known to block; the P is handed off first. */
long g_blocking_call(struct g *g, const struct syscall *call);
/* Makes a call that may block; if it does, sysmon retakes the P. */
long g_call(struct g *g, const struct syscall *call);
/* Either of those, with `around` calling `make` while the G is sure to stay on one M. That M may
 * have lost its P. */
typedef long call_maker(struct g *g, const struct syscall *call);
typedef long call_wrapper(struct g *g, const struct syscall *call, call_maker *make);
long g_call_around(struct g *g, const struct syscall *call, bool blocks, call_wrapper *around);
/* Brackets a call that the caller makes itself and that nothing may interrupt. */
void g_enter_syscall(struct g *g, bool blocks);
void g_exit_syscall(struct g *g);

/* ---- Pinning (pin.c) ---- */

/* Gives `target` a kernel thread for life. The caller `g` is on it on return if it is the target.
 * Returns that M, or nullptr if the target is gone or no thread can be made. */
struct m *g_pin(struct g *g, struct g *target, enum pin_kind kind);
/* Undoes the caller's first pin, for a call that failed. */
void g_unpin(struct g *g);
/* Pins a new G to a clone of the parent's M, made without the `unshared` flags. */
bool g_pin_child(struct g *parent, struct g *child, unsigned long unshared);

/* ---- More Ps while Ms wait for a disk (relief.c) ---- */

/* Has the M note, now and then, how much of the time it sleeps with its P. */
void relief_sample(struct m *m, uint64_t now);
/* Sysmon's: puts relief Ps in and out of service. */
void relief_adjust(struct m *self, uint64_t now);

/* Whether the P is the next to go out of service. */
static inline bool p_is_surplus(const struct p *p)
{
    return unlikely(p->id >= load_relaxed(&sched.procs_wanted)) &&
           p->id + 1 == load_relaxed(&sched.procs);
}

/* ---- One P on its own (solo.c) ---- */

void solo_init(void);
/* Notes so many of the operations in cpu/solo.h, by the caller's P. May begin its solo. */
void solo_earn(struct p *p, uint32_t operations);
/* Ends any solo but that of `p`. The caller holds a P. */
void solo_admit(const struct m *m, const struct p *p);
/* These bracket work on the Gs, their locks or their queues by anyone who holds no P. */
void solo_forbid(const struct m *m);
void solo_allow(void);

/* The same, for code that runs both with a P and without. */
static inline void solo_intrude(const struct m *m)
{
    if (unlikely(!m->p))
        solo_forbid(m);
}

static inline void solo_withdraw(const struct m *m)
{
    if (unlikely(!m->p))
        solo_allow();
}

/* ---- CPU time (cputime.c) ---- */

uint64_t g_cpu_time(struct g *g);
/* From now on the G's CPU clock runs with that of the M which it is pinned to, as the kernel's
 * timers do. Returns how far it is ahead. */
int64_t g_follow_clock_of(struct g *g, const struct m *pinned_m);
/* The calling M's; all zero if a filter refuses to tell. */
struct m_usage m_usage_so_far(void);

/* ---- Between the scheduler's own files ---- */

[[noreturn]] void schedule(struct m *m);
[[noreturn]] void serve_pinned_g(struct m *m);
struct g *p_find_work(struct m *m, uint64_t now);
struct g *p_find_work_for_yield(struct m *m, uint64_t now);
void g_end_burst(struct g *g, uint64_t now);
void g_forget_pin(struct g *g);
void p_enqueue(struct p *p, struct g *g);
void sched_enqueue_global(struct m *m, struct g *g, struct g_list *queue);
/* Readies the Gs whose timers are due. */
void p_run_timers(struct m *m, struct p *p, uint64_t now);
/* Makes `g` the M's running G, short of the switch itself. */
void m_install(struct m *m, struct g *g, uint64_t now);
void g_switch_to_scheduler(struct g *g);
/* How much of a long stretch the M really spent on a CPU. */
uint64_t m_charge_long_burst(struct m *m, uint64_t cycles);
uint64_t m_charge_call(struct m *m, uint64_t cycles);
void pin_serve_spawn(void);
/* Returns when to look again. */
uint64_t watch_ps(struct m *self, uint64_t now);

void m_acquire_p(struct m *m, struct p *p);
/* Takes an idle P, the preferred one if it is idle. nullptr if there is none. */
struct p *sched_take_idle_p(struct p *preferred);
/* Finds the P an M if it needs one, and otherwise makes it idle. `m` is the caller's. */
void p_hand_off(struct m *m, struct p *p);
/* Starts an idle P, if there is one. With `spinning` it is to steal work. */
void sched_wake_p(struct m *m, bool spinning);
/* Puts one more P in service, and starts it. */
void sched_add_p(struct m *m);
/* Takes the caller's P out of service. Returns false if it is surplus no longer. */
bool sched_remove_p(struct m *m, struct p *p);
/* Adds an idle M. Returns false if none can be made. */
bool sched_add_idle_m(void);
/* Turns an idle M into the G's, as long as another is left for the rest. */
struct m *sched_pin_idle_m(struct g *g);
/* Finds Ms for the idle Ps that lack one. Returns false if that failed again. */
bool sched_restart_idle_ps(struct m *m);
/* Sleeps until a P is handed to the M. */
void m_await_p(struct m *m);
/* Gives up the M's P, if it has one, and sleeps until there may be work. */
void m_idle(struct m *m);

/* The last P has gone idle; the first is taken again. Both under sched.lock. */
void rest_begin(uint64_t now);
void rest_end(uint64_t now);
/* Sysmon's, after each look: whether it need not look again until it is woken. */
bool rest_lets_sysmon_sleep(bool has_long_found_rest);

/* For a sleep that the poller has ended; in cycles. */
void linger_note_sleep(uint64_t began, uint64_t now);
/* Polls for a while, if that has paid. Returns a G to run, or nullptr. */
struct g *m_linger(struct m *m);

struct g *m_steal(struct m *m);
void m_stop_spinning(struct m *m);
void sched_share_slow(struct m *m);
void sharing_begin(struct m *m);
/* For an M that the poller woke: only if another P could have taken the work. */
void sharing_begin_if_rival(struct m *m, uint64_t slept_at);
/* For a switch that the runtime chose to make around a system call. The kernel's work gains from
 * another core, however short such switches make the bursts look. */
static inline void sharing_discount_switch(struct m *m)
{
    m->p->sharing.discounted++;
}
void sharing_skip_rest(uint64_t began, uint64_t cycles);
bool sched_is_quiet(uint64_t now);
/* Whether the last tries at sharing ended in a fight over a lock. */
bool sched_has_retreated(uint64_t now);

/* Notes that a G which does little but take one lock has found it held by `rival`, which runs.
 * With nullptr, notes any wait for a lock: that counts only if they follow each other very closely.
 */
void sched_note_collision(struct m *m, const struct g *rival, uint64_t now);
/* For locks that are shared without waiting: call this at every so many unlocks. */
enum {
    LOCKS_PER_NOTE = 128
};
void sched_note_lock_rate(struct g *g, uintptr_t lock);
/* Queues the G and goes to the scheduler stack. */
void g_step_aside(struct g *g);
/* Leaves the P's Gs to the other Ps, and makes it idle. */
void m_retreat(struct m *m);

/* Wakes an idle P for the local queue, if `g`'s bursts suggest that it will pay. */
static inline void sched_share(struct m *m, const struct g *g)
{
    if (load_relaxed(&g->burst) > BURST_WORTH_SHARING && load_relaxed(&sched.idle_count))
        sched_share_slow(m);
}
