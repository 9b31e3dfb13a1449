/* A keeper is a process that runs one command and outlives everything that the command starts. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

struct launch {
    char *const *command;
    int descriptors[3];   /* its standard input, output and error */
    const char *library;  /* preloaded unless nullptr */
    const char *log_path; /* where a preloaded command's runtime writes */
    int procs;            /* 0 leaves GMP_PROCS as it is */
    bool server;          /* it may live on in the background after its first process exits */
};

/* In shared memory: the keeper writes it, and its parent reads it once the keeper has exited. */
struct outcome {
    int status;          /* of the command's first process, as from wait */
    double wall;         /* seconds until that process ended */
    struct rusage usage; /* of all the command's processes */
    bool killed;         /* some process outlasted its grace after SIGTERM */
};

enum {
    SERVER_GRACE_SECONDS = 10,
    COMMAND_GRACE_SECONDS = 1,
};

/* Turns a new child of PARENT into a keeper. It exits when no process of the command is left;
 * SIGTERM, or the death of PARENT, makes it end them. SIGTERM must be blocked since before fork. */
[[noreturn]] void keeper_main(const struct launch *launch, struct outcome *outcome, pid_t parent);
