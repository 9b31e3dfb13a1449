/* Calls on mappings: those that concern a pooled stack, and keeping track of shared memory. */
#include "os/memory.h"
#include "os/files.h"
#include "signal/signal.h"
#include "sys/fd.h"
#include "sys/ranges.h"
#include "sys/stacks.h"
#include "sys/sys.h"

#include <sys/mman.h>
#include <sys/shm.h>

/* It may hold too much, which only sends futexes to the kernel; never too little. */
static RUN_STATE struct ranges shared_memory;
static RUN_STATE _Atomic bool shared_memory_unknown;

bool memory_is_shared(const void *address)
{
    return shared_memory_unknown ||
           ranges_overlap(&shared_memory, (uintptr_t)address, (uintptr_t)address + 1);
}

static void note_mapping(uintptr_t start, size_t bytes, bool shared)
{
    uintptr_t end = start + round_up(bytes, PAGE_BYTES);
    if ((shared || ranges_overlap(&shared_memory, start, end)) &&
        !ranges_set(&shared_memory, start, end, shared) && shared)
        shared_memory_unknown = true;
}

/* "start-end rw-s ..." */
static bool note_listed_mapping(struct span line, void *)
{
    uint64_t start, end;
    if (span_number(span_cut(&line, '-'), 16, &start) &&
        span_number(span_cut(&line, ' '), 16, &end) && span_length(line) > 3 &&
        line.start[3] == 's')
        note_mapping(start, end - start, true);
    while (span_length(line))
        if (span_is(span_cut(&line, ' '),
                    "anon_inode:[io_uring]")) /* a kernel thread may poll it */
            netpoll_stop_parking(nullptr);
    return true;
}

void mappings_init(void)
{
    shared_memory_unknown |= !os_read_lines("/proc/self/maps", note_listed_mapping, nullptr);
}

static void taint_stacks(uintptr_t start, size_t bytes)
{
    for (struct stack_slot *slot; bytes && (slot = stack_at(start));) {
        size_t within = min_u64(bytes, (uintptr_t)slot->base + slot->bytes - start);
        slot->tainted = true;
        start += within;
        bytes -= within;
    }
}

static long map_stack(struct g *g, size_t bytes, bool guard_follows)
{
    struct stack_slot *slot = stack_take(bytes);
    if (slot && !guard_follows && !stack_set_guard(slot, 0)) {
        stack_give(slot);
        return 0;
    }
    g->unguarded_stack = guard_follows ? slot : nullptr;
    return slot ? (long)slot->base : 0;
}

long sys_mmap(struct g *g, const struct syscall *call)
{
    size_t bytes = call->arg[1];
    int protection = (int)call->arg[2], flags = (int)call->arg[3];
    long address;
    if (g->creating_thread && !call->arg[0] && flags == (MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK) &&
        !(protection & PROT_EXEC) && !g_m(g)->is_pinned &&
        (address = map_stack(g, bytes, protection == PROT_NONE)))
        return address;
    if (flags & MAP_FIXED)
        taint_stacks(call->arg[0], bytes);
    address = g_call(g, call);
    if (os_failed(address))
        return address;
    note_mapping(address, bytes, flags & MAP_SHARED);
    if (!(flags & MAP_ANONYMOUS))
        uring_note_mapping(call, (void *)address);
    return address;
}

long sys_mprotect(struct g *g, const struct syscall *call)
{
    uintptr_t start = call->arg[0];
    size_t bytes = call->arg[1];
    struct stack_slot *slot = g->unguarded_stack;
    if (slot) { /* libc is opening all of a new stack but its guard */
        g->unguarded_stack = nullptr;
        if (!stack_set_guard(slot, start - (uintptr_t)slot->base))
            return -ENOMEM;
        if (call->arg[2] == (PROT_READ | PROT_WRITE))
            return 0;
    }
    if ((slot = stack_at(start)) && call->arg[2] != PROT_NONE &&
        start - (uintptr_t)slot->base < slot->guard_bytes)
        os_unguard((void *)start,
                   min_u64(bytes, (uintptr_t)slot->base + slot->guard_bytes - start));
    taint_stacks(start, bytes);
    return g_call(g, call);
}

long sys_munmap(struct g *g, const struct syscall *call)
{
    struct stack_slot *slot = stack_at(call->arg[0]);
    if (slot && (long)slot->base == call->arg[0] &&
        slot->bytes == round_up(call->arg[1], PAGE_BYTES)) {
        stack_give(slot);
        return 0;
    }
    taint_stacks(call->arg[0], call->arg[1]);
    /* Beforehand: afterwards the addresses may already belong to a new mapping. */
    if (call->arg[0] % PAGE_BYTES == 0 && call->arg[1] > 0)
        note_mapping(call->arg[0], call->arg[1], false);
    return g_call(g, call);
}

long sys_madvise(struct g *g, const struct syscall *call)
{
    /* An exiting thread's stack stays warm for the next thread, until it is trimmed. */
    if (g->stack && (long)g->stack->base == call->arg[0] && call->arg[2] == MADV_DONTNEED &&
        load_relaxed(&g->signals.mask) & SIGNAL_BIT(CANCEL_SIGNAL))
        return 0;
    if (call->arg[2] != MADV_DONTNEED)
        taint_stacks(call->arg[0], call->arg[1]);
    return g_call(g, call);
}

long sys_mremap(struct g *g, const struct syscall *call)
{
    bool shared = memory_is_shared((void *)call->arg[0]);
    long address = g_call(g, call);
    if (!os_failed(address))
        note_mapping(address, call->arg[2], shared);
    return address;
}

long sys_shmat(struct g *g, const struct syscall *call)
{
    struct shmid_ds segment = {};
    long address = g_call(g, call);
    if (os_failed(address))
        return address;
    if (os_call(SYS_shmctl, call->arg[0], IPC_STAT, &segment) == 0)
        note_mapping(address, segment.shm_segsz, true);
    else
        shared_memory_unknown = true;
    return address;
}

long sys_mlockall(struct g *g, const struct syscall *call)
{
    stacks_disable();
    return g_call(g, call);
}
