/* What is known of the program's descriptors (fd.c), and waiting on one (fd_wait.c).
 *
 * The kind of a file never changes, and we see every close. Its blocking mode and timeouts can
 * also change through another descriptor or process, so they are remembered only for a file that
 * was made here and has not been duplicated, inherited or sent since. */
#pragma once

#include "sched/netpoll.h"
#include "sys/sys.h"

enum fd_kind {
    FD_UNKNOWN,
    FD_SOCKET,
    FD_NOWAIT, /* a pipe, an eventfd or the like: it may take RWF_NOWAIT */
    FD_FILE,
    FD_TERMINAL,
    FD_OTHER,       /* a device, or anything else that must be handed off */
    FD_RING,        /* an io_uring */
    FD_THREAD_NAME, /* stands for /proc/self/task/TID/comm */
    FD_FD_LIST,     /* /proc/self/fd */
    FD_TASK_LIST,   /* /proc/self/task */
};

enum direction : bool {
    READING,
    WRITING
};

struct fd_mode {
    bool nonblocking;
    uint64_t timeout; /* NEVER if there is none */
};

/* The kernel moves no more in one call. */
constexpr size_t MAX_TRANSFER = (size_t)0x7ffff000;

/* nullptr if the G's numbers may mean other files than the records do. */
static inline struct fd_record *fd_record_for(const struct g *g, int fd)
{
    return likely(!g->has_own_files && netpoll_parks()) ? fd_record(fd) : nullptr;
}

enum fd_kind fd_learn_kind(int fd, struct fd_record *record);

static inline enum fd_kind fd_kind(int fd, struct fd_record *record)
{
    enum fd_kind kind = record->facts.kind;
    return likely(kind != FD_UNKNOWN) ? kind : fd_learn_kind(fd, record);
}

struct fd_mode fd_mode(int fd, struct fd_record *record, enum direction direction);
/* For a descriptor that the G has just made. Takes an error in its place, too. */
void fd_note_facts(const struct g *g, long fd, struct fd_facts facts);
/* A read that cannot park yet. Until a named pipe has had a writer, poll says that it is not ready
 * though a read ends at once; one that has to wait for its data shows that this is over. A pipe
 * that is open both ways has a writer from the start. */
long fd_read_and_learn(struct g *g, const struct syscall *call, struct fd_record *record);
struct fd_facts fd_new_facts(enum fd_kind kind, bool nonblocking);
/* Before a call other than a write that changes what the other end would read. */
void fd_note_bypass(const struct g *g, int fd);
bool fd_is_private(const struct fd_record *record);
bool fd_writes_are_seen(const struct fd_record *record);
/* Passes the result of the call that duplicated it through. */
long fd_note_duplicated(int fd, long result);
bool fd_is_ours(int fd);
/* Call before and after anything that may give another process our files. */
void fd_note_sharing(void);
/* From now on the kernel may write to any of them by itself. */
void fd_note_unseen_writes(void);
void uring_note_mapping(const struct syscall *mmap_call, void *address);

static inline bool fd_may_park(const struct g *g)
{
    return !sys_needs_original_calls(g) && netpoll_parks();
}

/* nullptr if the G must make its calls on the descriptor as they are. */
static inline struct fd_record *fd_record_to_park(const struct g *g, int fd)
{
    return fd_may_park(g) && !sys_is_filtered(g) ? fd_record_for(g, fd) : nullptr;
}

/* For a waiter that has woken. The program's call would not find a file that has moved. */
static inline bool fd_must_hand_off(const struct fd_waiter *waiter)
{
    return unlikely(load_relaxed(&sys_shared_filter) || !netpoll_parks()) && !waiter->was_moved;
}

/* Tries a call on the descriptor without blocking. Returns -EAGAIN to be called again. */
typedef long fd_attempt(struct g *g, int fd, void *context);

struct fd_wait {
    struct fd_waiter *waiter; /* it is left as it was found: holding the file, or not */
    uint32_t events;
    uint32_t edges; /* the record's count from before the last failed try */
    struct deadline deadline;
    struct offer *offer; /* stands while the G waits, if not nullptr (line.h) */
    bool is_untried;     /* it is known from an earlier call that there was nothing at `edges` */
};

/* Whoever has had to wait for a descriptor will mostly find it empty the next time, too. So for
 * its next calls the G first lets others run: that saves the failed try, and the park. */
enum {
    CALLS_TO_DEFER = 32,
    FIRST_READS_TO_DEFER = 3 /* on a new socket */
};

/* Returns true if other Gs ran. */
static inline bool fd_defer(struct g *g, uint8_t *calls_to_defer)
{
    if (!*calls_to_defer)
        return false;
    --*calls_to_defer;
    if (g_yield(g)) {
        sharing_discount_switch(g_m(g));
        return true;
    }
    *calls_to_defer = 0;
    return false;
}

/* fd_record_to_park, for a call that waits by fd_wait_to_read. It has not begun yet, so whatever
 * other Gs do to the descriptor meanwhile came first. */
static inline struct fd_record *fd_record_to_read(struct g *g, int fd)
{
    struct fd_record *record = fd_record_to_park(g, fd);
    return record && fd_defer(g, &record->facts.reads_to_defer) ? fd_record_to_park(g, fd) : record;
}

constexpr long CANNOT_PARK = INT64_MIN + 1;

/* Parks and retries until the attempt gives a result. Returns that, -EAGAIN at the deadline,
 * a restart code, or CANNOT_PARK if the call has to be handed off. */
long fd_wait_and_retry(struct g *g, const struct fd_wait *wait, fd_attempt *attempt, void *context);
/* The same, for a call that waits as a read does and that found nothing at `edges`. */
long fd_wait_to_read(struct g *g, int fd, uint32_t edges, uint64_t timeout, fd_attempt *attempt,
                     void *context);

static inline bool fd_polls_ready(int fd)
{
    struct pollfd entry = {fd, POLLIN, 0};
    long ready = os_call(SYS_poll, &entry, 1, 0);
    return ready && ready != -EINTR; /* a kick shows only if nothing is ready */
}

/* For a call that has no form which cannot block. If somebody else takes the data between the poll
 * and the call, that does block, and the P is retaken. */
static inline long fd_call_if_ready(struct g *g, int fd, const struct syscall *call)
{
    struct syscall moved = *call;
    moved.arg[0] = fd;
    return fd_polls_ready(fd) ? g_call(g, &moved) : -EAGAIN;
}
