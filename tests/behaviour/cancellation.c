/* Deferred and asynchronous cancellation, through libc's wrappers and around them. */
#include "harness/blockers.h"

#include <execinfo.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>

static atomic_int cleanups;
static atomic_bool ready, survived;
static Body *doomed_body;

static void count_cleanup(void *expected)
{
    CHECK_EQ(cleanups++, expected);
}

static void run_doomed_body(void)
{
    pthread_cleanup_push(count_cleanup, (void *)1);
    pthread_cleanup_push(count_cleanup, (void *)0);
    doomed_body();
    pthread_cleanup_pop(false);
    pthread_cleanup_pop(false);
}

static pthread_t start_doomed(Body *body)
{
    cleanups = 0;
    ready = survived = false;
    doomed_body = body;
    return start(run_doomed_body);
}

static void join_cancelled(pthread_t thread)
{
    CHECK(join(thread) == PTHREAD_CANCELED);
    CHECK_EQ(cleanups, 2);
}

static pthread_t cancel_when_blocked(Body *body)
{
    pthread_t thread = start_doomed(body);
    wait_until_blocked(getpid());
    ZERO(pthread_cancel(thread));
    return thread;
}

static void test_blocked(void)
{
    join_cancelled(cancel_when_blocked(call_blocker));
}

CASE(while_blocked)
{
    for_each_blocker(CANCELS, 0, test_blocked);
}

CASE(while_blocked_with_all_signals_blocked)
{
    block_all_signals();
    for_each_blocker(CANCELS, 0, test_blocked);
}

static void cancel_self_then_call(void)
{
    ZERO(pthread_cancel(pthread_self()));
    call_blocker();
}

static void test_pending(void)
{
    join_cancelled(start_doomed(cancel_self_then_call));
}

CASE(pending_on_entry)
{
    for_each_blocker(CANCELS, 0, test_pending);
}

static Channel ready_pipe;
static sem_t ready_semaphore;
static int ready_call;

static void cancel_self_then_make_a_ready_call(void)
{
    ZERO(pthread_cancel(pthread_self()));
    if (ready_call == 0)
        get_byte(ready_pipe.reader);
    else if (ready_call == 1)
        put_byte(ready_pipe.writer, 'n');
    else if (ready_call == 2)
        poll(&(struct pollfd){.fd = ready_pipe.reader, .events = POLLIN}, 1, 0);
    else if (ready_call == 3)
        sem_wait(&ready_semaphore);
    else
        usleep(0);
}

CASE(pending_on_entry_to_a_call_that_would_not_block)
{
    ready_pipe = open_pipe();
    put_byte(ready_pipe.writer, 'o');
    OK(sem_init(&ready_semaphore, 0, 1));
    for (ready_call = 0; ready_call < 5; ready_call++)
        join_cancelled(start_doomed(cancel_self_then_make_a_ready_call));
    char contents[4] = "";
    OK(read(ready_pipe.reader, contents, sizeof contents - 1));
    CHECK_TEXT(contents, "o");
    OK(sem_trywait(&ready_semaphore));
}

static void announce_then_call(void)
{
    ready = true;
    call_blocker();
}

static void test_race(void)
{
    for (int delay = 0; delay < 10; delay++) {
        pthread_t thread = start_doomed(announce_then_call);
        while (!ready)
            sched_yield();
        for (volatile int i = 0; i < delay * 100; i++)
            continue;
        ZERO(pthread_cancel(thread));
        join_cancelled(thread);
    }
}

CASE(racing_with_entry)
{
    for_each_blocker(CANCELS, 0, test_race);
}

static void call_then_test(void)
{
    call_blocker();
    survived = true;
    ZERO(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr));
    pthread_testcancel();
}

static void disable_then_call(void)
{
    ZERO(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr));
    call_then_test();
}

static void check_call_completes(Body *body)
{
    pthread_t thread = cancel_when_blocked(body);
    wait_until_blocked(getpid());
    CHECK_EQ(cleanups, 0);
    blocker->release();
    join_cancelled(thread);
    CHECK(survived);
}

static void test_disabled(void)
{
    check_call_completes(disable_then_call);
}

CASE(waits_while_disabled)
{
    for_each_blocker(CANCELS | RELEASABLE, 0, test_disabled);
}

static void test_no_cancellation_point(void)
{
    check_call_completes(call_then_test);
}

/* Left out are the calls that never restart: some versions of glibc interrupt those. */
CASE(waits_for_a_cancellation_point)
{
    for_each_blocker(RESTARTS, CANCELS, test_no_cancellation_point);
    for_each_blocker(0, CANCELS | EINTRS, test_no_cancellation_point);
}

static void go_asynchronous(void)
{
    ZERO(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr));
    ready = true;
}

static void call_asynchronously(void)
{
    go_asynchronous();
    call_blocker();
}

static void test_asynchronous(void)
{
    join_cancelled(cancel_when_blocked(call_asynchronously));
}

CASE(asynchronous_while_blocked)
{
    for_each_blocker(0, 0, test_asynchronous);
}

static void spin_asynchronously(void)
{
    go_asynchronous();
    while (!survived)
        continue;
}

static void make_calls_asynchronously(void)
{
    go_asynchronous();
    for (;;) {
        getppid();
        sched_yield();
        RAW(SYS_gettid);
    }
}

CASE(asynchronous_while_running)
{
    for (int round = 0; round < 20; round++) {
        pthread_t thread =
            start_doomed(round % 4 ? make_calls_asynchronously : spin_asynchronously);
        AWAIT(ready);
        ZERO(pthread_cancel(thread));
        join_cancelled(thread);
    }
}

static pthread_t main_thread;

static void cancel_main(void)
{
    wait_until_blocked(getpid());
    ZERO(pthread_cancel(main_thread));
    join_cancelled(main_thread);
    _exit(EXIT_SUCCESS);
}

static void be_cancelled_as_main(void)
{
    main_thread = pthread_self();
    start(cancel_main);
    doomed_body = pause_forever;
    run_doomed_body();
}

CASE(of_the_main_thread)
{
    in_child(be_cancelled_as_main);
}

/* Where the thread function resumes: a trace that holds this address got that far. */
static void *_Atomic return_address;
static atomic_int traces;

static void check_backtrace(void)
{
    void *frames[64];
    int depth = backtrace(frames, LENGTH(frames)), i = 0;
    while (i < depth && frames[i] != return_address)
        i++;
    CHECK(i < depth);
    traces++;
}

static void trace_in_handler(int, siginfo_t *, void *)
{
    check_backtrace();
}

[[gnu::noinline]] static void call_until_cancelled(void)
{
    return_address = __builtin_return_address(0);
    while (!survived)
        blocker->call();
}

static void test_backtrace(void)
{
    traces = 0;
    pthread_t thread = start_doomed(call_until_cancelled);
    wait_until_blocked(getpid());
    ZERO(pthread_kill(thread, SIGUSR1));
    AWAIT(traces == 1);
    wait_until_blocked(getpid());
    ZERO(pthread_cancel(thread));
    join_cancelled(thread);
}

CASE(backtrace_from_a_handler_reaches_the_thread_function)
{
    void *frame;
    CHECK_EQ(backtrace(&frame, 1), 1); /* loads the unwinder, which a handler must not do */
    handle(SIGUSR1, trace_in_handler, 0);
    for_each_blocker(CANCELS, 0, test_backtrace);
}

static Channel doomed;

static void write_until_broken(void)
{
    static const char block[100000];
    while (write(doomed.writer, block, sizeof block) > 0)
        continue;
}

CASE(cancel_comes_before_a_later_broken_pipe)
{
    if (__GLIBC_PREREQ(2, 41))
        skip("this glibc lets a call that has ended return");
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    for (int i = 0; i < 2000; i++) {
        doomed = open_pipe();
        pthread_t writer = start(write_until_broken);
        for (volatile int delay = 0; delay < i * 20; delay++)
            continue;
        ZERO(pthread_cancel(writer));
        OK(close(doomed.reader));
        CHECK(join(writer) == PTHREAD_CANCELED);
        OK(close(doomed.writer));
    }
}
