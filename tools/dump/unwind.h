/* From registers to a backtrace, through the unwind tables in the process's memory. */
#pragma once

#include "cpu/frame.h"

struct registers {
    greg_t values[REG_RIP + 1]; /* in the order of mcontext_t */
    uint32_t unknown;           /* a bit for each */
};

/* In place of a pc: the frames before it are a signal handler's. */
constexpr uintptr_t SIGNAL_FRAME = UINTPTR_MAX;

struct backtrace {
    uintptr_t *pcs; /* innermost first; each lies within the instruction that is under way */
    size_t depth;
    bool truncated;
};

/* Those of a context that is off its CPU, given the stack pointer that it saved. */
struct registers registers_of_suspended(uintptr_t sp);
struct registers registers_of_frame(uintptr_t frame_address);

/* Of each run of frames in the runtime, only the outermost is kept. */
struct backtrace unwind(struct registers registers);
