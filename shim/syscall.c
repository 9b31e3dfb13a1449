/* Calls that the runtime must know of although it may not have started, and syscall(SYS_futex),
 * on which Rust and C++20 build their waits. */
#include "shim.h"
#include "signal/signal.h"
#include "sys/line.h"

#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* Like libc, reads six arguments whatever their number. */
#define READ_ARGUMENTS(arg, last)              \
    long arg[6];                               \
    va_list list;                              \
    va_start(list, last);                      \
    for (size_t i = 0; i < COUNT_OF(arg); i++) \
        (arg)[i] = va_arg(list, long);         \
    va_end(list)

static void note(long number, long first, long second, long third)
{
    if ((number == SYS_prctl && first == PR_SET_SECCOMP &&
         (second == SECCOMP_MODE_STRICT || third)) ||
        (number == SYS_seccomp &&
         (first == SECCOMP_SET_MODE_STRICT ? !second : first == SECCOMP_SET_MODE_FILTER && third)))
        prehistory.installed_filter = true;
    /* Only the kernel thread that attached may go on tracing. */
    if (number == SYS_ptrace && first != PTRACE_TRACEME)
        prehistory.is_tracing = true;
    if (number == SYS_userfaultfd)
        prehistory.serves_page_faults = true;
}

EXPORT long syscall(long number, ...)
{
    READ_ARGUMENTS(arg, number);
    struct g *g = thread_slots.shim;
    if (g && number == SYS_futex && arg[1] & FUTEX_PRIVATE_FLAG && !sys_is_filtered(g)) {
        struct syscall call = {number, {arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]}};
        runtime_enter(g);
        long result = runtime_exit(g, sys_futex(g, &call));
        if (result != -ERESTARTNOINTR)
            return with_errno(result);
    }
    note(number, arg[0], arg[1], arg[2]);
    return NEXT(syscall)(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

EXPORT int prctl(int option, ...)
{
    READ_ARGUMENTS(arg, option);
    note(SYS_prctl, option, arg[0], arg[1]);
    return NEXT(prctl)(option, arg[0], arg[1], arg[2], arg[3]);
}

EXPORT long ptrace(enum __ptrace_request request, ...)
{
    READ_ARGUMENTS(arg, request);
    note(SYS_ptrace, request, 0, 0);
    return NEXT(ptrace)(request, arg[0], arg[1], arg[2]);
}

EXPORT int signalfd(int fd, const sigset_t *set, int flags)
{
    int result = NEXT(signalfd)(fd, set, flags);
    if (result >= 0)
        signalfd_signals |= set->__val[0];
    return result;
}

static int note_line(int result, const int fds[2], struct syscall call)
{
    if (result == 0 && runtime_may_start())
        line_remember(&call, fds);
    return result;
}

EXPORT int pipe(int fds[2])
{
    return note_line(NEXT(pipe)(fds), fds, (struct syscall){.number = SYS_pipe});
}

EXPORT int pipe2(int fds[2], int flags)
{
    return note_line(NEXT(pipe2)(fds, flags), fds, (struct syscall){SYS_pipe2, {0, flags}});
}

EXPORT int socketpair(int domain, int type, int protocol, int fds[2])
{
    return note_line(NEXT(socketpair)(domain, type, protocol, fds), fds,
                     (struct syscall){SYS_socketpair, {domain, type}});
}

/* ASan refuses to start unless it is the first library. We pass every call on to it. */
EXPORT const char *__asan_default_options(void);
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
