/* The runtime's memory. It never calls malloc: the program may be inside it. */
#pragma once

#include "os/lock.h"

enum {
    GUARD_INSTALL = 102,
    GUARD_REMOVE = 103
}; /* madvise, from Linux 6.13 */

/* Zeroed pages, or nullptr. */
void *os_map(size_t bytes);
void os_unmap(void *address, size_t bytes);

/* Zeroed, page-aligned memory that stays until os_forget_run, or nullptr. */
void *os_allocate(size_t bytes);
/* Unmaps what an earlier run allocated and zeroes every RUN_STATE variable. */
void os_forget_run(void);

/* Makes pages fault, without a mapping of their own where the kernel can. */
bool os_guard(void *address, size_t bytes);
bool os_unguard(void *address, size_t bytes);

/* Objects of one size. A free one's first word links it to the next; the rest is kept. */
struct pool {
    struct lock lock;
    void *free;
    char *fresh, *fresh_end;
};

void *pool_take(struct pool *pool, size_t object_bytes);
void pool_give(struct pool *pool, void *object);
