/* What a handler sees and may do: flags, stacks, faults and the interrupted context. */
#include "harness/harness.h"

#include <execinfo.h>
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucontext.h>

enum {
    ALTERNATE_STACK_SIZE = 128 << 10
};

static atomic_int handled;
static thread_local sigjmp_buf escape;

static void check_masks(int signal, siginfo_t *info, void *context)
{
    struct sigaction action;
    OK(sigaction(signal, nullptr, &action));
    CHECK_EQ(is_blocked(signal), !(action.sa_flags & SA_NODEFER));
    CHECK(is_blocked(SIGHUP) && is_blocked(SIGTERM));
    CHECK_EQ(info->si_code, SI_TKILL);
    CHECK_EQ(info->si_pid, getpid());
    sigset_t *interrupted = &((ucontext_t *)context)->uc_sigmask;
    CHECK(sigismember(interrupted, SIGTERM) && !sigismember(interrupted, SIGHUP));
    block(SIGINT);                   /* undone by the return */
    sigaddset(interrupted, SIGQUIT); /* takes effect at the return */
    handled++;
}

static void raise_and_check_masks(void)
{
    block(SIGTERM);
    ZERO(raise(SIGUSR1));
    CHECK(!is_blocked(SIGUSR1) && !is_blocked(SIGHUP) && !is_blocked(SIGINT));
    CHECK(is_blocked(SIGQUIT) && is_blocked(SIGTERM));
}

CASE(mask_inside_and_after)
{
    struct sigaction action = {
        .sa_sigaction = check_masks, .sa_mask = only(SIGHUP), .sa_flags = SA_SIGINFO};
    OK(sigaction(SIGUSR1, &action, nullptr));
    in_thread(raise_and_check_masks);
    action.sa_flags |= SA_NODEFER;
    OK(sigaction(SIGUSR1, &action, nullptr));
    in_thread(raise_and_check_masks);
    CHECK_EQ(handled, 2);
}

COLD_CASE(action_installed_before_the_first_thread_reads_back)
{
    count_signal(SIGUSR1, SA_RESETHAND | SA_RESTART);
    struct sigaction before, after;
    OK(sigaction(SIGUSR1, nullptr, &before));
    pthread_t thread = start_blocked(pause_forever);
    OK(sigaction(SIGUSR1, nullptr, &after));
    CHECK(after.sa_sigaction == before.sa_sigaction);
    CHECK_EQ(after.sa_flags, before.sa_flags);
    ZERO(pthread_kill(thread, SIGUSR1));
    AWAIT(times_caught(SIGUSR1) == 1);
    CHECK(pthread_equal(last_catcher(), thread));
    OK(sigaction(SIGUSR1, nullptr, &after));
    CHECK(after.sa_handler == SIG_DFL);
}

static void raise_nested(int signal, siginfo_t *, void *)
{
    if (++handled < 20)
        ZERO(raise(signal));
    nap(1);
    CHECK_EQ(handled, 20);
}

CASE(nested_handlers_that_sleep)
{
    handle(SIGUSR1, raise_nested, SA_NODEFER);
    ZERO(raise(SIGUSR1));
    CHECK_EQ(handled, 20);
}

static thread_local stack_t expected_stack;

static void check_stack(int, siginfo_t *, void *context)
{
    CHECK(lies_in(__builtin_frame_address(0), expected_stack.ss_sp, expected_stack.ss_size));
    CHECK(lies_in(context, expected_stack.ss_sp, expected_stack.ss_size));
    nap(1);
    handled++;
}

static void check_alternate_stack(int signal, siginfo_t *info, void *context)
{
    check_stack(signal, info, context);
    stack_t current;
    OK(sigaltstack(nullptr, &current));
    CHECK_EQ(current.ss_flags, SS_ONSTACK);
    CHECK(current.ss_sp == expected_stack.ss_sp);
    CHECK(((ucontext_t *)context)->uc_stack.ss_sp == expected_stack.ss_sp);
    FAILS_WITH(EPERM, sigaltstack(&expected_stack, nullptr));
}

static void install_alternate_stack(void)
{
    stack_t old;
    expected_stack =
        (stack_t){.ss_sp = private_memory(ALTERNATE_STACK_SIZE), .ss_size = ALTERNATE_STACK_SIZE};
    OK(sigaltstack(&expected_stack, &old));
    CHECK_EQ(old.ss_flags, SS_DISABLE);
}

static void use_both_stacks(void)
{
    install_alternate_stack();
    FAILS_WITH(ENOMEM,
               sigaltstack(&(stack_t){.ss_sp = expected_stack.ss_sp, .ss_size = 8}, nullptr));
    ZERO(raise(SIGUSR1));
    expected_stack = own_stack();
    ZERO(raise(SIGUSR2));
}

CASE(alternate_stacks_are_per_thread)
{
    handle(SIGUSR1, check_alternate_stack, SA_ONSTACK);
    handle(SIGUSR2, check_stack, 0);
    use_both_stacks();
    run_team(8, use_both_stacks);
    CHECK_EQ(handled, 18);
}

COLD_CASE(alternate_stack_from_before_the_first_thread)
{
    handle(SIGUSR1, check_alternate_stack, SA_ONSTACK);
    install_alternate_stack();
    in_thread(do_nothing);
    ZERO(raise(SIGUSR1));
    CHECK_EQ(handled, 1);
}

static atomic_bool ready;
static void *_Atomic spinner_frame;

/* As a collector does, which scans the stack from the interrupted stack pointer. */
static void check_context_and_leave(int signal, siginfo_t *info, void *context)
{
    check_stack(signal, info, context);
    char *stack_pointer = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
    CHECK(lies_in(spinner_frame, stack_pointer, PAGE));
    siglongjmp(escape, 1);
}

static void spin_until_signalled(void)
{
    expected_stack = own_stack();
    spinner_frame = __builtin_frame_address(0);
    if (sigsetjmp(escape, true) == 0)
        for (ready = true;;)
            continue;
    CHECK(!is_blocked(SIGUSR1));
}

CASE(spinner_is_interrupted_on_its_own_stack)
{
    handle(SIGUSR1, check_context_and_leave, SA_ONSTACK);
    Team others = start_spinners(2);
    for (int round = 0; round < 5; round++) {
        ready = false;
        pthread_t thread = start(spin_until_signalled);
        AWAIT(ready);
        ZERO(pthread_kill(thread, SIGUSR1));
        join(thread);
    }
    stop_spinners(others);
    CHECK_EQ(handled, 5);
}

static thread_local volatile char *own_page;

static void unprotect(int, siginfo_t *info, void *)
{
    CHECK(info->si_addr == own_page);
    CHECK_EQ(info->si_code, SEGV_ACCERR);
    OK(mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE));
    handled++;
}

static void fault_and_retry(void)
{
    own_page = private_memory(PAGE);
    for (int i = 0; i < 100; i++) {
        OK(mprotect((void *)own_page, PAGE, PROT_NONE));
        ++*own_page;
    }
    CHECK_EQ(*own_page, 100);
}

CASE(fault_is_repaired_and_retried)
{
    handle(SIGSEGV, unprotect, 0);
    run_team(8, fault_and_retry);
    CHECK_EQ(handled, 800);
}

static void emulate_instruction(int, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK_EQ(registers[REG_RIP], info->si_addr);
    sched_yield();
    registers[REG_RAX] *= 2;
    registers[REG_RIP] += 2;
}

static void double_by_trapping(void)
{
    for (long i = 0; i < 100; i++) {
        long value = i;
        __asm__ volatile("ud2" : "+a"(value));
        CHECK_EQ(value, 2 * i);
    }
}

CASE(edits_to_the_context_take_effect)
{
    handle(SIGILL, emulate_instruction, 0);
    run_team(4, double_by_trapping);
}

static long recurse(volatile long depth)
{
    volatile char frame[256];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static thread_local stack_t overflowing_stack;

static void leave_overflow(int, siginfo_t *info, void *)
{
    CHECK(lies_in(info->si_addr, (char *)overflowing_stack.ss_sp - PAGE, PAGE));
    handled++;
    siglongjmp(escape, 1);
}

static void overflow_twice(void)
{
    install_alternate_stack();
    overflowing_stack = own_stack();
    for (volatile int i = 0; i < 2; i++)
        if (sigsetjmp(escape, true) == 0)
            recurse(0);
}

/* The second team gets the stacks of the first, which must still have their guards. */
CASE(overflow_into_the_guard_is_caught)
{
    handle(SIGSEGV, leave_overflow, SA_ONSTACK);
    run_team(8, overflow_twice);
    run_team(8, overflow_twice);
    CHECK_EQ(handled, 32);
}

static Channel silent;

/* Near the guard it waits at every level, so some wait begins with very little room. */
[[gnu::noinline]] static int descend_waiting(int (*wait)(void))
{
    volatile char level[32] = {};
    if ((char *)level < (char *)overflowing_stack.ss_sp + PAGE)
        CHECK_EQ(wait(), 0);
    return level[0] ? 0 : descend_waiting(wait) + level[1];
}

static int poll_briefly(void)
{
    return poll(&(struct pollfd){silent.reader, POLLIN, 0}, 1, 1);
}

static int read_briefly(void)
{
    char byte;
    return (int)read(silent.reader, &byte, 1) + 1;
}

static int sleep_briefly(void)
{
    return usleep(1);
}

static void overflow_in_each_wait(void)
{
    static int (*const waits[])(void) = {poll_briefly, read_briefly, sleep_briefly};
    install_alternate_stack();
    overflowing_stack = own_stack();
    for (volatile int i = 0; i < LENGTH(waits); i++) {
        CHECK_EQ(waits[i](), 0);
        if (sigsetjmp(escape, true) == 0)
            descend_waiting(waits[i]);
    }
    CHECK_EQ(handled, LENGTH(waits));
}

CASE(overflow_in_a_call_that_waits_is_caught)
{
    silent = open_tcp_pair();
    set_timeout(silent.reader, SO_RCVTIMEO, 1);
    handle(SIGSEGV, leave_overflow, SA_ONSTACK);
    in_thread(overflow_in_each_wait);
}

static void overflow(void)
{
    recurse(0);
}

static void overflow_in_a_thread(void)
{
    count_signal(SIGSEGV, 0);
    in_thread(overflow);
}

CASE(overflow_without_an_alternate_stack_kills)
{
    check_killed_by(SIGSEGV, start_child(overflow_in_a_thread));
}

static sem_t posted;
static atomic_bool must_stop;
static volatile long guarded;
static atomic_long increments;

static void post(int, siginfo_t *, void *)
{
    OK(sem_post(&posted));
}

static void keep_switching(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    while (!must_stop) {
        ZERO(pthread_mutex_lock(&mutex));
        increment_slowly(&guarded);
        ZERO(pthread_mutex_unlock(&mutex));
        increments++;
        usleep(1);
    }
}

CASE(none_is_lost_while_threads_switch)
{
    OK(sem_init(&posted, 0, 0));
    handle(SIGUSR1, post, 0);
    Team team = start_team(4, keep_switching);
    block(SIGUSR1);
    for (int i = 0; i < 2000; i++) {
        ZERO(i % 5 ? pthread_kill(team.threads[i % 4], SIGUSR1) : kill(getpid(), SIGUSR1));
        OK(sem_wait(&posted));
    }
    must_stop = true;
    join_team(team);
    FAILS_WITH(EAGAIN, sem_trywait(&posted));
    CHECK_EQ(guarded, increments);
}

enum {
    HANDLER_RETURNS = 6
};
static Channel is_traced;

static void return_from_handlers(void)
{
    get_byte(is_traced.reader);
    in_thread(do_nothing);
    count_signal(SIGUSR1, 0);
    for (int i = 0; i < HANDLER_RETURNS; i++)
        ZERO(raise(SIGUSR1));
    CHECK_EQ(times_caught(SIGUSR1), HANDLER_RETURNS);
}

/* strace may do that as it detaches. It takes patching to survive it. */
COLD_CASE(return_survives_a_tracer_that_discards_its_trap)
{
    const char *debug = getenv("GMP_DEBUG");
    bool discards = !debug || !strstr(debug, "patch=0");
    is_traced = open_pipe();
    pid_t child = start_child(return_from_handlers), thread;
    if (ptrace(PTRACE_SEIZE, child, nullptr, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) != 0)
        skip("ptrace is refused");
    put_byte(is_traced.writer, 0);
    int status, traps = 0;
    while ((thread = (pid_t)OK(waitpid(-1, &status, __WALL))) != child || WIFSTOPPED(status)) {
        siginfo_t info = {};
        long signal = status >> 16 ? 0 : WSTOPSIG(status);
        ptrace(PTRACE_GETSIGINFO, thread, nullptr, &info);
        if (signal == SIGSYS && info.si_syscall == SYS_rt_sigreturn && traps++ % 2 && discards)
            signal = 0;
        ptrace(PTRACE_CONT, thread, nullptr, signal);
    }
    CHECK_EQ(status, 0);
    CHECK_EQ(traps, preloaded_procs() ? HANDLER_RETURNS + discards * (HANDLER_RETURNS - 1) : 0);
}

/* ---- After many signals, when handlers return by another way ---- */

enum {
    MANY_SIGNALS = 100,
    MOST_FRAMES = 32
};

static void *frames[MOST_FRAMES];
static int frame_count;

static void trace_back(int, siginfo_t *, void *context)
{
    frame_count = backtrace(frames, MOST_FRAMES);
    CHECK_EQ(frames[2], ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]);
}

CASE(every_backtrace_from_a_handler_is_alike)
{
    CHECK_EQ(backtrace(frames, 1), 1); /* loads the unwinder, which a handler must not do */
    handle(SIGUSR1, trace_back, 0);
    ZERO(raise(SIGUSR1));
    int first_count = frame_count;
    void *outermost = frames[frame_count - 1];
    for (int i = 0; i < MANY_SIGNALS; i++) {
        ZERO(raise(SIGUSR1));
        CHECK_EQ(frame_count, first_count);
        CHECK(frames[frame_count - 1] == outermost);
    }
}

static volatile pid_t forked = -1;

static void fork_at_last(int, siginfo_t *, void *)
{
    if (++handled == MANY_SIGNALS)
        forked = OK(fork());
}

CASE(a_forked_child_returns_from_the_handler)
{
    handle(SIGUSR1, fork_at_last, 0);
    while (forked == -1)
        ZERO(raise(SIGUSR1));
    CHECK(!is_blocked(SIGUSR1));
    if (forked == 0)
        _exit(EXIT_SUCCESS);
    join_child(forked);
}
