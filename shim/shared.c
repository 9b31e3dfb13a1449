/* Locks in shared memory that record their owner. Two processes may give out the same tid to Gs,
 * and the kernel releases a dead process's robust locks only for tids that it knows. */
#include "shim.h"

#include <linux/futex.h>

static void put_back(void *argument)
{
    const struct borrowed_tid *borrowed = argument;
    *borrowed->word = borrowed->own;
}

/* The main thread's tid is real. The kernel only insists that a PI lock's is the caller's. */
static bool needs_real_tid(const struct g *g, const int *pi_word)
{
    return g->tid != os_pid || (pi_word && (*pi_word & FUTEX_TID_MASK) != os_pid);
}

void tid_borrow(struct borrowed_tid *borrowed, const void *lock, const int *pi_word)
{
    struct g *g = thread_slots.door ? thread_slots.door : thread_slots.always;
    borrowed->word = nullptr;
    if (!lock || !g || !g->tid_word || !memory_is_shared(lock) || !needs_real_tid(g, pi_word))
        return;
    runtime_enter(g);
    struct m *m = g_m(g);
    if (!m->is_pinned)
        m = g_pin(g, g, PIN_ALONE);
    if (m && m->robust_list != g->robust_list)
        os_call(SYS_set_robust_list, m->robust_list = g->robust_list,
                sizeof(struct robust_list_head));
    runtime_exit(g, 0);
    if (!m)
        return;
    borrowed->word = g->tid_word;
    borrowed->own = *g->tid_word;
    _pthread_cleanup_push(&borrowed->cleanup, put_back, borrowed);
    *g->tid_word = (uint32_t)m->tid;
}

int tid_return(struct borrowed_tid *borrowed, int result)
{
    if (borrowed->word)
        _pthread_cleanup_pop(&borrowed->cleanup, true);
    return result;
}
