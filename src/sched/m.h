/* An M: a kernel thread. The process's first thread runs sysmon and never a G. */
#pragma once

#include "cpu/frame.h"
#include "sched/g.h"

#include <poll.h>
#include <sys/epoll.h>

enum {
    MAX_MS = 10000,
    M_POLL_EVENTS = 128,
    M_WATCHED_FDS = 2
};
/* One M makes another look up with this signal. Debuggers pass it on quietly. */
enum {
    KICK_SIGNAL = SIGURG
};

#define COUNTERS(X) \
    X(switches) X(steals) X(handoffs) X(preemptions) X(traps) X(patches) X(pins) X(polls)
#define COUNTER_FIELD(name) _Atomic uint64_t name;
struct counters {
    COUNTERS(COUNTER_FIELD)
};
/* Only the M itself counts, so no locked instruction is needed. */
#define COUNT(m, name) store_relaxed(&(m)->counters.name, load_relaxed(&(m)->counters.name) + 1)

/* The call state keeps kicks from showing as EINTR in the wrong call. A kicker sets KICKED by CAS
 * before it sends the signal and the handler clears it; the M enters a call by CAS, only while
 * KICKED is clear. So a kick that lands in a call was meant for that call. */
enum call_state {
    CALL_KICKED = 1,
    CALL_FOR_G = 2, /* in a system call of the program's */
    CALL_IDLE = 4,  /* asleep in the poller */
    /* CALL_ABORTED, set by the handler, is 8 */
    CALL_SEQUENCE = 16, /* the bits from here count calls */
};

/* Unless noted, a field belongs to the M itself. */
struct m {
    struct cpu_core core;
    struct p *p;
    _Atomic(struct g *) g; /* nullptr on the scheduler stack */
    _Atomic uint32_t call_state;
    uint32_t spare_frames;
    uint64_t random;
    uint64_t cpu_time_mark, cycles_since_mark; /* see cputime.c */
    struct m_usage {
        uint64_t cpu_time, sleeps, preemptions, transfers;
    } usage; /* at the last sample; see relief.c */
    struct counters counters;
    struct cpu_thread g0;   /* the scheduler stack */
    struct g *chosen;       /* left for the scheduler stack to run */
    struct p *old_p;        /* the P that it had when it entered a call */
    uint64_t burst_started; /* in cycles */
    uint32_t switches_at_chores;
    bool spinning, retreats;

    _Atomic uint32_t woken CACHE_ALIGNED; /* a futex: 0 until someone has news for it */
    _Atomic(struct p *) next_p;           /* a P that is being handed to it */
    _Atomic(struct g *) pinned_g;
    _Atomic(struct m_request *) request;
    _Atomic uint64_t kicked_at; /* in cycles; written before CALL_KICKED is set */
    _Atomic bool evicted;       /* leave the blocking call: no other M can be made */
    _Atomic bool in_use;        /* under the M list's lock */
    _Atomic bool is_pinned;     /* written under the M list's lock */
    _Atomic int32_t tid;        /* set and cleared by the kernel */
    bool made_by_sysmon;
    int32_t last_tid;
    uint32_t id;
    struct m *next_idle; /* under sched.lock */
    struct m *next_in_all;
    void *robust_list; /* what the kernel has been given, for a pinned M */
    char *stacks;
    struct epoll_event events[M_POLL_EVENTS];
    /* For ppoll, which starts over if a tracer discards the kick. So m_wake first writes a bad
     * descriptor into the last, on which it returns. */
    struct pollfd watched[M_WATCHED_FDS + 1];
};

/* Newest first. Entries are never removed: one whose thread has ended is used again. */
extern _Atomic(struct m *) all_ms;
extern _Atomic uint64_t ms_ever;
extern struct lock m_list_lock;
#define FOR_EACH_M(m) for (struct m * (m) = load_acquire(&all_ms); (m); (m) = (m)->next_in_all)

static inline struct m *g_m(const struct g *g)
{
    return (struct m *)__atomic_load_n(&g->cpu.core, __ATOMIC_RELAXED);
}

static inline struct g *g_of(struct cpu_thread *thread)
{
    return CONTAINER_OF(thread, struct g, cpu);
}

/* The M on which a signal handler runs; nullptr if the thread has no signal stack of ours. */
struct m *m_of_handler(const ucontext_t *context);
bool m_on_signal_stack(const struct m *m, uintptr_t sp);

/* Makes the calling thread, the first of the process, an M that will run `entry`. */
struct m *m_adopt(void (*entry)(void *));
/* Gives the calling thread the M's signal stack and mask. */
void m_begin(struct m *m);
/* Starts a kernel thread that inherits the caller's state and runs the scheduler with the P, or
 * serves the pinned G. `unshared` are clone flags to leave out. nullptr if none can be made. */
struct m *m_spawn(struct p *p, struct g *pinned_g, unsigned long unshared);
/* Makes an idle M the G's. Refuses if it is the last that is not pinned. */
bool m_convert(struct m *m, struct g *pinned_g);
[[noreturn]] void m_exit(struct m *m);
/* Has system calls from outside the runtime's text raise SIGSYS on this thread. */
long m_set_dispatch(bool on);

/* Sleeps until m_wake, a signal or the deadline. A wake-up that came earlier counts. */
void m_sleep(struct m *m, uint64_t deadline);
/* The same, inside a system call that may also end by itself. */
long m_sleep_in_call(struct m *m, const struct syscall *call);
/* Safe in a signal handler. */
void m_wake(struct m *m);

void m_enter_call(struct m *m, enum call_state kind);
/* Returns true if a kick landed in the call. */
bool m_leave_call(struct m *m);
/* Kicks it if its call state is still `seen`. Returns false if that has moved on. */
bool m_kick(struct m *m, uint32_t seen);
/* Returns true once a kick has been sent to it, or false if it is in a call. */
bool m_kick_unless_in_call(struct m *m);
/* One round of waiting for a kick that is on its way to the calling M. */
void m_await_kick(struct m *m, unsigned round);
/* From the handler of KICK_SIGNAL. Returns false if the signal is the program's. */
bool m_kick_landed(struct m *m, const siginfo_t *info, ucontext_t *context);

/* Work that other Ms do in their signal handler. */
struct m_request {
    long (*run)(const void *argument);
    const void *argument;
    _Atomic uint32_t unanswered;
    _Atomic bool hold; /* they stay in the handler until this is cleared */
    _Atomic long result;
};
/* Runs the request on one M, or with nullptr on every other M that is not pinned and returns when
 * all have; with `hold`, pinned ones too. No M starts until m_request_end. */
void m_request_begin(struct m *self, struct m *target, struct m_request *request);
void m_request_end(struct m_request *request);
/* A request's `run`, for an argument that is a struct syscall. */
long m_request_syscall(const void *call);
/* Makes one system call on another M. */
long m_call_on(struct m *self, struct m *target, const struct syscall *call);

enum {
    MAX_SPARE_FRAMES = 16
};

bool frames_reserve(size_t count);
void m_add_spare_frame(struct m *m);
void m_drop_spare_frame(struct m *m);

/* Claims the frame that the door has just filled. */
static inline void m_claim_frame(struct m *m, struct g *g, struct cpu_frame *frame)
{
    INVARIANT(m->core.spare_frame == frame);
    g->frame = frame;
    m->core.spare_frame = frame->next;
    m->spare_frames--;
}

/* The caller still runs on the frame's stack, which is safe until this M runs program code. */
static inline void m_return_frame(struct m *m, struct g *g)
{
    if (unlikely(m->spare_frames >= MAX_SPARE_FRAMES))
        m_drop_spare_frame(m);
    g->frame->next = m->core.spare_frame;
    m->core.spare_frame = g->frame;
    m->spare_frames++;
    g->frame = nullptr;
}

/* How many frames have been free ever since the last call. Sets *any_free if any is free now. */
size_t frames_unused(bool *any_free);
/* Gives the memory of one free frame back. */
bool frames_trim_one(void);
