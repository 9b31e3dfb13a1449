/* The executable and libraries of the process: the runtime among them, and their symbols. */
#pragma once

#include "sched/inspect.h"

#include <stdio.h>

/* A copy of the process's. Its pointers are addresses in that process. */
extern struct inspect_anchor anchor;

/* Fills in the anchor. Fails with a message unless the process has a runtime of our layout. */
void modules_open(pid_t pid);

/* Where the module that holds ADDRESS begins, or 0. */
uintptr_t modules_start_of(uintptr_t address);
bool modules_in_runtime(uintptr_t address);
/* Whether ADDRESS is in the runtime, but in no function that a program calls by name. */
bool modules_is_internal(uintptr_t address);

/* Prints the function at ADDRESS with its source line, or else with its module and offset. */
void modules_print_code(FILE *out, uintptr_t address);
/* Prints ADDRESS, and the variable that holds it if there is one. */
void modules_print_data(FILE *out, uintptr_t address);
