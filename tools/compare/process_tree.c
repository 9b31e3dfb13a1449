/* /proc/PID/task/TID/children would save reading every process, but many kernels lack it. */
#include "process_tree.h"

#include "../common/cli.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct process {
    pid_t pid, parent;
};

/* Zero if the process is gone. */
static pid_t parent_of(pid_t pid)
{
    char path[32], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    size_t length = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    /* "PID (NAME) STATE PARENT ...", where NAME can hold anything. */
    const char *name_end = memrchr(line, ')', length);
    pid_t parent;
    /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's number fits */
    return name_end && sscanf(name_end, ") %*c %d", &parent) == 1 ? parent : 0;
}

static size_t list_processes(struct process **processes)
{
    struct dirent **entries;
    int entry_count = scandir("/proc", &entries, nullptr, nullptr);
    *processes = allocated(calloc(entry_count > 0 ? entry_count : 1, sizeof **processes));
    if (entry_count < 0)
        return 0;
    size_t count = 0;
    for (int i = 0; i < entry_count; i++) {
        pid_t pid = strtol(entries[i]->d_name, nullptr, 10);
        if (pid > 0)
            (*processes)[count++] = (struct process){pid, parent_of(pid)};
        free(entries[i]);
    }
    free(entries);
    return count;
}

void process_tree_scan(struct process_tree *tree, pid_t root)
{
    struct process *processes;
    size_t count = list_processes(&processes);
    process_tree_free(tree);
    tree->pids = allocated(calloc(count + 1, sizeof *tree->pids));
    /* Breadth first, with the result as the queue. */
    for (size_t visited = 0; visited <= tree->count; visited++) {
        pid_t parent = visited ? tree->pids[visited - 1] : root;
        for (size_t i = 0; i < count && tree->count < count; i++)
            if (processes[i].parent == parent)
                tree->pids[tree->count++] = processes[i].pid;
    }
    free(processes);
}

void process_tree_free(struct process_tree *tree)
{
    free(tree->pids);
    *tree = (struct process_tree){};
}

int process_tree_threads(const struct process_tree *tree)
{
    int threads = 0;
    for (size_t i = 0; i < tree->count; i++) {
        char path[32];
        struct stat status;
        snprintf(path, sizeof path, "/proc/%d/task", tree->pids[i]);
        /* The folder has a link for each thread, besides "." and "..". */
        if (stat(path, &status) == 0)
            threads += (int)status.st_nlink - 2;
    }
    return threads;
}
