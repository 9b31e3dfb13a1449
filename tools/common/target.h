/* The program that a user names: where it is, and whether it would load the library. */
#pragma once

/* The file that execvp would run for NAME, which the caller frees; or nullptr, with errno set. */
char *target_find(const char *name);

/* Why the program at PATH, or the interpreter of that script, would not load the library: a
 * sentence that the caller frees. nullptr if nothing is known to be in the way. */
char *target_obstacle(const char *path);

/* Executes COMMAND as a shell would. Returns only on failure, as target_report_failure does. */
int target_execute(char *const *command);

/* Says why NAME could not be executed, given the errno, and returns a shell's exit status. */
int target_report_failure(const char *name, int error);
