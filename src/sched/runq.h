/* Run queues: a P's lock-free ring with runnext, and the plain list that the global ones use.
 *
 * Only the owner puts. Its runq_get and any number of thieves' calls may overlap. */
#pragma once

#include "sched/g.h"

enum {
    RUNQ_SIZE = 256
};

struct runq {
    _Atomic uint32_t head;       /* advanced by CAS, which releases the slots that were read */
    _Atomic uint32_t tail;       /* the owner's; its store releases the slots that were filled */
    _Atomic(struct g *) runnext; /* set by the owner, cleared by anyone */
    _Atomic(struct g *) ring[RUNQ_SIZE];
};

struct g_list {
    struct g *first, *last;
    _Atomic uint32_t length; /* may be read without the list's lock, as a hint */
};

static inline void g_list_push(struct g_list *list, struct g *g)
{
    g->next = nullptr;
    *(list->first ? &list->last->next : &list->first) = g;
    list->last = g;
    store_relaxed(&list->length, load_relaxed(&list->length) + 1);
}

static inline struct g *g_list_pop(struct g_list *list)
{
    struct g *g = list->first;
    if (g) {
        list->first = g->next;
        store_relaxed(&list->length, load_relaxed(&list->length) - 1);
    }
    return g;
}

void g_list_append(struct g_list *list, const struct g_list *more);

/* The length of the ring, without runnext. */
static inline uint32_t runq_length(const struct runq *runq)
{
    uint32_t head = load_acquire(&runq->head);
    return (uint32_t)min_u64(load_acquire(&runq->tail) - head, RUNQ_SIZE);
}

static inline bool runq_is_empty(const struct runq *runq)
{
    return !load_relaxed(&runq->runnext) && runq_length(runq) == 0;
}

/* Returns false if the ring is full. */
static inline bool runq_put(struct runq *runq, struct g *g)
{
    uint32_t tail = load_relaxed(&runq->tail);
    if (unlikely(tail - load_acquire(&runq->head) >= RUNQ_SIZE))
        return false;
    store_relaxed(&runq->ring[tail % RUNQ_SIZE], g);
    store_release(&runq->tail, tail + 1);
    return true;
}

/* Makes the G runnext and returns the one that it displaces. */
static inline struct g *runq_put_next(struct runq *runq, struct g *g)
{
    if (load_relaxed(&runq->runnext))
        return solo_exchange(&runq->runnext, g);
    store_release(&runq->runnext, g); /* thieves only ever clear it */
    return nullptr;
}

static inline struct g *runq_get_next(struct runq *runq)
{
    return load_relaxed(&runq->runnext) ? solo_exchange(&runq->runnext, nullptr) : nullptr;
}

static inline struct g *runq_get(struct runq *runq)
{
    uint32_t head = load_acquire(&runq->head);
    while (head != load_relaxed(&runq->tail)) {
        struct g *g = load_relaxed(&runq->ring[head % RUNQ_SIZE]);
        if (solo_compare_exchange(&runq->head, &head, head + 1))
            return g;
    }
    return nullptr;
}

/* A hint: the G that is this far from the head, or nullptr. */
static inline const struct g *runq_peek(const struct runq *runq, uint32_t distance)
{
    uint32_t head = load_relaxed(&runq->head);
    return load_relaxed(&runq->tail) - head > distance
               ? load_relaxed(&runq->ring[(head + distance) % RUNQ_SIZE])
               : nullptr;
}

/* Moves the older half of a full ring to the list. False if thieves have made room meanwhile. */
bool runq_shed_half(struct runq *runq, struct g_list *into);
/* Moves half of the victim's ring, rounded up, to the caller's empty one. Returns how many. */
uint32_t runq_steal_half(struct runq *runq, struct runq *victim);
