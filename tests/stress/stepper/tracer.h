/* Tracing every kernel thread of one child. Threads run freely, and get their signals, except
 * while they are held. */
#pragma once

#include "../support/support.h"
#include "marks.h"

typedef enum {
    STEPPED,
    TRAPPED, /* stepped, into a SIGSYS */
    AT_MARK,
    ASLEEP /* in the kernel, and no longer held */
} StepResult;

pid_t trace_child(Body *body);
/* Serves the child until it exits, which it must do with 0. */
void finish_tracing(void);

/* Returns a thread that is held at MARK_BEGIN, MARK_READY or MARK_SENT. */
pid_t await_mark(int mark);
bool is_at_mark(int mark);
/* Serves the child for a fraction of a millisecond, or until something has happened. */
void serve_briefly(void);
/* Holds a thread once it sleeps in the kernel, where it has no lock. */
void hold_asleep(pid_t thread);
StepResult step(pid_t thread);
void release(pid_t thread);

bool has_signal_pending(pid_t thread);
/* Writes where a held thread is, in a form for addr2line. */
void describe_position(pid_t thread, char *text, size_t size);
