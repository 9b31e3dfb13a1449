/* A progress bar on standard error, drawn only if that is a terminal. */
#pragma once

void progress_start(int total_runs);

/* Announces the next run, so the earlier ones are done. */
void progress_next_run(const char *name, const char *phase);

/* Redraws the bar if it is time to. */
void progress_tick(void);

/* Wipes the bar, so that something else can be printed. */
void progress_clear(void);
