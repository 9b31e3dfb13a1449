/* The stack pool. It answers the calls with which libc maps, guards, clears and unmaps a thread's
 * stack. Stacks are carved from large regions, so that a million need only a few mappings. */
#pragma once

#include "base.h"

struct stack_slot {
    struct stack_slot *next; /* among the free ones, under the pool's lock */
    char *base;
    size_t bytes, guard_bytes;
    char *descriptor; /* libc expects zeros from here to the top */
    bool tainted;     /* the program changed its mapping */
    bool in_use;
};

/* nullptr leaves the stack to the kernel. The guard is as it was; set it next. */
struct stack_slot *stack_take(size_t bytes);
bool stack_set_guard(struct stack_slot *slot, size_t guard_bytes);
void stack_give(struct stack_slot *slot);
/* The slot in use at this address, or nullptr. */
struct stack_slot *stack_at(uintptr_t address);
/* Stops pooling, for a process whose untouched memory is not free. */
void stacks_disable(void);

/* Gives the memory of stacks and door frames back once they have been free for a while.
 * Returns when to be called again, or NEVER. */
uint64_t stacks_trim(uint64_t now);
