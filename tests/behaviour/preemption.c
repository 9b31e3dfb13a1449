/* Loops without calls are preempted, and cannot tell. */
#include "harness/harness.h"

enum {
    SPINNERS = 16
};

static atomic_int next_id, turn;

/* Nobody can finish unless each spinner runs again after it was preempted. */
static void spin_for_turns(void)
{
    int id = next_id++;
    while (next_id < SPINNERS)
        continue;
    for (int own = id / 8; own < 4; own += 2) {
        while (turn / 8 != own)
            continue;
        turn++;
    }
}

static void check_spinners_progress(void)
{
    long began = now_ns(), cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    run_team(SPINNERS, spin_for_turns);
    long cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before, elapsed = now_ns() - began;
    CHECK_EQ(turn, 2 * SPINNERS);
    /* Load only lowers the share of the CPUs that we get. The allowance is for sysmon. */
    if (preloaded_procs())
        CHECK_LE(cpu, elapsed * preloaded_procs() + elapsed / 4 + BRIEF_MS * MS);
}

CASE(sixteen_spinners_share_gmp_procs_cores)
{
    check_spinners_progress();
}

COLD_CASE(with_all_signals_blocked_before_the_first_thread)
{
    block_all_signals();
    check_spinners_progress();
}

CASE(with_all_signals_blocked_by_a_raw_call)
{
    uint64_t all = ~0UL;
    OK(RAW(SYS_rt_sigprocmask, SIG_SETMASK, &all, nullptr, sizeof all));
    check_spinners_progress();
}

CASE(with_sigurg_and_sigsys_ignored)
{
    CHECK(signal(SIGURG, SIG_IGN) != SIG_ERR);
    CHECK(signal(SIGSYS, SIG_IGN) != SIG_ERR);
    CHECK_EQ(RAW(SYS_getpid), getpid());
    check_spinners_progress();
}

static void spin_in_handler(int, siginfo_t *, void *)
{
    next_id++;
    while (next_id < 4)
        continue;
}

static void raise_usr1(void)
{
    ZERO(raise(SIGUSR1));
}

CASE(inside_a_handler_that_blocks_all_signals)
{
    struct sigaction action = {.sa_sigaction = spin_in_handler, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    OK(sigaction(SIGUSR1, &action, nullptr));
    run_team(4, raise_usr1);
    CHECK_EQ(next_id, 4);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool must_stop;

static void wake_each_other(void)
{
    ZERO(pthread_mutex_lock(&mutex));
    while (!must_stop) {
        turn++;
        ZERO(pthread_cond_signal(&changed));
        ZERO(pthread_cond_wait(&changed, &mutex));
    }
    ZERO(pthread_cond_broadcast(&changed));
    ZERO(pthread_mutex_unlock(&mutex));
}

CASE(threads_that_wake_each_other_starve_nobody)
{
    Team team = start_team(2, wake_each_other);
    AWAIT(turn > 1000);
    stop_spinners(start_spinners(2));
    must_stop = true;
    join_team(team);
}

CASE(main_thread_is_preempted_too)
{
    Team team = start_team(2, wake_each_other);
    while (turn < 1000)
        continue;
    must_stop = true;
    join_team(team);
}

static void call_without_blocking(void)
{
    next_id++;
    while (!must_stop) {
        RAW(SYS_getppid);
        getuid();
    }
}

CASE(loops_of_system_calls_are_preempted)
{
    Team team = start_team(4, call_without_blocking);
    AWAIT(next_id == team.count);
    must_stop = true;
    join_team(team);
}

CASE(no_signal_of_the_runtime_is_seen)
{
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (signal != SIGKILL && signal != SIGSTOP && (signal <= SIGSYS || signal >= SIGRTMIN))
            count_signal(signal, 0);
    Team spinners = start_spinners(8);
    nap(1000);
    CHECK_EQ(RAW(SYS_getpid), getpid());
    stop_spinners(spinners);
    ZERO(raise(SIGURG));
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        CHECK_EQ(times_caught(signal), signal == SIGURG);
}
