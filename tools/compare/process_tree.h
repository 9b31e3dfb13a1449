/* The descendants of a process, as /proc shows them. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct process_tree {
    pid_t *pids;
    size_t count;
};

/* Replaces TREE, which starts out zeroed, with the present descendants of ROOT. */
void process_tree_scan(struct process_tree *tree, pid_t root);

void process_tree_free(struct process_tree *tree);

/* The kernel threads that the scanned processes have now. Far cheaper than a scan. */
int process_tree_threads(const struct process_tree *tree);
