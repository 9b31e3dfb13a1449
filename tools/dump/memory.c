#include "memory.h"

#include "base.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

enum {
    CACHED_PAGES = 251 /* a prime, since stacks lie a power of two apart */
};

static pid_t process;
static uintptr_t cached_at[CACHED_PAGES];
static char cache[CACHED_PAGES][PAGE_BYTES];

void memory_open(pid_t pid)
{
    char byte;
    process = pid;
    if (MEMORY_READ(&byte, 0) || errno == EFAULT)
        return;
    if (errno == EPERM)
        errx(EXIT_FAILURE,
             "no permission to inspect process %d: that takes the right to attach a debugger "
             "(try sudo)",
             pid);
    err(EXIT_FAILURE, "cannot inspect process %d", pid);
}

bool memory_read(void *into, uintptr_t address, size_t bytes)
{
    struct iovec local = {into, bytes}, remote = {(void *)address, bytes};
    return process_vm_readv(process, &local, 1, &remote, 1, 0) == (ssize_t)bytes;
}

bool memory_read_word(uintptr_t *into, uintptr_t address)
{
    uintptr_t offset = address % PAGE_BYTES, page = address - offset;
    size_t slot = page / PAGE_BYTES % CACHED_PAGES;
    if (!page || offset > PAGE_BYTES - sizeof *into)
        return MEMORY_READ(into, address);
    if (cached_at[slot] != page && !memory_read(cache[slot], page, PAGE_BYTES))
        return false;
    cached_at[slot] = page;
    memcpy(into, cache[slot] + offset, sizeof *into);
    return true;
}

void memory_forget(void)
{
    memset(cached_at, 0, sizeof cached_at);
}
