/* The kernel's futex operations, for memory that no other process sees.
 * Each returns what the system call would. */
#pragma once

#include "wait/table.h"

struct futex_wait {
    uint32_t *word;
    uint32_t expected;
};

long futex_wait(struct g *g, struct futex_wait wait, uint32_t bitset, enum wait_reason reason,
                struct deadline deadline);
long futex_wait_any(struct g *g, const struct futex_wait *waits, size_t count,
                    struct deadline deadline);
long futex_wake(struct g *g, const void *word, uint32_t limit, uint32_t bitset);
/* With `expected`, fails unless the first word holds that. */
long futex_requeue(struct g *g, uint32_t *from, uint32_t *to, uint32_t wakes, uint32_t moves,
                   const uint32_t *expected);
long futex_wake_op(struct g *g, uint32_t *first, uint32_t *second, uint32_t first_limit,
                   uint32_t second_limit, uint32_t operation);

/* Ownership passes as in the kernel. Gs have no priorities to inherit. */
enum [[clang::flag_enum]] pi_mode {
    PI_WAIT = 0,
    PI_TRY = 1,
    PI_SHARED = 2 /* the owner may be in another process */
};
long futex_lock_pi(struct g *g, uint32_t *word, enum pi_mode mode, struct deadline deadline);
long futex_unlock_pi(struct g *g, uint32_t *word);
long futex_wait_requeue_pi(struct g *g, struct futex_wait wait, struct deadline deadline);
long futex_requeue_pi(struct g *g, struct futex_wait from, uint32_t *to, uint32_t moves);
/* Gives a PI futex that was freed elsewhere, or whose owner has died, to the oldest waiter. */
void futex_bequeath_pi(struct g *g, uint32_t *word);

/* With the bucket's lock held: 0 if the word holds the expected value. */
long futex_check(struct futex_wait wait);
long futex_error(enum wait_result result, struct deadline deadline);
