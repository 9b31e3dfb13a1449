#include "os/memory.h"

#include "os/syscall.h"

#include <string.h>
#include <sys/mman.h>

enum {
    CHUNK_BYTES = 1 << 20,
    POOL_REFILL_BYTES = 16 << 10
};

/* Heads each mapping that os_allocate carves up. */
struct chunk {
    struct chunk *next;
    size_t bytes;
};

static RUN_STATE struct {
    struct lock lock;
    char *fresh, *fresh_end;
    _Atomic(struct chunk *) chunks;
} arena;

extern char __start_run_state[], __stop_run_state[];

void *os_map(size_t bytes)
{
    /* MAP_STACK keeps huge pages away from memory that is mostly untouched. */
    long address = os_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
    return os_failed(address) ? nullptr : (void *)address;
}

void os_unmap(void *address, size_t bytes)
{
    os_call(SYS_munmap, address, bytes);
}

static char *map_chunk(size_t usable_bytes)
{
    struct chunk *chunk = os_map(PAGE_BYTES + usable_bytes);
    if (!chunk)
        return nullptr;
    *chunk = (struct chunk){load_relaxed(&arena.chunks), PAGE_BYTES + usable_bytes};
    store_release(&arena.chunks, chunk); /* whole at any moment, for a forked child */
    return (char *)chunk + PAGE_BYTES;
}

void *os_allocate(size_t bytes)
{
    bytes = round_up(bytes, PAGE_BYTES);
    lock_take(&arena.lock, RANK_MEMORY);
    char *block = arena.fresh;
    if (bytes <= (size_t)(arena.fresh_end - block)) {
        arena.fresh += bytes;
    } else if (bytes <= CHUNK_BYTES / 4 && (block = map_chunk(CHUNK_BYTES))) {
        arena.fresh = block + bytes;
        arena.fresh_end = block + CHUNK_BYTES;
    } else {
        block = map_chunk(bytes);
    }
    lock_drop(&arena.lock, RANK_MEMORY);
    return block;
}

void os_forget_run(void)
{
    for (struct chunk *chunk = arena.chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        os_unmap(chunk, chunk->bytes);
    }
    memset(__start_run_state, 0, (uintptr_t)__stop_run_state - (uintptr_t)__start_run_state);
}

bool os_guard(void *address, size_t bytes)
{
    return os_call(SYS_madvise, address, bytes, GUARD_INSTALL) == 0 ||
           os_call(SYS_mprotect, address, bytes, PROT_NONE) == 0;
}

bool os_unguard(void *address, size_t bytes)
{
    os_call(SYS_madvise, address, bytes, GUARD_REMOVE);
    return os_call(SYS_mprotect, address, bytes, PROT_READ | PROT_WRITE) == 0;
}

void *pool_take(struct pool *pool, size_t object_bytes)
{
    lock_take(&pool->lock, RANK_POOL);
    void *object = pool->free;
    if (object) {
        pool->free = *(void **)object;
    } else {
        if (object_bytes > (size_t)(pool->fresh_end - pool->fresh)) {
            pool->fresh = os_allocate(POOL_REFILL_BYTES);
            pool->fresh_end = pool->fresh ? pool->fresh + POOL_REFILL_BYTES : nullptr;
        }
        if ((object = pool->fresh))
            pool->fresh += object_bytes;
    }
    lock_drop(&pool->lock, RANK_POOL);
    return object;
}

void pool_give(struct pool *pool, void *object)
{
    lock_take(&pool->lock, RANK_POOL);
    *(void **)object = pool->free;
    pool->free = object;
    lock_drop(&pool->lock, RANK_POOL);
}
