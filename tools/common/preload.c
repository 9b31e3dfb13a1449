#include "preload.h"

#include "cli.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY_NAME "libgmpthread.so"
#define PRELOAD_SEPARATORS " :"

#ifndef LIBDIR_FROM_BINDIR
#define LIBDIR_FROM_BINDIR "../lib"
#endif

/* All relative to the command, so that an installed tree can move. First is the build tree. */
static const char *const library_folders[] = {".", LIBDIR_FROM_BINDIR, "../lib"};

static void require_loadable(const char *library)
{
    if (access(library, R_OK) != 0)
        err(EXIT_CANNOT_PRELOAD, "cannot read %s", library);
    if (strchr(library, ':'))
        errx(EXIT_CANNOT_PRELOAD, "cannot preload %s: the loader splits paths at ':'", library);
}

char *preload_find_library(void)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        err(EXIT_CANNOT_PRELOAD, "cannot find " LIBRARY_NAME " without /proc/self/exe");
    const char *folder = dirname(self);
    for (size_t i = 0; i < LENGTH(library_folders); i++) {
        char *candidate = format_string("%s/%s/" LIBRARY_NAME, folder, library_folders[i]);
        char *library = realpath(candidate, nullptr);
        free(candidate);
        if (library) {
            require_loadable(library);
            return library;
        }
    }
    errx(EXIT_CANNOT_PRELOAD, "cannot find " LIBRARY_NAME " in %s or in %s/" LIBDIR_FROM_BINDIR,
         folder, folder);
}

/* Sets a list variable to its two parts, either of which may be missing. */
static void set_list(const char *name, const char *head, char separator, const char *tail)
{
    char *list = head && *head && tail && *tail
                     ? format_string("%s%c%s", head, separator, tail)
                     : format_string("%s%s", head ? head : "", tail ? tail : "");
    setenv(name, list, 1);
    free(list);
}

void preload_enable(const char *library)
{
    preload_disable();
    /* LD_PRELOAD splits at spaces and has no escape; the search path does not split there. */
    if (strchr(library, ' ')) {
        char *copy = allocated(strdup(library));
        set_list("LD_LIBRARY_PATH", dirname(copy), ':', getenv("LD_LIBRARY_PATH"));
        free(copy);
        library = LIBRARY_NAME;
    }
    set_list("LD_PRELOAD", library, ':', getenv("LD_PRELOAD"));
}

void preload_disable(void)
{
    const char *current = getenv("LD_PRELOAD");
    if (!current)
        return;
    char *entries = allocated(strdup(current));
    unsetenv("LD_PRELOAD");
    char *rest = entries;
    for (char *entry; (entry = strsep(&rest, PRELOAD_SEPARATORS));)
        if (*entry && strcmp(basename(entry), LIBRARY_NAME) != 0)
            set_list("LD_PRELOAD", getenv("LD_PRELOAD"), ':', entry);
    free(entries);
}

void preload_set_procs(int procs)
{
    char *value = format_string("%d", procs);
    setenv("GMP_PROCS", value, 1);
    free(value);
}

void preload_add_debug(const char *settings)
{
    set_list("GMP_DEBUG", getenv("GMP_DEBUG"), ',', settings);
}
