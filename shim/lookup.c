/* Ways around our functions to libc's own condvars and barriers: RTLD_DEEPBIND, another namespace,
 * and dlsym. Those do not know our waiters, so from then on everybody uses libc's. */
#include "os/text.h"
#include "shim.h"
#include "wait/table.h"

#include <dlfcn.h>

_Atomic bool libc_has_the_waiters;

static void leave_waiters_to_libc(void)
{
    struct g *caller = thread_slots.always, *g;
    defaults_may_change = true;
    if (atomic_exchange(&libc_has_the_waiters, true) || !caller)
        return;
    /* A spurious wake-up sends each waiter on a condvar round again, into libc. */
    runtime_enter(caller);
    FOR_EACH_G (g)
        if (waiter_is_queued(&g->lasting_waiter) && g->lasting_waiter.bitset == ANY_BITSET &&
            waiter_withdraw(&g->lasting_waiter))
            g_ready(g_m(caller), g, false);
    runtime_exit(caller, 0);
}

KEEP void *before_dlopen(const char *, int flags)
{
    if (flags & RTLD_DEEPBIND)
        leave_waiters_to_libc();
    return (void *)NEXT(dlopen);
}

KEEP void *before_dlmopen(void)
{
    leave_waiters_to_libc();
    return (void *)NEXT(dlmopen);
}

static void note_lookup(const void *handle, const char *name)
{
    if (handle != RTLD_DEFAULT && name && next_needs_own_waiters(name))
        leave_waiters_to_libc();
    if (name && span_is(span_of(name), "pthread_setattr_default_np"))
        defaults_may_change = true;
}

KEEP void *before_dlsym(const void *handle, const char *name)
{
    note_lookup(handle, name);
    return (void *)NEXT(dlsym);
}

KEEP void *before_dlvsym(const void *handle, const char *name)
{
    note_lookup(handle, name);
    return (void *)NEXT(dlvsym);
}
