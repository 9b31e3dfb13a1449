#include "sched/runq.h"

void g_list_append(struct g_list *list, const struct g_list *more)
{
    if (!more->first)
        return;
    *(list->first ? &list->last->next : &list->first) = more->first;
    list->last = more->last;
    store_relaxed(&list->length, load_relaxed(&list->length) + load_relaxed(&more->length));
}

bool runq_shed_half(struct runq *runq, struct g_list *into)
{
    uint32_t head = load_relaxed(&runq->tail) - RUNQ_SIZE;
    if (!atomic_compare_exchange_strong(&runq->head, &head, head + RUNQ_SIZE / 2))
        return false;
    /* Only the caller overwrites slots, so they can be read after the claim. */
    for (uint32_t i = 0; i < RUNQ_SIZE / 2; i++)
        g_list_push(into, load_relaxed(&runq->ring[(head + i) % RUNQ_SIZE]));
    return true;
}

uint32_t runq_steal_half(struct runq *runq, struct runq *victim)
{
    INVARIANT(runq_length(runq) == 0);
    uint32_t tail = load_relaxed(&runq->tail);
    for (;;) {
        uint32_t head = load_acquire(&victim->head);
        uint32_t count = load_acquire(&victim->tail) - head;
        count -= count / 2;
        if (count == 0)
            return 0;
        if (count > RUNQ_SIZE / 2)
            continue; /* head and tail were read at different times */
        for (uint32_t i = 0; i < count; i++)
            store_relaxed(&runq->ring[(tail + i) % RUNQ_SIZE],
                          load_relaxed(&victim->ring[(head + i) % RUNQ_SIZE]));
        if (atomic_compare_exchange_strong(&victim->head, &head, head + count)) {
            store_release(&runq->tail, tail + count);
            return count;
        }
    }
}
