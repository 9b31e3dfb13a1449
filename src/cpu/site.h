/* Finding a way to redirect one syscall instruction, and the stub that it is redirected to.
 *
 * Other threads may be stopped anywhere in the code, so only one whole instruction is replaced:
 *   - replay: an earlier one of five bytes or more becomes a jump to the stub, which repeats the
 *     straight-line code up to the call. Jumps into the middle still reach the call, and trap.
 *   - hop: the call itself becomes a short jump to a jump placed in dead padding nearby. */
#pragma once

#include "cpu/cpu.h"

enum {
    JUMP_BYTES = 5,
    HOP_REACH = 126,
    REPLAY_BYTES = 48,
    STUB_CODE_BYTES = 88
};

struct site_plan {
    uintptr_t site;   /* the syscall instruction */
    uintptr_t replay; /* the instruction to replace, or 0 */
    uintptr_t hole_end;
    uintptr_t hole; /* the padding to use, or 0 */
};

struct stub {
    uint8_t code[STUB_CODE_BYTES];
    struct site_plan plan;
    const char *door;
} __attribute__((aligned(32)));

/* Decodes the function [start, end) and adds to the plan what it offers. `is_ours` tells the
 * jumps of earlier patches from the program's. Returns true if the site is a syscall in it. */
bool site_survey(struct site_plan *plan, uintptr_t start, uintptr_t end,
                 bool (*is_ours)(uintptr_t address));

/* Fills in a stub for a plan with either `replay` or `hole`. The stub enters the door with the G
 * at `tls_offset`, or makes the real call if that is nullptr. False: something is out of reach. */
bool site_build_stub(struct stub *stub, const struct site_plan *plan, int32_t tls_offset);

/* Redirects the site, whose page must be writable. `serialize` makes every CPU see new code. */
void site_redirect(const struct stub *stub, void (*serialize)(void));

/* For a call that never returns: turns the padding after it into a jump back to it. */
bool site_is_followed_by_padding(uintptr_t site);
void site_loop_back(uintptr_t site);

/* If pc is in the stub or its hole, returns the equivalent original address, and otherwise 0. */
uintptr_t site_original_pc(const struct stub *stub, uintptr_t pc);
