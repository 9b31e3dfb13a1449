#include "listener.h"

#include "../common/cli.h"
#include "process_tree.h"

#include <glob.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define TCP_ROW "%*s %*s %*s %x %*s %*s %*s %*s %*s %lu"
#define UNIX_ROW "%*s %*s %*s %x %*s %*s %lu"
constexpr unsigned UNIX_ACCEPTS_CONNECTIONS = 0x10000;

static const struct socket_table {
    const char *name;
    const char *row; /* reads a socket's state and inode */
    unsigned listening;
} tables[] = {
    {"tcp", TCP_ROW, TCP_LISTEN},
    {"tcp6", TCP_ROW, TCP_LISTEN},
    {"unix", UNIX_ROW, UNIX_ACCEPTS_CONNECTIONS},
};

static bool holds_socket(const glob_t *descriptors, unsigned long inode)
{
    struct stat status;
    for (size_t i = 0; i < descriptors->gl_pathc; i++)
        if (stat(descriptors->gl_pathv[i], &status) == 0 && S_ISSOCK(status.st_mode) &&
            status.st_ino == inode)
            return true;
    return false;
}

static bool listens_in(const struct socket_table *table, pid_t pid, const glob_t *descriptors)
{
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/net/%s", pid, table->name);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        unsigned state;
        unsigned long inode;
        found = sscanf(line, table->row, &state, &inode) == 2 && state == table->listening &&
                holds_socket(descriptors, inode);
    }
    fclose(file);
    return found;
}

static bool process_listens(pid_t pid)
{
    char pattern[32];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", pid);
    glob_t descriptors;
    bool found = false;
    if (glob(pattern, GLOB_NOSORT, nullptr, &descriptors) == 0)
        for (size_t i = 0; i < LENGTH(tables) && !found; i++)
            found = listens_in(&tables[i], pid, &descriptors);
    globfree(&descriptors);
    return found;
}

bool listener_exists(pid_t root)
{
    struct process_tree tree = {};
    process_tree_scan(&tree, root);
    bool found = false;
    for (size_t i = 0; i < tree.count && !found; i++)
        found = process_listens(tree.pids[i]);
    process_tree_free(&tree);
    return found;
}
