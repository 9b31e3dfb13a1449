/* The memory of the process being dumped. Nothing read from it is trusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Fails with a message unless the kernel lets us read this process. */
void memory_open(pid_t pid);

bool memory_read(void *into, uintptr_t address, size_t bytes);
#define MEMORY_READ(into, address) memory_read(into, (uintptr_t)(address), sizeof *(into))

/* For the unwinder's many small reads: what this has once read stays until memory_forget. */
bool memory_read_word(uintptr_t *into, uintptr_t address);
void memory_forget(void);
