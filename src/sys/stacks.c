#include "sys/stacks.h"

#include "os/memory.h"
#include "os/syscall.h"
#include "sched/sched.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MAX_SIZES = 16,
    MIN_REGION_SLOTS = 4,
    MAX_REGION_SLOTS = 8192,
    TRIM_BATCH = 128,
    PREFETCH_BATCH = 8
};
/* Regions start on a granule, so that a two-level table finds the one at an address. */
enum {
    GRANULE_BITS = 24,
    LEAF_BITS = 11,
    ADDRESS_BITS = 47,
    LEAVES = 1 << (ADDRESS_BITS - GRANULE_BITS - LEAF_BITS)
};
constexpr size_t GRANULE_BYTES = (size_t)1 << GRANULE_BITS;
constexpr size_t MAX_REGION_BYTES = (size_t)2 << 30;
constexpr size_t PAGE_TABLE_REACH = (size_t)2 << 20;
constexpr uint64_t TRIM_PERIOD = 250 * MILLISECOND;

struct region {
    char *base;
    size_t slot_count, carved;
    uint64_t slot_reciprocal; /* 2^64 over a slot's size, rounded up */
    struct stack_slot slots[];
};

struct size_class {
    size_t bytes;
    struct region *newest;
    struct stack_slot *warm, *cold;  /* free, with and without their memory */
    size_t warm_count, unused_count; /* the least that warm_count has been in this period */
    size_t to_trim;
};

static RUN_STATE struct {
    struct lock lock;
    _Atomic bool disabled;
    struct size_class classes[MAX_SIZES];
    _Atomic(_Atomic(struct region *) *) *leaves;
    uint64_t period_ends; /* these two are sysmon's */
    size_t frames_to_trim;
} pool;

void stacks_disable(void)
{
    pool.disabled = true;
}

static ALWAYS_INLINE _Atomic(struct region *) *region_entry(uintptr_t address)
{
    uintptr_t granule = address >> GRANULE_BITS, index = granule >> LEAF_BITS;
    auto leaves = __atomic_load_n(&pool.leaves, __ATOMIC_ACQUIRE);
    _Atomic(struct region *) *leaf = leaves && index < LEAVES ? leaves[index] : nullptr;
    return leaf ? &leaf[granule % (1 << LEAF_BITS)] : nullptr;
}

static bool add_region_entry(uintptr_t address)
{
    uintptr_t index = address >> (GRANULE_BITS + LEAF_BITS);
    if (!pool.leaves)
        __atomic_store_n(&pool.leaves, os_allocate(LEAVES * sizeof *pool.leaves), __ATOMIC_RELEASE);
    if (pool.leaves && index < LEAVES && !pool.leaves[index])
        pool.leaves[index] = os_allocate(sizeof(void *) << LEAF_BITS);
    return region_entry(address);
}

struct stack_slot *stack_at(uintptr_t address)
{
    _Atomic(struct region *) *entry = region_entry(address);
    struct region *region = entry ? *entry : nullptr;
    if (!region)
        return nullptr;
    /* Offsets and sizes fit in 32 bits, so this is their exact quotient. */
    size_t index =
        (unsigned __int128)(address - (uintptr_t)region->base) * region->slot_reciprocal >> 64;
    return index < region->slot_count && region->slots[index].in_use ? &region->slots[index]
                                                                     : nullptr;
}

static char *map_on_granule(size_t bytes)
{
    char *mapped = os_map(bytes + GRANULE_BYTES);
    if (!mapped)
        return nullptr;
    char *base = (char *)round_up((uintptr_t)mapped, GRANULE_BYTES);
    os_unmap(mapped, base - mapped);
    os_unmap(base + bytes, mapped + GRANULE_BYTES - base);
    os_call(SYS_madvise, base, bytes, MADV_NOHUGEPAGE);
    return base;
}

/* Reserving ahead would use up a limit that the program could have lived within. */
static bool address_space_is_limited(void)
{
    struct rlimit space = {}, data = {};
    os_call(SYS_getrlimit, RLIMIT_AS, &space);
    os_call(SYS_getrlimit, RLIMIT_DATA, &data);
    return space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}

static NOINLINE struct region *add_region(const struct size_class *class)
{
    size_t count = class->newest ? 2 * class->newest->slot_count : MIN_REGION_SLOTS;
    count = min_u64(min_u64(count, MAX_REGION_SLOTS), MAX_REGION_BYTES / class->bytes);
    size_t bytes = count * class->bytes;
    char *base = count && !address_space_is_limited() ? map_on_granule(bytes) : nullptr;
    struct region *region =
        base ? os_allocate(sizeof *region + count * sizeof(struct stack_slot)) : nullptr;
    for (size_t offset = 0; region && offset < bytes; offset += GRANULE_BYTES)
        if (!add_region_entry((uintptr_t)base + offset))
            region = nullptr;
    if (!region) {
        if (base)
            os_unmap(base, bytes);
        return nullptr;
    }
    *region = (struct region){base, count, 0, UINT64_MAX / class->bytes + 1};
    for (size_t offset = 0; offset < bytes; offset += GRANULE_BYTES)
        *region_entry((uintptr_t)base + offset) = region;
    return region;
}

static struct stack_slot *carve(struct size_class *class)
{
    struct region *region = class->newest;
    if (!region || region->carved == region->slot_count) {
        if (!(region = add_region(class)))
            return nullptr;
        class->newest = region;
    }
    struct stack_slot *slot = &region->slots[region->carved];
    slot->base = region->base + region->carved++ * class->bytes;
    slot->bytes = class->bytes;
    return slot;
}

static struct size_class *class_of(size_t bytes)
{
    for (struct size_class *class = pool.classes; class < pool.classes + MAX_SIZES; class++) {
        if (!class->bytes)
            class->bytes = bytes;
        if (class->bytes == bytes)
            return class;
    }
    return nullptr;
}

static struct stack_slot *pop(struct stack_slot **list)
{
    struct stack_slot *slot = *list;
    if (slot)
        *list = slot->next;
    return slot;
}

static struct stack_slot *pop_warm(struct size_class *class)
{
    if (class->warm)
        class->unused_count = min_u64(class->unused_count, --class->warm_count);
    return pop(&class->warm);
}

/* For the TLB, which serves several misses at once: a descriptor's page and the first frames'. */
static void prefetch_tops(const struct stack_slot *slot)
{
    for (int i = 0; slot && i < PREFETCH_BATCH; i++, slot = slot->next) {
        __builtin_prefetch(slot->descriptor, 1);
        __builtin_prefetch(slot->descriptor - PAGE_BYTES, 1);
    }
}

struct stack_slot *stack_take(size_t bytes)
{
    if (load_relaxed(&pool.disabled))
        return nullptr;
    lock_take(&pool.lock, RANK_STACKS);
    struct size_class *class = class_of(round_up(bytes, PAGE_BYTES));
    struct stack_slot *slot = nullptr;
    if (class && !(slot = pop_warm(class)) && !(slot = pop(&class->cold)))
        slot = carve(class);
    if (class && class->warm_count % PREFETCH_BATCH == 0)
        prefetch_tops(class->warm);
    lock_drop(&pool.lock, RANK_STACKS);
    if (!slot)
        return nullptr;
    char *top = slot->base + slot->bytes;
    if (slot->descriptor)
        cpu_clear(slot->descriptor, top - slot->descriptor);
    slot->descriptor = slot->base; /* until the clone says where it is */
    slot->in_use = true;
    return slot;
}

bool stack_set_guard(struct stack_slot *slot, size_t guard_bytes)
{
    if (likely(slot->guard_bytes == guard_bytes))
        return true;
    bool done = guard_bytes > slot->guard_bytes
                    ? os_guard(slot->base, guard_bytes)
                    : os_unguard(slot->base + guard_bytes, slot->guard_bytes - guard_bytes);
    slot->guard_bytes = guard_bytes;
    slot->tainted |= !done;
    return done;
}

/* Frees the slot's memory. Returns false if it cannot be used again. */
static bool wipe(struct stack_slot *slot)
{
    slot->descriptor = nullptr;
    if (!slot->tainted && slot->bytes < PAGE_TABLE_REACH &&
        os_call(SYS_madvise, slot->base, slot->bytes, MADV_DONTNEED) == 0)
        return true;
    slot->guard_bytes = 0;
    slot->tainted = false;
    return !os_failed(os_call(SYS_mmap, slot->base, slot->bytes, PROT_READ | PROT_WRITE,
                              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK,
                              -1)) &&
           os_call(SYS_madvise, slot->base, slot->bytes, MADV_NOHUGEPAGE) != -ENOMEM;
}

static void put_free(struct stack_slot *slot, bool warm)
{
    lock_take(&pool.lock, RANK_STACKS);
    struct size_class *class = class_of(slot->bytes);
    struct stack_slot **list = warm ? &class->warm : &class->cold;
    slot->next = *list;
    *list = slot;
    class->warm_count += warm;
    lock_drop(&pool.lock, RANK_STACKS);
}

void stack_give(struct stack_slot *slot)
{
    slot->in_use = false;
    if (likely(!slot->tainted && slot->descriptor != slot->base && !load_relaxed(&pool.disabled))) {
        put_free(slot, true);
        sysmon_request_trim();
    } else if (wipe(slot)) {
        put_free(slot, false);
    }
}

/* Returns true if there is anything that a later period may trim. */
static bool begin_period(void)
{
    bool any_free = false;
    pool.frames_to_trim = frames_unused(&any_free);
    lock_take(&pool.lock, RANK_STACKS);
    for (struct size_class *class = pool.classes; class < pool.classes + MAX_SIZES; class++) {
        class->to_trim = class->unused_count;
        class->unused_count = class->warm_count;
        any_free |= class->warm_count > 0;
    }
    lock_drop(&pool.lock, RANK_STACKS);
    return any_free;
}

static bool trim_one(void)
{
    if (pool.frames_to_trim) {
        pool.frames_to_trim = frames_trim_one() ? pool.frames_to_trim - 1 : 0;
        return true;
    }
    for (struct size_class *class = pool.classes; class < pool.classes + MAX_SIZES; class++) {
        if (!class->to_trim)
            continue;
        lock_take(&pool.lock, RANK_STACKS);
        struct stack_slot *slot = pop_warm(class);
        lock_drop(&pool.lock, RANK_STACKS);
        class->to_trim = slot ? class->to_trim - 1 : 0;
        if (slot && wipe(slot))
            put_free(slot, false);
        return true;
    }
    return false;
}

uint64_t stacks_trim(uint64_t now)
{
    /* In batches, since sysmon has other duties. */
    for (int trimmed = 0; trim_one();)
        if (++trimmed == TRIM_BATCH)
            return now;
    if (now < pool.period_ends)
        return pool.period_ends;
    pool.period_ends = now + TRIM_PERIOD;
    return begin_period() ? now : NEVER;
}
