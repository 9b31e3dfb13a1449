/* The arguments of clone, clone3, fork and vfork, in one form. */
#pragma once

#include "sys/sys.h"

struct clone_request {
    uint64_t flags;
    uintptr_t sp; /* 0: the caller's */
    uintptr_t tls;
    uint32_t *parent_tid, *child_tid;
};

long clone_process(struct g *g, const struct syscall *call, const struct clone_request *request);
/* Makes the G's stubs and exported functions leave it alone, since others will share its TLS. */
void slots_share(const struct g *g);
