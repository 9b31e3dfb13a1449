/* Temporary files, in a folder of their own under TMPDIR. */
#pragma once

void scratch_create(void);
void scratch_remove(void);

/* A new file without a name, open for reading and appending. */
int scratch_file(void);

/* The path of the file that the runtime logs to. */
const char *scratch_log_path(void);
