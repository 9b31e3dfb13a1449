/* A library loaded with RTLD_DEEPBIND calls libc's condvars and barriers directly. Those do not
 * know our waiters, so from then on everybody uses libc's. */
#include "shim.h"
#include "wait/table.h"

#include <dlfcn.h>

_Atomic bool libc_has_the_waiters;

/* A spurious wake-up sends each waiter on a condvar round again, into libc. */
static void release_condvar_waiters(struct g *caller)
{
    struct g *g;
    runtime_enter(caller);
    FOR_EACH_G (g)
        if (waiter_is_queued(&g->lasting_waiter) && g->lasting_waiter.bitset == ANY_BITSET &&
            waiter_withdraw(&g->lasting_waiter))
            g_ready(g_m(caller), g, false);
    runtime_exit(caller, 0);
}

KEEP void *before_dlopen(const char *file, int flags)
{
    (void)file;
    if (flags & RTLD_DEEPBIND && !atomic_exchange(&libc_has_the_waiters, true) &&
        thread_slots.always)
        release_condvar_waiters(thread_slots.always);
    return (void *)NEXT(dlopen);
}
