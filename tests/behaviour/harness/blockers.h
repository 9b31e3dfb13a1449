/* Every way in which the tests block a thread, with how the kernel and glibc treat each. */
#pragma once

#include "harness.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    CANCELS = 1 << 0,  /* is a cancellation point */
    EINTRS = 1 << 1,   /* fails with EINTR after a handler... */
    RESTARTS = 1 << 2, /* ...unless that has SA_RESTART */
    PARKS = 1 << 3,    /* holds no kernel thread on the runtime */
    LOCKS = 1 << 4,    /* holds a lock of libc, which a jump out of it leaves locked */
    RELEASABLE = 1 << 5
};

typedef struct {
    const char *name;
    Body *prepare;
    long (*call)(void); /* blocks; gives -1 and sets errno on failure */
    Body *release;      /* lets one call succeed */
    int traits;
} Blocker;

/* The row under test. */
extern const Blocker *blocker;

/* Prepares and tests each row that has all the `wanted` traits and none of the `unwanted`. */
void for_each_blocker(int wanted, int unwanted, Body *test);
/* Makes the call, which must succeed. */
void call_blocker(void);

#ifdef __cplusplus
}
#endif
