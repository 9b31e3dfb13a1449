/* Which thread gets a signal, and when: masks, pending sets, queues and waiting for signals. */
#include "harness/harness.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/time.h>

static atomic_int next_id, target_tid;
static atomic_bool may_go;

static void keep_own_mask(void)
{
    int own = SIGRTMIN + next_id++;
    CHECK(is_blocked(SIGHUP));
    block(own);
    for (int round = 0; round < 5; round++) {
        nap(1);
        for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++)
            CHECK_EQ(is_blocked(signal), signal == own);
    }
}

COLD_CASE(masks_are_inherited_and_per_thread)
{
    block(SIGHUP);
    run_team(16, keep_own_mask);
    CHECK(!is_blocked(SIGRTMIN));
}

static void check_mask_from_attributes(void)
{
    CHECK(is_blocked(SIGUSR1));
    CHECK(!is_blocked(SIGHUP));
}

CASE(mask_from_attributes)
{
    block(SIGHUP);
    sigset_t mask = only(SIGUSR1);
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    ZERO(pthread_attr_setsigmask_np(&attributes, &mask));
    join(start_with(&attributes, check_mask_from_attributes));
}

CASE(sigkill_and_sigstop_cannot_be_blocked)
{
    block_all_signals();
    CHECK(!is_blocked(SIGKILL) && !is_blocked(SIGSTOP));
    FAILS_WITH(EINVAL, sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, nullptr));
    sigset_t set = only(SIGHUP);
    CHECK_EQ(pthread_sigmask(99, &set, nullptr), EINVAL);
}

static void take_pending_signal(void)
{
    AWAIT(may_go);
    CHECK(is_pending(SIGUSR1));
    CHECK_EQ(times_caught(SIGUSR1), 0);
    unblock(SIGUSR1);
    CHECK_EQ(times_caught(SIGUSR1), 1);
    CHECK(pthread_equal(last_catcher(), pthread_self()));
    CHECK(!is_pending(SIGUSR1));
}

static pthread_t start_taker(void)
{
    count_signal(SIGUSR1, 0);
    block(SIGUSR1);
    return start(take_pending_signal);
}

CASE(pending_for_one_thread_and_merged)
{
    pthread_t thread = start_taker();
    for (int i = 0; i < 3; i++)
        ZERO(pthread_kill(thread, SIGUSR1));
    CHECK(!is_pending(SIGUSR1));
    unblock(SIGUSR1);
    may_go = true;
    join(thread);
}

CASE(pending_for_the_process_until_someone_unblocks)
{
    pthread_t thread = start_taker();
    OK(kill(getpid(), SIGUSR1));
    CHECK(is_pending(SIGUSR1));
    may_go = true;
    join(thread);
    CHECK(!is_pending(SIGUSR1));
}

static void raise_usr1(void)
{
    ZERO(raise(SIGUSR1));
}

static void check_nothing_pending(void)
{
    CHECK(!is_pending(SIGUSR1));
    unblock(SIGUSR1);
}

CASE(pending_signal_dies_with_its_thread)
{
    block(SIGUSR1);
    in_thread(raise_usr1);
    in_thread(check_nothing_pending);
    check_nothing_pending();
}

CASE(ignoring_discards_a_pending_signal)
{
    block(SIGUSR1);
    raise_usr1();
    CHECK(signal(SIGUSR1, SIG_IGN) != SIG_ERR);
    CHECK(signal(SIGUSR1, SIG_DFL) != SIG_ERR);
    check_nothing_pending();
}

static void signal_self_every_way(void)
{
    unblock(SIGUSR1);
    int expected = times_caught(SIGUSR1);
    ZERO(raise(SIGUSR1));
    CHECK_EQ(times_caught(SIGUSR1), ++expected);
    OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(times_caught(SIGUSR1), ++expected);
    OK(sigqueue(getpid(), SIGUSR1, (union sigval){}));
    CHECK_EQ(times_caught(SIGUSR1), ++expected);
    OK(RAW(SYS_tgkill, getpid(), gettid(), SIGUSR1));
    CHECK_EQ(times_caught(SIGUSR1), ++expected);
    OK(RAW(SYS_tkill, gettid(), SIGUSR1));
    CHECK_EQ(times_caught(SIGUSR1), ++expected);
}

CASE(signal_to_self_arrives_before_the_call_returns)
{
    count_signal(SIGUSR1, 0);
    block(SIGUSR1);
    in_thread(signal_self_every_way);
    signal_self_every_way();
}

static void spin_unblocked(void)
{
    unblock(SIGUSR1);
    target_tid = gettid();
    while (!may_go)
        continue;
}

static void signal_parent(void)
{
    OK(kill(getppid(), SIGUSR1));
}

CASE(reaches_the_only_spinner_that_accepts_it)
{
    count_signal(SIGUSR1, 0);
    block(SIGUSR1);
    Team others = start_spinners(3);
    pthread_t target = start(spin_unblocked);
    AWAIT(target_tid);
    for (int sent = 1; sent <= 6; sent++) {
        if (sent % 3 == 0)
            in_child(signal_parent);
        else
            ZERO(sent % 3 == 1 ? pthread_kill(target, SIGUSR1)
                               : tgkill(getpid(), target_tid, SIGUSR1));
        AWAIT(times_caught(SIGUSR1) == sent);
        CHECK(pthread_equal(last_catcher(), target));
    }
    may_go = true;
    join(target);
    stop_spinners(others);
}

enum {
    QUEUED = 200
};
static atomic_int received;

static void check_next_value(int signal, siginfo_t *info, void *)
{
    CHECK_EQ(signal, SIGRTMIN + received / QUEUED);
    CHECK_EQ(info->si_code, SI_QUEUE);
    CHECK_EQ(info->si_pid, getpid());
    CHECK_EQ(info->si_uid, getuid());
    CHECK_EQ(info->si_value.sival_int, received++ % QUEUED);
}

static void receive_queued(void)
{
    AWAIT(may_go);
    sigset_t both = only(SIGRTMIN);
    sigaddset(&both, SIGRTMIN + 1);
    siginfo_t info;
    while (received < QUEUED + QUEUED / 2)
        check_next_value(OK(sigwaitinfo(&both, &info)), &info, nullptr);
    ZERO(pthread_sigmask(SIG_UNBLOCK, &both, nullptr));
    CHECK_EQ(received, 2 * QUEUED);
}

static void test_queue(bool to_thread)
{
    handle(SIGRTMIN + 1, check_next_value, 0);
    block_all_signals();
    pthread_t thread = start(receive_queued);
    for (int i = 0; i < 2 * QUEUED; i++) {
        int signal = SIGRTMIN + 1 - i % 2;
        union sigval value = {.sival_int = i / 2};
        ZERO(to_thread ? pthread_sigqueue(thread, signal, value)
                       : sigqueue(getpid(), signal, value));
    }
    may_go = true;
    join(thread);
}

CASE(real_time_signals_queue_in_order_for_a_thread)
{
    test_queue(true);
}

CASE(real_time_signals_queue_in_order_for_the_process)
{
    test_queue(false);
}

static int awaited;

static void receive_by_sigwait(void)
{
    sigset_t set = only(awaited);
    int signal;
    ZERO(sigwait(&set, &signal));
    CHECK_EQ(signal, awaited);
}

static void receive_by_signalfd(void)
{
    sigset_t set = only(awaited);
    struct signalfd_siginfo info;
    CHECK_EQ(read(OK(signalfd(-1, &set, 0)), &info, sizeof info), sizeof info);
    CHECK_EQ(info.ssi_signo, awaited);
    CHECK_EQ(info.ssi_pid, getpid());
}

static void receive_by_polled_signalfd(void)
{
    sigset_t set = only(awaited);
    struct pollfd signals = {.fd = OK(signalfd(-1, &set, 0)), .events = POLLIN};
    CHECK_EQ(poll(&signals, 1, -1), 1);
    receive_by_signalfd();
}

static void test_receiver(Body *receiver)
{
    block_all_signals();
    const int signals[] = {SIGTERM, SIGRTMIN, SIGURG, SIGSYS};
    for (int i = 0; i < LENGTH(signals); i++) {
        awaited = signals[i];
        now_checking(strsignal(awaited));
        pthread_t thread = start_blocked(receiver);
        OK(kill(getpid(), awaited));
        join(thread);
        thread = start_blocked(receiver);
        ZERO(pthread_kill(thread, awaited));
        join(thread);
        OK(kill(getpid(), awaited));
        in_thread(receiver);
        ZERO(raise(awaited));
        receiver();
        CHECK(!is_pending(awaited));
    }
}

CASE(sigwait)
{
    test_receiver(receive_by_sigwait);
}

CASE(signalfd)
{
    test_receiver(receive_by_signalfd);
}

CASE(signalfd_in_poll)
{
    test_receiver(receive_by_polled_signalfd);
}

CASE(sigtimedwait_times_out_beside_spinners)
{
    block_all_signals();
    sigset_t set = only(SIGURG);
    Team spinners = start_spinners(3);
    struct timespec timeout = duration(50);
    TAKES_AT_LEAST(50, FAILS_WITH(EAGAIN, sigtimedwait(&set, nullptr, &timeout)));
    stop_spinners(spinners);
}

static int wait_kind;

static void wait_with_temporary_mask(void)
{
    int before = times_caught(SIGUSR1);
    sigset_t mask = only(SIGUSR2);
    if (wait_kind == 0)
        FAILS_WITH(EINTR, sigsuspend(&mask));
    else if (wait_kind == 1)
        FAILS_WITH(EINTR, ppoll(nullptr, 0, nullptr, &mask));
    else if (wait_kind == 2)
        FAILS_WITH(EINTR, pselect(0, nullptr, nullptr, nullptr, nullptr, &mask));
    else
        FAILS_WITH(EINTR, epoll_pwait(epoll_create1(0), &(struct epoll_event){}, 1, -1, &mask));
    CHECK_EQ(times_caught(SIGUSR1), before + 1);
    CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
}

CASE(temporary_masks)
{
    count_signal(SIGUSR1, SA_RESTART);
    count_signal(SIGUSR2, 0);
    block(SIGUSR1);
    for (wait_kind = 0; wait_kind < 4; wait_kind++) {
        raise_usr1();
        wait_with_temporary_mask();

        pthread_t thread = start_blocked(wait_with_temporary_mask);
        ZERO(pthread_kill(thread, SIGUSR2));
        wait_until_blocked(getpid());
        CHECK_EQ(times_caught(SIGUSR2), wait_kind);
        OK(kill(getpid(), SIGUSR1));
        join(thread);
        CHECK_EQ(times_caught(SIGUSR2), wait_kind + 1);
    }
}

static clockid_t timer_clock;

static void check_timer_signal(int, siginfo_t *info, void *)
{
    CHECK_EQ(gettid(), target_tid);
    CHECK_EQ(info->si_code, SI_TIMER);
    CHECK_EQ(info->si_value.sival_int, 42);
    received++;
}

static void aim_timer_at_self(void)
{
    target_tid = gettid();
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1, .sigev_value.sival_int = 42};
    event._sigev_un._tid = target_tid;
    timer_t timer;
    OK(timer_create(timer_clock, &event, &timer));
    long began = clock_ns(timer_clock);
    OK(timer_settime(timer, 0, &(struct itimerspec){duration(5), duration(5)}, nullptr));
    while (received < 3)
        if (timer_clock == CLOCK_MONOTONIC)
            nap(1);
    CHECK_GE(clock_ns(timer_clock) - began, 15 * MS);
    OK(timer_delete(timer));
}

static void test_timer(clockid_t clock)
{
    timer_clock = clock;
    handle(SIGUSR1, check_timer_signal, 0);
    Team spinners = start_spinners(2);
    in_thread(aim_timer_at_self);
    stop_spinners(spinners);
}

CASE(timer_aimed_at_a_thread)
{
    test_timer(CLOCK_MONOTONIC);
}

CASE(timer_on_a_threads_cpu_clock)
{
    test_timer(CLOCK_THREAD_CPUTIME_ID);
}

static void await_cpu_time_deadline(void)
{
    burn_cpu(40);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_NONE};
    OK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer));
    long deadline_ms = clock_ns(CLOCK_THREAD_CPUTIME_ID) / MS + 60000;
    struct itimerspec setting = {.it_value = duration(deadline_ms)};
    OK(timer_settime(timer, TIMER_ABSTIME, &setting, nullptr));
    for (int i = 0; i < 100; i++)
        nap(1); /* the timer counts the cost of waiting too */
    long before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    OK(timer_gettime(timer, &setting));
    long left = setting.it_value.tv_sec * SECOND + setting.it_value.tv_nsec;
    CHECK_LE(before + left, deadline_ms * MS);
    CHECK_GE(clock_ns(CLOCK_THREAD_CPUTIME_ID) + left, deadline_ms * MS);
    OK(timer_delete(timer));
}

CASE(timer_agrees_with_a_threads_cpu_clock)
{
    in_thread(await_cpu_time_deadline);
}

CASE(interval_timers)
{
    count_signal(SIGALRM, 0);
    count_signal(SIGPROF, 0);
    Team spinners = start_spinners(2);
    const struct itimerval often = {{0, 2000}, {0, 2000}};
    OK(setitimer(ITIMER_REAL, &often, nullptr));
    OK(setitimer(ITIMER_PROF, &often, nullptr));
    AWAIT(times_caught(SIGALRM) >= 10 && times_caught(SIGPROF) >= 10);
    stop_spinners(spinners);
}

static void use_reserved_signal(void)
{
    int before = times_caught(awaited);
    block(awaited);
    CHECK(is_blocked(awaited));
    burn_cpu(25);
    CHECK_EQ(RAW(SYS_getpid), getpid());
    CHECK(!is_pending(awaited));
    ZERO(raise(awaited));
    CHECK(is_pending(awaited));
    CHECK_EQ(times_caught(awaited), before);
    unblock(awaited);
    CHECK_EQ(times_caught(awaited), before + 1);
}

static void test_reserved_signal(int signal)
{
    awaited = signal;
    struct sigaction action;
    OK(sigaction(signal, nullptr, &action));
    CHECK(action.sa_handler == SIG_DFL);
    count_signal(signal, 0);
    Team spinners = start_spinners(2);
    in_thread(use_reserved_signal);
    ZERO(pthread_kill(spinners.threads[0], signal));
    AWAIT(times_caught(signal) == 2);
    CHECK(pthread_equal(last_catcher(), spinners.threads[0]));
    OK(kill(getpid(), signal));
    AWAIT(times_caught(signal) == 3);
    stop_spinners(spinners);
    CHECK_EQ(times_caught(signal), 3);
}

CASE(own_use_of_sigurg)
{
    test_reserved_signal(SIGURG);
}

CASE(own_use_of_sigsys)
{
    test_reserved_signal(SIGSYS);
}

static atomic_bool churn_must_stop;

static void take_signals_briefly(void)
{
    unblock(SIGRTMIN);
}

static void churn_takers(void)
{
    while (!churn_must_stop)
        in_thread(take_signals_briefly);
}

CASE(none_is_lost_to_a_thread_that_exits)
{
    enum {
        SIGNALS = 3000
    };
    count_signal(SIGRTMIN, 0);
    block(SIGRTMIN);
    Team churners = start_team(3, churn_takers);
    for (int i = 0; i < SIGNALS; i++)
        OK(sigqueue(getpid(), SIGRTMIN, (union sigval){}));
    churn_must_stop = true;
    join_team(churners);
    unblock(SIGRTMIN);
    CHECK_EQ(times_caught(SIGRTMIN), SIGNALS);
}
