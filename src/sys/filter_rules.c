#include "sys/filter_rules.h"

#include "os/memory.h"
#include "os/syscall.h"

#include <linux/audit.h>
#include <sys/prctl.h>

/* ---- Running ---- */

static uint32_t calculate(uint16_t operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_OR:
        return a | b;
    case BPF_AND:
        return a & b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return -a;
    }
}

static uint32_t jump_distance(const struct sock_filter *rule, uint32_t a, uint32_t b)
{
    uint16_t test = BPF_OP(rule->code);
    if (test == BPF_JA)
        return rule->k;
    bool holds = test == BPF_JEQ   ? a == b
                 : test == BPF_JGT ? a > b
                 : test == BPF_JGE ? a >= b
                                   : a & b;
    return holds ? rule->jt : rule->jf;
}

static uint32_t fetch(const struct sock_filter *rule, const struct seccomp_data *call,
                      const uint32_t *memory)
{
    switch (BPF_MODE(rule->code)) {
    case BPF_ABS:
        return ((const uint32_t *)call)[rule->k / sizeof(uint32_t)];
    case BPF_MEM:
        return memory[rule->k];
    case BPF_LEN:
        return sizeof *call;
    default:
        return rule->k;
    }
}

uint32_t rules_run(const struct sock_filter *rules, const struct seccomp_data *call)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {};
    for (const struct sock_filter *rule = rules;; rule++) {
        uint32_t operand = BPF_SRC(rule->code) == BPF_X ? x : rule->k;
        switch (BPF_CLASS(rule->code)) {
        case BPF_LD:
            a = fetch(rule, call, memory);
            break;
        case BPF_LDX:
            x = fetch(rule, call, memory);
            break;
        case BPF_ST:
            memory[rule->k] = a;
            break;
        case BPF_STX:
            memory[rule->k] = x;
            break;
        case BPF_ALU:
            if (BPF_OP(rule->code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL_THREAD;
            a = calculate(BPF_OP(rule->code), a, operand);
            break;
        case BPF_JMP:
            rule += jump_distance(rule, a, operand);
            break;
        case BPF_MISC:
            a = x = BPF_MISCOP(rule->code) == BPF_TAX ? a : x;
            break;
        default:
            return BPF_RVAL(rule->code) == BPF_A ? a : rule->k;
        }
    }
}

/* ---- Extending ----
 *
 * Each verdict but "allow" becomes a jump to an appendix. That lets it stand unless the call comes
 * from the runtime's code. Of those, a few that reach nothing outside the process are allowed. Any
 * other is refused as the rules say, but with EPERM where they would kill or trap. */

enum {
    ANY = -1,
    MAX_APPENDIX = 128
};

extern const char __ehdr_start[], __etext[];

struct own_call {
    int number;
    int argument; /* the one that must have `value`, or ANY */
    uint32_t value;
};

static void add(struct sock_filter **end, uint16_t code, uint32_t value, uint8_t if_true,
                uint8_t if_false)
{
    *(*end)++ = (struct sock_filter){code, if_true, if_false, value};
}

static void load(struct sock_filter **end, size_t offset)
{
    add(end, BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

static void allow(struct sock_filter **end, const struct own_call *call)
{
    load(end, offsetof(struct seccomp_data, nr));
    add(end, BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, call->argument == ANY ? 1 : 3);
    if (call->argument != ANY) {
        load(end, offsetof(struct seccomp_data, args) + call->argument * sizeof(uint64_t));
        add(end, BPF_JMP | BPF_JEQ | BPF_K, call->value, 0, 1);
    }
    add(end, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
}

/* It is entered with the verdict in A, which it keeps in X. */
static void add_appendix(struct sock_filter **end)
{
    const struct own_call calls[] = {
        {SYS_futex, ANY, 0},
        {SYS_rt_sigreturn, ANY, 0},
        {SYS_rt_sigaction, ANY, 0},
        {SYS_rt_sigprocmask, ANY, 0},
        {SYS_rt_sigpending, ANY, 0},
        {SYS_rt_sigtimedwait, ANY, 0},
        {SYS_sigaltstack, ANY, 0},
        {SYS_sched_yield, ANY, 0},
        {SYS_nanosleep, ANY, 0},
        {SYS_clock_gettime, ANY, 0},
        {SYS_getrusage, ANY, 0},
        {SYS_getpid, ANY, 0},
        {SYS_gettid, ANY, 0},
        {SYS_set_robust_list, ANY, 0},
        {SYS_exit, ANY, 0},
        {SYS_exit_group, ANY, 0},
        {SYS_epoll_wait, ANY, 0},
        {SYS_epoll_pwait2, ANY, 0},
        {SYS_ppoll, ANY, 0},
        {SYS_timerfd_settime, ANY, 0},
        {SYS_signalfd4, ANY, 0},
        {SYS_getuid, ANY, 0},
        {SYS_membarrier, ANY, 0},
        {SYS_tgkill, 0, os_pid},
        {SYS_rt_tgsigqueueinfo, 0, os_pid},
        {SYS_madvise, 2, GUARD_INSTALL},
        {SYS_prctl, 0, PR_SET_SYSCALL_USER_DISPATCH},
    };
    const size_t pc = offsetof(struct seccomp_data, instruction_pointer);
    add(end, BPF_MISC | BPF_TAX, 0, 0, 0);
    load(end, offsetof(struct seccomp_data, arch));
    add(end, BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 5);
    load(end, pc + sizeof(uint32_t));
    add(end, BPF_JMP | BPF_JEQ | BPF_K, (uintptr_t)__etext >> 32, 0, 3);
    load(end, pc);
    add(end, BPF_JMP | BPF_JGE | BPF_K, (uintptr_t)__etext, 1, 0);
    add(end, BPF_JMP | BPF_JGE | BPF_K,
        max_u64((uintptr_t)__ehdr_start, (uintptr_t)__etext >> 32 << 32), 2, 0);
    add(end, BPF_MISC | BPF_TXA, 0, 0, 0);
    add(end, BPF_RET | BPF_A, 0, 0, 0);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        allow(end, &calls[i]);
    add(end, BPF_MISC | BPF_TXA, 0, 0, 0);
    add(end, BPF_JMP | BPF_JGE | BPF_K, SECCOMP_RET_KILL_PROCESS, 2, 0);
    add(end, BPF_JMP | BPF_JGE | BPF_K, SECCOMP_RET_ERRNO, 0, 1);
    add(end, BPF_RET | BPF_A, 0, 0, 0);
    add(end, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM, 0, 0);
}

/* The kernel would refuse rules that run off their end, but not once something follows them. */
static bool stay_within(const struct sock_filter *rules, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct sock_filter *rule = &rules[i];
        uint64_t skipped = BPF_CLASS(rule->code) != BPF_JMP ? 0
                           : BPF_OP(rule->code) == BPF_JA   ? rule->k
                                                            : max_u64(rule->jt, rule->jf);
        if (BPF_CLASS(rule->code) != BPF_RET && i + skipped + 1 >= count)
            return false;
    }
    return count;
}

static bool refuses(const struct sock_filter *rule)
{
    return rule->code == (BPF_RET | BPF_K) && rule->k != SECCOMP_RET_ALLOW;
}

static void jump(struct sock_filter *from, const struct sock_filter *to)
{
    *from = (struct sock_filter){BPF_JMP | BPF_JA, 0, 0, to - from - 1};
}

size_t rules_extend(struct sock_filter *extended, const struct sock_filter *rules, size_t count)
{
    if (count + MAX_APPENDIX > BPF_MAXINSNS || !stay_within(rules, count))
        return 0;
    /* A pair of rules for each verdict loads it, and then returns it like the rest. */
    struct sock_filter *pairs = extended + count, *end = pairs;
    for (size_t i = 0; i < count; i++) {
        extended[i] = rules[i];
        if (!refuses(&rules[i]))
            continue;
        struct sock_filter *pair = pairs;
        while (pair < end && pair->k != rules[i].k)
            pair += 2;
        if (pair + 2 + MAX_APPENDIX > extended + BPF_MAXINSNS)
            return 0;
        if (pair == end) {
            add(&end, BPF_LD | BPF_IMM, rules[i].k, 0, 0);
            add(&end, BPF_RET | BPF_A, 0, 0, 0);
        }
        jump(&extended[i], pair);
    }
    for (struct sock_filter *rule = extended; rule < end; rule++)
        if (rule->code == (BPF_RET | BPF_A))
            jump(rule, end);
    add_appendix(&end);
    return end - extended;
}
