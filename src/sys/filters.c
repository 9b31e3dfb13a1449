/* Seccomp filters. A filtered G is pinned, and the threads that it creates are clones of its M,
 * each of which has to turn dispatch on. So that one request is let through ahead of the program's
 * rules. It gives no access to anything: it only sends a thread's calls to a signal handler. */
#include "os/memory.h"
#include "os/patch.h"
#include "sys/sys.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)

static const struct sock_filter allow_dispatch[] = {
    LOAD(nr),
    UNLESS_SKIP(SYS_prctl, 5),
    LOAD(arch),
    UNLESS_SKIP(AUDIT_ARCH_X86_64, 3),
    LOAD(args[0]),
    UNLESS_SKIP(PR_SET_SYSCALL_USER_DISPATCH, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_LD | BPF_IMM, 0), /* as every filter starts */
};

/* Both seccomp and prctl take the filter as their third argument. */
long sys_install_filter(struct g *g, const struct syscall *call)
{
    struct sock_fprog program;
    if (!user_copy(&program, (void *)call->arg[2], sizeof program) || !program.len ||
        program.len + COUNT_OF(allow_dispatch) > BPF_MAXINSNS)
        return sys_pins(g, call);
    size_t own_bytes = program.len * sizeof *program.filter;
    struct sock_filter *rules = os_allocate(sizeof allow_dispatch + own_bytes);
    if (!rules)
        return -ENOMEM;
    if (!user_copy(rules + COUNT_OF(allow_dispatch), program.filter, own_bytes))
        return -EFAULT;
    __builtin_memcpy(rules, allow_dispatch, sizeof allow_dispatch);
    program = (struct sock_fprog){program.len + COUNT_OF(allow_dispatch), rules};
    struct syscall extended = *call;
    extended.arg[2] = (long)&program;
    return sys_pins(g, &extended);
}

long sys_seccomp(struct g *g, const struct syscall *call)
{
    unsigned operation = call->arg[0];
    if (operation == SECCOMP_SET_MODE_STRICT && !call->arg[1])
        return sys_pins(g, call);
    if (operation != SECCOMP_SET_MODE_FILTER || !call->arg[2])
        return os_forward(call); /* a question, or a probe that fails */
    long result = sys_install_filter(g, call);
    if (result >= 0 && call->arg[1] & SECCOMP_FILTER_FLAG_TSYNC) {
        sys_filtered = true;
        patch_disable();
    }
    return result;
}
