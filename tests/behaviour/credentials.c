/* Changes that concern every kernel thread of the process. */
#include "harness/harness.h"

#include <grp.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/resource.h>

enum {
    LOCK_WAITERS = 6
};

static int holder;

static void wait_for_file_lock(void)
{
    int fd = OK(open("lock", O_RDONLY));
    OK(flock(fd, LOCK_SH));
    OK(close(fd));
}

static void take_file_lock(void)
{
    holder = OK(open("lock", O_CREAT | O_RDONLY, 0644));
    OK(flock(holder, LOCK_EX));
}

/* Each waiter keeps a kernel thread, on the runtime too. */
static Team occupy_kernel_threads(void)
{
    take_file_lock();
    Team waiters = start_team(LOCK_WAITERS, wait_for_file_lock);
    wait_until_blocked(getpid());
    return waiters;
}

static void release_kernel_threads(Team waiters)
{
    OK(close(holder));
    join_team(waiters);
}

static bool keeps_a_privilege(const char *status)
{
    return !strstr(status, "\nUid:\t65534\t65534\t65534\t65534\n") ||
           !strstr(status, "\nGid:\t65534\t65534\t65534\t65534\n") ||
           status_field(status, "Groups", 10) != NOBODY || status_field(status, "CapPrm", 16) != 0;
}

static void become_nobody(void)
{
    if (setgroups(1, &(gid_t){NOBODY}) != 0 || setgid(NOBODY) != 0)
        skip("cannot change user");
    OK(setuid(NOBODY));
    FAILS_WITH(EPERM, setuid(0));
}

static void check_no_thread_is_privileged(void)
{
    CHECK_EQ(count_kernel_threads(getpid(), keeps_a_privilege), 0);
    CHECK_EQ(RAW(SYS_geteuid), NOBODY);
}

static void be_pinned_and_pause(void)
{
    OK(unshare(CLONE_FS));
    pause_forever();
}

CASE(setuid_reaches_every_kernel_thread)
{
    Team waiters = occupy_kernel_threads();
    start_blocked(pause_forever);
    start_blocked(be_pinned_and_pause);
    Team spinners = start_spinners(3);
    in_thread(become_nobody);
    check_no_thread_is_privileged();
    stop_spinners(spinners);
    release_kernel_threads(waiters);
    in_thread(check_no_thread_is_privileged);
}

CASE(setuid_with_one_thread_left)
{
    release_kernel_threads(occupy_kernel_threads());
    wait_until_blocked(getpid());
    become_nobody();
    check_no_thread_is_privileged();
    in_thread(check_no_thread_is_privileged);
}

/* A handler whose mask was filled with memset runs like this, with libc's own signals blocked. */
CASE(setuid_after_one_made_with_every_signal_blocked)
{
    uint64_t all = ~UINT64_C(0), old;
    release_kernel_threads(occupy_kernel_threads());
    OK(RAW(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old, sizeof all));
    OK(setgid(getgid()));
    OK(RAW(SYS_rt_sigprocmask, SIG_SETMASK, &old, nullptr, sizeof old));
    wait_until_blocked(getpid());
    become_nobody();
    check_no_thread_is_privileged();
}

static _Atomic uid_t expected_user;

static void check_effective_user(void)
{
    CHECK_EQ(geteuid(), expected_user);
    usleep(10);
    CHECK_EQ(RAW(SYS_geteuid), expected_user);
}

CASE(seteuid_back_and_forth)
{
    skip_unless_root();
    for (int round = 1; round <= 20; round++) {
        Team leaving = start_team(4, do_nothing);
        expected_user = round % 2 ? NOBODY : 0;
        OK(seteuid(expected_user));
        run_team(4, check_effective_user);
        join_team(leaving);
    }
}

static bool try_user_namespace(void)
{
    if (unshare(CLONE_NEWUSER) == 0)
        return true;
    if (errno != EINVAL)
        skip("no user namespaces");
    return false;
}

CASE(user_namespace_once_all_threads_are_joined)
{
    if (access("/proc/self/ns/user", F_OK) != 0)
        skip("no user namespaces");
    Team waiters = occupy_kernel_threads();
    CHECK(!try_user_namespace());
    release_kernel_threads(waiters);
    AWAIT(try_user_namespace()); /* a join returns just before the kernel thread is gone */
    expected_user = NOBODY;      /* what an unmapped user reads as */
    run_team(4, check_effective_user);
    stop_spinners(start_spinners(3));
    check_new_threads_are_gs();
}

static pthread_barrier_t barrier;

static void wait_for_lock_when_told(void)
{
    pthread_barrier_wait(&barrier);
    wait_for_file_lock();
}

CASE(blocked_calls_finish_when_no_kernel_thread_can_be_made)
{
    take_file_lock();
    if (geteuid() == 0) /* the limit does not bind root */
        become_nobody();
    ZERO(pthread_barrier_init(&barrier, nullptr, LOCK_WAITERS + 1));
    Team waiters = start_team(LOCK_WAITERS, wait_for_lock_when_told);
    OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}));
    pthread_barrier_wait(&barrier);
    nap(50);
    release_kernel_threads(waiters);
}
