/* How one M gets another's attention: waking it, kicking it, and asking it to do something. */
#include "os/syscall.h"
#include "sched/sched.h"

#include <linux/futex.h>

enum {
    NOT_WOKEN,
    WOKEN,
    ASLEEP_ON_FUTEX
};

#define KICK_OVERDUE CYCLES_IN_MICROSECONDS(50000)

void m_sleep(struct m *m, uint64_t deadline)
{
    uint32_t expected = NOT_WOKEN;
    struct timespec timeout;
    if (atomic_compare_exchange_strong(&m->woken, &expected, ASLEEP_ON_FUTEX))
        os_call(SYS_futex, &m->woken, FUTEX_WAIT_PRIVATE, ASLEEP_ON_FUTEX,
                os_timeout(deadline, &timeout));
    atomic_exchange(&m->woken, NOT_WOKEN); /* before the caller looks for the news */
}

long m_sleep_in_call(struct m *m, const struct syscall *call)
{
    /* Either this load sees the wake-up, or m_wake sees CALL_IDLE. */
    m_enter_call(m, CALL_IDLE);
    long result = m->woken ? -EINTR : cpu_blocking_syscall(call, &m->call_state);
    m_leave_call(m);
    atomic_exchange(&m->woken, NOT_WOKEN);
    return result;
}

void m_wake(struct m *m)
{
    if (atomic_exchange(&m->woken, WOKEN) == ASLEEP_ON_FUTEX) {
        os_call(SYS_futex, &m->woken, FUTEX_WAKE_PRIVATE, 1);
        return;
    }
    if (m == sched.sysmon)
        __atomic_store_n(&m->watched[M_WATCHED_FDS].fd, INT32_MAX, __ATOMIC_RELAXED);
    for (uint32_t state; (state = m->call_state) & CALL_IDLE && !m_kick(m, state);)
        continue;
}

void m_enter_call(struct m *m, enum call_state kind)
{
    uint32_t state = load_relaxed(&m->call_state);
    for (unsigned round = 0;; round++) {
        state &= ~(uint32_t)CALL_KICKED;
        if (likely(atomic_compare_exchange_strong(&m->call_state, &state,
                                                  (state + CALL_SEQUENCE) | kind)))
            return;
        m_await_kick(m, round);
    }
}

bool m_leave_call(struct m *m)
{
    /* The handler sets CALL_ABORTED only while a call bit is set. */
    atomic_fetch_and(&m->call_state, ~(uint32_t)(CALL_FOR_G | CALL_IDLE));
    if (likely(!(load_relaxed(&m->call_state) & (CALL_ABORTED | CALL_KICKED))))
        return false;
    return atomic_fetch_and(&m->call_state, ~(uint32_t)CALL_ABORTED) & CALL_ABORTED;
}

/* A tracer discards a signal that is being delivered as it detaches. */
static bool repeat_overdue_kick(struct m *m)
{
    uint64_t now = cpu_cycles();
    if (os_elapsed(load_relaxed(&m->kicked_at), now) <= KICK_OVERDUE ||
        !(m->call_state & CALL_KICKED))
        return false;
    store_relaxed(&m->kicked_at, now);
    os_call(SYS_tgkill, os_pid, m->tid, KICK_SIGNAL);
    return true;
}

NOINLINE void m_await_kick(struct m *m, unsigned round)
{
    os_back_off(round);
    repeat_overdue_kick(m);
}

bool m_kick(struct m *m, uint32_t seen)
{
    if (!(seen & CALL_KICKED))
        store_relaxed(&m->kicked_at, cpu_cycles());
    /* Even when a kick is under way, the CAS tells that its handler has yet to look. */
    if (!atomic_compare_exchange_strong(&m->call_state, &seen, seen | CALL_KICKED))
        return false;
    if (seen & CALL_KICKED)
        repeat_overdue_kick(m);
    else if (os_call(SYS_tgkill, os_pid, m->tid, KICK_SIGNAL) != 0)
        atomic_fetch_and(&m->call_state, ~(uint32_t)CALL_KICKED);
    return true;
}

bool m_kick_unless_in_call(struct m *m)
{
    for (unsigned round = 0;; os_back_off(round++)) {
        uint32_t state = m->call_state;
        if (state & (CALL_FOR_G | CALL_IDLE))
            return false;
        /* Somebody else's kick may not have been sent yet. */
        if (state & CALL_KICKED ? repeat_overdue_kick(m) : m_kick(m, state))
            return true;
    }
}

static void answer_request(struct m *m)
{
    struct m_request *request = atomic_exchange(&m->request, nullptr);
    if (!request)
        return;
    if (request->run)
        request->result = request->run(request->argument);
    if (request->hold) {
        request->unanswered--;
        for (unsigned round = 0; request->hold; round++)
            os_back_off(round);
    }
    request->unanswered--;
}

bool m_kick_landed(struct m *m, const siginfo_t *info, ucontext_t *context)
{
    /* A kick may have merged with a signal of the program's, so any will do for one. Past
     * RLIMIT_SIGPENDING the kernel does not say who sent a signal. */
    uint32_t state = atomic_fetch_and(&m->call_state, ~(uint32_t)CALL_KICKED);
    bool is_ours = info->si_code == SI_TKILL
                       ? info->si_pid == os_pid
                       : state & CALL_KICKED && info->si_code == SI_USER && !info->si_pid;
    if ((state & CALL_KICKED || is_ours) && state & (CALL_FOR_G | CALL_IDLE)) {
        m->call_state |= CALL_ABORTED;
        cpu_abort_blocking_syscall(context);
    }
    if (state & CALL_KICKED)
        answer_request(m);
    return is_ours;
}

static void await_answers(const struct m_request *request, uint32_t remaining)
{
    uint64_t began = cpu_cycles();
    for (unsigned round = 0; request->unanswered > remaining; round++) {
        os_back_off(round);
        if (os_elapsed(began, cpu_cycles()) < KICK_OVERDUE)
            continue;
        FOR_EACH_M (m)
            if (m->request == request)
                repeat_overdue_kick(m);
    }
}

void m_request_begin(struct m *self, struct m *target, struct m_request *request)
{
    uint32_t held = 0;
    lock_take(&m_list_lock, RANK_M_LIST);
    FOR_EACH_M (m) {
        if (m == self || !m->in_use || (target ? m != target : m->is_pinned && !request->hold))
            continue;
        held += request->hold;
        request->unanswered += 1 + request->hold;
        m->request = request;
        while (!m_kick(m, m->call_state))
            continue;
    }
    await_answers(request, held);
}

void m_request_end(struct m_request *request)
{
    request->hold = false;
    await_answers(request, 0);
    lock_drop(&m_list_lock, RANK_M_LIST);
}

long m_request_syscall(const void *call)
{
    return os_forward(call);
}

long m_call_on(struct m *self, struct m *target, const struct syscall *call)
{
    if (self == target)
        return os_forward(call);
    struct m_request request = {.run = m_request_syscall, .argument = call, .result = -ESRCH};
    m_request_begin(self, target, &request);
    m_request_end(&request);
    return request.result;
}
