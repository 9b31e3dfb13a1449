/* A read or a write on a socket or a pipe, as tries that cannot block. */
#pragma once

#include "sys/line.h"

#include <sys/uio.h>

struct transfer {
    const struct syscall *call;
    enum direction direction;
    bool on_socket;
    bool polls_first;           /* the pipe refuses RWF_NOWAIT */
    bool whole;                 /* a part is not enough */
    bool is_untried;            /* an earlier read has shown that this one would find nothing */
    bool was_served;            /* by a writer on its line */
    uint8_t deferrals;          /* turns that a read has let other Gs have, or has asked to */
    int flags;                  /* MSG_... */
    const struct iovec *vector; /* the program's, or `single` */
    size_t count, total, done;
    struct iovec single;
    struct fd_waiter waiter;
    uint32_t closes;     /* the record's count from before the first try */
    struct offer *offer; /* for a read from a line */
};

/* Reads the call's arguments. Returns false for a call that only the kernel can get right. */
bool transfer_describe(struct transfer *transfer);
/* An unconnected socket is not told when the socket that it is sending to has room. */
bool transfer_names_receiver(const struct transfer *transfer);
/* One try from the start, which leaves `done` alone. */
long transfer_try_once(struct g *g, const struct transfer *transfer, int fd);
/* Moves all that can be moved now, and adds that to `done`. */
fd_attempt transfer_try;

/* After a read from a socket (follow.c). Other Gs may run. */
void request_note(struct g *g, int fd, struct fd_record *record);

/* ---- Writes to sockets, in bunches (reply.c) ---- */

bool reply_is_worth_holding(struct g *g);
/* Stands for transfer_try_once. Other Gs run first, so it may ask for the call to start over. */
long reply_send(struct g *g, struct transfer *transfer, const struct fd_record *record);

/* ---- Plain calls on a pipe that is known not to block (credit.c) ---- */

bool credit_spend(const struct syscall *call, struct fd_facts *facts);
/* Takes note of a first try. */
void credit_earn(struct fd_facts *facts, const struct transfer *transfer, long result);
