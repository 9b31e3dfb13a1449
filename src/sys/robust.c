/* Robust lists: the locks that a G holds, which are marked and passed on when it dies. */
#include "sys/sys.h"
#include "wait/futex.h"

#include <linux/futex.h>

/* A lock that other processes can see records the tid of the G's pinned M. */
static void release_robust_futex(struct g *g, uint32_t *word, bool is_pi, bool is_pending)
{
    const struct m *m = g_m(g);
    uint32_t value, seen;
    if (!user_load32(word, &seen))
        return;
    do {
        value = seen;
        int32_t owner = (int32_t)(value & FUTEX_TID_MASK);
        if (is_pending && !is_pi && !owner) /* it died between unlocking and waking */
            futex_wake_anywhere(g, word, 1);
        if ((owner != g->tid && !(m->is_pinned && owner == m->tid)) ||
            !user_cas32(word, value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED, &seen))
            return;
    } while (seen != value);
    if (value & FUTEX_WAITERS && is_pi)
        futex_bequeath_pi(g, word);
    else if (value & FUTEX_WAITERS)
        futex_wake_anywhere(g, word, 1);
}

/* The low bit of a link marks a priority-inheriting lock. */
void robust_release_all(struct g *g)
{
    struct robust_list_head head;
    if (!g->robust_list || !user_copy(&head, g->robust_list, sizeof head))
        return;
    uint64_t link = (uintptr_t)head.list.next, pending = (uintptr_t)head.list_op_pending, next;
    for (int count = 0; (link & ~1UL) != (uintptr_t)g->robust_list && count < ROBUST_LIST_LIMIT &&
                        user_load64((void *)(link & ~1UL), &next);
         link = next, count++)
        if ((link ^ pending) > 1)
            release_robust_futex(g, (uint32_t *)((link & ~1UL) + head.futex_offset), link & 1,
                                 false);
    if (pending)
        release_robust_futex(g, (uint32_t *)((pending & ~1UL) + head.futex_offset), pending & 1,
                             true);
}

long sys_set_robust_list(struct g *g, const struct syscall *call)
{
    if (call->arg[1] != sizeof(struct robust_list_head))
        return -EINVAL;
    g->robust_list = (void *)call->arg[0];
    return 0;
}

long sys_get_robust_list(struct g *g, const struct syscall *call)
{
    int32_t tid = (int32_t)call->arg[0];
    const struct g *target = tid ? g_find(tid) : g;
    if (!target)
        return os_forward(call);
    return user_store64((void *)call->arg[2], sizeof(struct robust_list_head)) &&
                   user_store64((void *)call->arg[1], (uintptr_t)target->robust_list)
               ? 0
               : -EFAULT;
}
