/* Access to memory that the program named. A bad address gives false, as the kernel gives EFAULT.
 * Each access is listed in a table that cpu_user_recover searches from the fault handler. */
#pragma once

#include "cpu/cpu.h"

#define USER_ACCESS(instruction) \
    "1: " instruction "\n" CODE_PAIR("user_accesses", "1b", "%l[fault]")

#define DEFINE_USER_ACCESS(bits)                                                          \
    static ALWAYS_INLINE bool user_load##bits(const void *address, uint##bits##_t *value) \
    {                                                                                     \
        uint##bits##_t loaded;                                                            \
        __asm__ volatile goto(USER_ACCESS("mov (%1), %0")                                 \
                              : "=r"(loaded)                                              \
                              : "r"(address)                                              \
                              : "memory"                                                  \
                              : fault);                                                   \
        *value = loaded;                                                                  \
        return true;                                                                      \
    fault:                                                                                \
        return false;                                                                     \
    }                                                                                     \
    static ALWAYS_INLINE bool user_store##bits(void *address, uint##bits##_t value)       \
    {                                                                                     \
        __asm__ volatile goto(USER_ACCESS("mov %0, (%1)")                                 \
                              :                                                           \
                              : "r"(value), "r"(address)                                  \
                              : "memory"                                                  \
                              : fault);                                                   \
        return true;                                                                      \
    fault:                                                                                \
        return false;                                                                     \
    }

DEFINE_USER_ACCESS(8)
DEFINE_USER_ACCESS(32)
DEFINE_USER_ACCESS(64)

/* Compares and swaps; *seen is what the word held. */
static inline bool user_cas32(void *address, uint32_t expected, uint32_t desired, uint32_t *seen)
{
    __asm__ volatile goto(USER_ACCESS("lock cmpxchg %1, (%2)")
                          : "+a"(expected)
                          : "r"(desired), "r"(address)
                          : "memory", "cc"
                          : fault);
    *seen = expected;
    return true;
fault:
    return false;
}

/* Either side may be the program's. */
bool user_copy(void *to, const void *from, size_t bytes);
/* Copies at most size - 1 characters and terminates them. Returns their count, or -1. */
long user_copy_string(char *to, const char *from, size_t size);
/* From the fault handler: if one of these accesses faulted, makes it fail. */
bool cpu_user_recover(ucontext_t *context);
