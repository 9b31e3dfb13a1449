/* Queues of pending signals, with the kernel's rules for order, merging and limits. */
#include "os/memory.h"
#include "os/syscall.h"
#include "signal/signal.h"

#include <sys/resource.h>

struct queued_signal {
    struct queued_signal *next;
    bool shared;
    siginfo_t info;
};

static RUN_STATE struct pool nodes;
static RUN_STATE _Atomic uint64_t queued_count;

bool queue_init(void)
{
    void *node = pool_take(&nodes, sizeof(struct queued_signal));
    if (node)
        pool_give(&nodes, node);
    return node;
}

static bool is_over_limit(const siginfo_t *info)
{
    struct rlimit limit = {};
    /* The kernel has already accepted those that it sent itself. */
    return info->si_signo >= FIRST_REALTIME_SIGNAL && info->si_code < 0 &&
           info->si_code != SI_TIMER && os_call(SYS_getrlimit, RLIMIT_SIGPENDING, &limit) == 0 &&
           queued_count >= limit.rlim_cur;
}

/* A second instance merges with the first, unless it is real-time or comes from a timer. */
static bool merges(const struct signal_queue *queue, const siginfo_t *info, bool shared)
{
    if (!(queue->set & SIGNAL_BIT(info->si_signo)) ||
        (info->si_signo >= FIRST_REALTIME_SIGNAL && info->si_code != SI_TIMER))
        return false;
    for (struct queued_signal *node = queue->first; node; node = node->next) {
        if (node->info.si_signo != info->si_signo || node->shared != shared)
            continue;
        if (info->si_code != SI_TIMER)
            return true;
        if (node->info.si_code == SI_TIMER && node->info.si_timerid == info->si_timerid) {
            node->info.si_overrun += info->si_overrun + 1;
            return true;
        }
    }
    return false;
}

long queue_push(struct signal_queue *queue, const siginfo_t *info, bool shared)
{
    struct queued_signal *node = nullptr;
    lock_take(&queue->lock, RANK_SIGNAL_QUEUE);
    bool merged = merges(queue, info, shared);
    if (!merged && (shared || !is_over_limit(info)) && (node = pool_take(&nodes, sizeof *node))) {
        *node = (struct queued_signal){nullptr, shared, *info};
        *(queue->first ? &queue->last->next : &queue->first) = node;
        queue->last = node;
        queued_count++;
        queue->set |= SIGNAL_BIT(info->si_signo);
    }
    lock_drop(&queue->lock, RANK_SIGNAL_QUEUE);
    return merged || node ? 0 : -EAGAIN;
}

static bool take_oldest(struct signal_queue *queue, int signal, bool only_shared, siginfo_t *info)
{
    struct queued_signal *before = nullptr, *node = queue->first;
    for (; node && (node->info.si_signo != signal || (only_shared && !node->shared));
         node = node->next)
        before = node;
    if (!node)
        return false;
    *info = node->info;
    *(before ? &before->next : &queue->first) = node->next;
    if (queue->last == node)
        queue->last = before;
    pool_give(&nodes, node);
    queued_count--;
    for (node = queue->first; node && node->info.si_signo != signal;)
        node = node->next;
    if (!node)
        queue->set &= ~SIGNAL_BIT(signal);
    return true;
}

bool queue_take(struct signal_queue *queue, uint64_t set, bool only_shared, siginfo_t *info)
{
    if (!(queue->set & set))
        return false;
    bool taken = false;
    lock_take(&queue->lock, RANK_SIGNAL_QUEUE);
    for (set &= queue->set; set && !taken;) {
        int signal = lowest_signal(set & FAULT_SIGNALS ? set & FAULT_SIGNALS : set);
        taken = take_oldest(queue, signal, only_shared, info);
        set &= ~SIGNAL_BIT(signal);
    }
    lock_drop(&queue->lock, RANK_SIGNAL_QUEUE);
    return taken;
}

void queue_discard(struct signal_queue *queue, uint64_t set)
{
    for (siginfo_t info; queue_take(queue, set, false, &info);)
        continue;
}

void queue_discard_everywhere(struct signal_queue *process_queue, int signal)
{
    struct g *g;
    if (!queued_count)
        return;
    queue_discard(process_queue, SIGNAL_BIT(signal));
    FOR_EACH_G (g)
        queue_discard(&g->signals.pending, SIGNAL_BIT(signal));
}
