/* The vector registers as a whole, in the standard XSAVE format of a signal frame. */
#pragma once

#include "cpu/cpu.h"

enum {
    VECTOR_ALIGNMENT = 64,
    VECTOR_TRAILER_BYTES = 4
};

/* The area takes cpu_features.vector_bytes and the trailer. Both return false on a bad area. */
bool cpu_vectors_store(void *area);
bool cpu_vectors_load(void *area);
/* The state in which a signal handler starts. */
void cpu_vectors_reset(void);
