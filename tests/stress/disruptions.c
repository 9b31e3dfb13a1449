/* Rough surroundings: stops, storms, neighbours, a missing /proc, a tracer. */
#include "support/relay.h"

#include <limits.h>
#include <sched.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    STOPS = 100,
    STORM_SIGNALS = 10000,
    FORKERS = 4,
    FORKS_EACH = 25,
    CROWD = 5000
};

static struct {
    atomic_int rounds;
    atomic_bool must_stop, must_pause, has_paused;
} *work;

static void relay_until_stopped(void)
{
    for (; !work->must_stop; work->rounds++) {
        CHECK_EQ(relay(), RELAYS);
        while (work->must_pause)
            work->has_paused = true;
    }
}

static void prepare_work(void)
{
    work = shared_memory(sizeof *work);
    open_links();
}

static void await_rounds(int count)
{
    int goal = work->rounds + count;
    AWAIT(work->rounds >= goal);
}

COLD_CASE(stopped_and_continued)
{
    prepare_work();
    pid_t child = start_child(relay_until_stopped);
    for (int i = 0, status; i < STOPS; i++) {
        usleep(i * 37 % 1500);
        OK(kill(child, SIGSTOP));
        if (i % 4) { /* otherwise the two signals race */
            CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
            CHECK(WIFSTOPPED(status));
        }
        OK(kill(child, SIGCONT));
    }
    await_rounds(2);
    work->must_stop = true;
    join_child(child);
}

/* The runtime uses SIGURG and SIGSYS itself. Only the real-time signal may not be merged. */
static void send_storm(void)
{
    static const int others[] = {SIGURG, SIGSYS, SIGALRM, SIGWINCH};
    for (int i = 0; i < STORM_SIGNALS; i++) {
        while (sigqueue(getppid(), SIGRTMIN, (union sigval){}) != 0) {
            CHECK_EQ(errno, EAGAIN);
            nap(1);
        }
        OK(kill(getppid(), others[i % LENGTH(others)]));
        if (i % 100 == 0)
            nap(1);
    }
}

CASE(signal_storm)
{
    open_links();
    count_signal(SIGRTMIN, 0);
    count_signal(SIGURG, 0);
    count_signal(SIGSYS, SA_RESTART);
    count_signal(SIGALRM, SA_RESTART);
    pid_t sender = start_child(send_storm);
    while (times_caught(SIGRTMIN) < STORM_SIGNALS)
        CHECK_EQ(relay(), RELAYS);
    join_child(sender);
    AWAIT(times_caught(SIGURG) && times_caught(SIGSYS) && times_caught(SIGALRM));
    CHECK_EQ(times_caught(SIGRTMIN), STORM_SIGNALS);
}

static void fork_repeatedly(void)
{
    for (int i = 0; i < FORKS_EACH; i++)
        in_child(i % 2 ? check_new_threads_are_gs : do_nothing);
}

CASE(fork_storm)
{
    prepare_work();
    pthread_t worker = start(relay_until_stopped);
    run_team(FORKERS, fork_repeatedly);
    await_rounds(1);
    work->must_stop = true;
    join(worker);
}

static void spin_until_stopped(void)
{
    OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    while (!work->must_stop)
        continue;
}

COLD_CASE(busy_neighbour)
{
    prepare_work();
    keep_to_one_cpu();
    pid_t neighbour = start_child(spin_until_stopped);
    CHECK_EQ(relay(), RELAYS);
    check_threads_cooperate();
    work->must_stop = true;
    join_child(neighbour);
}

static int lock_file;
static atomic_int arrived, admitted;

static void wait_for_file_lock(void)
{
    arrived++;
    OK(flock(lock_file, LOCK_SH));
    admitted++;
}

CASE(thousands_blocked_in_handed_off_calls)
{
    struct rlimit processes;
    OK(getrlimit(RLIMIT_NPROC, &processes));
    if (processes.rlim_cur < 2L * CROWD)
        skip("RLIMIT_NPROC is too low");
    int holder = OK(open("lock", O_CREAT | O_RDONLY, 0600));
    lock_file = OK(open("lock", O_RDONLY));
    OK(flock(holder, LOCK_EX));
    Team crowd = start_team(CROWD, wait_for_file_lock);
    AWAIT(arrived == CROWD && kernel_thread_count() > CROWD);
    open_links();
    CHECK_EQ(relay(), RELAYS);
    ZERO(admitted);
    OK(close(holder));
    join_team(crowd);
    CHECK_EQ(admitted, CROWD);
}

/* Covers /proc, in a namespace of our own, leaving only the link that restart_case follows. */
static void hide_proc(void)
{
    char program[PATH_MAX];
    CHECK(realpath("/proc/self/exe", program));
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("none", "/proc", "tmpfs", 0, nullptr) != 0)
        skip("cannot make a mount namespace");
    OK(mkdir("/proc/self", 0755));
    OK(symlink(program, "/proc/self/exe"));
}

COLD_CASE(no_proc)
{
    if (!was_restarted()) {
        hide_proc();
        restart_case();
    }
    FAILS_WITH(ENOENT, access("/proc/self/status", F_OK));
    open_links();
    CHECK_EQ(relay(), RELAYS);
    check_threads_cooperate();
    check_new_threads_are_gs();
    in_child(check_new_threads_are_gs);
}

static void relay_for_a_tracer(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* fails without Yama, which then is no obstacle */
    relay_until_stopped();
}

static bool is_traced(const char *status)
{
    return status_field(status, "TracerPid", 10);
}

COLD_CASE(strace_attaches_and_leaves)
{
    prepare_work();
    pid_t strace, child = start_child(relay_for_a_tracer);
    await_rounds(1);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", child);
    char *command[] = {"strace", "-f", "-qq", "-o", "trace", "-p", pid, nullptr};
    posix_spawn_file_actions_t quiet; /* natively too, strace may grumble as it attaches */
    ZERO(posix_spawn_file_actions_init(&quiet));
    ZERO(posix_spawn_file_actions_addopen(&quiet, STDERR_FILENO, "/dev/null", O_WRONLY, 0));
    if (posix_spawnp(&strace, command[0], &quiet, nullptr, command, (char *[]){nullptr}) != 0)
        skip("needs strace");
    while (!count_kernel_threads(child, is_traced))
        if (nap(1), waitpid(strace, nullptr, WNOHANG))
            skip("strace cannot attach");
    await_rounds(3);
    /* strace discards a signal that is on its way as it detaches, and a trapped call with it. */
    work->must_pause = true;
    AWAIT(work->has_paused);
    OK(kill(strace, SIGTERM));
    wait_status(strace);
    work->must_pause = false;
    await_rounds(2);
    work->must_stop = true;
    join_child(child);
    char trace[64];
    CHECK(read_text("trace", trace, sizeof trace) && *trace);
}

static bool seize(const char *status)
{
    return ptrace(PTRACE_SEIZE, status_field(status, "Pid", 10), 0, 0) == 0;
}

static void relay_beside_a_spinner(void)
{
    start_spinners(1);
    relay_for_a_tracer();
}

COLD_CASE(tracer_discards_signals_of_the_runtime)
{
    prepare_work();
    pid_t child = start_child(relay_beside_a_spinner);
    await_rounds(1);
    if (!count_kernel_threads(child, seize))
        skip("cannot attach");
    int status, to_discard = 10, goal = work->rounds + 5;
    for (pid_t stopped;
         (stopped = OK(waitpid(-1, &status, __WALL))) != child || WIFSTOPPED(status);) {
        if (!WIFSTOPPED(status))
            continue;
        bool discards = WSTOPSIG(status) == SIGURG && to_discard-- > 0;
        work->must_stop = work->rounds >= goal;
        ptrace(PTRACE_CONT, stopped, 0, discards ? 0 : WSTOPSIG(status));
    }
    ZERO(status);
}
