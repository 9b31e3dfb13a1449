/* Replies go out in bunches.
 *
 * A write to a socket wakes its reader, which costs several microseconds: an interrupt for an idle
 * core, or the writer's own core for a while. Writes that follow each other closely share that
 * cost, and find the kernel's code warm. So while other Gs wait in the ring, a G that answers a
 * request leaves its write with the P and lets them run. The first of them to get its next turn
 * makes all the writes. No call returns before its write has been made. */
#include "sys/transfer.h"

#include <sys/socket.h>

enum {
    MAX_REPLIES = 16
};
/* From request to reply. Quicker writes are close together already, and slower Gs would hold each
 * other's up for long. */
#define QUICKEST_REPLY CYCLES_IN_MICROSECONDS(1.5)
#define SLOWEST_REPLY CYCLES_IN_MICROSECONDS(150)

enum reply_state : uint32_t {
    REPLY_QUEUED,
    REPLY_AWAITED, /* its G parks: another is sending it */
    REPLY_SETTLED  /* the sender's last store */
};

/* On its G's stack. Whoever takes it from the P's queue has it until it is settled. */
struct reply {
    struct reply *next;
    struct transfer *transfer;
    const struct fd_record *record;
    uint32_t rights; /* by cpu_access_rights */
    _Atomic enum reply_state state;
    long result;
    int64_t cycles; /* that the write took */
};

static void send_one(struct g *g, struct reply *reply)
{
    struct transfer *transfer = reply->transfer;
    struct g *owner = transfer->waiter.g;
    if (likely(reply->rights == cpu_access_rights() && !g_m(g)->is_pinned && fd_may_park(g) &&
               load_relaxed(&reply->record->closes) == transfer->closes)) {
        int flags = transfer->flags;
        uint64_t began = cpu_cycles();
        transfer->flags |= MSG_NOSIGNAL;
        reply->result = transfer_try_once(g, transfer, transfer->waiter.fd);
        transfer->flags = flags;
        reply->cycles = (int64_t)os_elapsed(began, cpu_cycles());
        p_shorten_burst(g_m(g)->p, reply->cycles);
    }
    if (atomic_exchange(&reply->state, REPLY_SETTLED) == REPLY_AWAITED)
        g_ready(g_m(g), owner, false);
}

/* Returns how many wait now. */
static uint32_t add_reply(struct replies *replies, struct reply *reply)
{
    lock_take(&replies->lock, RANK_FD);
    *(replies->first ? &replies->last->next : &replies->first) = reply;
    replies->last = reply;
    uint32_t count = ++replies->count;
    lock_drop(&replies->lock, RANK_FD);
    return count;
}

static struct reply *take_reply(struct replies *replies)
{
    lock_take(&replies->lock, RANK_FD);
    struct reply *reply = replies->first;
    if (reply) {
        replies->first = reply->next;
        replies->count--;
    }
    lock_drop(&replies->lock, RANK_FD);
    return reply;
}

/* One at a time, so that a write which waits in a page fault keeps no other from its G. */
static void send_bunch(struct g *g, struct replies *replies)
{
    struct reply *reply;
    for (int sent = 0; sent < MAX_REPLIES && (reply = take_reply(replies)); sent++)
        send_one(g, reply);
}

bool reply_is_worth_holding(struct g *g)
{
    uint64_t asked_at = g->asked_at;
    g->asked_at = 0;
    if (!asked_at || g_m(g)->is_pinned || !runq_length(&g_m(g)->p->runq))
        return false;
    uint64_t taken = os_elapsed(asked_at, cpu_cycles());
    return taken > QUICKEST_REPLY && taken < SLOWEST_REPLY;
}

NOINLINE long reply_send(struct g *g, struct transfer *transfer, const struct fd_record *record)
{
    struct replies *replies = &g_m(g)->p->replies;
    struct reply reply = {.transfer = transfer,
                          .record = record,
                          .rights = cpu_access_rights(),
                          .result = -ERESTARTNOINTR};
    if (add_reply(replies, &reply) < MAX_REPLIES)
        g_pause(g);
    if (load_acquire(&reply.state) != REPLY_SETTLED) {
        send_bunch(g, replies); /* even if it is on another P by now */
        uint32_t state = REPLY_QUEUED;
        atomic_compare_exchange_strong(&reply.state, &state, REPLY_AWAITED);
        while (load_acquire(&reply.state) != REPLY_SETTLED)
            g_park(g, WAIT_WRITE, transfer->waiter.fd);
    }
    p_shorten_burst(g_m(g)->p, -reply.cycles);
    /* The call starts over, as one that is no reply, to raise SIGPIPE in the right thread. */
    return reply.result == -EPIPE ? -ERESTARTNOINTR : reply.result;
}
