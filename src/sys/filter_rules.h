/* A seccomp filter's rules, which are classic BPF: running them, and extending them for the
 * runtime's own calls. */
#pragma once

#include "base.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

/* The verdict of rules that the kernel has accepted. */
uint32_t rules_run(const struct sock_filter *rules, const struct seccomp_data *call);

/* Copies the rules to `extended`, which has room for BPF_MAXINSNS, so that they never kill for a
 * call of the runtime's own. Returns the new count, or 0 if they are malformed or too long. */
size_t rules_extend(struct sock_filter *extended, const struct sock_filter *rules, size_t count);
