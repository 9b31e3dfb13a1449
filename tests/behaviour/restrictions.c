/* Processes that restrict themselves before their first thread. */
#include "harness/harness.h"

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* Newer than the oldest headers that we build with. */
enum {
    SET_MDWE = 65,
    MDWE_REFUSE_EXEC_GAIN = 1
};

NATIVE_CASE(filter_refuses_prctl)
{
    filter_syscall(SYS_prctl, SECCOMP_RET_ERRNO | EPERM);
    check_threads_cooperate();
}

NATIVE_CASE(filter_kills_on_prctl)
{
    filter_syscall(SYS_prctl, SECCOMP_RET_KILL_PROCESS);
    check_threads_cooperate();
}

NATIVE_CASE(inherited_filter_refuses_prctl)
{
    if (!was_restarted()) {
        filter_syscall(SYS_prctl, SECCOMP_RET_ERRNO | EINVAL);
        restart_case();
    }
    check_threads_cooperate();
}

/* As in a container. */
COLD_CASE(inherited_filter_allows_what_we_need)
{
    if (!was_restarted()) {
        filter_syscall(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);
        restart_case();
    }
    check_threads_cooperate();
}

COLD_CASE(code_cannot_be_patched)
{
    if (prctl(SET_MDWE, MDWE_REFUSE_EXEC_GAIN, 0L, 0L, 0L) != 0)
        skip("no PR_SET_MDWE");
    check_threads_cooperate();
}

COLD_CASE(memory_is_locked)
{
    skip_unless_root();
    if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0)
        skip("cannot lock memory");
    check_threads_cooperate();
}
