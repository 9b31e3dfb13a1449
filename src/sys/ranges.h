/* A set of address ranges that is seldom changed, and read without a lock. */
#pragma once

#include "os/lock.h"

struct range {
    _Atomic uintptr_t start, end;
};

struct ranges {
    struct lock lock;         /* for writers */
    _Atomic uint32_t version; /* odd during a change */
    _Atomic uint32_t count;
    uint32_t capacity;
    _Atomic(struct range *) sorted; /* an outgrown array stays readable */
};

bool ranges_overlap(struct ranges *set, uintptr_t start, uintptr_t end);
/* Adds or removes a range. Returns false, with the set unchanged, if memory is short. */
bool ranges_set(struct ranges *set, uintptr_t start, uintptr_t end, bool present);
