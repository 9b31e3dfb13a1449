/* fork, vfork, spawn, exec and the ways in which a process ends, from any thread. */
#include "harness/harness.h"

#include <link.h>
#include <spawn.h>
#include <sys/wait.h>

static atomic_long progress;
static atomic_bool must_stop;
static Channel channel;

static void stay_busy(void)
{
    while (!must_stop) {
        free(malloc(100 + progress++ % 5000));
        if (progress % 500 == 0)
            usleep(100);
    }
}

static void beside_busy_threads(Body *body)
{
    Team team = start_team(4, stay_busy);
    AWAIT(progress > 0);
    in_thread(body);
    body();
    must_stop = true;
    join_team(team);
}

static void be_the_only_thread(void)
{
    long before = progress;
    CHECK_EQ(gettid(), getpid());
    CHECK_EQ(kernel_thread_count(), 1);
    nap(2);
    check_new_threads_are_gs();
    stop_spinners(start_spinners(2));
    in_child(check_new_threads_are_gs);
    CHECK_EQ(progress, before);
}

static void fork_children(void)
{
    for (int i = 0; i < 2; i++)
        in_child(be_the_only_thread);
}

CASE(fork_leaves_the_other_threads_behind)
{
    beside_busy_threads(fork_children);
}

static void fork_without_handlers(void)
{
    for (int raw = 0; raw < 2; raw++) {
        pid_t child = OK(raw ? RAW(SYS_fork) : _Fork());
        if (child == 0) {
            long before = progress;
            nap(5);
            _exit(progress != before);
        }
        join_child(child);
    }
}

CASE(raw_fork)
{
    beside_busy_threads(fork_without_handlers);
}

static void check_inherited_signals(void)
{
    CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2) && !is_pending(SIGUSR1));
    ZERO(raise(SIGURG));
    CHECK_EQ(times_caught(SIGURG), 1);
    unblock(SIGUSR1);
}

static void fork_with_signal_state(void)
{
    block(SIGUSR1);
    unblock(SIGUSR2);
    ZERO(raise(SIGUSR1));
    in_child(check_inherited_signals);
}

CASE(fork_keeps_the_threads_mask_and_drops_pending_signals)
{
    count_signal(SIGURG, 0);
    block(SIGUSR2);
    in_thread(fork_with_signal_state);
}

static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long guarded;

static void take_fork_lock(void)
{
    ZERO(pthread_mutex_lock(&fork_lock));
}

static void drop_fork_lock(void)
{
    ZERO(pthread_mutex_unlock(&fork_lock));
}

static void use_fork_lock(void)
{
    take_fork_lock();
    guarded++;
    usleep(50);
    guarded++;
    drop_fork_lock();
}

static void keep_using_fork_lock(void)
{
    while (!must_stop) {
        use_fork_lock();
        usleep(50);
    }
}

/* The parent's waiters for the lock must not take the wake-ups that are meant for the child's. */
static void use_fork_lock_in_child(void)
{
    long before = guarded;
    CHECK_EQ(before % 2, 0);
    run_team(4, use_fork_lock);
    CHECK_EQ(guarded, before + 8);
}

CASE(atfork_handlers_pass_on_a_contended_lock)
{
    ZERO(pthread_atfork(take_fork_lock, drop_fork_lock, drop_fork_lock));
    Team team = start_team(4, keep_using_fork_lock);
    for (int i = 0; i < 10; i++)
        in_child(use_fork_lock_in_child);
    must_stop = true;
    join_team(team);
}

static void vfork_children(void)
{
    static volatile pid_t seen_by_child;
    pid_t tid = gettid();
    pid_t child = vfork(); /* NOLINT(clang-analyzer-*vfork): what is under test */
    if (child == 0) {
        seen_by_child = getpid(); /* NOLINT(clang-analyzer-*Vfork) */
        execl("/bin/sh", "sh", "-c", "exit 5", nullptr);
        _exit(EXIT_FAILURE);
    }
    CHECK_EQ(seen_by_child, child);
    CHECK_EQ(gettid(), tid);
    CHECK_EQ(wait_status(child), W_EXITCODE(5, 0));
}

CASE(vfork_shares_memory_until_exec)
{
    beside_busy_threads(vfork_children);
}

static void spawn_children(void)
{
    pid_t child;
    char *arguments[] = {"sh", "-c", "exit 3", nullptr};
    CHECK_EQ(posix_spawn(&child, "missing", nullptr, nullptr, arguments, environ), ENOENT);
    ZERO(posix_spawnp(&child, "sh", nullptr, nullptr, arguments, environ));
    CHECK_EQ(wait_status(child), W_EXITCODE(3, 0));
    FAILS_WITH(ECHILD, wait(nullptr));
    /* The child resets its handlers while it shares our memory. */
    int before = times_caught(SIGUSR1);
    ZERO(raise(SIGUSR1));
    CHECK_EQ(times_caught(SIGUSR1), before + 1);
}

CASE(posix_spawn)
{
    count_signal(SIGUSR1, 0);
    beside_busy_threads(spawn_children);
}

static void run_shell_commands(void)
{
    CHECK_EQ(system("exit 4"), W_EXITCODE(4, 0));
    FILE *output = popen("echo hello", "r");
    char line[16];
    CHECK(output && fgets(line, sizeof line, output));
    CHECK_TEXT(line, "hello\n");
    ZERO(pclose(output));
}

CASE(system_and_popen)
{
    beside_busy_threads(run_shell_commands);
}

static void run_waiting_command(void)
{
    OK(dup2(channel.reader, STDIN_FILENO));
    ZERO(system("read line"));
}

CASE(system_stalls_nobody)
{
    channel = open_pipe();
    pthread_t thread = start_blocked(run_waiting_command);
    put_byte(channel.writer, '\n');
    join(thread);
}

static char *const show_status[] = {"cat", "/proc/self/status", nullptr};

static void set_up_signals(void)
{
    OK(dup2(channel.writer, STDOUT_FILENO));
    block(SIGUSR1);
    block(SIGURG);
    CHECK(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    CHECK(signal(SIGSYS, SIG_IGN) != SIG_ERR);
    count_signal(SIGTERM, 0);
    ZERO(raise(SIGUSR1));
}

static void exec_cat(void)
{
    set_up_signals();
    OK(execvp("cat", show_status));
}

static void exec_from_a_thread(void)
{
    beside_busy_threads(exec_cat);
}

static void spawn_cat(void)
{
    set_up_signals();
    pid_t child;
    ZERO(posix_spawnp(&child, "cat", nullptr, nullptr, show_status, environ));
    join_child(child);
}

static void spawn_from_a_thread(void)
{
    in_thread(spawn_cat);
}

static unsigned long bit(int signal)
{
    return 1UL << (signal - 1);
}

static const char *check_status_after(Body *body)
{
    static char status[8192];
    channel = open_pipe();
    in_child(body);
    OK(read(channel.reader, status, sizeof status - 1));
    const unsigned long standard = bit(SIGSYS + 1) - 1; /* glibc has its own plans for 32 and 33 */
    CHECK_EQ(status_field(status, "SigBlk", 16), bit(SIGUSR1) | bit(SIGURG));
    CHECK_EQ(status_field(status, "SigIgn", 16) & standard, bit(SIGHUP) | bit(SIGSYS));
    CHECK_EQ(status_field(status, "Threads", 10), 1);
    return status;
}

CASE(exec_passes_on_the_threads_signal_state)
{
    const char *status = check_status_after(exec_from_a_thread);
    CHECK_EQ(status_field(status, "SigPnd", 16), bit(SIGUSR1));
}

CASE(spawn_passes_on_the_threads_signal_state)
{
    const char *status = check_status_after(spawn_from_a_thread);
    CHECK_EQ(status_field(status, "SigPnd", 16), 0);
}

static void fail_to_exec(void)
{
    FAILS_WITH(ENOENT, execv("missing", show_status));
    CHECK(is_blocked(SIGURG) && is_blocked(SIGSYS));
    CHECK_EQ(RAW(SYS_getpid), getpid());
    stop_spinners(start_spinners(2));
}

CASE(failed_exec_changes_nothing)
{
    block(SIGURG);
    block(SIGSYS);
    CHECK(signal(SIGURG, SIG_IGN) != SIG_ERR);
    CHECK(signal(SIGSYS, SIG_IGN) != SIG_ERR);
    beside_busy_threads(fail_to_exec);
}

static void become_a_daemon(void)
{
    start_team(2, stay_busy);
    OK(daemon(true, true));
    alarm(60); /* it has left the process group that the runner cleans up */
    CHECK_EQ(getsid(0), getpid());
    be_the_only_thread();
    put_byte(channel.writer, 'x');
}

static void check_child_reports(Body *body)
{
    channel = open_pipe();
    in_child(body);
    OK(close(channel.writer));
    CHECK_EQ(get_byte(channel.reader), 'x');
}

CASE(daemonise)
{
    check_child_reports(become_a_daemon);
}

static pthread_t main_thread;

static void report_at_exit(void)
{
    CHECK(must_stop);
    put_byte(channel.writer, 'x');
}

static void outlive_main(void)
{
    CHECK_EQ(join(main_thread), 42);
    count_signal(SIGUSR1, 0);
    OK(kill(getpid(), SIGUSR1));
    AWAIT(times_caught(SIGUSR1) == 1);
    check_new_threads_are_gs();
    must_stop = true;
}

static void leave_main_early(void)
{
    ZERO(atexit(report_at_exit));
    main_thread = pthread_self();
    start(outlive_main);
    pthread_exit((void *)42);
}

CASE(pthread_exit_in_main)
{
    check_child_reports(leave_main_early);
}

static void exit_with_9(void)
{
    exit(9);
}

static void exit_from_a_thread(void)
{
    start_blocked(pause_forever);
    beside_busy_threads(exit_with_9);
}

static void exit_last_thread_raw(void)
{
    in_thread(do_nothing);
    RAW(SYS_exit, 9);
}

CASE(exit_ends_every_thread)
{
    CHECK_EQ(wait_status(start_child(exit_from_a_thread)), W_EXITCODE(9, 0));
    CHECK_EQ(wait_status(start_child(exit_last_thread_raw)), W_EXITCODE(9, 0));
}

static pid_t orphan;

static void fork_and_leave(void)
{
    orphan = start_child(do_nothing);
}

CASE(any_thread_may_wait_for_a_child)
{
    in_thread(fork_and_leave);
    join_child(orphan);
}

static int stay_in_the_loader(struct dl_phdr_info *, size_t, void *)
{
    pause_forever();
    return 0;
}

static void hold_the_loaders_lock(void)
{
    dl_iterate_phdr(stay_in_the_loader, nullptr);
}

CASE(child_makes_threads_though_the_loader_was_locked_at_the_fork)
{
    start_blocked(hold_the_loaders_lock);
    in_child(check_new_threads_are_gs);
}
