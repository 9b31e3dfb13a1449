/* The stacks on which Gs run inside the door. A G holds one only while it is there, but
 * address space for one is reserved when the G is made, where failing is still an option. */
#include "os/memory.h"
#include "os/syscall.h"
#include "sched/sched.h"

#include <sys/mman.h>

enum {
    FRAME_STACK_BYTES = 24 << 10,
    SLOT_BYTES = PAGE_BYTES + FRAME_STACK_BYTES
};

/* A trimmed frame cannot link to the next, so a small record does. */
struct trimmed_frame {
    struct trimmed_frame *next;
    struct cpu_frame *frame;
};

/* Address space that has been set aside for frames. */
struct block {
    struct block *next;
    char *fresh, *end;
};

static RUN_STATE struct {
    struct lock lock;
    struct cpu_frame *warm;
    size_t warm_count, unused_count; /* the least that warm_count has been since the last trim */
    struct trimmed_frame *cold;
    struct block *blocks;
    size_t promised, capacity;
    struct pool records;
} frames;

bool frames_reserve(size_t count)
{
    enum {
        MAX_BLOCK_FRAMES = 4096
    };
    lock_take(&frames.lock, RANK_POOL);
    if (frames.promised + count > frames.capacity) {
        size_t more = count + min_u64(frames.capacity / 4, MAX_BLOCK_FRAMES);
        struct block *block = os_allocate(more * SLOT_BYTES + PAGE_BYTES);
        if (block) {
            char *first = (char *)block + PAGE_BYTES;
            *block = (struct block){frames.blocks, first, first + more * SLOT_BYTES};
            frames.blocks = block;
            frames.capacity += more;
        }
    }
    bool reserved = frames.promised + count <= frames.capacity;
    frames.promised += reserved ? count : 0;
    lock_drop(&frames.lock, RANK_POOL);
    return reserved;
}

static char *carve(void)
{
    struct block *block = frames.blocks;
    char *slot = block->fresh;
    if ((block->fresh += SLOT_BYTES) == block->end)
        frames.blocks = block->next;
    return slot;
}

static struct cpu_frame *take_warm(void)
{
    struct cpu_frame *frame = frames.warm;
    if (frame) {
        frames.warm = frame->next;
        frames.unused_count = min_u64(frames.unused_count, --frames.warm_count);
    }
    return frame;
}

static struct cpu_frame *frame_allocate(void)
{
    lock_take(&frames.lock, RANK_POOL);
    struct cpu_frame *frame = take_warm();
    struct trimmed_frame *record = frame ? nullptr : frames.cold;
    char *guard = frame || record ? nullptr : carve();
    if (record)
        frames.cold = record->next;
    lock_drop(&frames.lock, RANK_POOL);
    if (record) {
        frame = record->frame;
        pool_give(&frames.records, record);
    }
    if (!guard)
        return frame;
    os_guard(guard, PAGE_BYTES); /* only a precaution: the runtime's calls nest to a fixed depth */
    return (struct cpu_frame *)(guard + SLOT_BYTES) - 1;
}

static void frame_free(struct cpu_frame *frame)
{
    lock_take(&frames.lock, RANK_POOL);
    frame->next = frames.warm;
    frames.warm = frame;
    frames.warm_count++;
    lock_drop(&frames.lock, RANK_POOL);
    sysmon_request_trim();
}

NOINLINE void m_add_spare_frame(struct m *m)
{
    struct cpu_frame *frame = frame_allocate();
    frame->next = m->core.spare_frame;
    m->core.spare_frame = frame;
    m->spare_frames++;
}

NOINLINE void m_drop_spare_frame(struct m *m)
{
    struct cpu_frame *frame = m->core.spare_frame;
    m->core.spare_frame = frame->next;
    m->spare_frames--;
    frame_free(frame);
}

bool frames_trim_one(void)
{
    struct trimmed_frame *record = pool_take(&frames.records, sizeof *record);
    if (!record)
        return false;
    lock_take(&frames.lock, RANK_POOL);
    record->frame = take_warm();
    lock_drop(&frames.lock, RANK_POOL);
    if (!record->frame) {
        pool_give(&frames.records, record);
        return false;
    }
    os_call(SYS_madvise, (char *)(record->frame + 1) - FRAME_STACK_BYTES, FRAME_STACK_BYTES,
            MADV_DONTNEED);
    lock_take(&frames.lock, RANK_POOL);
    record->next = frames.cold;
    frames.cold = record;
    lock_drop(&frames.lock, RANK_POOL);
    return true;
}

size_t frames_unused(bool *any_free)
{
    lock_take(&frames.lock, RANK_POOL);
    size_t unused = frames.unused_count;
    frames.unused_count = frames.warm_count;
    *any_free |= frames.warm_count > 0;
    lock_drop(&frames.lock, RANK_POOL);
    return unused;
}
