/* Atomic operations that are a plain load and store while a single M may touch their words.
 * sched/solo.c says when that is.
 *
 * The flag may be cleared between its test and the store. So whoever clears it signals that M, and
 * every handler sends a thread that it stopped there back to the test. */
#pragma once

#include "cpu/cpu.h"

extern struct cpu_solo {
    _Atomic bool is_on;
} CACHE_ALIGNED cpu_solo;

/* From a signal handler, before the context can resume anywhere. */
void cpu_restart_solo_operation(ucontext_t *context);

/* `plain` changes no input before its last instruction, and may give up by a jump to 3f. */
#define SOLO_OR_LOCKED(plain, locked)                              \
    "1: cmpb $0, %[solo]\nje 3f\n" plain "\n2: jmp 4f\n3: " locked \
    "\n4:\n" CODE_PAIR("solo_operations", "1b", "2b")
#define PLAIN_TYPE(pointer) typeof((void)0, *(pointer))
#define SOLO_WORD(pointer) [word] "+m"(*(PLAIN_TYPE(pointer) *)(pointer))
#define SOLO_INPUTS(pointer, operand) \
    [value] "r"((PLAIN_TYPE(pointer))(operand)), [solo] "m"(cpu_solo)

/* These do what their namesakes in stdatomic.h do. None is a fence against an M without a P. */
#define solo_compare_exchange(pointer, expected, desired)                                     \
    ({                                                                                        \
        bool swapped_;                                                                        \
        __asm__ volatile(SOLO_OR_LOCKED("cmp %[old], %[word]; jne 3f; mov %[value], %[word]", \
                                        "lock cmpxchg %[value], %[word]")                     \
                         : "=@ccz"(swapped_), [old] "+a"(*(expected)), SOLO_WORD(pointer)     \
                         : SOLO_INPUTS(pointer, desired)                                      \
                         : "memory");                                                         \
        swapped_;                                                                             \
    })

#define SOLO_FETCH(pointer, operand, plain, locked)                                         \
    ({                                                                                      \
        PLAIN_TYPE(pointer) old_;                                                           \
        __asm__ volatile(SOLO_OR_LOCKED("mov %[word], %[old]; " plain " %[value], %[word]", \
                                        "mov %[value], %[old]; " locked " %[old], %[word]") \
                         : [old] "=&r"(old_), SOLO_WORD(pointer)                            \
                         : SOLO_INPUTS(pointer, operand)                                    \
                         : "memory", "cc");                                                 \
        old_;                                                                               \
    })
#define solo_exchange(pointer, desired) SOLO_FETCH(pointer, desired, "mov", "xchg")
#define solo_fetch_add(pointer, change) SOLO_FETCH(pointer, change, "add", "lock xadd")
