/* Seccomp, entered while the process has threads. */
#include "harness/harness.h"

#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static Channel channel;
static atomic_bool survived;

static long install(struct sock_filter *rules, int count, unsigned flags)
{
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){count, rules});
}

static void be_refused(void)
{
    filter_syscall(SYS_gettid, SECCOMP_RET_ERRNO | EDOM);
    filter_syscall(SYS_sched_yield, SECCOMP_RET_ERRNO | EDOM);
    filter_syscall(SYS_futex, SECCOMP_RET_ERRNO | EDOM);
    filter_syscall(SYS_futex, SECCOMP_RET_ERRNO | ERANGE);
    FAILS_WITH(EDOM, syscall(SYS_gettid));
    FAILS_WITH(EDOM, sched_yield());
    FAILS_WITH(ERANGE, syscall(SYS_futex, &(int){}, FUTEX_WAKE_PRIVATE, 1));
}

CASE(calls_that_the_runtime_answers_are_judged_too)
{
    in_thread(be_refused);
}

static void be_killed(void)
{
    filter_syscall(SYS_getppid, SECCOMP_RET_KILL_THREAD);
    getppid();
    survived = true;
}

CASE(killed_thread_can_be_joined)
{
    in_thread(be_killed);
    CHECK(!survived);
    check_threads_cooperate();
}

static void kill_the_process(void)
{
    start(pause_forever);
    filter_syscall(SYS_gettid, SECCOMP_RET_KILL_PROCESS);
    syscall(SYS_gettid);
}

CASE(killed_process_dies_of_sigsys)
{
    check_killed_by(SIGSYS, start_child(kill_the_process));
}

static void echo_in_strict_mode(void)
{
    OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    for (char byte; (byte = get_byte(channel.reader));) {
        for (volatile int i = 0; i < 3000000; i++)
            continue;
        put_byte(channel.reader, byte);
    }
    syscall(SYS_gettid);
    survived = true;
}

CASE(strict_mode_allows_four_calls)
{
    if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED)
        skip("a filter rules strict mode out");
    channel = open_socket_pair(SOCK_STREAM);
    Team spinners = start_spinners(2);
    pthread_t thread = start(echo_in_strict_mode);
    for (char byte = 5; byte; byte--) {
        put_byte(channel.writer, byte);
        CHECK_EQ(get_byte(channel.writer), byte);
    }
    put_byte(channel.writer, 0);
    join(thread);
    stop_spinners(spinners);
    CHECK(!survived);
}

static void read_one(void)
{
    CHECK_EQ(get_byte(channel.reader), 'x');
}

static void poll_until_timeout(void)
{
    read_one();
    TAKES_AT_LEAST(50, ZERO(poll(nullptr, 0, 50)));
    survived = true;
}

static void work_in_a_sandbox(void)
{
    enum {
        READERS = 8
    };
    struct sock_filter rules[] = {LOAD(nr),
                                  ALLOW(read),
                                  ALLOW(write),
                                  ALLOW(poll),
                                  ALLOW(futex),
                                  ALLOW(clock_nanosleep),
                                  ALLOW(clock_gettime),
                                  ALLOW(exit),
                                  ALLOW(exit_group),
                                  ALLOW(rt_sigprocmask),
                                  ALLOW(madvise),
                                  ALLOW(munmap),
                                  ALLOW(restart_syscall),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    channel = open_socket_pair(SOCK_STREAM);
    Team readers = start_team(READERS, read_one);
    start_blocked(poll_until_timeout);
    ZERO(install(rules, LENGTH(rules), SECCOMP_FILTER_FLAG_TSYNC));
    for (int i = 0; i <= READERS; i++) {
        put_byte(channel.writer, 'x');
        nap(1);
    }
    AWAIT(survived);
    for (int i = 0; i < READERS; i++)
        join(readers.threads[i]);
    put_byte(channel.writer, 'x');
    read_one();
    _exit(EXIT_SUCCESS);
}

CASE(filter_for_all_threads_forbids_clone_and_mmap)
{
    in_child(work_in_a_sandbox);
}

static void wait_in_a_sandbox(void)
{
    struct sock_filter rules[] = {LOAD(nr), ALLOW(pause), ALLOW(write),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    start_blocked(pause_forever);
    ZERO(install(rules, LENGTH(rules), SECCOMP_FILTER_FLAG_TSYNC));
    put_byte(channel.writer, 'x');
    pause_forever();
}

CASE(sandboxed_process_can_be_terminated)
{
    channel = open_pipe();
    pid_t child = start_child(wait_in_a_sandbox);
    read_one();
    OK(kill(child, SIGTERM));
    check_killed_by(SIGTERM, child);
}

/* Every kind of rule has a part in the error number of getppid. */
static void calculate_errors(void)
{
    struct sock_filter rules[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        LOAD(args[1]),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_STX, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_X, 0, 0, 1),
        BPF_STMT(BPF_ALU | BPF_SUB | BPF_X, 0),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 2),
        BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 12),
        BPF_STMT(BPF_JMP | BPF_JA, 1),
        BPF_STMT(BPF_ALU | BPF_NEG, 0),
        BPF_STMT(BPF_ST, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
        BPF_STMT(BPF_LDX | BPF_MEM, 5),
        BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 100, 0, 1),
        BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 3),
        BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 2),
        BPF_STMT(BPF_LDX | BPF_MEM, 3),
        BPF_STMT(BPF_ALU | BPF_XOR | BPF_X, 0),
        BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 1),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xff),
        BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO | 0x100),
        BPF_STMT(BPF_RET | BPF_A, 0),
    };
    ZERO(install(rules, LENGTH(rules), 0));
    for (uint32_t first = 0; first < 20; first++) {
        for (uint32_t second = 0; second < 20; second++) {
            uint32_t value = first > second ? first - second : first;
            value = sizeof(struct seccomp_data) + (value & 1 ? value * 12 : -value);
            value = ((value >= 100 ? value / 3 : value) << 2 ^ second) >> 1;
            FAILS_WITH((int)(0x100 | (value & 0xff)), syscall(SYS_getppid, first, second));
        }
    }
}

CASE(rules_calculate_as_in_the_kernel)
{
    in_thread(calculate_errors);
}

static void install_malformed(void)
{
    struct sock_filter no_end[] = {LOAD(nr)};
    struct sock_filter jumps_out[] = {BPF_STMT(BPF_JMP | BPF_JA, 1), BPF_STMT(BPF_RET | BPF_K, 0)};
    FAILS_WITH(EINVAL, install(no_end, LENGTH(no_end), 0));
    FAILS_WITH(EINVAL, install(jumps_out, LENGTH(jumps_out), 0));
    FAILS_WITH(EINVAL, install(no_end, 0, 0));
}

CASE(malformed_rules_are_refused)
{
    in_thread(install_malformed);
}
