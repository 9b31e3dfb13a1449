/* Thread ids in the calls that take one, names, CPU time and stacks. */
#include "harness/harness.h"

#include <dirent.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    THREADS = 32,
    NAME_SIZE = 16
};

static atomic_int next_id, other_tid;
static pid_t tids[THREADS];
static pthread_barrier_t barrier;

static void compare_tids(void)
{
    int id = next_id++;
    tids[id] = gettid();
    CHECK_EQ(syscall(SYS_gettid), tids[id]);
    CHECK_EQ(RAW(SYS_gettid), tids[id]);
    CHECK(tids[id] != getpid());
    pthread_barrier_wait(&barrier);
    for (int other = 0; other < THREADS; other++)
        CHECK_EQ(tids[other] == gettid(), other == id);
}

CASE(tids_are_distinct_and_main_keeps_the_pid)
{
    ZERO(pthread_barrier_init(&barrier, nullptr, THREADS));
    run_team(THREADS, compare_tids);
    CHECK_EQ(gettid(), getpid());
    CHECK_EQ(RAW(SYS_gettid), getpid());
}

static void publish_tid(void)
{
    other_tid = gettid();
}

static void publish_tid_and_pause(void)
{
    publish_tid();
    pause_forever();
}

static void query_by_tid(pid_t tid)
{
    cpu_set_t own, other;
    OK(sched_getaffinity(0, sizeof own, &own));
    OK(sched_getaffinity(tid, sizeof other, &other));
    CHECK(CPU_EQUAL(&own, &other));
    CHECK_EQ(OK(sched_getscheduler(tid)), sched_getscheduler(0));
    OK(sched_getparam(tid, &(struct sched_param){}));
    OK(sched_rr_get_interval(tid, &(struct timespec){}));
    uint64_t attributes[8];
    OK(syscall(SYS_sched_getattr, tid, attributes, sizeof attributes, 0));
    CHECK_EQ(OK(syscall(SYS_getpriority, PRIO_PROCESS, tid)),
             syscall(SYS_getpriority, PRIO_PROCESS, 0));
    const int ioprio_who_process = 1;
    OK(syscall(SYS_ioprio_get, ioprio_who_process, tid));
    CHECK_EQ(getpgid(tid), getpgid(0));
    CHECK_EQ(getsid(tid), getsid(0));
    OK(prlimit(tid, RLIMIT_NOFILE, nullptr, &(struct rlimit){}));
    struct __user_cap_data_struct capabilities[2];
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, tid};
    OK(syscall(SYS_capget, &header, capabilities));
    struct robust_list_head *head = nullptr;
    OK(syscall(SYS_get_robust_list, tid, &head, &(size_t){}));
    CHECK(head && head->list.next == &head->list);
    OK(tgkill(getpid(), tid, 0));
    OK(kill(tid, 0));
}

static void query_self_by_tid(void)
{
    query_by_tid(gettid());
    query_by_tid(getpid());
}

CASE(calls_accept_a_tid)
{
    start_blocked(publish_tid_and_pause);
    query_by_tid(other_tid);
    in_thread(query_self_by_tid);
    FAILS_WITH(ESRCH, tgkill(getppid(), other_tid, 0));
    FAILS_WITH(EINVAL, tgkill(getpid(), other_tid, 1000));
}

CASE(tid_of_a_finished_thread_is_unknown)
{
    in_thread(publish_tid);
    AWAIT(tgkill(getpid(), other_tid, 0) == -1); /* a join returns just before the tid is freed */
    FAILS_WITH(ESRCH, tgkill(getpid(), other_tid, 0));
    FAILS_WITH(ESRCH, sched_getscheduler(other_tid));
}

static void check_name(pthread_t thread, pid_t tid, const char *expected)
{
    char name[NAME_SIZE + 1], path[64];
    ZERO(pthread_getname_np(thread, name, sizeof name));
    CHECK_TEXT(name, expected);
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", tid);
    CHECK(read_text(path, name, sizeof name));
    name[strcspn(name, "\n")] = '\0';
    CHECK_TEXT(name, expected);
}

static void keep_own_name(void)
{
    check_name(pthread_self(), gettid(), "parent");
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "worker %d", next_id++);
    ZERO(pthread_setname_np(pthread_self(), name));
    nap(2);
    check_name(pthread_self(), gettid(), name);
}

CASE(names_are_inherited_and_per_thread)
{
    ZERO(pthread_setname_np(pthread_self(), "parent"));
    run_team(8, keep_own_name);
    check_name(pthread_self(), getpid(), "parent");
    char name[NAME_SIZE + 1];
    CHECK(read_text("/proc/self/comm", name, sizeof name));
    CHECK_TEXT(name, "parent\n");
    OK(prctl(PR_SET_NAME, "a name that is far too long"));
    check_name(pthread_self(), getpid(), "a name that is ");
}

static void be_renamed(void)
{
    publish_tid();
    pthread_barrier_wait(&barrier);
    check_name(pthread_self(), gettid(), "renamed");
}

CASE(naming_another_thread)
{
    ZERO(pthread_barrier_init(&barrier, nullptr, 2));
    pthread_t thread = start_blocked(be_renamed);
    ZERO(pthread_setname_np(thread, "renamed"));
    check_name(thread, other_tid, "renamed");
    check_name(pthread_self(), getpid(), "identity");
    pthread_barrier_wait(&barrier);
    join(thread);
}

CASE(proc_has_a_folder_for_each_tid)
{
    start_blocked(publish_tid_and_pause);
    char path[64], text[4096];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", getpid(), other_tid);
    CHECK(read_text(path, text, sizeof text));
    CHECK_EQ(status_field(text, "Tgid", 10), getpid());
    snprintf(path, sizeof path, "/proc/self/task/%d", other_tid);
    OK(access(path, F_OK));
}

enum {
    WORK_MS = 100
};

static long used_ns(void)
{
    struct rusage usage;
    OK(getrusage(RUSAGE_THREAD, &usage));
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static void work_then_wait(void)
{
    burn_cpu(WORK_MS);
    CHECK_GE(used_ns(), WORK_MS * MS / 2);
    pthread_barrier_wait(&barrier);
    pause_forever();
}

static void check_own_time_is_small(void)
{
    CHECK_LE(clock_ns(CLOCK_THREAD_CPUTIME_ID), WORK_MS * MS / 2);
    CHECK_LE(used_ns(), WORK_MS * MS / 2);
}

CASE(cpu_time_is_per_thread)
{
    ZERO(pthread_barrier_init(&barrier, nullptr, 2));
    clockid_t clock;
    ZERO(pthread_getcpuclockid(start(work_then_wait), &clock));
    pthread_barrier_wait(&barrier);
    wait_until_blocked(getpid());
    check_own_time_is_small();
    in_thread(check_own_time_is_small);

    long before = clock_ns(clock);
    CHECK_GE(before, WORK_MS * MS);
    CHECK_GE(clock_ns(CLOCK_PROCESS_CPUTIME_ID), before);
    burn_cpu(BRIEF_MS);
    CHECK_EQ(clock_ns(clock), before);
    OK(clock_getres(clock, &(struct timespec){}));
}

CASE(cpu_clock_of_a_running_thread_advances)
{
    Team spinners = start_spinners(1);
    clockid_t clock;
    ZERO(pthread_getcpuclockid(spinners.threads[0], &clock));
    for (long last = 0; last < BRIEF_MS * MS; nap(1)) {
        long time = clock_ns(clock);
        CHECK_GE(time, last);
        last = time;
    }
    stop_spinners(spinners);
}

static void check_cpu_number(void)
{
    cpu_set_t allowed;
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    for (int i = 0; i < 20; i++) {
        int cpu = OK(sched_getcpu());
        CHECK(CPU_ISSET(cpu, &allowed));
        usleep(10);
    }
}

CASE(sched_getcpu)
{
    run_team(4, check_cpu_number);
    check_cpu_number();
}

static stack_t wanted_stack;

static void check_own_stack(void)
{
    stack_t stack = own_stack();
    CHECK(lies_in(__builtin_frame_address(0), stack.ss_sp, stack.ss_size));
    CHECK_GE(stack.ss_size, wanted_stack.ss_size);
    CHECK(!wanted_stack.ss_sp || stack.ss_sp == wanted_stack.ss_sp);
    if (gettid() != getpid())
        *(volatile char *)stack.ss_sp = 1;
}

CASE(getattr_reports_the_stack)
{
    check_own_stack();
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    for (wanted_stack.ss_size = 64 << 10; wanted_stack.ss_size < 1 << 29;
         wanted_stack.ss_size *= 3) {
        ZERO(pthread_attr_setstacksize(&attributes, wanted_stack.ss_size));
        ZERO(pthread_attr_setguardsize(&attributes, wanted_stack.ss_size % 5 * PAGE));
        join(start_with(&attributes, check_own_stack));
    }
}

CASE(user_stack_may_be_unmapped_after_the_join)
{
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    wanted_stack.ss_size = 64 << 10;
    for (int i = 0; i < 500; i++) {
        wanted_stack.ss_sp = private_memory(wanted_stack.ss_size);
        ZERO(pthread_attr_setstack(&attributes, wanted_stack.ss_sp, wanted_stack.ss_size));
        join(start_with(&attributes, check_own_stack));
        OK(munmap(wanted_stack.ss_sp, wanted_stack.ss_size));
    }
}

static void live_on_a_small_stack(void)
{
    volatile char used[4 << 10];
    used[0] = 1;
    next_id++;
    while (next_id < 4)
        continue;
    nap(1);
    ZERO(RAW(SYS_nanosleep, &(struct timespec){.tv_nsec = MS}));
    pthread_barrier_wait(&barrier);
    CHECK_EQ(used[0], 1);
}

CASE(minimum_size_stacks)
{
    ZERO(pthread_barrier_init(&barrier, nullptr, 4));
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    ZERO(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    pthread_t threads[4];
    for (int i = 0; i < LENGTH(threads); i++)
        threads[i] = start_with(&attributes, live_on_a_small_stack);
    for (int i = 0; i < LENGTH(threads); i++)
        join(threads[i]);
}

static void *never_runs(void *)
{
    FAIL("the thread ran");
}

CASE(impossible_stack_is_refused)
{
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    ZERO(pthread_attr_setstacksize(&attributes, 1UL << 60));
    CHECK_EQ(pthread_create(&(pthread_t){}, &attributes, never_runs, nullptr), EAGAIN);
    check_new_threads_are_gs();
}

static void check_task_folder_lists(pid_t tid, bool expected)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    bool listed = false;
    for (struct dirent *task = readdir(tasks); task; task = readdir(tasks)) {
        pid_t other = (pid_t)strtol(task->d_name, nullptr, 10);
        listed |= other == tid;
        if (other && expected)
            OK(tgkill(getpid(), other, 0));
    }
    closedir(tasks);
    CHECK_EQ(listed, expected);
}

static void find_self_in_task_folder(void)
{
    other_tid = gettid();
    check_task_folder_lists(other_tid, true);
    check_task_folder_lists(getpid(), true);
}

CASE(task_folder_lists_the_threads)
{
    in_thread(find_self_in_task_folder);
    AWAIT(tgkill(getpid(), other_tid, 0) == -1);
    check_task_folder_lists(other_tid, false);
}
