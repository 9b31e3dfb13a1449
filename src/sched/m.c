/* Making and ending Ms. */
#include "os/memory.h"
#include "os/options.h"
#include "os/syscall.h"
#include "sched/sched.h"

#include <sched.h>
#include <sys/prctl.h>

/* From low addresses to high: a guard, the scheduler stack, a guard, the signal stack, the M. */
enum {
    SCHEDULER_STACK_BYTES = 28 << 10,
    SIGNAL_STACK_BYTES = 60 << 10
};
enum {
    SIGNAL_STACK_OFFSET = 2 * PAGE_BYTES + SCHEDULER_STACK_BYTES
};
enum {
    M_OFFSET = SIGNAL_STACK_OFFSET + SIGNAL_STACK_BYTES
};

RUN_STATE KEEP _Atomic(struct m *) all_ms;
RUN_STATE _Atomic uint64_t ms_ever;
RUN_STATE struct lock m_list_lock;
static RUN_STATE _Atomic uint32_t shared_ms, ended_ms; /* unpinned ones; entries to use again */

extern const char __ehdr_start[], __etext[];

struct m *m_of_handler(const ucontext_t *context)
{
    const stack_t *stack = &context->uc_stack;
    if (stack->ss_size != SIGNAL_STACK_BYTES || stack->ss_flags & SS_DISABLE)
        return nullptr;
    return (struct m *)((char *)stack->ss_sp + SIGNAL_STACK_BYTES);
}

bool m_on_signal_stack(const struct m *m, uintptr_t sp)
{
    return (uintptr_t)m - sp <= SIGNAL_STACK_BYTES;
}

static void use_signal_stack(const struct m *m)
{
    stack_t stack = {.ss_sp = m->stacks + SIGNAL_STACK_OFFSET, .ss_size = SIGNAL_STACK_BYTES};
    os_call(SYS_sigaltstack, &stack);
}

static char *scheduler_stack_top(const struct m *m)
{
    return m->stacks + PAGE_BYTES + SCHEDULER_STACK_BYTES;
}

long m_set_dispatch(bool on)
{
    if (!on)
        return os_call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
    return os_call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, __ehdr_start,
                   (uintptr_t)__etext - (uintptr_t)__ehdr_start);
}

static struct m *reuse_ended_m(void)
{
    if (!ended_ms)
        return nullptr;
    FOR_EACH_M (m) {
        if (!m->in_use && !m->tid) {
            ended_ms--;
            return m;
        }
    }
    return nullptr;
}

static struct m *allocate_m(void)
{
    char *stacks = os_allocate(M_OFFSET + sizeof(struct m));
    /* One more than its spares, for the frame that sysmon is trimming. */
    if (!stacks || !frames_reserve(MAX_SPARE_FRAMES + 1))
        return nullptr;
    os_guard(stacks, PAGE_BYTES);
    os_guard(stacks + SIGNAL_STACK_OFFSET - PAGE_BYTES, PAGE_BYTES);
    struct m *m = (struct m *)(stacks + M_OFFSET);
    m->stacks = stacks;
    m->next_in_all = all_ms;
    m->id = m->next_in_all ? m->next_in_all->id + 1 : 0;
    m->random = (options.shuffle + m->id) * 0x9e3779b97f4a7c15 | 1;
    store_release(&all_ms, m);
    return m;
}

static struct m *prepare_m(void)
{
    struct m *m = reuse_ended_m();
    if (!m && !(m = allocate_m()))
        return nullptr;
    if (!m->core.spare_frame)
        m_add_spare_frame(m);
    m->g0.in_runtime = true;
    m->call_state = 0;
    m->robust_list = nullptr;
    m->cpu_time_mark = m->cycles_since_mark = 0;
    m->usage = (struct m_usage){};
    return m;
}

struct m *m_adopt(void (*entry)(void *))
{
    struct m *m = prepare_m();
    if (!m)
        return nullptr;
    m->tid = os_pid;
    m->in_use = true;
    ms_ever++;
    cpu_thread_prepare(&m->g0, scheduler_stack_top(m), entry, m);
    return m;
}

void m_begin(struct m *m)
{
    use_signal_stack(m);
    os_call(SYS_rt_sigprocmask, SIG_SETMASK, &sched.m_signal_mask, nullptr, sizeof(uint64_t));
}

static void m_main(void *argument)
{
    struct m *m = argument;
    m_begin(m);
    if (m->made_by_sysmon)
        sysmon_undo_priority();
    if (m_set_dispatch(true) != 0)
        os_fatal("a filter refuses system call dispatch", "a new kernel thread cannot run Gs");
    schedule(m);
}

static long clone_m(struct m *m, unsigned long unshared)
{
    /* The flags are libc's, which are the ones that seccomp filters allow. */
    unsigned long flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                          CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    struct syscall call = {SYS_clone,
                           {(long)(flags & ~unshared), (long)scheduler_stack_top(m), (long)&m->tid,
                            (long)&m->tid, (long)cpu_tls()}};
    /* The child takes no signal until it has a stack for them. */
    uint64_t all = ~UINT64_C(0), mask = 0;
    os_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    long tid = cpu_clone(&call, m_main, m);
    os_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
    return tid;
}

struct m *m_spawn(struct p *p, struct g *pinned_g, unsigned long unshared)
{
    /* Held across the clone, so that a change of credentials cannot miss the new thread. */
    lock_take(&m_list_lock, RANK_M_LIST);
    struct m *m = (pinned_g || shared_ms < MAX_MS) && !sched.retiring ? prepare_m() : nullptr;
    if (m) {
        m->next_p = p;
        m->pinned_g = pinned_g;
        m->is_pinned = pinned_g;
        m->made_by_sysmon = os_call(SYS_gettid) == os_pid;
        m->in_use = true;
        m->last_tid = (int32_t)clone_m(m, unshared);
        if (m->last_tid > 0) {
            shared_ms += !pinned_g;
            ms_ever++;
        } else {
            m->in_use = false;
            ended_ms++;
            m = nullptr;
        }
    }
    lock_drop(&m_list_lock, RANK_M_LIST);
    return m;
}

bool m_convert(struct m *m, struct g *pinned_g)
{
    lock_take(&m_list_lock, RANK_M_LIST);
    bool can_be_spared = shared_ms > 1;
    if (can_be_spared) {
        shared_ms--;
        m->pinned_g = pinned_g;
        m->is_pinned = true;
    }
    lock_drop(&m_list_lock, RANK_M_LIST);
    return can_be_spared;
}

void m_exit(struct m *m)
{
    lock_take(&m_list_lock, RANK_M_LIST);
    m->in_use = false;
    ended_ms++;
    lock_drop(&m_list_lock, RANK_M_LIST);
    for (;;)
        os_call(SYS_exit, 0);
}
