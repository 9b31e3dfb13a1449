#include "scratch.h"

#include "../common/cli.h"

#include <err.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *folder, *log_path;

static int create_file(char **path)
{
    *path = format_string("%s/XXXXXX", folder);
    int fd = mkostemp(*path, O_CLOEXEC | O_APPEND);
    if (fd < 0)
        err(EXIT_FAILURE, "cannot create a file in %s", folder);
    return fd;
}

void scratch_create(void)
{
    /* The log's path must survive a chdir, and be one item of GMP_DEBUG's comma list. */
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || strchr(parent, ','))
        parent = _PATH_TMP;
    char *template = format_string("%s/gmpcompare.XXXXXX", parent);
    if (!mkdtemp(template))
        err(EXIT_FAILURE, "cannot create a temporary folder in %s", parent);
    folder = template;

    /* A server that changes its user must still reach the log. Others cannot list the folder,
     * so only the processes that are told the random name can write to it. */
    int log = create_file(&log_path);
    if (chmod(folder, 0711) != 0 || fchmod(log, 0622) != 0)
        err(EXIT_FAILURE, "cannot set the mode of %s", log_path);
    close(log);
}

void scratch_remove(void)
{
    if (log_path)
        unlink(log_path);
    if (folder)
        rmdir(folder);
}

int scratch_file(void)
{
    char *path;
    int fd = create_file(&path);
    unlink(path);
    free(path);
    return fd;
}

const char *scratch_log_path(void)
{
    return log_path;
}
