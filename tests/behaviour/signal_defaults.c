/* Default actions, SIGPIPE and job control. */
#include "harness/harness.h"

#include <sys/socket.h>
#include <sys/wait.h>

static int fatal_signal;
static Body *child_body;
static Channel channel;

static void run_beside_another_thread(void)
{
    start(pause_forever);
    in_thread(child_body);
}

static pid_t start_threaded_child(Body *body)
{
    child_body = body;
    return start_child(run_beside_another_thread);
}

static void raise_it(void)
{
    ZERO(raise(fatal_signal));
}

static void send_it_to_a_blocked_thread(void)
{
    ZERO(pthread_kill(start_blocked(pause_forever), fatal_signal));
    pause_forever();
}

static void hold_it_then_unblock(void)
{
    block(fatal_signal);
    raise_it();
    put_byte(channel.writer, 'x');
    unblock(fatal_signal);
}

static void announce_and_spin(void)
{
    put_byte(channel.writer, 'x');
    for (;;)
        continue;
}

CASE(fatal_signals_end_the_whole_process)
{
    channel = open_pipe();
    const int signals[] = {SIGTERM, SIGINT, SIGQUIT, SIGSEGV, SIGSYS, SIGPIPE, SIGRTMIN + 1};
    for (int i = 0; i < LENGTH(signals); i++) {
        fatal_signal = signals[i];
        now_checking(strsignal(fatal_signal));
        check_killed_by(fatal_signal, start_threaded_child(raise_it));
        check_killed_by(fatal_signal, start_threaded_child(send_it_to_a_blocked_thread));
        check_killed_by(fatal_signal, start_threaded_child(hold_it_then_unblock));
        get_byte(channel.reader);
        pid_t child = start_threaded_child(announce_and_spin);
        get_byte(channel.reader);
        OK(kill(child, fatal_signal));
        check_killed_by(fatal_signal, child);
    }
}

static void fault_while_blocking_it(void)
{
    count_signal(SIGILL, 0);
    block(SIGILL);
    __builtin_trap();
}

static void abort_despite_everything(void)
{
    count_signal(SIGABRT, 0);
    block_all_signals();
    abort();
}

CASE(abort_and_blocked_faults_kill)
{
    check_killed_by(SIGABRT, start_threaded_child(abort_despite_everything));
    check_killed_by(SIGILL, start_threaded_child(fault_while_blocking_it));
}

static void write_to_nobody(void)
{
    Channel pipe = open_pipe(), sockets = open_socket_pair(SOCK_STREAM);
    OK(close(pipe.reader));
    OK(close(sockets.reader));
    FAILS_WITH(EPIPE, send(sockets.writer, "x", 1, MSG_NOSIGNAL));
    CHECK_EQ(times_caught(SIGPIPE), 0);
    FAILS_WITH(EPIPE, write(pipe.writer, "x", 1));
    CHECK_EQ(times_caught(SIGPIPE), 1);
    FAILS_WITH(EPIPE, RAW(SYS_write, sockets.writer, "x", 1));
    CHECK_EQ(times_caught(SIGPIPE), 2);
    CHECK(pthread_equal(last_catcher(), pthread_self()));

    block(SIGPIPE);
    FAILS_WITH(EPIPE, write(sockets.writer, "x", 1));
    CHECK(is_pending(SIGPIPE));
}

CASE(sigpipe_goes_to_the_writer)
{
    check_killed_by(SIGPIPE, start_threaded_child(write_to_nobody));
    count_signal(SIGPIPE, 0);
    in_thread(write_to_nobody);
    nap(1);
    CHECK_EQ(times_caught(SIGPIPE), 2);
}

static void write_until_broken(void)
{
    FAILS_WITH(EPIPE, write(channel.writer, "x", 1));
    CHECK(pthread_equal(last_catcher(), pthread_self()));
}

CASE(sigpipe_wakes_a_blocked_writer)
{
    count_signal(SIGPIPE, 0);
    channel = open_pipe();
    fill(channel.writer);
    pthread_t writer = start_blocked(write_until_broken);
    OK(close(channel.reader));
    join(writer);
    CHECK_EQ(times_caught(SIGPIPE), 1);
}

static void check_stopped_by(int signal, pid_t child)
{
    int status;
    CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
    CHECK(WIFSTOPPED(status));
    CHECK_EQ(WSTOPSIG(status), signal);
}

static bool is_not_stopped(const char *status)
{
    return !strstr(status, "State:\tT");
}

static void read_through_stops(void)
{
    OK(setpgid(0, 0)); /* a group with a parent outside it is not orphaned, so SIGTSTP stops it */
    count_signal(SIGCONT, SA_RESTART);
    Team spinners = start_spinners(2);
    ZERO(raise(SIGTSTP));
    CHECK_EQ(get_byte(channel.reader), 'x');
    AWAIT(times_caught(SIGCONT) > 0);
    stop_spinners(spinners);
}

CASE(stop_and_continue)
{
    channel = open_pipe();
    pid_t child = start_threaded_child(read_through_stops);
    check_stopped_by(SIGTSTP, child);
    CHECK_EQ(count_kernel_threads(child, is_not_stopped), 0);
    OK(kill(child, SIGCONT));
    nap(BRIEF_MS);
    OK(kill(child, SIGSTOP));
    check_stopped_by(SIGSTOP, child);
    OK(kill(child, SIGCONT));
    put_byte(channel.writer, 'x');
    join_child(child);
}

static int terminal;

static void read_in_the_background(void)
{
    OK(setpgid(0, 0));
    block(SIGTTIN);
    FAILS_WITH(EIO, read(terminal, &(char){}, 1));
    unblock(SIGTTIN);
    CHECK_EQ(get_byte(terminal), '\n');
}

static void act_as_a_shell(void)
{
    int master = OK(posix_openpt(O_RDWR | O_NOCTTY));
    OK(unlockpt(master));
    OK(setsid());
    terminal = OK(open(ptsname(master), O_RDWR));
    pid_t job = start_threaded_child(read_in_the_background);
    check_stopped_by(SIGTTIN, job);
    OK(tcsetpgrp(terminal, job));
    OK(kill(job, SIGCONT));
    put_byte(master, '\n');
    join_child(job);
}

CASE(background_terminal_read_stops_the_job)
{
    if (access("/dev/ptmx", R_OK | W_OK) != 0)
        skip("no pseudo-terminals");
    in_child(act_as_a_shell);
}

static void exit_with_7(void)
{
    _exit(7);
}

CASE(sigchld)
{
    sigset_t set = only(SIGCHLD);
    block(SIGCHLD);
    pid_t child = start_threaded_child(exit_with_7);
    siginfo_t info;
    CHECK_EQ(sigwaitinfo(&set, &info), SIGCHLD);
    CHECK_EQ(info.si_pid, child);
    CHECK_EQ(info.si_status, 7);
    CHECK_EQ(wait_status(child), W_EXITCODE(7, 0));

    count_signal(SIGCHLD, SA_NOCLDWAIT | SA_RESTART);
    start_child(exit_with_7);
    FAILS_WITH(ECHILD, wait(nullptr));
}
