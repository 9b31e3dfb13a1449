#include "os/patch.h"

#include "cpu/frame.h"
#include "cpu/site.h"
#include "os/barrier.h"
#include "os/lock.h"
#include "os/options.h"
#include "os/syscall.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* A patch costs as much as some thirty traps. Few sites that are hit this often stop there. */
enum {
    TRAPS_BEFORE_PATCHING = 16,
    COUNTER_BITS = 10,
    MAX_STUBS = 1024
};
enum {
    STUB_AREA_BYTES = 8 * PAGE_BYTES,
    STUBS_PER_AREA = STUB_AREA_BYTES / sizeof(struct stub),
    MAX_AREAS = 32
};
constexpr uintptr_t REACH = (uintptr_t)1 << 30;

/* From glibc 2.35. It takes no lock, which matters: the trapped G may hold any. */
#pragma weak _dl_find_object

static struct {
    struct lock lock;
    _Atomic bool enabled;
    _Atomic uint32_t final_traps; /* libc has one site for all handlers */
    struct area {
        struct stub *next, *end;
    } areas[MAX_AREAS];
    _Atomic uint32_t stub_count;
    const struct stub *stubs[MAX_STUBS];
    /* Races and collisions only change when a site is patched. */
    _Atomic uint32_t traps[1 << COUNTER_BITS];
} patcher;

void patch_init(int32_t tls_offset)
{
    cpu_restorer_route.tls_offset = tls_offset;
    patcher.enabled = options.patch && _dl_find_object && os_barrier_init();
}

void patch_disable(void)
{
    patcher.enabled = false;
}

void patch_pause(void)
{
    lock_take(&patcher.lock, RANK_PATCH);
}

void patch_resume(void)
{
    lock_drop(&patcher.lock, RANK_PATCH);
}

void patch_resume_in_child(void)
{
    patcher.lock = (struct lock){};
}

uintptr_t patch_original_pc(uintptr_t pc)
{
    for (uint32_t i = 0, count = load_acquire(&patcher.stub_count); i < count; i++) {
        uintptr_t original = site_original_pc(patcher.stubs[i], pc);
        if (original)
            return original;
    }
    return pc;
}

static bool is_ours(uintptr_t address)
{
    for (uint32_t i = 0; i < patcher.stub_count; i++) {
        const struct site_plan *plan = &patcher.stubs[i]->plan;
        if (address == plan->replay || address == plan->hole || address == plan->site)
            return true;
    }
    return false;
}

/* .eh_frame_hdr as linkers write it: the start of every function, in order. */
struct function_table {
    uint32_t format;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t start, description;
    } functions[];
};
enum {
    SORTED_TABLE_FORMAT = 0x3b031b01
};

static uintptr_t function_start(const struct function_table *table, uint32_t index)
{
    return (uintptr_t)table + table->functions[index].start;
}

/* Where the next function starts if only padding lies between, since that may serve as a hole. */
static uintptr_t function_end(const struct function_table *table, uint32_t index)
{
    enum {
        LENGTH_FIELD = 3,
        MAX_PADDING = 64
    };
    const uint32_t *description =
        (const uint32_t *)((const char *)table + table->functions[index].description);
    uintptr_t end = function_start(table, index) + description[LENGTH_FIELD];
    uintptr_t next = index + 1 < table->count ? function_start(table, index + 1) : end;
    return next < end + MAX_PADDING ? next : end;
}

static bool plan_for(struct site_plan *plan)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)plan->site, &object) != 0 ||
        (uintptr_t)object.dlfo_map_start == getauxval(AT_SYSINFO_EHDR))
        return false;
    const struct function_table *table = object.dlfo_eh_frame;
    if (!table || table->format != SORTED_TABLE_FORMAT || !table->count)
        return false;
    uint32_t index = 0;
    for (uint32_t end = table->count, middle; end - index > 1;) {
        middle = index + (end - index) / 2;
        *(function_start(table, middle) + HOP_REACH <= plan->site ? &index : &end) = middle;
    }
    bool found = false;
    for (; index < table->count && function_start(table, index) < plan->site + HOP_REACH; index++)
        found |=
            site_survey(plan, function_start(table, index), function_end(table, index), is_ours);

    /* A site that traps although its replay is in place is entered in the middle. */
    if (is_ours(plan->site))
        plan->replay = 0;
    if (plan->replay)
        plan->hole = 0;
    return found && (plan->replay || plan->hole);
}

static bool is_near(uintptr_t a, uintptr_t b)
{
    return (a > b ? a - b : b - a) < REACH;
}

static struct stub *map_near(uintptr_t site)
{
    /* Wherever the kernel likes, which is near the libraries; then at growing distances. */
    for (uintptr_t distance = 0; distance < REACH; distance = distance ? 2 * distance : 1 << 20) {
        uintptr_t hint = distance < site ? site - distance : site + REACH - distance;
        long address = os_call(SYS_mmap, distance ? hint & -PAGE_BYTES : 0, STUB_AREA_BYTES,
                               PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (os_failed(address))
            return nullptr;
        if (is_near((uintptr_t)address, site))
            return (struct stub *)address;
        os_call(SYS_munmap, address, STUB_AREA_BYTES);
    }
    return nullptr;
}

static struct area *area_near(uintptr_t site)
{
    for (struct area *area = patcher.areas; area < patcher.areas + MAX_AREAS; area++) {
        if (!area->next) {
            if (!(area->next = map_near(site)))
                return nullptr;
            area->end = area->next + STUBS_PER_AREA;
        }
        if (area->next < area->end && is_near((uintptr_t)area->next, site))
            return area;
    }
    return nullptr;
}

/* The pages stay executable throughout, as other Ms may be running them. */
static bool set_writable(uintptr_t start, uintptr_t end, bool writable)
{
    start &= -PAGE_BYTES;
    long result = os_call(SYS_mprotect, start, end - start,
                          PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0));
    if (result == -EACCES || result == -EPERM)
        patch_disable(); /* a policy forbids it */
    return result == 0;
}

static bool patch_site(uintptr_t site)
{
    struct site_plan plan = {.site = site};
    struct area *area;
    if (patcher.stub_count == MAX_STUBS || !plan_for(&plan) || !(area = area_near(site)))
        return false;
    struct stub *stub = area->next;
    if (!set_writable((uintptr_t)stub, (uintptr_t)(stub + 1), true))
        return false;
    bool built = site_build_stub(stub, &plan, (int32_t)cpu_restorer_route.tls_offset);
    set_writable((uintptr_t)stub, (uintptr_t)(stub + 1), false);

    uintptr_t jump = plan.replay ? plan.replay : plan.hole;
    uintptr_t start = min_u64(jump, site), end = jump > site ? plan.hole_end : site + 2;
    if (!built || !set_writable(start, end, true))
        return false;
    area->next++;
    patcher.stubs[patcher.stub_count] = stub;
    patcher.stub_count++;
    site_redirect(stub, os_barrier);
    set_writable(start, end, false);
    return true;
}

bool patch_note_trap(uintptr_t site)
{
    if (!load_relaxed(&patcher.enabled))
        return false;
    _Atomic uint32_t *counter = &patcher.traps[site * 0x9e3779b97f4a7c15 >> (64 - COUNTER_BITS)];
    uint32_t traps = load_relaxed(counter) + 1;
    store_relaxed(counter, traps);
    /* After a failure the tries get rarer and rarer. */
    if (traps < TRAPS_BEFORE_PATCHING || (traps & (traps - 1) && traps % 16384) ||
        !lock_try(&patcher.lock, RANK_PATCH))
        return false;
    bool patched = patch_site(site);
    if (patched)
        store_relaxed(counter, 0);
    lock_drop(&patcher.lock, RANK_PATCH);
    return patched;
}

static bool is_in_libc(uintptr_t address)
{
    struct dl_find_object libc;
    return _dl_find_object((void *)_dl_find_object, &libc) == 0 &&
           address >= (uintptr_t)libc.dlfo_map_start && address < (uintptr_t)libc.dlfo_map_end;
}

void patch_note_final_trap(uintptr_t site)
{
    uintptr_t after = site + SYSCALL_INSTRUCTION_BYTES;
    if (!load_relaxed(&patcher.enabled) || patcher.final_traps >= TRAPS_BEFORE_PATCHING ||
        !is_in_libc(site) || !lock_try(&patcher.lock, RANK_PATCH))
        return;
    if (++patcher.final_traps == TRAPS_BEFORE_PATCHING)
        store_release(&cpu_restorer_route.after_site, after);
    if (patcher.final_traps == 1 && site_is_followed_by_padding(site) &&
        set_writable(after, after + 2, true)) {
        site_loop_back(site);
        set_writable(after, after + 2, false);
    }
    lock_drop(&patcher.lock, RANK_PATCH);
}
