/* Gives every run the same standard input. */
#pragma once

#include <poll.h>

/* Takes the input from PATH, or from standard input if that is nullptr. */
void input_open(const char *path);

/* Returns a descriptor that reads the input from its start, or -1 if there is no input. */
int input_begin_run(void);
void input_end_run(void);

/* What the feeding of a run waits for (fd is -1 for nothing), and the step to take after it. */
struct pollfd input_awaited(void);
void input_feed(void);
