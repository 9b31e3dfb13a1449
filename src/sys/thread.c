/* A thread's birth and death. libc builds the thread; its clone makes a G. */
#include "signal/signal.h"
#include "sys/clone.h"
#include "sys/fd.h"
#include "sys/runtime.h"
#include "sys/stacks.h"
#include "wait/futex.h"

#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/sched.h>

constexpr uint64_t SHARED_WITH_MS = CLONE_FS | CLONE_FILES | CLONE_SYSVSEM;
constexpr uint64_t THREAD_FLAGS = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD;
constexpr uint64_t TID_FLAGS = CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
constexpr uint64_t LIBC_FLAGS =
    THREAD_FLAGS | SHARED_WITH_MS | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
constexpr uint64_t HARMLESS_FLAGS =
    CLONE_DETACHED | CLONE_UNTRACED | CLONE_PTRACE | CLONE_PARENT | CLONE_IO;

enum {
    BIRTHS_PER_SHARE = 8
};

static RUN_STATE _Atomic int main_exit_status;

/* What a new G finds at the top of its stack. */
struct birth {
    greg_t regs[REG_EFL + 1];
    struct g *g;
};

[[noreturn]] static void thread_begin(void *argument)
{
    const struct birth *birth = argument;
    struct cpu_thread *thread = &birth->g->cpu;
    cpu_frame_copy(thread->core->spare_frame, birth->regs, false);
    cpu_door_jump(thread, thread->core->spare_frame, cpu_door_leave);
}

void slots_share(const struct g *g)
{
    if (g->has_libc_tls)
        slots_at(g->cpu.tls)->door = slots_at(g->cpu.tls)->shim = nullptr;
}

static void adopt_libc_thread(struct g *g, const struct clone_request *request)
{
    struct g *main = all_gs.main;
    slots_attach(g);
    g->tid_word = request->parent_tid;
    if ((g->stack = stack_at(request->sp - 1)) && g->stack->descriptor == g->stack->base)
        g->stack->descriptor = (char *)request->tls;
    /* The main thread's descriptor is laid out as this one is. */
    if (unlikely(!main->tid_word) && main->tid == os_pid) {
        main->tid_word = (uint32_t *)((char *)request->parent_tid - request->tls + main->cpu.tls);
        if (!main->clear_tid)
            main->clear_tid =
                (uint32_t *)((char *)request->child_tid - request->tls + main->cpu.tls);
    }
}

static void inherit(struct g *g, const struct g *parent, const struct clone_request *request)
{
    g->cpu.tls = request->flags & CLONE_SETTLS ? request->tls : parent->cpu.tls;
    g->has_libc_tls = request->flags == LIBC_FLAGS &&
                      is_libc_wrapper(cpu_pc(parent->frame->regs)) &&
                      *(const uintptr_t *)request->tls == request->tls;
    g->has_own_files = parent->has_own_files || !(request->flags & CLONE_FILES);
    g->clear_tid = request->flags & CLONE_CHILD_CLEARTID ? request->child_tid : nullptr;
    g->filter = parent->filter;
    g->tid_word = nullptr;
    g->robust_list = nullptr;
    g->stack = nullptr;
    g->timer_slack = parent->timer_slack;
    g->signals.altstack = (stack_t){};
    store_relaxed(&g->signals.mask, load_relaxed(&parent->signals.mask));
    __builtin_memcpy(g->name, parent->name, sizeof g->name);
}

/* Ends the G's existence for those who look for it by tid. */
static void retire_tid(struct p *p, struct g *g)
{
    store_release(&g->tid, 0);
    store_release(&p->gs_died, load_relaxed(&p->gs_died) + 1);
}

/* Every stack begins at the same place in a page, so their hot ends would compete for a few cache
 * sets. One that can spare the room starts a little lower. */
static uintptr_t stagger(const struct g *g, uintptr_t sp)
{
    enum {
        ROOMY = 256 << 10,
        LINE = 64,
        STEPS = 48
    };
    return g->stack && g->stack->bytes >= ROOMY
               ? sp - (uintptr_t)g->stack->base / PAGE_BYTES * 5 % STEPS * LINE
               : sp;
}

static long clone_thread(struct g *parent, const struct clone_request *request)
{
    uint64_t known = THREAD_FLAGS | SHARED_WITH_MS | CLONE_SETTLS | TID_FLAGS | HARMLESS_FLAGS;
    if ((request->flags & THREAD_FLAGS) != THREAD_FLAGS || request->flags & ~known || !request->sp)
        return -EINVAL;
    if (request->flags != LIBC_FLAGS &&
        !user_store64((char *)request->sp - 2 * sizeof(struct birth), 0))
        return -EFAULT;
    struct m *m = g_m(parent);
    struct g *g = g_create(m->p);
    if (!g)
        return -EAGAIN;
    inherit(g, parent, request);
    unsigned long unshared = SHARED_WITH_MS & ~request->flags;
    if (unlikely(parent->pin_kind == PIN_LINEAGE || unshared & ~CLONE_SYSVSEM) &&
        !g_pin_child(parent, g, unshared)) {
        retire_tid(m->p, g);
        g_destroy(m->p, g);
        return -EAGAIN;
    }

    int32_t tid = g->tid;
    if (unlikely(unshared & CLONE_FILES))
        fd_note_sharing();
    if (g->has_libc_tls)
        adopt_libc_thread(g, request);
    else if (g->cpu.tls == parent->cpu.tls)
        slots_share(parent);
    if (request->flags & CLONE_PARENT_SETTID)
        user_store32(request->parent_tid, tid);
    if (request->flags & CLONE_CHILD_SETTID)
        user_store32(request->child_tid, tid);
    uintptr_t sp = stagger(g, request->sp);
    struct birth *birth = (struct birth *)(sp & -(uintptr_t)16) - 1;
    cpu_copy_registers(birth->regs, parent->frame->regs);
    cpu_set_result(birth->regs, 0);
    cpu_set_sp(birth->regs, sp);
    birth->g = g;
    cpu_thread_prepare(&g->cpu, birth, thread_begin, birth);
    g_start(m, g);
    /* In a batch of new threads, one look for an idle P in a few is enough. */
    if (runq_length(&m->p->runq) < BIRTHS_PER_SHARE ||
        runq_length(&m->p->runq) % BIRTHS_PER_SHARE == 0)
        sched_share(m, parent);
    return tid;
}

long sys_clone(struct g *g, const struct syscall *call)
{
    const long *arg = call->arg;
    struct clone_request request = {(uint32_t)arg[0] & ~CSIGNAL, arg[1], arg[4], (uint32_t *)arg[2],
                                    (uint32_t *)arg[3]};
    if (call->number == SYS_clone3) {
        struct clone_args args;
        if ((size_t)arg[1] < CLONE_ARGS_SIZE_VER0)
            return -EINVAL;
        if (!user_copy(&args, (void *)arg[0], CLONE_ARGS_SIZE_VER0))
            return -EFAULT;
        request = (struct clone_request){args.flags, args.stack + args.stack_size, args.tls,
                                         (uint32_t *)args.parent_tid, (uint32_t *)args.child_tid};
    }
    return request.flags & CLONE_THREAD ? clone_thread(g, &request)
                                        : clone_process(g, call, &request);
}

/* ---- Exit ---- */

/* The joiner goes to the back of the queue: by its turn, the next threads that it joins may have
 * ended too. This is also a fence, as taking a lock is. */
static void announce_exit(struct g *g)
{
    bool is_cleared = g->clear_tid && user_store32(g->clear_tid, 0);
    struct bucket *bucket = bucket_lock((uintptr_t)g->clear_tid);
    struct waiter *joiner = is_cleared ? bucket_oldest(bucket, (uintptr_t)g->clear_tid) : nullptr;
    if (joiner)
        bucket_wake_one(g, bucket, joiner, false);
    bucket_unlock(bucket);
    if (is_cleared && !joiner && unlikely(memory_is_shared(g->clear_tid)))
        futex_wake_anywhere(g, g->clear_tid, 1);
}

long sys_exit(struct g *g, const struct syscall *call)
{
    __builtin_prefetch(bucket_of((uintptr_t)g->clear_tid), 1);
    if (unlikely(waiter_is_queued(&g->lasting_waiter)))
        waiter_withdraw(&g->lasting_waiter);
    robust_release_all(g);
    if (unlikely(g_m(g)->is_pinned))
        os_call(SYS_set_robust_list, nullptr, sizeof(struct robust_list_head));
    if (g->has_libc_tls)
        *slots_at(g->cpu.tls) = (struct thread_slots){};
    if (g->tid == os_pid)
        main_exit_status = (int)call->arg[0];
    retire_tid(g_m(g)->p, g);
    signal_thread_exit(g);
    announce_exit(g); /* from here the stack and the TLS may be another thread's */
    /* After the fence, either this sees a signal or its sender sees that the G has gone. The same
     * holds between the last two Gs to exit. */
    signal_thread_exit(g);
    if (unlikely(!g_find(os_pid)) && g_live_count() == 0)
        sys_exit_group(g, &(struct syscall){SYS_exit_group, {main_exit_status}});
    g_exit(g);
}

/* ---- What the kernel keeps for a thread ---- */

long sys_gettid(struct g *g, const struct syscall *)
{
    return load_relaxed(&g->tid);
}

long sys_set_tid_address(struct g *g, const struct syscall *call)
{
    g->clear_tid = (uint32_t *)call->arg[0];
    return g->tid;
}

long sys_rseq(struct g *, const struct syscall *)
{
    return -ENOSYS; /* a switch of Gs would not restart the sequence */
}

long sys_arch_prctl(struct g *g, const struct syscall *call)
{
    enum {
        GET_SUPPORTED = 0x1021,
        GET_PERMITTED,
        REQUEST_PERMISSION,
        SHADOW_STACK_STATUS = 0x5005
    };
    struct g *other;
    long result;
    switch ((int)call->arg[0]) {
    case ARCH_GET_FS:
    case ARCH_GET_GS:
    case ARCH_SET_GS:
    case ARCH_GET_CPUID:
    case GET_SUPPORTED:
    case GET_PERMITTED:
    case SHADOW_STACK_STATUS:
        return os_forward(call);
    case ARCH_SET_FS:
        if ((result = os_forward(call)) == 0) {
            g->cpu.tls = call->arg[1];
            g->has_libc_tls = false;
        }
        return result;
    case REQUEST_PERMISSION: /* for AMX, which any thread may use from now on */
        if ((result = os_forward(call)) == 0)
            FOR_EACH_G (other)
                g_pin(g, other, PIN_LINEAGE);
        return result;
    default:
        return sys_pins(g, call);
    }
}
