/* State that the kernel keeps for one thread: it and its later children always see a change, and
 * no other thread ever does. */
#include "harness/harness.h"

#include <linux/capability.h>
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static Body *change;
static bool (*is_changed)(void);
static atomic_bool must_stop;

/* Each way of pausing gives the runtime a chance to move the thread. */
static void check_everywhere(bool expected)
{
    for (int i = 0; i < 30; i++) {
        CHECK_EQ(is_changed(), expected);
        if (i % 3 == 0)
            usleep(50);
        else if (i % 3 == 1)
            sched_yield();
        else
            RAW(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000});
    }
}

static void never_see_it(void)
{
    do
        check_everywhere(false);
    while (!must_stop);
}

static void always_see_it(void)
{
    check_everywhere(true);
}

static void see_it_and_pass_it_on(void)
{
    always_see_it();
    in_thread(always_see_it);
}

static Body *in_forked_child = see_it_and_pass_it_on;

static void change_own_state(void)
{
    Team earlier_children = start_team(2, never_see_it);
    change();
    always_see_it();
    burn_cpu(15);
    run_team(2, see_it_and_pass_it_on);
    in_child(in_forked_child);
    must_stop = true;
    join_team(earlier_children);
}

static void test_change(Body *how, bool (*probe)(void))
{
    change = how;
    is_changed = probe;
    Team bystanders = start_team(4, never_see_it);
    in_thread(change_own_state);
    join_team(bystanders);
    /* The kernel thread that held the state must not be used again. */
    run_team(8, never_see_it);
    never_see_it();

    now_checking("main thread");
    must_stop = false;
    change_own_state();
}

static void skip_if_refused(long result)
{
    if (result == -1)
        skip(strerror(errno));
}

static int base_nice;

static void be_nicer(void)
{
    OK(setpriority(PRIO_PROCESS, gettid(), base_nice + 1));
}

static bool is_nicer(void)
{
    return getpriority(PRIO_PROCESS, 0) == base_nice + 1;
}

static void read_base_nice(void)
{
    base_nice = getpriority(PRIO_PROCESS, 0);
    if (base_nice == PRIO_MAX - 1)
        skip("cannot be nicer");
}

CASE(nice)
{
    read_base_nice();
    test_change(be_nicer, is_nicer);
}

static cpu_set_t one_cpu;

static void choose_one_cpu(void)
{
    OK(sched_getaffinity(0, sizeof one_cpu, &one_cpu));
    if (CPU_COUNT(&one_cpu) < 2)
        skip("needs two CPUs");
    for (int cpu = 0; CPU_COUNT(&one_cpu) > 1; cpu++)
        CPU_CLR(cpu, &one_cpu);
}

static void narrow_affinity(void)
{
    ZERO(pthread_setaffinity_np(pthread_self(), sizeof one_cpu, &one_cpu));
}

static bool is_on_one_cpu(void)
{
    cpu_set_t allowed;
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    int cpu = OK(sched_getcpu());
    CHECK(CPU_ISSET(cpu, &allowed));
    return CPU_EQUAL(&allowed, &one_cpu);
}

CASE(affinity)
{
    choose_one_cpu();
    test_change(narrow_affinity, is_on_one_cpu);
}

static void see_it_when_told(void)
{
    AWAIT(must_stop);
    see_it_and_pass_it_on();
}

CASE(affinity_set_by_another_thread)
{
    choose_one_cpu();
    is_changed = is_on_one_cpu;
    Team bystanders = start_team(4, never_see_it);
    pthread_t thread = start(see_it_when_told);
    ZERO(pthread_setaffinity_np(thread, sizeof one_cpu, &one_cpu));
    must_stop = true;
    join(thread);
    join_team(bystanders);

    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    ZERO(pthread_attr_setaffinity_np(&attributes, sizeof one_cpu, &one_cpu));
    join(start_with(&attributes, see_it_and_pass_it_on));
    never_see_it();
}

static void become_batch(void)
{
    ZERO(pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){}));
}

static bool is_batch(void)
{
    return sched_getscheduler(0) == SCHED_BATCH;
}

CASE(scheduling_policy)
{
    if (sched_getscheduler(0) != SCHED_OTHER)
        skip("needs the default policy");
    test_change(become_batch, is_batch);
}

static void enter_own_directory(void)
{
    skip_if_refused(unshare(CLONE_FS));
    OK(chdir("inner"));
}

static bool is_in_own_directory(void)
{
    return access("inner", F_OK) != 0;
}

CASE(unshared_directory)
{
    OK(mkdir("inner", 0700));
    test_change(enter_own_directory, is_in_own_directory);
}

static int doomed_fd;

static void close_in_own_table(void)
{
    skip_if_refused(unshare(CLONE_FILES));
    OK(close(doomed_fd));
}

static bool is_closed(void)
{
    return fcntl(doomed_fd, F_GETFD) == -1;
}

CASE(unshared_descriptors)
{
    doomed_fd = OK(fcntl(STDOUT_FILENO, F_DUPFD, 100));
    test_change(close_in_own_table, is_closed);
}

static void take_own_host_name(void)
{
    skip_if_refused(unshare(CLONE_NEWUTS));
    OK(sethostname("pinned", strlen("pinned")));
}

static bool has_own_host_name(void)
{
    char name[256];
    OK(gethostname(name, sizeof name));
    return strcmp(name, "pinned") == 0;
}

CASE(namespace)
{
    test_change(take_own_host_name, has_own_host_name);
}

static void forbid_getppid(void)
{
    filter_syscall(SYS_getppid, SECCOMP_RET_ERRNO | EDOM);
}

static bool is_getppid_forbidden(void)
{
    bool forbidden = syscall(SYS_getppid) == -1 && errno == EDOM;
    CHECK_EQ(RAW(SYS_getppid) == -1, forbidden);
    return forbidden;
}

static void wait_for_ever(void)
{
    for (;;)
        pause();
}

/* A process that has a filter before its second thread rightly stays native. So the main thread
 * gets company, and the forked child makes no thread. */
static void test_filter(Body *how)
{
    in_forked_child = always_see_it;
    start(wait_for_ever);
    test_change(how, is_getppid_forbidden);
}

CASE(seccomp)
{
    test_filter(forbid_getppid);
}

static void forbid_getppid_and_prctl(void)
{
    forbid_getppid();
    filter_syscall(SYS_prctl, SECCOMP_RET_ERRNO | EPERM);
}

static void create_threads_without_prctl(void)
{
    forbid_getppid_and_prctl();
    is_changed = is_getppid_forbidden;
    run_team(2, see_it_and_pass_it_on);
}

CASE(seccomp_that_forbids_prctl)
{
    in_thread(create_threads_without_prctl);
}

static void compute_under_a_narrow_filter(void)
{
    static const int forbidden[] = {SYS_rt_sigreturn, SYS_tgkill,    SYS_fstat,
                                    SYS_ioctl,        SYS_getrusage, SYS_epoll_wait};
    for (int i = 0; i < LENGTH(forbidden); i++)
        filter_syscall(forbidden[i], SECCOMP_RET_KILL_PROCESS);
    filter_syscall(SYS_ppoll, SECCOMP_RET_ERRNO | EDOM);
    Channel pipe = open_pipe();
    burn_cpu(30);
    put_byte(pipe.writer, 'x');
    FAILS_WITH(EDOM, RAW(SYS_ppoll, nullptr, 0, &(struct timespec){}, nullptr, 0));
}

CASE(seccomp_that_forbids_what_only_the_runtime_needs)
{
    Team spinners = start_spinners(3);
    in_thread(compute_under_a_narrow_filter);
    stop_spinners(spinners);
}

static void answer_for_getppid(int, siginfo_t *info, void *context)
{
    CHECK_EQ(info->si_syscall, SYS_getppid);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = -EDOM;
}

static void trap_getppid(void)
{
    filter_syscall(SYS_getppid, SECCOMP_RET_TRAP);
}

CASE(seccomp_that_raises_sigsys)
{
    handle(SIGSYS, answer_for_getppid, 0);
    test_filter(trap_getppid);
}

static void give_up_new_privileges(void)
{
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

static void forbid_reading(void)
{
    struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_READ_FILE};
    long ruleset = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
    skip_if_refused(ruleset);
    give_up_new_privileges();
    OK(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static bool is_file_unreadable(void)
{
    char text[2];
    return !read_text("file", text, sizeof text);
}

CASE(landlock)
{
    OK(creat("file", 0600));
    test_change(forbid_reading, is_file_unreadable);
}

static bool has_no_new_privileges(void)
{
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
}

CASE(no_new_privileges)
{
    if (has_no_new_privileges())
        skip("already set");
    test_change(give_up_new_privileges, has_no_new_privileges);
}

static void test_loss_of_access(Body *how, mode_t mode)
{
    skip_unless_root();
    OK(creat("file", mode));
    if (is_file_unreadable())
        skip("needs CAP_DAC_OVERRIDE");
    test_change(how, is_file_unreadable);
}

static void change_file_user(void)
{
    setfsuid(NOBODY);
}

CASE(setfsuid)
{
    test_loss_of_access(change_file_user, 0600);
}

static void change_user_raw(void)
{
    skip_if_refused(RAW(SYS_setresuid, -1, NOBODY, -1));
}

CASE(raw_setresuid)
{
    test_loss_of_access(change_user_raw, 0600);
}

static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {};
    OK(syscall(SYS_capset, &header, none));
}

CASE(capabilities)
{
    test_loss_of_access(drop_capabilities, 0);
}

static void prefer_local_memory(void)
{
    skip_if_refused(syscall(SYS_set_mempolicy, MPOL_LOCAL, nullptr, 0));
}

static bool has_memory_policy(void)
{
    int mode;
    return syscall(SYS_get_mempolicy, &mode, nullptr, 0, nullptr, 0) == 0 && mode != MPOL_DEFAULT;
}

CASE(memory_policy)
{
    test_change(prefer_local_memory, has_memory_policy);
}

static void change_personality(void)
{
    skip_if_refused(personality(UNAME26));
}

static bool has_other_personality(void)
{
    return personality(0xffffffff) == UNAME26;
}

CASE(personality)
{
    test_change(change_personality, has_other_personality);
}

enum {
    ODD_SLACK_NS = 12345
};

static void change_timer_slack(void)
{
    OK(prctl(PR_SET_TIMERSLACK, ODD_SLACK_NS));
}

static bool has_odd_timer_slack(void)
{
    return prctl(PR_GET_TIMERSLACK) == ODD_SLACK_NS;
}

CASE(timer_slack)
{
    test_change(change_timer_slack, has_odd_timer_slack);
}

/* Only the kernel thread that attached may make requests. */
static void trace_a_child(void)
{
    pid_t child = start_child(pause_forever);
    skip_if_refused(ptrace(PTRACE_SEIZE, child, nullptr, nullptr));
    for (int i = 0; i < 20; i++) {
        OK(ptrace(PTRACE_INTERRUPT, child, nullptr, nullptr));
        CHECK(WIFSTOPPED(wait_status(child)));
        nap(1);
        OK(ptrace(PTRACE_CONT, child, nullptr, nullptr));
    }
    OK(kill(child, SIGKILL));
    check_killed_by(SIGKILL, child);
}

CASE(ptrace)
{
    Team spinners = start_spinners(1);
    in_thread(trace_a_child);
    stop_spinners(spinners);
}

static void change_nothing(void)
{
    cpu_set_t allowed;
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    OK(sched_setaffinity(0, sizeof allowed, &allowed));
    OK(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0)));
    OK(sched_setscheduler(0, sched_getscheduler(0), &(struct sched_param){}));
    OK(prctl(PR_SET_NAME, "unpinned"));
    OK(prctl(PR_GET_DUMPABLE));
    nap(FOREVER_MS);
}

CASE(calls_that_change_nothing_do_not_pin)
{
    for (int i = 0; i < 16; i++)
        start_blocked(change_nothing);
    check_threads_are_parked();
}

static _Atomic long joined_keyring;

static void join_keyring(void)
{
    joined_keyring = syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
    skip_if_refused(joined_keyring);
}

static bool has_joined_keyring(void)
{
    long keyring = syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0);
    return keyring > 0 && keyring == joined_keyring;
}

CASE(keyring)
{
    test_change(join_keyring, has_joined_keyring);
}

static int own_priority(void)
{
    struct sched_param parameters;
    OK(sched_getparam(0, &parameters));
    return parameters.sched_priority;
}

static void rise_to_a_ceiling(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t mutex;
    ZERO(pthread_mutexattr_init(&attributes));
    ZERO(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_PROTECT));
    ZERO(pthread_mutexattr_setprioceiling(&attributes, 5));
    ZERO(pthread_mutex_init(&mutex, &attributes));
    if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1}) != 0)
        skip("no real-time policies");
    ZERO(pthread_mutex_lock(&mutex));
    nap(1);
    CHECK_EQ(own_priority(), 5);
    ZERO(pthread_mutex_unlock(&mutex));
    CHECK_EQ(own_priority(), 1);
}

CASE(priority_ceiling)
{
    in_thread(rise_to_a_ceiling);
    CHECK_EQ(own_priority(), 0);
}

static Channel report;

static void ask_for_death_signal(void)
{
    OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    put_byte(report.writer, 'x');
    pause_forever();
}

static void outlive_nobody(void)
{
    in_thread(ask_for_death_signal);
}

static void leave_an_orphan(void)
{
    start_child(outlive_nobody);
    get_byte(report.reader);
}

CASE(parent_death_signal)
{
    report = open_pipe();
    in_child(leave_an_orphan);
    OK(close(report.writer));
    CHECK_EQ(read(report.reader, &(char){}, 1), 0);
}
