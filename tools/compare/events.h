/* The one place where gmpcompare waits while commands run, and where it takes signals. */
#pragma once

/* From here to events_end, every way out of the process stops the jobs and removes the
 * temporary files. */
void events_begin(void);
void events_end(void);

/* Waits at most SECONDS, less if a child ends, while feeding the input and drawing the progress
 * bar. If the user interrupts, it cleans up and dies of that signal. */
void events_wait(double seconds);
