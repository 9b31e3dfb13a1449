/* Patching syscall instructions that keep trapping, in any loaded object.
 * Patches outlive a run: a stub whose thread has no G makes the real call. */
#pragma once

#include "base.h"

/* `tls_offset` is where a thread keeps the G that stubs enter the door with. */
void patch_init(int32_t tls_offset);
void patch_disable(void);
/* Counts a trap, and patches the site if it is hot. Returns true if it did. This calls libraries,
 * so the program's vector registers must have been saved, as they are in a signal handler. */
bool patch_note_trap(uintptr_t site);
/* For the call that ends a signal handler, which unwinders know by its bytes. Has it trap again if
 * a tracer discards the signal, and once it is hot has handlers return to cpu_restorer instead. */
void patch_note_final_trap(uintptr_t site);
/* The address in the program's code that pc stands for; pc itself if it is not in a stub. */
uintptr_t patch_original_pc(uintptr_t pc);

/* Brackets fork, so that no child inherits a half-written jump. */
void patch_pause(void);
void patch_resume(void);
void patch_resume_in_child(void);
