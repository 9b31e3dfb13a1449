/* The stacks on which Gs run inside the door. A G holds one only while it is there. */
#include "os/memory.h"
#include "os/syscall.h"
#include "sched/sched.h"

#include <sys/mman.h>

enum {
    FRAME_STACK_BYTES = 24 << 10
};

/* A trimmed frame cannot link to the next, so a small record does. */
struct trimmed_frame {
    struct trimmed_frame *next;
    struct cpu_frame *frame;
};

static RUN_STATE struct {
    struct lock lock;
    struct cpu_frame *warm;
    size_t warm_count, unused_count; /* the least that warm_count has been since the last trim */
    struct trimmed_frame *cold;
    struct pool records;
} frames;

static struct cpu_frame *take_warm(void)
{
    struct cpu_frame *frame = frames.warm;
    if (frame) {
        frames.warm = frame->next;
        frames.unused_count = min_u64(frames.unused_count, --frames.warm_count);
    }
    return frame;
}

struct cpu_frame *frame_allocate(void)
{
    lock_take(&frames.lock, RANK_POOL);
    struct cpu_frame *frame = take_warm();
    struct trimmed_frame *record = frame ? NULL : frames.cold;
    if (record)
        frames.cold = record->next;
    lock_drop(&frames.lock, RANK_POOL);
    if (record) {
        frame = record->frame;
        pool_give(&frames.records, record);
    }
    if (frame)
        return frame;
    char *guard = os_allocate(PAGE_BYTES + FRAME_STACK_BYTES);
    if (!guard || !os_guard(guard, PAGE_BYTES))
        return NULL;
    return (struct cpu_frame *)(guard + PAGE_BYTES + FRAME_STACK_BYTES) - 1;
}

void frame_free(struct cpu_frame *frame)
{
    lock_take(&frames.lock, RANK_POOL);
    frame->next = frames.warm;
    frames.warm = frame;
    frames.warm_count++;
    lock_drop(&frames.lock, RANK_POOL);
    sysmon_request_trim();
}

bool m_add_spare_frame(struct m *m)
{
    struct cpu_frame *frame = frame_allocate();
    if (!frame)
        return false;
    frame->next = m->core.spare_frame;
    m->core.spare_frame = frame;
    m->spare_frames++;
    return true;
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
