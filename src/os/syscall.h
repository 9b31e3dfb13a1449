/* The runtime's own system calls. They are made from its own text, which dispatch exempts, and
 * return a negative error number in place of setting errno. */
#pragma once

#include "cpu/cpu.h"

#include <errno.h>
#include <sys/syscall.h>

#define OS_WORD(value) ((long)_Generic((value), nullptr_t: 0, default: (value)))
#define OS_CALL_PADDED(number, a, b, c, d, e, f, ...) \
    cpu_syscall(number, OS_WORD(a), OS_WORD(b), OS_WORD(c), OS_WORD(d), OS_WORD(e), OS_WORD(f))
/* os_call(SYS_name, arguments...) */
#define os_call(...) OS_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline long os_forward(const struct syscall *call)
{
    const long *arg = call->arg;
    return cpu_syscall(call->number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

/* For calls that return an address, which may look negative. */
static inline bool os_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

extern int os_pid;
