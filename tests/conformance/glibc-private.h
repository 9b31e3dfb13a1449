// The few names that glibc's tests take from its private headers. It comes before each test's first
// line, so it must include nothing that fixes the feature macros.
#pragma once

#define IS_IN(module) 0
#define SIGCANCEL 32
#define SIGSETXID 33
#define TCB_ALIGNMENT 64
#define TEST_COMPAT(library, introduced, obsoleted) 0
#define __attribute_optimization_barrier__ __attribute__((noipa))
#define atomic_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define atomic_load_relaxed(pointer) __atomic_load_n(pointer, __ATOMIC_RELAXED)
#define atomic_store_relaxed(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELAXED)
#define attribute_hidden
#define compat_symbol_reference(library, local, symbol, version)
#define libc_hidden_proto(name)
