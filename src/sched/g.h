/* A G: one thread of the program. Its memory stays a G for the whole run, so a stale pointer
 * may be followed, and a stale wake-up is only a spurious one. */
#pragma once

#include "cpu/cpu.h"
#include "os/lock.h"
#include "sched/timer.h"

#include <signal.h>

/* Above every real tid, and small enough for a CPU clock id, which shifts it by three. */
enum {
    G_INDEX_BITS = 22,
    G_FIRST_TID = 1 << G_INDEX_BITS,
    G_TID_LIMIT = 1 << 28
};
enum {
    G_CHUNK = 256,
    G_NAME_BYTES = 16
};

/* For reports and checks. Whoever holds the G writes it. */
enum g_status : uint8_t {
    G_DEAD,
    G_RUNNABLE,
    G_RUNNING,
    G_SYSCALL,
    G_WAITING
};

/* The park word. Only the G sets PARKED and clears NOTIFIED; only a waker does the reverse. */
enum g_park {
    G_PARKED = -1,
    G_AWAKE = 0,
    G_NOTIFIED = 1
};

enum g_attention {
    ATTEND_PREEMPT = 1, /* give up the P */
    ATTEND_SIGNAL = 2,  /* a handler is due */
};

#define WAIT_REASONS(X)       \
    X(NONE, "")               \
    X(MUTEX, "mutex")         \
    X(CONDVAR, "condvar")     \
    X(SEMAPHORE, "semaphore") \
    X(BARRIER, "barrier")     \
    X(FUTEX, "futex")         \
    X(PI_FUTEX, "PI futex")   \
    X(SLEEP, "sleep")         \
    X(READ, "read")           \
    X(WRITE, "write")         \
    X(POLL, "poll")           \
    X(SIGNAL, "signal")       \
    X(SYSCALL, "system call")

#define WAIT_REASON_CONSTANT(name, text) WAIT_##name,
enum wait_reason : uint8_t {
    WAIT_REASONS(WAIT_REASON_CONSTANT)
};

static inline const char *wait_reason_name(unsigned reason)
{
#define WAIT_REASON_NAME(name, text) text,
    static const char *const names[] = {WAIT_REASONS(WAIT_REASON_NAME)};
    return reason < COUNT_OF(names) ? names[reason] : "?";
}

static inline const char *g_status_name(unsigned status)
{
    static const char *const names[] = {"dead", "runnable", "running", "syscall", "waiting"};
    return status < COUNT_OF(names) ? names[status] : "?";
}

enum pin_kind : uint8_t {
    PIN_NONE,
    PIN_ALONE,   /* for state that new threads do not inherit */
    PIN_LINEAGE, /* the threads that it creates are cloned from its M and born pinned */
};

/* A place in the futex table (wait/futex.c). The bucket's lock guards it. */
struct waiter {
    struct waiter *next, *previous; /* a ring of those with one key, oldest first */
    struct waiter *next_key;        /* in the oldest: the bucket's next ring */
    _Atomic uintptr_t key;          /* 0 once it is out of the table: the waker's last store */
    struct g *g;
    uint32_t bitset;
    bool oldest;
    bool on_pi_futex;
};

struct queued_signal;

/* Signals that wait to be delivered, oldest first (signal/queue.c). */
struct signal_queue {
    struct lock lock;
    _Atomic uint64_t set; /* written under the lock */
    struct queued_signal *first, *last;
};

struct g_signals {
    _Atomic uint64_t mask;    /* written by the G */
    _Atomic uint64_t refused; /* of those, the ones that the program itself has blocked */
    _Atomic uint64_t awaited; /* by sigtimedwait; the router clears it when it claims the G */
    _Atomic uint64_t aimed;   /* those that the kernel may send to its pinned M */
    struct signal_queue pending;
    uint64_t saved_mask; /* to restore when a call with a mask of its own is over */
    bool has_saved_mask;
    bool repeats_setxid;   /* libc's handler is about to repeat another thread's setuid */
    _Atomic bool has_news; /* for a signalfd that it may be waiting on */
    stack_t altstack;
};

/* Unless noted, a field belongs to the G itself, or to whoever took it from a queue. */
struct g {
    struct cpu_thread cpu; /* first: stubs take a G for its cpu_thread */
    struct g *next;        /* in a global queue or a free list */
    _Atomic int32_t park;
    _Atomic uint32_t burst; /* cycles that it usually runs before it parks */

    _Atomic(struct m *) pinned_m; /* written under the pin lock */
    struct cpu_frame *frame;      /* the program's registers, while it is inside the door */
    uint64_t stopped_at;          /* in cycles */
    _Atomic uint64_t cpu_cycles;
    _Atomic uint32_t grace; /* cycles that it may run while Gs that woke up wait */
    _Atomic int32_t tid;    /* 0 when dead */
    uint32_t locks_taken;
    int16_t slow_call; /* the number of the system call that last took long, or -1 */
    bool has_own_files;
    uintptr_t wait_object;
    enum g_status status;
    enum wait_reason wait_reason;
    _Atomic bool at_cancel_point, cancel_requested;
    _Atomic bool waits_on_wall_clock;
    _Atomic enum pin_kind pin_kind; /* written under the pin lock */
    uint8_t generation;
    uint8_t rwlocks_released;
    uint32_t index;
    uint32_t wakes;              /* for getrusage: how often it has parked */
    uint32_t wakes_at_last_gift; /* see sys/line.c */

    struct waiter lasting_waiter; /* stays queued while a signal handler runs */
    struct waiter waiter;
    struct timer timer;
    struct g_signals signals;

    uint64_t asked_at;     /* when it read from a socket, unless it has written to one since */
    uint64_t tenure_began; /* by `cpu_cycles`; see park.c */
    const struct fd_record *found_empty; /* by its last read, at this count of edges */
    uint32_t found_empty_edges;
    uint32_t locks_at_contention;
    uint64_t contended_at; /* when it last found a mutex locked, in cycles */
    uint64_t lock_rate_noted_at;
    _Atomic uint64_t cpu_time_reported;
    _Atomic int64_t clock_lead; /* of its CPU clock over its pinned M's; 0 unless it follows that */
    uint32_t *clear_tid;        /* where it announces its exit */
    uint32_t *tid_word;         /* where libc keeps its tid */
    void *robust_list;
    const struct filter *filter;        /* its newest for seccomp */
    struct stack_slot *stack;           /* if that came from the pool */
    struct stack_slot *unguarded_stack; /* that libc has just mapped for a new thread */
    uint64_t timer_slack;               /* 0: that of the Ms */
    uint8_t polls_to_defer;             /* see sys/fd.h */
    uint8_t idle_yields;                /* see sys_sched_yield */
    bool creating_thread;               /* inside pthread_create */
    bool has_libc_tls;
    char name[G_NAME_BYTES];
} CACHE_ALIGNED;

/* Every G that there has been, by index. Chunks are added under the pool's lock. */
struct g_table {
    _Atomic uint32_t count;
    uint32_t tid_offset; /* differs between processes, so that their tids do */
    struct g *main;
    uint64_t main_cpu_time; /* from before the runtime started */
    struct g **chunks;
};
extern struct g_table all_gs;

struct m;
struct p;

static inline struct g *g_at(uint32_t index)
{
    return &all_gs.chunks[index / G_CHUNK][index % G_CHUNK];
}

/* The live G at or after *index, which is advanced; nullptr at the end. */
struct g *g_next_live(uint32_t *index);
#define FOR_EACH_G(g) for (uint32_t g##_index = 0; ((g) = g_next_live(&g##_index));)

bool g_table_init(void);
/* A blank G with a fresh tid, or nullptr. */
struct g *g_create(struct p *p);
/* The G may still be on the caller's CPU. */
void g_destroy(struct p *p, struct g *g);
struct g *g_find(int32_t tid);
/* Never less than the truth, and exact when it is 0 or when the caller is the only one. */
uint64_t g_live_count(void);
