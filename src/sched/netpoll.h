/* The poller: one edge-triggered epoll, and a record for each of the program's descriptors.
 *
 * A G reads the record's edge count, tries its call, and on EAGAIN joins the record with that
 * count. An edge in between is therefore never lost. It stays joined until its call is over. */
#pragma once

#include "sched/sched.h"

enum {
    FD_CHUNK = 1024,
    FD_LIMIT = 1 << 24
};

/* On the stack of its G. The record's lock guards it. */
struct fd_waiter {
    struct fd_waiter *next, *previous;
    struct g *g;
    _Atomic int fd;    /* changes when the descriptor is closed under it */
    uint32_t events;   /* EPOLLIN and the like */
    bool exclusive;    /* it consumes what it waits for, so an edge wakes only the first such */
    uint32_t reported; /* the events of an edge that is known to be later than `since` */
    uint64_t since;    /* in cycles; 0 if nobody wants `reported` */
    bool is_linked, was_moved;
    bool has_taken; /* its last try was served, and may have left some for the next */
    _Atomic bool woken;
    _Atomic bool trying; /* in a call on `fd`, which must stay open until that is over */
};

/* Where the program has mapped an io_uring's submissions (sys/uring.c). */
struct ring_facts {
    const char *queue;
    const struct io_uring_sqe *entries;
    uint32_t tail_offset, array_offset, inspected;
    uint16_t count, stride;
};

/* What the system call layer remembers of an open file (sys/fd.c). Zero is "nothing". */
struct fd_facts {
    uint8_t kind;
    bool refuses_nowait[2]; /* by direction */
    bool is_pipe;
    bool polls_truly; /* a pipe whose reads wait just when poll says that it is not ready */
    bool knows_mode, nonblocking, has_listened;
    bool knows_timeout[2];
    uint8_t reads_to_defer; /* a read has had to wait; see sys/io.c */
    int8_t streak;          /* transfers on a pipe that did not have to wait */
    uint32_t credit;        /* bytes that a pipe is expected to move without blocking */
    uint32_t private_epoch; /* no other descriptor refers to the file while this is current */
    uint8_t waits_in_a_row; /* by reads */
    uint8_t incoming_cpu, requests_on_trust; /* see sys/follow.c */
    bool reader_is_near;                     /* these four are for sys/line.c */
    uint32_t served_at;   /* 1 + the edges before the last read, if a writer served that */
    uint32_t empty_after; /* 1 + the writes through the kernel that are known to have been read */
    uintptr_t lines[2];
    union {
        uint64_t timeout[2];
        int32_t named_tid;
        struct ring_facts ring;
    };
};

/* The lock guards all but the counts; `facts` may be read, and its hints written, without it. */
struct fd_record {
    struct lock lock;
    _Atomic uint32_t edges;
    struct fd_waiter *first, *last; /* the exclusive ones come last */
    uint32_t registered;            /* events that epoll reports */
    _Atomic uint32_t generation;    /* counts changes to the facts */
    _Atomic uint32_t closes;
    uint16_t closing;       /* while not 0, nothing is remembered */
    bool is_duplicate;      /* ours: it keeps the file open for its waiters */
    bool has_had_exception; /* an error, a hang-up or urgent data, which may still be there */
    _Atomic uint32_t writes_begun, writes_ended; /* through the kernel, on a line */
    struct fd_facts facts;
} CACHE_ALIGNED;
static_assert(sizeof(struct fd_record) <= 128, "two cache lines");

bool netpoll_init(void);
/* nullptr if the number is out of range or memory is short. */
struct fd_record *fd_record(int fd);
/* nullptr if there is no record yet. */
struct fd_record *fd_record_if_any(int fd);
/* One more than the highest number that may have a record. */
int fd_record_limit(void);

/* Keeps the open file for a call that is made in steps, without waiting for anything yet.
 * Returns false if a close has begun since the record's count was `closes`. */
bool fd_hold(struct fd_waiter *waiter, struct fd_record *record, uint32_t closes);
/* The waiter may hold the file already. Returns false if the descriptor cannot be polled. */
bool fd_join(struct fd_waiter *waiter, uint32_t events, bool exclusive, uint32_t edges_before);
/* Ends either of those. */
void fd_leave(struct fd_waiter *waiter);
/* Brackets another try of the call. Returns the descriptor to use. */
int fd_begin_try(struct fd_waiter *waiter);
static inline void fd_end_try(struct fd_waiter *waiter, bool has_taken)
{
    waiter->has_taken = has_taken;
    store_release(&waiter->trying, false);
}

/* Brackets a call that closes or replaces the descriptor. Its waiters keep the open file under
 * another number. If there is none to be had the call must not be made, and this returns false;
 * with `may_wait`, the last of them to leave will then close it. */
bool fd_begin_close(int fd, struct fd_record *record, bool may_wait);
void fd_end_close(struct m *m, struct fd_record *record);

/* For when tries can no longer be trusted, as when descriptors may come and go unseen. Waiters keep
 * their files, and nobody joins again. */
void netpoll_stop_parking(struct m *m);
bool netpoll_parks(void);

/* For a forked child, in which nobody waits. */
void fd_close_duplicates(void);

/* Readies the Gs whose descriptors have had an edge. */
void netpoll(struct m *m);
/* Sleeps like m_sleep, or until there are events, and returns their count for netpoll_deliver. */
int netpoll_sleep(struct m *m, uint64_t deadline);
/* The events are known to be later than `since`, in cycles. */
void netpoll_deliver(struct m *m, int count, uint64_t since);
