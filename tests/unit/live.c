/* The rules that take sysmon, signals or real switches. Each test starts the runtime in its own
 * process, so its threads are Gs, and they can look at the scheduler from inside. */
#include "../../shim/shim.h"
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#define TOTAL(name) total(offsetof(struct counters, name))

static int ends[2];

/* Returns the caller's G. */
static struct g *start_runtime(const char *procs)
{
    setenv("GMP_PROCS", procs, true);
    unsetenv("GMP_DEBUG");
    unsetenv("GMP_TRACE");
    ck_assert_int_eq(pipe(ends), 0);
    runtime_start();
    ck_assert_ptr_nonnull(thread_slots.door);
    return thread_slots.door;
}

static uint64_t total(size_t counter)
{
    uint64_t sum = 0;
    FOR_EACH_M (m)
        sum += *(_Atomic uint64_t *)((char *)&m->counters + counter);
    return sum;
}

static void send_bytes(size_t count)
{
    while (count--)
        os_call(SYS_write, ends[1], "x", 1);
}

static size_t count_gs(enum g_status status)
{
    size_t count = 0;
    struct g *g;
    FOR_EACH_G (g)
        count += g->status == status;
    return count;
}

/* AWAIT for a G that must not keep its P meanwhile. */
static void await_gs(size_t count, enum g_status status)
{
    while (count_gs(status) < count)
        usleep(100);
}

static void start_threads(pthread_t *threads, size_t count, void *(*body)(void *), void *argument)
{
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(body, argument);
}

static void join_threads(const pthread_t *threads, size_t count)
{
    for (size_t i = 0; i < count; i++)
        join_thread(threads[i]);
}

/* ---- Parking ---- */

TEST(a_wake_up_that_comes_before_the_park_is_kept_once)
{
    struct g *g = start_runtime("1");
    runtime_enter(g);
    g_ready(g_m(g), g, false);
    g_ready(g_m(g), g, false);
    bool first = g_park_until(g, WAIT_SLEEP, 0, NEVER);
    bool second = g_park_until(g, WAIT_SLEEP, 0, os_now() + MILLISECOND);
    runtime_exit(g, 0);
    ck_assert(first && !second);
}

static void *sleep_briefly(void *unused)
{
    struct g *g = thread_slots.door;
    for (uint64_t span = 0; span < MILLISECOND; span += 130 * MICROSECOND) {
        struct deadline deadline = deadline_after(span);
        runtime_enter(g);
        runtime_exit(g, deadline_sleep(g, WAIT_SLEEP, deadline));
        REQUIRE(os_now() >= deadline.time);
    }
    return unused;
}

static void *read_by_libc(void *unused)
{
    char byte;
    REQUIRE(read(ends[0], &byte, 1) == 1);
    return unused;
}

TEST(gs_that_sleep_or_read_hold_no_m)
{
    pthread_t readers[100], sleepers[100];
    start_runtime("2");
    start_threads(readers, COUNT_OF(readers), read_by_libc, nullptr);
    await_gs(COUNT_OF(readers), G_WAITING);
    start_threads(sleepers, COUNT_OF(sleepers), sleep_briefly, nullptr);
    join_threads(sleepers, COUNT_OF(sleepers));
    ck_assert_uint_ge(TOTAL(polls), COUNT_OF(readers));
    ck_assert_uint_lt(ms_ever, COUNT_OF(readers) / 4);
    send_bytes(COUNT_OF(readers));
    join_threads(readers, COUNT_OF(readers));
}

/* ---- Hand-off ---- */

/* The argument is g_call or g_blocking_call. */
static void *read_in_kernel(void *make_call)
{
    struct g *g = thread_slots.door;
    char byte;
    runtime_enter(g);
    long count =
        ((call_maker *)make_call)(g, &(struct syscall){SYS_read, {ends[0], (long)&byte, 1}});
    REQUIRE(runtime_exit(g, count) == 1);
    return nullptr;
}

TEST(sysmon_retakes_the_p_of_a_call_that_blocks)
{
    start_runtime("1");
    pthread_t reader = start_thread(read_in_kernel, (void *)g_call);
    await_gs(1, G_SYSCALL);
    ck_assert_uint_gt(sched.sysmon->counters.handoffs, 0);
    send_bytes(1);
    join_thread(reader);
}

TEST(a_g_that_returns_to_no_idle_p_joins_the_global_queue)
{
    struct g *g = start_runtime("1");
    pthread_t reader = start_thread(read_in_kernel, (void *)g_blocking_call);
    await_gs(1, G_SYSCALL);
    runtime_enter(g); /* which keeps the only P from being taken away */
    send_bytes(1);
    AWAIT(sched.runnable.length);
    bool is_reader = sched.runnable.first->cpu.tls == reader;
    runtime_exit(g, 0);
    ck_assert(is_reader);
    join_thread(reader);
}

TEST(the_ms_of_blocked_calls_are_reused)
{
    enum {
        ROUNDS = 20
    };
    pthread_t readers[8];
    start_runtime("1");
    for (int round = 0; round < ROUNDS; round++) {
        start_threads(readers, COUNT_OF(readers), read_in_kernel, (void *)g_blocking_call);
        await_gs(COUNT_OF(readers), G_SYSCALL);
        send_bytes(COUNT_OF(readers));
        join_threads(readers, COUNT_OF(readers));
    }
    ck_assert_uint_gt(ms_ever, COUNT_OF(readers));
    ck_assert_uint_lt(ms_ever, COUNT_OF(readers) * ROUNDS / 4);
}

/* ---- Preemption ---- */

static _Atomic uint32_t spinners;
static _Atomic uint64_t counted_apart;
static _Atomic bool finished;
static uint64_t counted_together;

static void *spin_with_signals_blocked(void *unused)
{
    sigset_t all;
    uint64_t count = 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    spinners++;
    /* One instruction without a lock: it loses counts only if two Gs run at once. */
    for (; !finished; count++)
        __asm__ volatile("incq %0" : "+m"(counted_together));
    counted_apart += count;
    return unused;
}

TEST(spinners_take_turns_on_one_p_and_never_run_at_once)
{
    pthread_t threads[4];
    start_runtime("1");
    start_threads(threads, COUNT_OF(threads), spin_with_signals_blocked, nullptr);
    while (spinners < COUNT_OF(threads))
        continue;
    finished = true;
    join_threads(threads, COUNT_OF(threads));
    ck_assert_uint_ge(TOTAL(preemptions), COUNT_OF(threads));
    ck_assert_uint_eq(counted_together, counted_apart);
}

static void *finish_after(void *wait)
{
    ((void *(*)(void *))wait)(nullptr);
    finished = true;
    return nullptr;
}

TEST_EACH(a_timer_or_a_descriptor_preempts_a_spinner, 2)
{
    start_runtime("1");
    pthread_t waiter =
        start_thread(finish_after, _i ? (void *)read_by_libc : (void *)sleep_briefly);
    while (_i && !TOTAL(polls))
        sched_yield();
    send_bytes(1);
    spin_with_signals_blocked(nullptr);
    join_thread(waiter);
    ck_assert_uint_gt(TOTAL(preemptions), 0);
}

TEST(an_idle_p_takes_the_g_that_waits_behind_a_busy_one)
{
    struct g *g = start_runtime("2");
    pthread_t thread = start_thread(spin_with_signals_blocked, nullptr);
    runtime_enter(g);
    AWAIT(spinners);
    runtime_exit(g, 0);
    finished = true;
    join_thread(thread);
    ck_assert_uint_gt(sched.ps[1].ticks, 0);
}

TEST(a_pinned_g_moves_to_an_m_of_its_own_while_another_p_is_busy)
{
    struct g *g = start_runtime("2");
    pthread_t thread = start_thread(spin_with_signals_blocked, nullptr);
    while (!spinners || sched.idle_count)
        continue;
    runtime_enter(g);
    sched.quiet_until = 0; /* so that the M which it leaves goes on to steal */
    struct m *pinned = g_pin(g, g, PIN_ALONE);
    runtime_exit(g, 0);
    ck_assert(pinned && pinned->is_pinned && g_m(g) == pinned);
    finished = true;
    join_thread(thread);
}
