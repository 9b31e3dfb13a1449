/* What every layer of the runtime shares: attributes, units of time and assertions. */
#pragma once

#include "config.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* For a function that makes a system call: every return after one is mispredicted. */
#define FLATTEN __attribute__((flatten))
#define CACHE_ALIGNED __attribute__((aligned(64)))
/* Kept under its own name, for assembly or a debugger. */
#define KEEP __attribute__((used))

/* A variable of one run of the runtime. It is zeroed when a forked child starts afresh. */
#define RUN_STATE __attribute__((section("run_state")))

#define load_relaxed(pointer) atomic_load_explicit(pointer, memory_order_relaxed)
#define load_acquire(pointer) atomic_load_explicit(pointer, memory_order_acquire)
#define store_relaxed(pointer, value) atomic_store_explicit(pointer, value, memory_order_relaxed)
#define store_release(pointer, value) atomic_store_explicit(pointer, value, memory_order_release)
/* Orders accesses against a signal handler on the same M. */
#define compiler_barrier() atomic_signal_fence(memory_order_seq_cst)

constexpr size_t PAGE_BYTES = 4096;
constexpr uint64_t MICROSECOND = 1000;
constexpr uint64_t MILLISECOND = 1000 * MICROSECOND;
constexpr uint64_t SECOND = 1000 * MILLISECOND;
constexpr uint64_t NEVER = UINT64_MAX;

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uintptr_t round_up(uintptr_t value, uintptr_t power_of_two)
{
    return (value + power_of_two - 1) & -power_of_two;
}

/* One step of xorshift; the state must not be zero. */
static inline uint32_t random_next(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (uint32_t)(*state >> 32);
}

[[noreturn]] void os_fatal(const char *what, const char *detail);

#ifdef CHECKING
#define INVARIANT(condition) (likely(condition) ? (void)0 : os_fatal(__func__, #condition))
#else
#define INVARIANT(condition) (false ? (void)(condition) : (void)0)
#endif
