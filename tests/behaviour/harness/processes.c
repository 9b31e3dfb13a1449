#include "harness.h"

#include <sys/mman.h>
#include <sys/wait.h>

pid_t start_child(Body *body)
{
    pid_t child = OK(fork());
    if (child == 0) {
        body();
        _exit(EXIT_SUCCESS);
    }
    return child;
}

int wait_status(pid_t child)
{
    int status;
    CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    return status;
}

void join_child(pid_t child)
{
    CHECK_EQ(wait_status(child), 0);
}

void in_child(Body *body)
{
    join_child(start_child(body));
}

void check_killed_by(int signal, pid_t child)
{
    CHECK_EQ(wait_status(child) & ~WCOREFLAG, signal);
}

static void *map(size_t size, int sharing)
{
    return (void *)OK(mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0));
}

void *private_memory(size_t size)
{
    return map(size, MAP_PRIVATE);
}

void *shared_memory(size_t size)
{
    return map(size, MAP_SHARED);
}

int guard_with_new_key(void *page)
{
    int key = pkey_alloc(0, 0);
    if (key < 0)
        skip("no protection keys");
    OK(pkey_mprotect(page, PAGE, PROT_READ | PROT_WRITE, key));
    return key;
}
