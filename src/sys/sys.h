/* System calls. Every door leads to one table (table.c), so each call's meaning is written once.
 * A handler returns what the kernel would, or one of its codes for an interrupted call. */
#pragma once

#include "cpu/user.h"
#include "os/syscall.h"
#include "signal/signal.h"
#include "sys/numbers.h"
#include "wait/deadline.h"

typedef long syscall_handler(struct g *g, const struct syscall *call);

/* A handler's result when it has set all of the frame's registers itself. */
constexpr long RESULT_IN_FRAME = INT64_MIN;

syscall_handler *sys_handler(long number);

/* The classes of calls that need no code of their own. */
syscall_handler sys_direct; /* cannot block */
#define sys_may_block g_call
syscall_handler sys_blocks;
syscall_handler sys_pins;       /* changes state that new threads inherit */
syscall_handler sys_pins_alone; /* changes state that they do not */

syscall_handler sys_read, sys_write, sys_accept, sys_recvmmsg, sys_splice, sys_terminal_call;
syscall_handler sys_flock, sys_lock_range;
syscall_handler sys_poll, sys_select, sys_epoll_wait;
syscall_handler sys_close, sys_close_range, sys_dup, sys_dup_onto, sys_fcntl, sys_ioctl,
    sys_setsockopt, sys_socket, sys_pipe, sys_shutdown, sys_io_submit, sys_pidfd_getfd,
    sys_may_signal, sys_bypassing_write;
syscall_handler sys_io_uring_setup, sys_io_uring_register, sys_io_uring_enter, sys_semtimedop,
    sys_io_getevents;
syscall_handler sys_futex, sys_futex_waitv, sys_futex_wake2, sys_futex_wait2, sys_futex_requeue2;
syscall_handler sys_sleep, sys_sched_yield, sys_clock, sys_getrusage;
syscall_handler sys_timer_create, sys_timer_settime, sys_timer_delete;
/* The tid in a thread's CPU clock, or -1 for any other clock. */
int32_t clock_tid(const struct g *g, clockid_t clock);
syscall_handler sys_mmap, sys_munmap, sys_mprotect, sys_madvise, sys_mremap, sys_shmat,
    sys_mlockall;
syscall_handler sys_clone, sys_exit, sys_gettid, sys_set_tid_address, sys_set_robust_list,
    sys_get_robust_list, sys_rseq, sys_arch_prctl;
syscall_handler sys_fork, sys_exec, sys_exit_group, sys_wait;
syscall_handler sys_sigaction, sys_sigprocmask, sys_sigreturn, sys_sigpending, sys_sigtimedwait,
    sys_sigsuspend, sys_pause, sys_sigaltstack, sys_signalfd, sys_kill, sys_kill_thread;
syscall_handler sys_about_thread, sys_sets_thread, sys_path, sys_path_at, sys_getdents, sys_prctl,
    sys_setxid, sys_seccomp, sys_namespace, sys_pins_if_change, sys_perf_event_open, sys_capget,
    sys_set_limit;

/* The seccomp filters that cover every thread. */
extern _Atomic(const struct filter *) sys_shared_filter;

static inline bool sys_is_filtered(const struct g *g)
{
    return unlikely(g->filter || load_relaxed(&sys_shared_filter));
}

/* Carries out the filters' verdict on a call in the door, unless that is to let it pass. */
bool sys_filter_refuses(struct g *g, const struct syscall *call, long *result);

/* A pinned G blocks its own M, as a kernel thread would, unless a signalfd may have to be shown
 * signals that the kernel does not hold (signal/present.c). A filter may forbid the calls that
 * parking on a descriptor takes. */
static inline bool sys_needs_original_calls(const struct g *g)
{
    if (unlikely(g_m(g)->is_pinned) &&
        (g->pin_kind == PIN_LINEAGE || !(signalfd_signals & CAUGHT_SIGNALS)))
        return true;
    return load_relaxed(&sys_shared_filter);
}

static inline bool sys_was_interrupted(long result)
{
    return result >= -ERESTARTNOHAND && result <= -ERESTARTSYS;
}

/* Where and how a call takes its timeout. */
struct timeout_argument {
    int index;
    enum {
        MILLISECONDS,
        TIMEVAL,
        TIMESPEC
    } unit;
};

/* Kinds of sys_blocks: until a deadline, and for the timespec that the argument points to. */
long sys_blocks_until(struct g *g, const struct syscall *call, struct timeout_argument timeout,
                      struct deadline deadline);
long sys_blocks_for_span(struct g *g, const struct syscall *call, int index);
/* The argument and the next give a mask and its size; or it points to a record that begins so. */
long sys_blocks_with_mask(struct g *g, const struct syscall *call, int index, size_t record_bytes);

/* Reads a timeout that may be nullptr, which gives NEVER. Returns 0 or an error. */
long sys_read_timeout(long address, uint64_t *time);
/* Borrows the mask at the address, if that is not nullptr. Returns 0 or an error. */
long sys_borrow_mask(struct g *g, long address, long size);
/* Ends a call that may have borrowed a mask. */
long sys_return_mask(struct g *g, long result);

/* The real tid that stands for a G's tid in a query; other numbers stay as they are. */
long sys_real_tid(long tid);
/* Which argument of a scheduling call is a tid; -1 if it names a group or a user instead. */
int sys_tid_argument(const struct syscall *call);
/* A write to a descriptor of the kind FD_THREAD_NAME. */
long procfs_write_name(struct g *g, const struct syscall *call, int32_t tid);
long thread_name_set(struct g *g, struct g *target, const char *name);

void robust_release_all(struct g *g);

/* Whether other processes may see the address. */
bool memory_is_shared(const void *address);
void mappings_init(void);
/* Wakes a futex whether it is in the wait table or in the kernel. */
long futex_wake_anywhere(struct g *g, const void *word, uint32_t limit);
