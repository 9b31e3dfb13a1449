/* Seccomp filters. The kernel judges the runtime's own calls by the program's filter too, and one
 * that lists what the program needs would kill the process for them. So a few calls that reach
 * nothing outside the process are allowed ahead of its rules, when the runtime's own code makes
 * them. The program's calls are forwarded from one instruction that is left out. */
#include "os/memory.h"
#include "os/patch.h"
#include "sys/sys.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

enum {
    ANY = -1,
    MAX_OWN_RULES = 128
};

extern const char __ehdr_start[], __etext[];

struct own_call {
    int number;
    int argument; /* the one that must have `value`, or ANY */
    uint32_t value;
};

struct rules {
    struct sock_filter *next;
};

static void add(struct rules *rules, uint16_t code, uint32_t value, uint8_t if_true,
                uint8_t if_false)
{
    *rules->next++ = (struct sock_filter){code, if_true, if_false, value};
}

static void load(struct rules *rules, size_t offset)
{
    add(rules, BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

static void allow(struct rules *rules, const struct own_call *call)
{
    load(rules, offsetof(struct seccomp_data, nr));
    add(rules, BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, call->argument == ANY ? 1 : 3);
    if (call->argument != ANY) {
        load(rules, offsetof(struct seccomp_data, args) + call->argument * sizeof(uint64_t));
        add(rules, BPF_JMP | BPF_JEQ | BPF_K, call->value, 0, 1);
    }
    add(rules, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
}

/* Returns how many rules it wrote. Control falls out of their end for every other call. */
static size_t write_own_rules(struct sock_filter *first)
{
    const struct own_call calls[] = {
        {SYS_futex, ANY, 0},
        {SYS_rt_sigreturn, ANY, 0},
        {SYS_rt_sigprocmask, ANY, 0},
        {SYS_rt_sigpending, ANY, 0},
        {SYS_rt_sigtimedwait, ANY, 0},
        {SYS_sigaltstack, ANY, 0},
        {SYS_sched_yield, ANY, 0},
        {SYS_nanosleep, ANY, 0},
        {SYS_clock_gettime, ANY, 0},
        {SYS_getrusage, ANY, 0},
        {SYS_gettid, ANY, 0},
        {SYS_set_robust_list, ANY, 0},
        {SYS_exit, ANY, 0},
        {SYS_epoll_wait, ANY, 0},
        {SYS_epoll_pwait2, ANY, 0},
        {SYS_ppoll, ANY, 0},
        {SYS_getuid, ANY, 0},
        {SYS_tgkill, 0, os_pid},
        {SYS_madvise, 2, GUARD_INSTALL},
        {SYS_prctl, 0, PR_SET_SYSCALL_USER_DISPATCH},
    };
    const size_t pc = offsetof(struct seccomp_data, instruction_pointer);
    struct rules rules = {first};
    load(&rules, offsetof(struct seccomp_data, arch));
    add(&rules, BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 6);
    load(&rules, pc + sizeof(uint32_t));
    add(&rules, BPF_JMP | BPF_JEQ | BPF_K, (uintptr_t)__etext >> 32, 0, 4);
    load(&rules, pc);
    add(&rules, BPF_JMP | BPF_JGE | BPF_K, (uintptr_t)__etext, 2, 0);
    add(&rules, BPF_JMP | BPF_JEQ | BPF_K, (uintptr_t)cpu_blocking_done, 1, 0);
    add(&rules, BPF_JMP | BPF_JGE | BPF_K,
        max_u64((uintptr_t)__ehdr_start, (uintptr_t)__etext >> 32 << 32), 1, 0);
    struct sock_filter *not_ours = rules.next;
    add(&rules, BPF_JMP | BPF_JA, 0, 0, 0);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        allow(&rules, &calls[i]);
    not_ours->k = rules.next - not_ours - 1;
    add(&rules, BPF_LD | BPF_IMM, 0, 0, 0); /* as every filter starts */
    return rules.next - first;
}

/* Both seccomp and prctl take the filter as their third argument. */
long sys_install_filter(struct g *g, const struct syscall *call)
{
    struct sock_fprog program;
    if (!user_copy(&program, (void *)call->arg[2], sizeof program) || !program.len ||
        program.len + MAX_OWN_RULES > BPF_MAXINSNS)
        return sys_pins(g, call);
    struct sock_filter *rules = os_allocate((MAX_OWN_RULES + program.len) * sizeof *rules);
    if (!rules)
        return -ENOMEM;
    size_t own = write_own_rules(rules);
    if (!user_copy(rules + own, program.filter, program.len * sizeof *rules))
        return -EFAULT;
    program = (struct sock_fprog){own + program.len, rules};
    struct syscall extended = *call;
    extended.arg[2] = (long)&program;
    long result = sys_pins(g, &extended);
    g->is_filtered |= result >= 0;
    return result;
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
