#include "os/syscall.h"
#include "signal/signal.h"

uint64_t kernel_set_mask(int how, uint64_t set)
{
    uint64_t old = 0;
    os_call(SYS_rt_sigprocmask, how, &set, &old, sizeof set);
    return old;
}

uint64_t kernel_pending(void)
{
    uint64_t set = 0;
    os_call(SYS_rt_sigpending, &set, sizeof set);
    return set;
}

bool kernel_take(uint64_t set, siginfo_t *info)
{
    static const struct timespec no_wait;
    info->si_signo = 0;
    return set && os_call(SYS_rt_sigtimedwait, &set, info, &no_wait, sizeof set) > 0;
}

long kernel_send_to_self(const siginfo_t *info)
{
    return os_call(SYS_rt_tgsigqueueinfo, os_call(SYS_getpid), os_call(SYS_gettid), info->si_signo,
                   info);
}

long kernel_send_to_process(const siginfo_t *info)
{
    /* Any tid names the process, and with the caller's own the kernel accepts any si_code. */
    return os_call(SYS_rt_sigqueueinfo, os_call(SYS_gettid), info->si_signo, info);
}
