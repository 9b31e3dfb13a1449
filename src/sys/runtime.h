/* The life of the runtime in a process. It starts at the first thread. It stops in a forked child,
 * and for a lone main thread that changes what only a kernel thread can hold; the next thread then
 * starts it afresh. */
#pragma once

#include "sched/sched.h"

/* How a thread finds its G. All are nullptr while the runtime is off. */
struct thread_slots {
    /* For stubs. Also nullptr while another process or thread uses this TLS; calls then trap. */
    struct g *door;
    /* For exported functions that libc's own can stand in for. */
    struct g *shim;
    /* For those that it cannot, since waiters and wakers must agree on a protocol. */
    struct g *always;
};
extern thread_local struct thread_slots thread_slots;

static inline struct thread_slots *slots_at(uintptr_t tls)
{
    return (struct thread_slots *)(tls + ((uintptr_t)&thread_slots -
                                          (uintptr_t)__builtin_thread_pointer()));
}

void slots_attach(struct g *g);

/* What the shim learns while the runtime is off. */
struct prehistory {
    bool installed_filter;
    bool was_cancelled;
    bool is_tracing;
    bool serves_page_faults;
    bool shim_is_bypassed; /* another library stands between ours and libc */
};
extern struct prehistory prehistory;

/* At load, or at the first thread if that comes earlier. */
void runtime_load(void);
/* Whether it is off, with nothing known against starting it. */
bool runtime_may_start(void);
/* From the only thread, in program code. Does nothing if the runtime has been tried. */
void runtime_start(void);
/* Gives the calling kernel thread the G's state, but for its mask. With `for_good`, this process
 * has no runtime from here on. */
void runtime_leave(struct g *g, bool handlers, bool for_good);
/* Resumes program code with these registers, outside the runtime. */
[[noreturn]] void runtime_resume_natively(const greg_t *regs, uint64_t mask);
void runtime_close_descriptors(void);
/* Stops the runtime and makes the G's current call natively, if the G is the only thread. */
void runtime_retire_if_alone(struct g *g, bool needs_one_thread);
void runtime_note_fork(void);
/* Writes what the user asked for at the end. */
void runtime_report(void);

/* Whether the program's code at this address is part of libc, but not its syscall(). */
bool is_libc_wrapper(uintptr_t pc);

/* (suitability.c) Returns why the runtime must stay off, or nullptr. */
void suitability_note_load(void);
const char *why_stay_native(bool is_fresh_child);
