#include "sched/timer.h"

void timers_init(struct timers *timers)
{
    *timers = (struct timers){.earliest = NEVER};
}

static struct timer *meld(struct timer *a, struct timer *b)
{
    if (!a || !b)
        return a ? a : b;
    struct timer *parent = b->deadline < a->deadline ? b : a, *child = parent == a ? b : a;
    child->next = parent->child;
    child->previous = parent;
    if (child->next)
        child->next->previous = child;
    parent->child = child;
    return parent;
}

static struct timer *meld_siblings(struct timer *sibling)
{
    struct timer *pairs = nullptr, *root = nullptr;
    while (sibling) {
        struct timer *second = sibling->next, *rest = second ? second->next : nullptr;
        struct timer *pair = meld(sibling, second);
        pair->next = pairs;
        pairs = pair;
        sibling = rest;
    }
    for (struct timer *rest; pairs; pairs = rest) {
        rest = pairs->next;
        root = meld(root, pairs);
    }
    return root;
}

static void remove_from_heap(struct timers *timers, struct timer *timer)
{
    struct timer *children = meld_siblings(timer->child);
    if (timer == timers->heap) {
        timers->heap = children;
        return;
    }
    struct timer *before = timer->previous;
    *(before->child == timer ? &before->child : &before->next) = timer->next;
    if (timer->next)
        timer->next->previous = before;
    timers->heap = meld(timers->heap, children);
}

static void remove_from_list(struct timers *timers, const struct timer *timer)
{
    *(timer->previous ? &timer->previous->next : &timers->first) = timer->next;
    *(timer->next ? &timer->next->previous : &timers->last) = timer->previous;
}

static void remove_timer(struct timers *timers, struct timer *timer)
{
    if (timer->in_heap)
        remove_from_heap(timers, timer);
    else
        remove_from_list(timers, timer);
    /* Pairs with the load in timer_cancel, after which the timer may be set again. */
    store_release(&timer->owner, nullptr);
}

static struct timer *earliest_timer(const struct timers *timers)
{
    if (!timers->first || !timers->heap)
        return timers->first ? timers->first : timers->heap;
    return timers->heap->deadline < timers->first->deadline ? timers->heap : timers->first;
}

static void publish_and_unlock(struct timers *timers)
{
    const struct timer *earliest = earliest_timer(timers);
    store_relaxed(&timers->earliest, earliest ? earliest->deadline : NEVER);
    lock_drop(&timers->lock, RANK_TIMERS);
}

static void add_to_heap(struct timers *timers, struct timer *timer)
{
    timer->in_heap = true;
    timer->next = timer->child = nullptr;
    timers->heap = meld(timers->heap, timer);
}

/* One far deadline at the end of the list would send all nearer ones to the heap. */
static void evict_far_deadline(struct timers *timers, uint64_t deadline)
{
    struct timer *last = timers->last;
    if (!last || last->deadline <= deadline ||
        (last->previous && last->previous->deadline > deadline))
        return;
    remove_from_list(timers, last);
    add_to_heap(timers, last);
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline)
{
    INVARIANT(!timer->owner);
    lock_take(&timers->lock, RANK_TIMERS);
    timer->deadline = deadline;
    store_relaxed(&timer->owner, timers);
    evict_far_deadline(timers, deadline);
    if (timers->last && deadline < timers->last->deadline) {
        add_to_heap(timers, timer);
    } else {
        timer->in_heap = false;
        timer->next = nullptr;
        timer->previous = timers->last;
        *(timers->last ? &timers->last->next : &timers->first) = timer;
        timers->last = timer;
    }
    publish_and_unlock(timers);
}

bool timer_cancel(struct timer *timer)
{
    struct timers *timers = load_acquire(&timer->owner);
    if (!timers)
        return false;
    lock_take(&timers->lock, RANK_TIMERS);
    bool still_set = load_relaxed(&timer->owner);
    if (still_set)
        remove_timer(timers, timer);
    publish_and_unlock(timers);
    return still_set;
}

size_t timers_take_due(struct timers *timers, uint64_t now, struct timer **due, size_t capacity)
{
    size_t count = 0;
    lock_take(&timers->lock, RANK_TIMERS);
    for (struct timer *timer;
         count < capacity && (timer = earliest_timer(timers)) && timer->deadline <= now;) {
        remove_timer(timers, timer);
        due[count++] = timer;
    }
    publish_and_unlock(timers);
    return count;
}
