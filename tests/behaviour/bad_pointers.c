/* A call that the runtime answers itself gives EFAULT for a bad pointer, as the kernel does. */
#include "harness/harness.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
    SIGSET_SIZE = 8
};

static void *bad, *read_only;

#define FAULTS(...)                               \
    ({                                            \
        FAILS_WITH(EFAULT, syscall(__VA_ARGS__)); \
        FAILS_WITH(EFAULT, RAW(__VA_ARGS__));     \
    })

static void must_not_run(int signal, siginfo_t *, void *)
{
    FAIL("caught %s", strsignal(signal));
}

static void test_faults(Body *test)
{
    read_only = private_memory(2 * PAGE);
    bad = (char *)read_only + PAGE;
    OK(mprotect(read_only, PAGE, PROT_READ));
    OK(mprotect(bad, PAGE, PROT_NONE));
    now_checking("default action");
    in_thread(test);
    now_checking("with a handler");
    handle(SIGSEGV, must_not_run, 0);
    test();
    now_checking("with SIGSEGV blocked");
    block(SIGSEGV);
    in_thread(test);
}

#define FAULT_CASE(name)           \
    static void test_##name(void); \
    CASE(name)                     \
    {                              \
        test_faults(test_##name);  \
    }                              \
    static void test_##name(void)

FAULT_CASE(futexes)
{
    int word = 0;
    FAULTS(SYS_futex, bad, FUTEX_WAIT_PRIVATE, 0, nullptr);
    FAULTS(SYS_futex, nullptr, FUTEX_WAIT, 0, nullptr);
    FAULTS(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, bad);
    FAULTS(SYS_futex, bad, FUTEX_CMP_REQUEUE_PRIVATE, 1, 1L, &word, 0);
    FAULTS(SYS_futex, &word, FUTEX_WAKE_OP_PRIVATE, 1, 1L, read_only, 0);
    FAULTS(SYS_futex, read_only, FUTEX_LOCK_PI_PRIVATE, 0, nullptr);
    FAULTS(SYS_futex, bad, FUTEX_UNLOCK_PI_PRIVATE);
    ZERO(RAW(SYS_futex, bad, FUTEX_WAKE_PRIVATE, 1)); /* a private wake never looks */
}

FAULT_CASE(times)
{
    FAILS_WITH(EFAULT, nanosleep(bad, nullptr));
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, bad, nullptr), EFAULT);
    FAULTS(SYS_nanosleep, nullptr, nullptr);
    FAULTS(SYS_clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, bad, nullptr);
    FAULTS(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, read_only);
    FAULTS(SYS_getrusage, RUSAGE_THREAD, read_only);
    FAULTS(SYS_timer_create, CLOCK_MONOTONIC, bad, &(int){});
}

FAULT_CASE(signals)
{
    FAULTS(SYS_rt_sigprocmask, SIG_BLOCK, bad, nullptr, SIGSET_SIZE);
    FAULTS(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, read_only, SIGSET_SIZE);
    FAULTS(SYS_rt_sigaction, SIGUSR1, bad, nullptr, SIGSET_SIZE);
    FAULTS(SYS_rt_sigaction, SIGURG, nullptr, read_only, SIGSET_SIZE);
    FAULTS(SYS_rt_sigpending, read_only, SIGSET_SIZE);
    FAULTS(SYS_rt_sigsuspend, bad, SIGSET_SIZE);
    FAULTS(SYS_rt_sigtimedwait, bad, nullptr, nullptr, SIGSET_SIZE);
    FAULTS(SYS_rt_sigtimedwait, read_only, nullptr, bad, SIGSET_SIZE);
    FAULTS(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, bad);
    FAULTS(SYS_sigaltstack, bad, nullptr);
    FAULTS(SYS_sigaltstack, nullptr, read_only);
}

FAULT_CASE(transfers)
{
    Channel pipe = open_pipe(), sockets = open_socket_pair(SOCK_STREAM);
    FAILS_WITH(EFAULT, write(pipe.writer, bad, 1));
    FAILS_WITH(EFAULT, send(sockets.writer, bad, 1, 0));
    FAILS_WITH(EFAULT, readv(pipe.reader, bad, 1));
    FAILS_WITH(EFAULT, writev(sockets.writer, bad, 1));
    FAILS_WITH(EFAULT, recvmsg(sockets.reader, bad, MSG_WAITALL));
    FAILS_WITH(EFAULT, sendmsg(sockets.writer, bad, 0));
    FAULTS(SYS_sendmsg, sockets.writer, (&(struct msghdr){.msg_iov = bad, .msg_iovlen = 1}), 0);
    FAULTS(SYS_connect, sockets.writer, bad, sizeof(struct sockaddr));
    put_byte(sockets.writer, 'x');
    FAILS_WITH(EFAULT, read(sockets.reader, read_only, 1));
}

FAULT_CASE(polls)
{
    Channel pipe = open_pipe();
    FAILS_WITH(EFAULT, poll(bad, 1, -1));
    FAILS_WITH(EFAULT, select(1, bad, nullptr, nullptr, nullptr));
    FAULTS(SYS_select, 0, nullptr, nullptr, nullptr, bad);
    FAULTS(SYS_ppoll, nullptr, 0, bad, nullptr, SIGSET_SIZE);
    FAULTS(SYS_ppoll, nullptr, 0, nullptr, bad, SIGSET_SIZE);
    FAULTS(SYS_pselect6, 0, nullptr, nullptr, nullptr, nullptr, bad);
    int epoll = epoll_on(pipe.writer, EPOLLOUT);
    FAILS_WITH(EFAULT, epoll_wait(epoll, read_only, 1, -1));
    FAULTS(SYS_epoll_pwait, epoll, &(struct epoll_event){}, 1, -1, bad, SIGSET_SIZE);
}

FAULT_CASE(thread_state)
{
    FAULTS(SYS_prctl, PR_SET_NAME, bad);
    FAULTS(SYS_prctl, PR_GET_NAME, read_only);
    FAULTS(SYS_sched_setaffinity, gettid(), sizeof(cpu_set_t), bad);
    FAULTS(SYS_sched_getaffinity, gettid(), sizeof(cpu_set_t), read_only);
    FAULTS(SYS_sched_setscheduler, 0, SCHED_OTHER, bad);
    FAULTS(SYS_get_robust_list, 0, read_only, read_only);
}

FAULT_CASE(paths)
{
    FAULTS(SYS_openat, AT_FDCWD, bad, O_RDONLY);
    FAULTS(SYS_access, bad, F_OK);
    FAULTS(SYS_execve, bad, environ, environ);
    /* A path may end on the last readable byte. */
    FAILS_WITH(ENOENT, open((char *)bad - 1, O_RDONLY));
}
