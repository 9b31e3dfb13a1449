/* The setuid family. A raw call changes one thread, and so pins. libc's changes all: it has every
 * other thread repeat the call from a signal handler, and then makes it itself. The first call of
 * such a round is made on every M that is not pinned, and the others are given its result. */
#include "signal/signal.h"
#include "sys/runtime.h"
#include "sys/sys.h"

static RUN_STATE struct {
    struct lock lock;
    bool under_way;
    long result;
} current_round;

static long change_shared_ms(struct m *self, const struct syscall *call)
{
    struct m_request request = {.run = m_request_syscall, .argument = call};
    m_request_begin(self, nullptr, &request);
    long result = self->is_pinned ? request.result : os_forward(call);
    m_request_end(&request);
    return result;
}

long sys_setxid(struct g *g, const struct syscall *call)
{
    if (!is_libc_wrapper(cpu_pc(g->frame->regs)))
        return sys_pins(g, call);
    struct m *m = g_m(g);
    lock_take(&current_round.lock, RANK_CREDENTIALS);
    if (!current_round.under_way)
        current_round.result = change_shared_ms(m, call);
    long result = current_round.result;
    current_round.under_way = g->signals.repeats_setxid;
    g->signals.repeats_setxid = false;
    lock_drop(&current_round.lock, RANK_CREDENTIALS);
    return m->is_pinned ? os_forward(call) : result;
}
