/* flock and fcntl's locks. The holder is often a G that waits for a P, so a G that finds the lock
 * taken lets others run, and waits in the kernel only if that does not help. */
#include "sys/sys.h"

#include <fcntl.h>
#include <sys/file.h>

enum {
    TURNS_BEFORE_WAITING = 16
};

/* Returns false if no G here can be holding the lock and getting on. */
static bool let_holder_run(struct g *g)
{
    struct m *m = g_m(g);
    if (sched_other_busy_ps())
        sched_note_collision(m, nullptr, cpu_cycles());
    if (m->retreats) {
        g_step_aside(g);
        return true;
    }
    p_note_yield(m->p);
    return g_yield(g) || sched_other_busy_ps();
}

static bool may_try(const struct g *g)
{
    return !sys_is_filtered(g) && !g_m(g)->is_pinned;
}

static bool is_taken(long result)
{
    return result == -EAGAIN || result == -EACCES;
}

static long take_lock(struct g *g, const struct syscall *call, long command_not_to_wait)
{
    if (!may_try(g))
        return g_call(g, call);
    struct syscall at_once = *call;
    at_once.arg[1] = command_not_to_wait;
    long result = g_call(g, &at_once);
    if (!is_taken(result))
        return result;
    for (int turns = 0;
         is_taken(result) && turns < TURNS_BEFORE_WAITING && let_holder_run(g) && may_try(g);
         turns++)
        result = g_call(g, &at_once);
    if (is_taken(result))
        result = g_blocking_call(g, call);
    return result == -ERESTARTNOINTR ? -ERESTARTSYS : result; /* it has been waiting all along */
}

long sys_flock(struct g *g, const struct syscall *call)
{
    int operation = (int)call->arg[1];
    return operation == LOCK_EX || operation == LOCK_SH ? take_lock(g, call, operation | LOCK_NB)
                                                        : g_call(g, call);
}

long sys_lock_range(struct g *g, const struct syscall *call)
{
    return take_lock(g, call, (int)call->arg[1] == F_SETLKW ? F_SETLK : F_OFD_SETLK);
}
