#include "sys/ranges.h"

#include "os/memory.h"

/* The first range that ends after the address. */
static uint32_t search(const struct range *sorted, uint32_t count, uintptr_t address)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (load_relaxed(&sorted[middle].end) > address)
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool ranges_overlap(struct ranges *set, uintptr_t start, uintptr_t end)
{
    for (unsigned round = 0;; os_back_off(round++)) {
        /* The count comes first: an array is in place before a count that needs it. */
        uint32_t version = load_acquire(&set->version), count = load_acquire(&set->count);
        const struct range *sorted = load_acquire(&set->sorted);
        uint32_t index = search(sorted, count, start);
        bool overlaps = index < count && load_relaxed(&sorted[index].start) < end;
        atomic_thread_fence(memory_order_acquire); /* the reads above, before the version */
        if (version % 2 == 0 && load_relaxed(&set->version) == version)
            return overlaps;
    }
}

static void put(struct range *range, uintptr_t start, uintptr_t end)
{
    store_relaxed(&range->start, start);
    store_relaxed(&range->end, end);
}

static void move(struct range *to, const struct range *from, uint32_t count)
{
    for (uint32_t step = 0; step < count; step++) {
        uint32_t i = to < from ? step : count - 1 - step;
        put(&to[i], load_relaxed(&from[i].start), load_relaxed(&from[i].end));
    }
}

static bool make_room(struct ranges *set)
{
    if (set->count + 2 <= set->capacity)
        return true;
    uint32_t capacity = (uint32_t)max_u64(2UL * set->capacity, PAGE_BYTES / sizeof(struct range));
    struct range *larger = os_allocate(capacity * sizeof *larger);
    if (!larger)
        return false;
    move(larger, set->sorted, set->count);
    set->sorted = larger;
    set->capacity = capacity;
    return true;
}

bool ranges_set(struct ranges *set, uintptr_t start, uintptr_t end, bool present)
{
    lock_take(&set->lock, RANK_MAPPINGS);
    bool has_room = make_room(set);
    if (has_room && start < end) {
        /* Those from `first` up to `after` overlap it, and give way to at most three pieces. */
        struct range *sorted = set->sorted, pieces[3];
        uint32_t first = search(sorted, set->count, start), after = first, count = 0;
        while (after < set->count && sorted[after].start < end)
            after++;
        if (first < after && sorted[first].start < start)
            put(&pieces[count++], sorted[first].start, start);
        if (present)
            put(&pieces[count++], start, end);
        if (first < after && sorted[after - 1].end > end)
            put(&pieces[count++], end, sorted[after - 1].end);

        set->version++;
        move(sorted + first + count, sorted + after, set->count - after);
        move(sorted + first, pieces, count);
        set->count += count - (after - first);
        set->version++;
    }
    lock_drop(&set->lock, RANK_MAPPINGS);
    return has_room;
}
