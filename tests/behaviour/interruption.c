/* EINTR and SA_RESTART, as the kernel does them. */
#include "harness/blockers.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>

static void expect_eintr(void)
{
    int before = times_caught(SIGUSR1);
    FAILS_WITH(EINTR, blocker->call());
    CHECK_EQ(times_caught(SIGUSR1), before + 1);
    CHECK(pthread_equal(last_catcher(), pthread_self()));
}

static void interrupt(Body *body)
{
    pthread_t thread = start_blocked(body);
    ZERO(pthread_kill(thread, SIGUSR1));
    join(thread);
}

static void test_interrupted(void)
{
    interrupt(expect_eintr);
}

static void test_carries_on(void)
{
    int before = times_caught(SIGUSR1);
    pthread_t thread = start_blocked(call_blocker);
    ZERO(pthread_kill(thread, SIGUSR1));
    AWAIT(times_caught(SIGUSR1) > before);
    wait_until_blocked(getpid());
    CHECK_EQ(pthread_tryjoin_np(thread, nullptr), EBUSY);
    blocker->release();
    join(thread);
}

CASE(without_restart)
{
    count_signal(SIGUSR1, 0);
    for_each_blocker(EINTRS, 0, test_interrupted);
    for_each_blocker(RELEASABLE, EINTRS, test_carries_on);
}

CASE(with_restart)
{
    count_signal(SIGUSR1, SA_RESTART);
    for_each_blocker(EINTRS, RESTARTS, test_interrupted);
    for_each_blocker(RESTARTS, 0, test_carries_on);
}

static void take_the_process_signal(void)
{
    unblock(SIGUSR1);
    expect_eintr();
}

static void test_interrupted_by_kill(void)
{
    pthread_t thread = start_blocked(take_the_process_signal);
    OK(kill(getpid(), SIGUSR1));
    join(thread);
}

CASE(by_a_signal_to_the_process)
{
    count_signal(SIGUSR1, 0);
    block(SIGUSR1);
    for_each_blocker(EINTRS, 0, test_interrupted_by_kill);
}

static void test_undisturbed(void)
{
    pthread_t thread = start_blocked(call_blocker);
    const int harmless[] = {SIGUSR1, SIGHUP, SIGWINCH, SIGURG};
    for (int i = 0; i < LENGTH(harmless); i++)
        ZERO(pthread_kill(thread, harmless[i]));
    wait_until_blocked(getpid());
    blocker->release();
    join(thread);
}

CASE(not_by_blocked_or_ignored_signals)
{
    count_signal(SIGUSR1, 0);
    block(SIGUSR1);
    CHECK(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    for_each_blocker(RELEASABLE, 0, test_undisturbed);
    CHECK_EQ(times_caught(SIGUSR1), 0);
}

static sigjmp_buf escape;

static void jump_out(int, siginfo_t *, void *)
{
    siglongjmp(escape, 1);
}

/* A wait that the jump left registered would swallow the release, or wake a dead frame. */
static void jump_out_then_call_again(void)
{
    if (sigsetjmp(escape, true) == 0)
        FAIL("the call returned %ld", blocker->call());
    CHECK(!is_blocked(SIGUSR1));
    if (blocker->release)
        call_blocker();
}

static void test_jump(void)
{
    pthread_t thread = start_blocked(jump_out_then_call_again);
    ZERO(pthread_kill(thread, SIGUSR1));
    wait_until_blocked(getpid());
    if (blocker->release)
        blocker->release();
    join(thread);
}

CASE(siglongjmp_out_of_a_blocked_call)
{
    handle(SIGUSR1, jump_out, SA_RESTART);
    for_each_blocker(EINTRS, LOCKS, test_jump);
}

static void check_time_left(long seconds)
{
    CHECK_GE(seconds, FOREVER_MS / 2000);
    CHECK_LE(seconds, FOREVER_MS / 1000 - 1);
}

static void nanosleep_interrupted(void)
{
    struct timespec request = duration(FOREVER_MS), left = {};
    FAILS_WITH(EINTR, nanosleep(&request, &left));
    check_time_left(left.tv_sec);
}

static void sleep_interrupted(void)
{
    check_time_left(sleep(FOREVER_MS / 1000));
}

static void select_interrupted(void)
{
    struct timeval left = {.tv_sec = FOREVER_MS / 1000};
    FAILS_WITH(EINTR, select(0, nullptr, nullptr, nullptr, &left));
    check_time_left(left.tv_sec);
}

CASE(time_left_is_reported)
{
    count_signal(SIGUSR1, SA_RESTART);
    interrupt(nanosleep_interrupted);
    interrupt(sleep_interrupted);
    interrupt(select_interrupted);
}

static char buffer[4 << 20];

static void write_interrupted(void)
{
    Channel pipe = open_pipe();
    CHECK_EQ(write(pipe.writer, buffer, sizeof buffer), fcntl(pipe.writer, F_GETPIPE_SZ));
}

static void receive_interrupted(void)
{
    Channel sockets = open_socket_pair(SOCK_STREAM);
    put_byte(sockets.writer, 'x');
    CHECK_EQ(recv(sockets.reader, buffer, 2, MSG_WAITALL), 1);
}

CASE(partial_transfer_gives_its_count)
{
    count_signal(SIGUSR1, SA_RESTART);
    interrupt(write_interrupted);
    interrupt(receive_interrupted);
}

static int semaphore_set;

static void mix_bursts_and_waits(void)
{
    Channel pipe = open_pipe();
    int epoll = epoll_on(pipe.reader, EPOLLIN);
    struct pollfd reader = {.fd = pipe.reader, .events = POLLIN};
    struct epoll_event event;
    struct sembuf take = {.sem_op = -1};
    const struct timespec timeout = duration(5);
    for (int round = 0; round < 3; round++) {
        burn_cpu(11);
        TAKES_AT_LEAST(5, ZERO(poll(&reader, 1, 5)));
        burn_cpu(9);
        TAKES_AT_LEAST(5, ZERO(nanosleep(&timeout, nullptr)));
        burn_cpu(3);
        TAKES_AT_LEAST(5, ZERO(epoll_wait(epoll, &event, 1, 5)));
        burn_cpu(10);
        TAKES_AT_LEAST(5, FAILS_WITH(EAGAIN, semtimedop(semaphore_set, &take, 1, &timeout)));
    }
}

CASE(never_by_preemption)
{
    semaphore_set = OK(semget(IPC_PRIVATE, 1, 0600));
    run_team(6, mix_bursts_and_waits);
    OK(semctl(semaphore_set, 0, IPC_RMID));
}
