/* Holding the process's kernel threads still, without the program noticing.
 *
 * A stop would end a sleeping call early, with EINTR or a short count. So a thread that sleeps in
 * a call of the program's is left alone: the kernel tells its pc and stack pointer anyway. */
#pragma once

#include "unwind.h"

/* Threads are named by the ids that the process itself sees, which in a container are not ours.
 * Fails with a message if the kernel refuses. No signal ends us until threads_resume. */
void threads_stop(pid_t pid, bool (*is_in_program_call)(pid_t own_tid));
void threads_resume(void);

/* nullptr if that thread is neither stopped nor asleep. */
const struct registers *threads_registers(pid_t own_tid);
