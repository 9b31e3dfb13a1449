/* The futex calls. One on memory that other processes can see goes to the kernel. */
#include "wait/futex.h"
#include "sys/runtime.h"
#include "sys/sys.h"

#include <linux/futex.h>

enum {
    LOCK_CONTENDED = 2,
    LOCK_PI2 = 13,
    SIZE_32 = 2
};

/* An entry of futex_waitv and futex_requeue. */
struct wait_entry {
    uint64_t value;
    uint32_t *word;
    uint32_t flags, reserved;
};

static bool is_in_kernel(const void *word, long flags)
{
    return !(flags & FUTEX_PRIVATE_FLAG) && memory_is_shared(word);
}

static bool is_aligned(const void *word)
{
    return word && (uintptr_t)word % sizeof(uint32_t) == 0;
}

static long refuse_address(const void *word)
{
    return word ? -EINVAL : -EFAULT;
}

long futex_wake_anywhere(struct g *g, const void *word, uint32_t limit)
{
    return memory_is_shared(word) ? os_call(SYS_futex, word, FUTEX_WAKE, limit)
                                  : futex_wake(g, word, limit, ANY_BITSET);
}

static bool waits(int command)
{
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
           command == LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

static bool is_pi(int command)
{
    return (command >= FUTEX_LOCK_PI && command <= FUTEX_TRYLOCK_PI) ||
           (command >= FUTEX_WAIT_REQUEUE_PI && command <= LOCK_PI2);
}

static enum pi_mode pi_sharing(const struct syscall *call)
{
    return is_in_kernel((void *)call->arg[0], call->arg[1]) ? PI_SHARED : PI_WAIT;
}

/* The kernel can manage a PI futex only if the tids in it are real, as they are under libc's
 * locks (shim/shared.c). A program that puts gettid() there itself is served by the table. The main
 * thread's tid is real, so another process may be waiting for it in the kernel. */
static bool is_kernels_pi_futex(const struct g *g, int command)
{
    return is_libc_wrapper(g->frame ? cpu_pc(g->frame->regs) : 0) ||
           (command == FUTEX_UNLOCK_PI && g == all_gs.main);
}

static long kernel_futex(struct g *g, const struct syscall *call, int command)
{
    uint32_t value;
    /* To the kernel, a lock with the main thread's tid is the first thread's. */
    if (command == FUTEX_UNLOCK_PI && user_load32((void *)call->arg[0], &value) &&
        (value & FUTEX_TID_MASK) == (uint32_t)os_pid && g == all_gs.main) {
        long result = m_call_on(g_m(g), sched.sysmon, call);
        futex_bequeath_pi(g, (uint32_t *)call->arg[0]);
        return result;
    }
    if (command == FUTEX_WAIT)
        return sys_blocks_for_span(g, call, 3);
    return waits(command) ? sys_blocks(g, call) : g_call(g, call);
}

static long wait_command(struct g *g, const struct syscall *call, int command)
{
    const long *arg = call->arg;
    struct futex_wait wait = {(uint32_t *)arg[0], (uint32_t)arg[2]};
    struct deadline deadline = {.wall = arg[1] & FUTEX_CLOCK_REALTIME || command == FUTEX_LOCK_PI};
    long error = sys_read_timeout(arg[3], &deadline.time);
    if (error)
        return error;
    if (deadline.time == NEVER || command == FUTEX_WAIT)
        deadline = deadline_after(deadline.time);
    switch (command) {
    case FUTEX_WAIT:
        /* The usual three-state lock: malloc's, stdio's, Rust's. */
        if (wait.expected == LOCK_CONTENDED && sched_other_busy_ps())
            sched_note_collision(g_m(g), nullptr, cpu_cycles());
        return futex_wait(g, wait, ANY_BITSET, WAIT_FUTEX, deadline);
    case FUTEX_WAIT_BITSET:
        return (uint32_t)arg[5] ? futex_wait(g, wait, (uint32_t)arg[5], WAIT_FUTEX, deadline)
                                : -EINVAL;
    case FUTEX_WAIT_REQUEUE_PI:
        return arg[4] == arg[0] ? -EINVAL : futex_wait_requeue_pi(g, wait, deadline);
    default:
        return futex_lock_pi(g, wait.word, pi_sharing(call), deadline);
    }
}

/* The kernel wakes one even when it is asked for none. */
static uint32_t wake_limit(long count)
{
    return (int)count > 0 ? (uint32_t)count : 1;
}

static long two_word_command(struct g *g, const struct syscall *call, int command)
{
    uint32_t *first = (uint32_t *)call->arg[0], *second = (uint32_t *)call->arg[4];
    int wakes = (int)call->arg[2], others = (int)call->arg[3];
    uint32_t value = (uint32_t)call->arg[5];
    if (!is_aligned(second))
        return refuse_address(second);
    if (command == FUTEX_WAKE_OP)
        return futex_wake_op(g, first, second, wake_limit(wakes), wake_limit(others), value);
    if (wakes < 0 || others < 0 ||
        (command == FUTEX_CMP_REQUEUE_PI && (wakes != 1 || first == second)))
        return -EINVAL;
    if (command == FUTEX_CMP_REQUEUE_PI)
        return futex_requeue_pi(g, (struct futex_wait){first, value}, second, others);
    return futex_requeue(g, first, second, wakes, others,
                         command == FUTEX_REQUEUE ? nullptr : &value);
}

long sys_futex(struct g *g, const struct syscall *call)
{
    uint32_t *word = (uint32_t *)call->arg[0];
    int operation = (int)call->arg[1], command = operation & FUTEX_CMD_MASK;
    if (unlikely(operation & FUTEX_CLOCK_REALTIME) && command != FUTEX_WAIT_BITSET &&
        command != FUTEX_WAIT_REQUEUE_PI && command != LOCK_PI2)
        return -ENOSYS;
    if (unlikely(!is_aligned(word)))
        return os_forward(call);
    if (unlikely(is_in_kernel(word, operation)) &&
        (!is_pi(command) || is_kernels_pi_futex(g, command)))
        return kernel_futex(g, call, command);
    if (waits(command))
        return wait_command(g, call, command);
    switch (command) {
    case FUTEX_WAKE:
        return futex_wake(g, word, wake_limit(call->arg[2]), ANY_BITSET);
    case FUTEX_WAKE_BITSET:
        return (uint32_t)call->arg[5]
                   ? futex_wake(g, word, wake_limit(call->arg[2]), (uint32_t)call->arg[5])
                   : -EINVAL;
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_CMP_REQUEUE_PI:
    case FUTEX_WAKE_OP:
        return two_word_command(g, call, command);
    case FUTEX_TRYLOCK_PI:
        return futex_lock_pi(g, word, PI_TRY | pi_sharing(call), NO_DEADLINE);
    case FUTEX_UNLOCK_PI:
        return futex_unlock_pi(g, word);
    default:
        return -ENOSYS;
    }
}

/* ---- The newer calls, whose flags give the word's size ---- */

static long check_entry(const struct wait_entry *entry)
{
    if ((entry->flags & ~FUTEX_PRIVATE_FLAG) != SIZE_32 || entry->reserved ||
        entry->value > UINT32_MAX)
        return -EINVAL;
    return is_aligned(entry->word) ? 0 : refuse_address(entry->word);
}

static long read_deadline(long address, long clock, struct deadline *deadline)
{
    deadline->wall = address && clock == CLOCK_REALTIME;
    if (address && clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
        return -EINVAL;
    return sys_read_timeout(address, &deadline->time);
}

/* Some words are in the kernel and some in the table, and nothing can wait for both. */
static long wait_in_turns(struct g *g, const struct futex_wait *waits, size_t count,
                          struct deadline deadline)
{
    for (bool first = true;; first = false) {
        for (size_t i = 0; !first && i < count; i++)
            if (futex_check(waits[i]) != 0)
                return (long)i;
        uint64_t remaining = deadline_remaining(deadline);
        long result =
            futex_wait_any(g, waits, count, deadline_after(min_u64(remaining, MILLISECOND)));
        if (result != -ETIMEDOUT || remaining <= MILLISECOND)
            return result;
    }
}

long sys_futex_waitv(struct g *g, const struct syscall *call)
{
    struct futex_wait waits[FUTEX_WAITV_MAX];
    struct deadline deadline;
    size_t count = (uint32_t)call->arg[1], in_kernel = 0;
    if (!call->arg[0] || !count || count > FUTEX_WAITV_MAX || (uint32_t)call->arg[2])
        return -EINVAL;
    long error = read_deadline(call->arg[3], (int)call->arg[4], &deadline);
    for (size_t i = 0; !error && i < count; i++) {
        struct wait_entry entry;
        if (!user_copy(&entry, (struct wait_entry *)call->arg[0] + i, sizeof entry))
            return -EFAULT;
        error = check_entry(&entry);
        waits[i] = (struct futex_wait){entry.word, (uint32_t)entry.value};
        in_kernel += is_in_kernel(entry.word, entry.flags);
    }
    if (error)
        return error;
    if (in_kernel == count)
        return g_blocking_call(g, call);
    return (in_kernel ? wait_in_turns : futex_wait_any)(g, waits, count, deadline);
}

long sys_futex_wake2(struct g *g, const struct syscall *call)
{
    struct wait_entry entry = {call->arg[1], (uint32_t *)call->arg[0], (uint32_t)call->arg[3], 0};
    if (check_entry(&entry) || !entry.value || (int)call->arg[2] <= 0 ||
        is_in_kernel(entry.word, entry.flags))
        return os_forward(call);
    return futex_wake(g, entry.word, (uint32_t)call->arg[2], (uint32_t)entry.value);
}

long sys_futex_wait2(struct g *g, const struct syscall *call)
{
    struct wait_entry entry = {call->arg[1], (uint32_t *)call->arg[0], (uint32_t)call->arg[3], 0};
    struct deadline deadline;
    uint64_t bitset = call->arg[2];
    if (check_entry(&entry) || !bitset || bitset > UINT32_MAX ||
        is_in_kernel(entry.word, entry.flags))
        return g_blocking_call(g, call);
    long error = read_deadline(call->arg[4], (int)call->arg[5], &deadline);
    return error ? error
                 : futex_wait(g, (struct futex_wait){entry.word, (uint32_t)entry.value},
                              (uint32_t)bitset, WAIT_FUTEX, deadline);
}

long sys_futex_requeue2(struct g *g, const struct syscall *call)
{
    struct wait_entry entries[2];
    int wakes = (int)call->arg[2], moves = (int)call->arg[3];
    if (!user_copy(entries, (void *)call->arg[0], sizeof entries) || check_entry(&entries[0]) ||
        check_entry(&entries[1]) || (uint32_t)call->arg[1] || wakes < 0 || moves < 0 ||
        is_in_kernel(entries[0].word, entries[0].flags))
        return os_forward(call);
    return futex_requeue(g, entries[0].word, entries[1].word, wakes, moves,
                         &(uint32_t){(uint32_t)entries[0].value});
}
