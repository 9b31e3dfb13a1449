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
    FD_THREAD_NAME, /* stands for /proc/self/task/TID/comm */
    FD_FD_LIST,     /* /proc/self/fd */
    FD_TASK_LIST,   /* /proc/self/task */
};

enum direction {
    READING,
    WRITING
};

struct fd_mode {
    bool nonblocking;
    uint64_t timeout; /* NEVER if there is none */
};

enum fd_kind fd_learn_kind(int fd, struct fd_record *record);

static inline enum fd_kind fd_kind(int fd, struct fd_record *record)
{
    enum fd_kind kind = record->facts.kind;
    return likely(kind != FD_UNKNOWN) ? kind : fd_learn_kind(fd, record);
}

struct fd_mode fd_mode(int fd, struct fd_record *record, enum direction direction);
void fd_note_created(long fd, enum fd_kind kind, bool nonblocking);
void fd_note_proc_file(long fd, enum fd_kind kind, int32_t tid);
/* Passes the result of the call that duplicated it through. */
long fd_note_duplicated(int fd, long result);
bool fd_is_ours(int fd);
/* Call before and after anything that may give another process our files. */
void fd_note_sharing(void);

/* Tries a call on the descriptor without blocking. Returns -EAGAIN to be called again. */
typedef long fd_attempt(struct g *g, int fd, void *context);

struct fd_wait {
    int fd;
    uint32_t events;
    uint32_t edges; /* the record's count from before the last failed try */
    struct deadline deadline;
};

/* Whoever has had to wait for a descriptor will mostly find it empty the next time, too. So for
 * its next calls the G first lets others run: that saves the failed try, and the park. */
enum {
    CALLS_TO_DEFER = 32
};

/* Returns true if other Gs ran. */
static inline bool fd_defer(struct g *g, uint8_t *calls_to_defer)
{
    if (!*calls_to_defer)
        return false;
    --*calls_to_defer;
    if (g_yield(g))
        return true;
    *calls_to_defer = 0;
    return false;
}

#define CANNOT_PARK (INT64_MIN + 1)

/* Parks and retries until the attempt gives a result. Returns that, -EAGAIN at the deadline,
 * -ERESTARTSYS, or CANNOT_PARK if the call has to be handed off. */
long fd_wait_and_retry(struct g *g, const struct fd_wait *wait, fd_attempt *attempt, void *context);
