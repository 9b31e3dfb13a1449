/* Moving registers between contexts, door frames and signal frames. */
#include "cpu/frame.h"

#include "cpu/user.h"
#include "cpu/vectors.h"

enum flag {
    TRAP = 1 << 8,
    DIRECTION = 1 << 10,
    RESUME = 1 << 16,
    ALIGNMENT_CHECK = 1 << 18
};
enum {
    PROGRAM_FLAGS = 0x50dd5
}; /* those that sigreturn lets a program set */
enum {
    CONTEXT_FLAGS = 7
}; /* XSAVE state and ss are present */
static const greg_t user_segments = 0x2b000000000033;

/* The kernel's, whose mask is shorter than that of libc's ucontext_t. */
struct kernel_context {
    unsigned long flags;
    void *link;
    stack_t altstack;
    mcontext_t machine;
    uint64_t mask;
};

struct signal_frame {
    void *return_address;
    struct kernel_context context;
    siginfo_t info;
};

KEEP struct restorer_route cpu_restorer_route;

extern const char cpu_thread_begin[];
extern const struct code_pair __start_blocking_calls[], __stop_blocking_calls[];

void cpu_thread_prepare(struct cpu_thread *thread, void *stack_top, void (*entry)(void *),
                        void *argument)
{
    struct {
        void *r15, *r14;
        void (*r13)(void *);
        void *r12, *rbx, *rbp;
        const char *return_address;
    } *saved = stack_top;
    saved--;
    saved->r13 = entry;
    saved->r12 = argument;
    saved->return_address = cpu_thread_begin;
    thread->sp = saved;
    cpu_controls_save(&thread->controls);
}

void cpu_abort_blocking_syscall(ucontext_t *context)
{
    greg_t *regs = context->uc_mcontext.gregs;
    for (const struct code_pair *at = __start_blocking_calls; at != __stop_blocking_calls; at++) {
        if (regs[REG_RIP] >= code_place(&at->first) && regs[REG_RIP] < code_place(&at->second)) {
            regs[REG_RAX] = regs[REG_RCX] ? -ERESTARTSYS : -ERESTARTNOINTR;
            regs[REG_RIP] = code_place(&at->second);
        }
    }
}

bool cpu_in_door_exit(const ucontext_t *context)
{
    uintptr_t pc = cpu_pc(context->uc_mcontext.gregs);
    return pc == (uintptr_t)cpu_door_resume ||
           (pc >= (uintptr_t)cpu_door_leave && pc < (uintptr_t)cpu_door_end);
}

void cpu_divert(struct cpu_thread *thread, ucontext_t *context)
{
    greg_t *regs = context->uc_mcontext.gregs;
    struct cpu_frame *frame = thread->core->spare_frame;
    if (!cpu_in_door_exit(context)) {
        cpu_frame_copy(frame, regs, true);
        frame->fault_error = regs[REG_ERR];
        frame->fault_trap = regs[REG_TRAPNO];
        frame->fault_address = regs[REG_CR2];
    }
    thread->in_runtime = true;
    regs[REG_RIP] = (greg_t)cpu_door_resume;
    regs[REG_RSP] = regs[REG_RBX] = (greg_t)frame;
    regs[REG_R12] = (greg_t)thread;
    regs[REG_EFL] &= ~(greg_t)(TRAP | DIRECTION | ALIGNMENT_CHECK);
}

void cpu_divert_syscall(struct cpu_thread *thread, ucontext_t *context)
{
    struct cpu_frame *frame = thread->core->spare_frame;
    cpu_frame_copy(frame, context->uc_mcontext.gregs, false);
    cpu_vectors_load(context->uc_mcontext.fpregs);
    cpu_door_jump(thread, frame, cpu_door_dispatch);
}

bool cpu_frame_call_handler(struct cpu_frame *frame, const struct cpu_handler_call *call)
{
    greg_t *regs = frame->regs;
    uintptr_t vectors = (call->stack_top - cpu_features.vector_bytes - VECTOR_TRAILER_BYTES) &
                        -(uintptr_t)VECTOR_ALIGNMENT;
    struct signal_frame *target =
        (struct signal_frame *)(((vectors - sizeof *target) & -(uintptr_t)16) - sizeof(void *));
    struct signal_frame built = {
        .return_address = call->restorer,
        .context = {CONTEXT_FLAGS,
                    nullptr,
                    call->saved_altstack,
                    {.fpregs = (fpregset_t)vectors},
                    call->saved_mask},
        .info = *call->info,
    };
    greg_t *saved = built.context.machine.gregs;
    cpu_copy_registers(saved, regs);
    saved[REG_CSGSFS] = user_segments;
    saved[REG_ERR] = frame->fault_error;
    saved[REG_TRAPNO] = frame->fault_trap;
    saved[REG_OLDMASK] = (greg_t)call->saved_mask;
    saved[REG_CR2] = frame->fault_address;
    if ((uintptr_t)target < call->stack_limit || !user_copy(target, &built, sizeof built) ||
        !cpu_vectors_store((void *)vectors))
        return false;

    cpu_vectors_reset();
    regs[REG_RDI] = call->info->si_signo;
    regs[REG_RSI] = (greg_t)&target->info;
    regs[REG_RDX] = (greg_t)&target->context;
    regs[REG_RAX] = 0;
    regs[REG_RSP] = (greg_t)target;
    regs[REG_RIP] = regs[REG_RCX] = (greg_t)call->handler;
    regs[REG_EFL] &= ~(greg_t)(TRAP | DIRECTION | RESUME);
    frame->exact = false;
    return true;
}

bool cpu_frame_return_from_handler(struct cpu_frame *frame, uint64_t *mask, stack_t *altstack)
{
    struct kernel_context context;
    if (!user_copy(&context, (void *)cpu_sp(frame->regs), sizeof context))
        return false;
    greg_t *regs = context.machine.gregs;
    regs[REG_EFL] = (regs[REG_EFL] & PROGRAM_FLAGS) | (frame->regs[REG_EFL] & ~PROGRAM_FLAGS);
    cpu_frame_copy(frame, regs, regs[REG_RCX] != regs[REG_RIP]);
    *mask = context.mask;
    *altstack = context.altstack;
    if (context.machine.fpregs)
        return cpu_vectors_load(context.machine.fpregs);
    cpu_vectors_reset();
    return true;
}
