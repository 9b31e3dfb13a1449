#include "sys/runtime.h"

#include "os/cpus.h"
#include "os/files.h"
#include "os/log.h"
#include "os/memory.h"
#include "os/options.h"
#include "os/patch.h"
#include "sched/netpoll.h"
#include "sched/report.h"
#include "sched/trace.h"
#include "signal/signal.h"
#include "sys/stacks.h"
#include "sys/sys.h"
#include "wait/table.h"

#include <sys/prctl.h>

KEEP thread_local struct thread_slots thread_slots;
struct prehistory prehistory;

static enum {
    UNLOADED,
    OFF,
    STOPPED,
    ON,
    NATIVE
} state;
static RUN_STATE _Atomic bool has_forked;

/* From glibc 2.35. */
[[gnu::weak, gnu::visibility("default")]] extern const ptrdiff_t __rseq_offset;
[[gnu::weak, gnu::visibility("default")]] extern const unsigned __rseq_size;

void slots_attach(struct g *g)
{
    struct g *for_shim = prehistory.shim_is_bypassed ? nullptr : g;
    *slots_at(g->cpu.tls) = (struct thread_slots){g, for_shim, for_shim};
}

void runtime_load(void)
{
    if (state != UNLOADED)
        return;
    state = OFF;
    options_load();
    trace_configure();
    suitability_note_load();
}

/* The kernel would write the CPU number of one thread into the area of another. libc gives new
 * threads no area once the main thread has none. */
static void unregister_rseq(void)
{
    enum {
        UNREGISTER = 1,
        ORIGINAL_BYTES = 32,
        SIGNATURE = 0x53053053
    };
    if (&__rseq_size && __rseq_size &&
        os_call(SYS_rseq, cpu_tls() + __rseq_offset, ORIGINAL_BYTES, UNREGISTER, SIGNATURE) != 0)
        os_call(SYS_rseq, cpu_tls() + __rseq_offset, __rseq_size, UNREGISTER, SIGNATURE);
}

static struct g *create_main_g(void)
{
    struct g *g = g_create(sched.ps);
    size_t size;
    if (!g)
        return nullptr;
    g->tid = os_pid;
    g->cpu.tls = cpu_tls();
    g->has_libc_tls = true;
    g->burst = TIME_SLICE;
    all_gs.main_cpu_time = os_clock(CLOCK_THREAD_CPUTIME_ID);
    g->cancel_requested = prehistory.was_cancelled;
    os_call(SYS_prctl, PR_GET_NAME, g->name);
    os_call(SYS_get_robust_list, 0, &g->robust_list, &size);
    os_call(SYS_sigaltstack, nullptr, &g->signals.altstack);
    return all_gs.main = g;
}

static unsigned choose_procs(void)
{
    if (options.procs)
        return options.procs;
    unsigned cpus = os_affinity_cpus();
    return os_default_procs(
        cpus, cpus > 2 ? os_quota_cpus("/proc/self/cgroup", "/proc/self/mountinfo") : 0);
}

static void close_own_fds(void)
{
    for (enum own_fd which = OWN_LOG + 1; which < OWN_FD_COUNT; which++)
        os_disown(which);
}

/* Everything that can fail. */
static const char *prepare(void)
{
    static const struct sched_hooks hooks = {route_signals, stacks_trim};
    const char *reason = why_stay_native(state == STOPPED);
    if (reason)
        return reason;
    os_pid = (int)os_call(SYS_getpid);
    os_log_hold_file();
    os_clock_init();
    cpu_features.hot_tls_offset = (int32_t)((uintptr_t)&thread_slots.door - cpu_tls());
    patch_init(cpu_features.hot_tls_offset);
    mappings_init();
    if (prehistory.serves_page_faults)
        netpoll_stop_parking(nullptr);
    if (!route_init() || !netpoll_init())
        return "no descriptors or memory are to be had";
    if (!sched_init(choose_procs(), &hooks, ~CAUGHT_SIGNALS) || !wait_table_init() ||
        !create_main_g())
        return "no memory is to be had";
    if (all_gs.main->signals.altstack.ss_flags & SS_ONSTACK)
        return "the first thread is created on an alternate signal stack";
    trace_start();
    return sched_prepare() ? nullptr : "no kernel thread is to be had";
}

bool runtime_may_start(void)
{
    return state != ON && state != NATIVE && !prehistory.installed_filter;
}

void runtime_start(void)
{
    runtime_load();
    if (state == ON || state == NATIVE)
        return;
    if (state == STOPPED)
        os_forget_run();
    /* pthread_create blocks signals next, so not even a filter can mind this call. */
    uint64_t mask = kernel_set_mask(SIG_SETMASK, ~FAULT_SIGNALS);
    const char *reason = prepare();
    if (reason) {
        state = NATIVE;
        close_own_fds();
        os_log("staying native: %s", reason);
        kernel_set_mask(SIG_SETMASK, mask);
        return;
    }
    struct g *main = all_gs.main;
    state = ON;
    main->signals.mask = main->signals.refused = mask;
    unregister_rseq();
    actions_adopt();
    slots_attach(main);
    report_start();
    sched_start(main);
    cpu_door_call(&main->cpu, NR_attend, 0);
}

void runtime_leave(struct g *g, bool handlers, bool for_good)
{
    stack_t altstack = g->signals.altstack;
    altstack.ss_flags |= altstack.ss_size ? 0 : SS_DISABLE;
    if (for_good) {
        state = STOPPED;
        tracing = false;
        prehistory.was_cancelled = g->cancel_requested;
        if (g->has_libc_tls)
            *slots_at(g->cpu.tls) = (struct thread_slots){};
    }
    actions_restore(handlers);
    os_call(SYS_sigaltstack, &altstack);
    os_call(SYS_prctl, PR_SET_NAME, g->name);
    if (g->timer_slack)
        os_call(SYS_prctl, PR_SET_TIMERSLACK, g->timer_slack);
}

void runtime_close_descriptors(void)
{
    close_own_fds();
    fd_close_duplicates();
}

void runtime_resume_natively(const greg_t *regs, uint64_t mask)
{
    static struct cpu_thread nobody;
    /* The door leaves an exact frame with the stack pointer still below it, so a handler that
     * runs meanwhile does no harm. */
    struct cpu_frame frame;
    cpu_frame_copy(&frame, regs, true);
    kernel_set_mask(SIG_SETMASK, mask);
    cpu_door_jump(&nobody, &frame, cpu_door_leave);
}

void runtime_note_fork(void)
{
    has_forked = true;
}

void runtime_retire_if_alone(struct g *g, bool needs_one_thread)
{
    /* A child's parent-death signal would fire when the M that forked it ends. */
    if (g != all_gs.main || g->pinned_m || (has_forked && !needs_one_thread) || g_live_count() != 1)
        return;
    report_end_of_run();
    trace_write();
    sched_retire(g);
    kernel_set_mask(SIG_SETMASK, ~UINT64_C(0));
    signal_hand_to_kernel(g);
    runtime_leave(g, true, true);
    runtime_close_descriptors();
    cpu_frame_restart(g->frame, cpu_syscall_in(g->frame->regs).number);
    runtime_resume_natively(g->frame->regs, g->signals.mask);
}

void runtime_report(void)
{
    static _Atomic int reporter;
    if (atomic_exchange(&reporter, os_pid) == os_pid)
        return;
    report_end_of_run();
    report_stats();
    trace_write();
}

/* While the runtime is on, exit_group reports. */
[[gnu::destructor]] static void report_stopped_runs(void)
{
    if (state != ON)
        report_stats();
}
