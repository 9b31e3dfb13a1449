/* The program's registers while a G is inside the door, and signal frames made from them. */
#pragma once

#include "cpu/cpu.h"

#include <signal.h>

/* Stands at the top of its own stack. */
struct cpu_frame {
    greg_t regs[REG_EFL + 1]; /* in the order of mcontext_t */
    long exact;               /* stopped between any two instructions, not by a system call */
    struct cpu_frame *next;   /* among an M's spares */
    greg_t fault_error, fault_trap, fault_address;
    siginfo_t raised; /* a signal that this very entry caused; si_signo is 0 if none */
} __attribute__((aligned(16)));

static_assert(offsetof(struct cpu_frame, regs[REG_RSP]) == FRAME_RSP, "layout.h");
static_assert(offsetof(struct cpu_frame, regs[REG_RIP]) == FRAME_RIP, "layout.h");
static_assert(offsetof(struct cpu_frame, regs[REG_EFL]) == FRAME_FLAGS, "layout.h");
static_assert(offsetof(struct cpu_frame, exact) == FRAME_EXACT, "layout.h");

enum {
    SYSCALL_INSTRUCTION_BYTES = 2,
    RED_ZONE_BYTES = 128
};

/* The door's two calls into the runtime. Each takes the M's spare frame and gives it back. */
[[noreturn]] void door_syscall(struct cpu_thread *thread, struct cpu_frame *frame);
void door_attend(struct cpu_thread *thread, struct cpu_frame *frame);

extern const char cpu_door[], cpu_door_dispatch[], cpu_door_resume[], cpu_door_leave[],
    cpu_door_end[];

/* Goes to a place in the door, with the stack pointer at the frame. */
[[noreturn]] static ALWAYS_INLINE void cpu_door_jump(struct cpu_thread *thread,
                                                     struct cpu_frame *frame, const char *place)
{
    register struct cpu_thread *r12 __asm__("r12") = thread;
    __asm__ volatile("mov %%rbx, %%rsp; jmp *%2" : : "r"(r12), "b"(frame), "r"(place) : "memory");
    unreachable();
}

/* The caller must already be in the runtime; it is out on return. */
long cpu_door_call(struct cpu_thread *thread, long number, long argument);

static inline struct syscall cpu_syscall_in(const greg_t *regs)
{
    return (struct syscall){
        (int)regs[REG_RAX],
        {regs[REG_RDI], regs[REG_RSI], regs[REG_RDX], regs[REG_R10], regs[REG_R8], regs[REG_R9]}};
}

static inline void cpu_set_result(greg_t *regs, long result)
{
    regs[REG_RAX] = result;
}

static inline long cpu_result(const greg_t *regs)
{
    return regs[REG_RAX];
}

static inline uintptr_t cpu_pc(const greg_t *regs)
{
    return (uintptr_t)regs[REG_RIP];
}

static inline uintptr_t cpu_sp(const greg_t *regs)
{
    return (uintptr_t)regs[REG_RSP];
}

static inline void cpu_set_sp(greg_t *regs, uintptr_t sp)
{
    regs[REG_RSP] = (greg_t)sp;
}

/* Makes the frame issue its system call again. */
static inline void cpu_frame_restart(struct cpu_frame *frame, long number)
{
    frame->regs[REG_RAX] = number;
    frame->regs[REG_RIP] -= SYSCALL_INSTRUCTION_BYTES;
    frame->regs[REG_RCX] = frame->regs[REG_RIP];
}

/* Where the call stands that a thread at the first instruction of the door is about to make. */
static inline uintptr_t cpu_door_site(const greg_t *regs)
{
    return (uintptr_t)regs[REG_R11] - SYSCALL_INSTRUCTION_BYTES;
}

static inline void cpu_set_pc(greg_t *regs, uintptr_t pc)
{
    regs[REG_RIP] = (greg_t)pc;
}

static inline void cpu_copy_registers(greg_t *to, const greg_t *from)
{
#pragma GCC unroll 18
    for (size_t i = 0; i <= REG_EFL; i++)
        to[i] = from[i];
}

static inline void cpu_frame_copy(struct cpu_frame *to, const greg_t *regs, bool exact)
{
    cpu_copy_registers(to->regs, regs);
    to->exact = exact;
}

bool cpu_in_door_exit(const ucontext_t *context);
/* From a handler that stopped program code: on return the thread runs door_attend. */
void cpu_divert(struct cpu_thread *thread, ucontext_t *context);
/* From the handler of a trapped system call: runs door_syscall, skipping the cost of sigreturn. */
[[noreturn]] void cpu_divert_syscall(struct cpu_thread *thread, ucontext_t *context);

/* Ends a handler by the door, as a stub for the call in libc's restorer would. */
extern const char cpu_restorer[];
extern struct restorer_route {
    intptr_t tls_offset;
    _Atomic uintptr_t after_site; /* 0 until cpu_restorer may be used */
} cpu_restorer_route;
static_assert(offsetof(struct restorer_route, tls_offset) == ROUTE_TLS_OFFSET, "layout.h");
static_assert(offsetof(struct restorer_route, after_site) == ROUTE_AFTER_SITE, "layout.h");

/* Returns cpu_restorer if that stands for this one. */
static inline void *cpu_quickest_restorer(void *restorer)
{
    enum {
        RESTORER_BYTES = 9
    };
    return (uintptr_t)restorer + RESTORER_BYTES == load_acquire(&cpu_restorer_route.after_site)
               ? (void *)cpu_restorer
               : restorer;
}

/* What a signal frame holds besides registers. */
struct cpu_handler_call {
    void *handler, *restorer;
    const siginfo_t *info;
    uint64_t saved_mask;
    stack_t saved_altstack;
    uintptr_t stack_top, stack_limit;
};

/* Lays out a signal frame as the kernel does and points the registers at the handler.
 * Returns false if the stack cannot take it. */
bool cpu_frame_call_handler(struct cpu_frame *frame, const struct cpu_handler_call *call);
/* Undoes that for rt_sigreturn. */
bool cpu_frame_return_from_handler(struct cpu_frame *frame, uint64_t *mask, stack_t *altstack);
