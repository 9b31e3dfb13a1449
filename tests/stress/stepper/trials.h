/* Disturbing a thread at each instruction of a window of code.
 *
 * In a trial the tracer steps a new thread some way into the window, and there has it preempted,
 * signalled or cancelled. Meanwhile it holds sysmon, and a sender that keeps the other P, so that
 * nothing else happens to the thread. A disturbance that is lost shows as a hang. */
#pragma once

#include "tracer.h"

typedef struct {
    Body *set_up;   /* once; may be nullptr, like all but `run` */
    Body *prepare;  /* before the window, in the stepped thread */
    Body *run;      /* passes MARK_BEGIN and MARK_END */
    Body *release;  /* lets a `run` that blocks finish */
    Body *verify;   /* after the window, unless the thread was cancelled */
    Body *conclude; /* once */
    bool cancels_asynchronously;
    bool traps; /* on the runtime */
} Window;

void disturb_everywhere(const Window *window);
