/* Finding the functions that ours stand in front of. */
#include "shim.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#define NEXT_NAME(name) #name,
static const char *const names[NEXT_COUNT] = {ALL_FUNCTIONS(NEXT_NAME)};

enum {
    FIRST_VERSIONED = NEXT_pthread_cond_wait,
    FIRST_WRAPPED = NEXT_pthread_create
};

void *next_functions[NEXT_COUNT];

static void *look_up(void *handle, int index)
{
    void *function = dlsym(handle, names[index]);
    if (index < FIRST_VERSIONED || index >= FIRST_WRAPPED)
        return function;
    /* Before glibc 2.36, dlsym may give the old version. */
    bool is_old = function == dlvsym(handle, names[index], "GLIBC_2.2.5");
    return is_old ? dlvsym(handle, names[index], "GLIBC_2.3.2") : function;
}

NOINLINE void *next_resolve(int index)
{
    return next_functions[index] = look_up(RTLD_NEXT, index);
}

bool next_is_another_library(void)
{
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    for (int index = 0; libc && index < FIRST_WRAPPED; index++)
        if (next_resolve(index) != look_up(libc, index))
            return true;
    return false;
}

/* Now rather than at the first call, which may come from a signal handler. */
__attribute__((constructor)) static void load(void)
{
    int saved_errno = errno;
    for (int index = 0; index < NEXT_COUNT; index++)
        next_resolve(index);
    runtime_load();
    errno = saved_errno;
}
