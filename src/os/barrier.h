/* Interrupting every CPU that runs one of our threads. */
#pragma once

#include "os/syscall.h"

#include <linux/membarrier.h>

/* Returns false if the kernel refuses. It is quick only while there is one thread. */
static inline bool os_barrier_init(void)
{
    return os_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) == 0;
}

/* On return each other thread has passed a fence, sees new code, and takes any signal that has
 * been sent to it before its next instruction. */
static inline void os_barrier(void)
{
    os_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}
