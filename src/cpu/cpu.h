/* What the runtime needs of the CPU: system calls, a cycle counter and a context switch. */
#pragma once

#include "base.h"
#include "cpu/layout.h"

#include <ucontext.h>

struct cpu_frame;

/* The part of an M that the door reads. */
struct cpu_core {
    struct cpu_frame *spare_frame; /* the owner's; not empty while program code runs */
};

/* The floating-point, protection-key and segment state that a function call preserves. */
struct cpu_controls {
    uint32_t mxcsr;
    uint16_t x87_control;
    uint16_t x87_status;
    uint32_t pkru;
    uint64_t gs_base;
};

/* A context that can be switched to: a G, or the scheduler stack of an M. */
struct cpu_thread {
    void *sp;
    struct cpu_core *core;      /* where it runs, or last ran */
    _Atomic uint32_t attention; /* not zero: call the runtime before running program code */
    volatile bool in_runtime;   /* signals must not divert it */
    _Atomic bool on_cpu;        /* its registers are not saved yet; released by the switch */
    uintptr_t scratch;
    uintptr_t tls; /* zero: runs on whatever thread pointer it finds */
    struct cpu_controls controls;
};

static_assert(offsetof(struct cpu_thread, sp) == THREAD_SP, "layout.h");
static_assert(offsetof(struct cpu_thread, core) == THREAD_CORE, "layout.h");
static_assert(offsetof(struct cpu_thread, attention) == THREAD_ATTENTION, "layout.h");
static_assert(offsetof(struct cpu_thread, in_runtime) == THREAD_IN_RUNTIME, "layout.h");
static_assert(offsetof(struct cpu_thread, on_cpu) == THREAD_ON_CPU, "layout.h");
static_assert(offsetof(struct cpu_thread, scratch) == THREAD_SCRATCH, "layout.h");
static_assert(offsetof(struct cpu_core, spare_frame) == CORE_SPARE_FRAME, "layout.h");

struct cpu_features {
    uint64_t vector_mask;   /* the XSAVE components that belong to a G */
    uint32_t vector_bytes;  /* their size in the standard format */
    uint32_t moved_by_hand; /* those that a switch can keep without XSAVE */
    bool tracks_use;        /* XGETBV says which of them hold anything */
    bool has_pkru;
    int32_t hot_tls_offset; /* of what every exported function reads */
};
extern struct cpu_features cpu_features;

/* Learns the features. Returns why this CPU or its mode will not do, or nullptr. */
const char *cpu_init(void);

/* Whether the thread may hold CPU state that a switch does not carry. */
bool cpu_has_thread_state_in_use(void);

/* Lists two places in the code, for a signal handler to look up. Each is relative to itself. */
struct code_pair {
    int32_t first, second;
};
#define CODE_PAIR(section, first, second)              \
    ".pushsection " section ", \"aR\"\n"               \
    ".balign 4\n.long " first " - ., " second " - .\n" \
    ".popsection"

static inline greg_t code_place(const int32_t *entry)
{
    return (greg_t)entry + *entry;
}

/* A system call's number and arguments. */
struct syscall {
    long number;
    long arg[6];
};

static ALWAYS_INLINE long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* Makes the call unless *state has CALL_ABORTED. Returns -ERESTARTNOINTR if it never began.
 * It is inline because every return after a system call is mispredicted; each copy is listed for
 * cpu_abort_blocking_syscall. The call sets rcx, so a handler can tell whether it began. */
static ALWAYS_INLINE long cpu_blocking_syscall(const struct syscall *call,
                                               const _Atomic uint32_t *state)
{
    long result = call->number, began = 0;
    register long r10 __asm__("r10") = call->arg[3];
    register long r8 __asm__("r8") = call->arg[4];
    register long r9 __asm__("r9") = call->arg[5];
    __asm__ volatile goto("1: testb %[aborted], (%[state])\n"
                          "jnz %l[never_began]\n"
                          "syscall\n"
                          "2:" CODE_PAIR("blocking_calls", "1b", "2b")
                          : "+a"(result), "+c"(began)
                          : "D"(call->arg[0]), "S"(call->arg[1]), "d"(call->arg[2]), "r"(r10),
                            "r"(r8), "r"(r9), [state] "r"(state), [aborted] "i"(CALL_ABORTED)
                          : "r11", "memory", "cc"
                          : never_began);
    return result;
never_began:
    return -ERESTARTNOINTR;
}

/* From a handler: ends a cpu_blocking_syscall that has not begun or that would be restarted. */
void cpu_abort_blocking_syscall(ucontext_t *context);

/* Makes a clone call whose child has a stack of its own and runs entry(argument). */
long cpu_clone(const struct syscall *call, void (*entry)(void *), void *argument);
void cpu_sigreturn(void);

static inline uint64_t cpu_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

static inline uint32_t cpu_number(void)
{
    uint32_t number;
    __asm__ volatile("rdtscp" : "=c"(number) : : "rax", "rdx");
    return number & 0xfff; /* the node is above it */
}

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}

static inline void cpu_clear(void *memory, size_t bytes)
{
    __asm__ volatile("rep stosb" : "+D"(memory), "+c"(bytes) : "a"(0) : "memory");
}

static inline uintptr_t cpu_tls(void)
{
    uintptr_t base;
    __asm__ volatile("rdfsbase %0" : "=r"(base));
    return base;
}

static inline void cpu_set_tls(uintptr_t base)
{
    __asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
}

/* Overflows the program's stack here, where a handler can run, and not inside the runtime. The
 * depth is less than a page. */
static ALWAYS_INLINE void cpu_probe_stack(size_t depth)
{
    uintptr_t sp;
    __asm__("mov %%rsp, %0" : "=r"(sp));
    /* Any place in the deepest page will do, and the one at the stack pointer is cached. */
    __asm__ volatile("testb $0, (%0)" : : "r"(min_u64(sp, (sp - depth) | (PAGE_BYTES - 1))) : "cc");
}

/* Which protection keys the running thread may use. They bind the kernel's copies too. */
static ALWAYS_INLINE uint32_t cpu_access_rights(void)
{
    uint32_t pkru = 0;
    if (cpu_features.has_pkru)
        __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "rdx");
    return pkru;
}

static ALWAYS_INLINE void cpu_controls_save(struct cpu_controls *controls)
{
    __asm__ volatile("stmxcsr %0; fnstcw %1; fnstsw %2"
                     : "=m"(controls->mxcsr), "=m"(controls->x87_control),
                       "=m"(controls->x87_status));
    __asm__ volatile("rdgsbase %0" : "=r"(controls->gs_base));
    controls->pkru = cpu_access_rights();
}

void cpu_controls_load(const struct cpu_controls *wanted, const struct cpu_controls *current);
void cpu_switch_stack(struct cpu_thread *from, struct cpu_thread *to);

/* Suspends `from` and resumes `to`, keeping what a function call keeps. */
static ALWAYS_INLINE void cpu_switch(struct cpu_thread *from, struct cpu_thread *to)
{
    const struct cpu_controls *have = &from->controls, *want = &to->controls;
    cpu_controls_save(&from->controls);
    if (to->tls)
        cpu_set_tls(to->tls);
    if (unlikely((have->mxcsr ^ want->mxcsr) | (have->x87_control ^ want->x87_control) |
                 (uint8_t)(have->x87_status ^ want->x87_status) | (have->pkru ^ want->pkru) |
                 (have->gs_base ^ want->gs_base)))
        cpu_controls_load(want, have);
    cpu_switch_stack(from, to);
}

/* Starts to fetch what the thread touches first: the top of its stack and the end of its TLS. */
static ALWAYS_INLINE void cpu_prefetch_thread(const struct cpu_thread *thread)
{
    const char *sp = __atomic_load_n(&thread->sp, __ATOMIC_RELAXED);
#pragma GCC unroll 10
    for (int line = 0; line < 10; line++)
        __builtin_prefetch(sp + 64 * line, 1);
    __builtin_prefetch((const char *)thread->tls + cpu_features.hot_tls_offset);
}

/* Like cpu_switch, keeping every vector register too. */
void cpu_switch_keeping_vectors(struct cpu_thread *from, struct cpu_thread *to);

/* Makes the first switch to `thread` call entry(argument) with the caller's controls. */
void cpu_thread_prepare(struct cpu_thread *thread, void *stack_top, void (*entry)(void *),
                        void *argument);
