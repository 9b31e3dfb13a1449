/* System calls fail, the runtime's own among them. The program gets EAGAIN or carries on.
 *
 * The case restarts under a seccomp filter, which asks the first process about each such call. */
#include "support/relay.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

enum {
    LISTENER = 100,
    ROUNDS = 4
};

typedef struct {
    int error;
    int calls[2];
} Fault;

/* A guard page is tried with madvise before mprotect. Natively a thread is made by clone3. */
static const Fault no_memory = {ENOMEM, {SYS_mmap, SYS_mmap}},
                   no_protection = {ENOMEM, {SYS_mprotect, SYS_madvise}},
                   no_threads = {EAGAIN, {SYS_clone, SYS_clone3}},
                   no_watches = {ENOSPC, {SYS_epoll_ctl, SYS_epoll_ctl}};

static struct {
    atomic_int percent;   /* of the calls fail... */
    atomic_int countdown; /* ...and so does the one that takes this to zero */
    atomic_int failures;
} *plan;

static void install_filter(const Fault *fault)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fault->calls[0], 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fault->calls[1], 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    OK(RAW(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1));
    long listener = RAW(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &((struct sock_fprog){LENGTH(rules), rules}));
    if (listener < 0)
        _exit(EXIT_FAILURE);
    OK(dup2((int)listener, LISTENER));
}

static void answer_call(const Fault *fault)
{
    static unsigned seed;
    struct seccomp_notif call = {};
    if (ioctl(LISTENER, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return; /* a signal took the caller away */
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    bool is_fork = call.data.nr == SYS_clone && !(call.data.args[0] & CLONE_THREAD);
    if (!is_fork && (--plan->countdown == 0 || rand_r(&seed) % 100 < plan->percent)) {
        answer = (struct seccomp_notif_resp){.id = call.id, .error = -fault->error};
        plan->failures++;
    }
    ioctl(LISTENER, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static void with_fault(const Fault *fault, Body *body)
{
    plan = shared_file("plan", sizeof *plan);
    if (was_restarted()) {
        open_links();
        body();
        _exit(EXIT_SUCCESS);
    }
    /* The child shares our descriptors until its exec, so the listener is ours too. */
    pid_t child = OK(RAW(SYS_clone, CLONE_FILES | CLONE_VFORK | SIGCHLD));
    if (child == 0) {
        install_filter(fault);
        restart_case_with_own_log();
    }
    if (fcntl(LISTENER, F_GETFD) < 0)
        skip("no seccomp listeners");
    struct pollfd news[] = {{.fd = LISTENER, .events = POLLIN},
                            {.fd = OK(RAW(SYS_pidfd_open, child)), .events = POLLIN}};
    while (OK(poll(news, LENGTH(news), -1)) && !news[1].revents)
        if (news[0].revents & POLLIN)
            answer_call(fault);
    join_child(child);
    CHECK(plan->failures || !preloaded_procs());
    check_new_threads_are_gs();
}

static void check_recovery(void)
{
    plan->percent = plan->countdown = 0;
    CHECK_EQ(relay(), RELAYS);
}

static void fail_once_threads_exist(void)
{
    CHECK_EQ(start_relays(), RELAYS);
    check_new_threads_are_gs();
    plan->percent = 100;
    run_relays();
    relay();
    check_recovery();
}

static int percent;

static void fail_while_making_threads(void)
{
    check_new_threads_are_gs();
    plan->percent = percent;
    for (int round = 0; round < ROUNDS; round++)
        relay();
    check_recovery();
}

static void fail_while_running(void)
{
    now_checking("once threads exist");
    in_child(fail_once_threads_exist);
    now_checking("while making threads");
    for (percent = 100; percent > 0; percent -= 40)
        in_child(fail_while_making_threads);
}

static int victim;

static void fail_one_call(void)
{
    plan->countdown = victim;
    relay();
    check_recovery();
}

/* The runtime may stay native here. */
static void fail_while_starting(void)
{
    for (victim = 1; victim <= (int)setting("STRESS_CALLS", 8); victim++)
        in_child(fail_one_call);
}

#define FAULT_CASES(call, fault)                   \
    COLD_CASE(call##_fails_while_running)          \
    {                                              \
        with_fault(&(fault), fail_while_running);  \
    }                                              \
    COLD_CASE(call##_fails_while_starting)         \
    {                                              \
        with_fault(&(fault), fail_while_starting); \
    }

FAULT_CASES(mmap, no_memory)
FAULT_CASES(mprotect, no_protection)
FAULT_CASES(clone, no_threads)
FAULT_CASES(epoll_ctl, no_watches)
