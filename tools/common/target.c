#include "target.h"

#include "cli.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define GLIBC_LOADER "ld-linux-x86-64.so.2"

/* The kernel's limits on "#!". */
enum {
    MAX_INTERPRETER_DEPTH = 4,
    MAX_INTERPRETER_LINE = 256,
};

/* Zero if PATH can be executed, or else the errno that executing it gives. */
static int execution_error(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

char *target_find(const char *name)
{
    if (!*name || strchr(name, '/')) {
        errno = execution_error(name);
        return errno ? nullptr : allocated(strdup(name));
    }
    const char *folder = getenv("PATH") ?: _PATH_DEFPATH;
    int error = ENOENT;
    for (;; folder++) {
        int length = (int)strcspn(folder, ":");
        char *path = format_string("%.*s%s%s", length, folder, length ? "/" : "", name);
        if (execution_error(path) == 0)
            return path;
        if (access(path, F_OK) == 0)
            error = EACCES;
        free(path);
        folder += length;
        if (!*folder) /* NOLINT(clang-analyzer-security.ArrayBound): strcspn stops at the end */
            break;
    }
    errno = error;
    return nullptr;
}

/* The loader ignores LD_PRELOAD only if executing the file really changes privileges. */
static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || statvfs(path, &mount) != 0 || mount.f_flag & ST_NOSUID ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return nullptr;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is setuid";
    if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", nullptr, 0) > 0)
        return "has file capabilities";
    return nullptr;
}

static bool find_loader(Elf *elf, int fd, char loader[static PATH_MAX])
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return pread(fd, loader, PATH_MAX - 1, (off_t)segment.p_offset) > 0;
    return false;
}

static const char *linking_obstacle(Elf *elf, int fd, const char *path)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return nullptr;
    if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return "is built for another architecture than x86-64";
    char loader[PATH_MAX] = "";
    if (find_loader(elf, fd, loader))
        return strstr(loader, "ld-musl") ? "is linked with musl, not glibc" : nullptr;
    /* The loader names no loader, but preloads when it is run as a command. */
    return strcmp(basename(path), GLIBC_LOADER) == 0 ? nullptr : "is statically linked";
}

static const char *binary_obstacle(int fd, const char *path)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, nullptr);
    const char *obstacle = linking_obstacle(elf, fd, path);
    elf_end(elf);
    return obstacle ?: privilege_obstacle(path);
}

static char *obstacle_at_depth(const char *path, int depth)
{
    char line[MAX_INTERPRETER_LINE + 1] = "";
    const char *obstacle = nullptr;
    /* A file that can be executed but not read is still judged by its mode. */
    int fd = execution_error(path) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    bool script = fd >= 0 && read(fd, line, sizeof line - 1) > 2 && strncmp(line, "#!", 2) == 0;
    if (!script)
        obstacle = binary_obstacle(fd, path);
    if (fd >= 0)
        close(fd);
    if (obstacle)
        return format_string("%s%s %s", depth ? "the interpreter " : "", path, obstacle);
    const char *interpreter = script ? strtok(line + 2, " \t\n") : nullptr;
    return interpreter && depth < MAX_INTERPRETER_DEPTH ? obstacle_at_depth(interpreter, depth + 1)
                                                        : nullptr;
}

char *target_obstacle(const char *path)
{
    return obstacle_at_depth(path, 0);
}

static bool is_binary(const char *path)
{
    char head[MAX_INTERPRETER_LINE];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t length = fread(head, 1, sizeof head, file);
    fclose(file);
    return memchr(head, '\0', length) != nullptr;
}

int target_execute(char *const *command)
{
    char *path = target_find(command[0]);
    /* execvp hands any file that the kernel refuses to sh, which suits only a script. */
    if (path && is_binary(path))
        execv(path, command);
    else if (path)
        execvp(command[0], command);
    int error = errno;
    free(path);
    return target_report_failure(command[0], error);
}

int target_report_failure(const char *name, int error)
{
    if (error != ENOENT) {
        warnx("%s: %s", name, strerror(error));
        return EXIT_CANNOT_EXECUTE;
    }
    char *path = target_find(name);
    warnx("%s: %s", name, path ? "its interpreter or loader is missing" : "command not found");
    if (!path && strchr(name, ' '))
        warnx("give the command as separate words, or as: sh -c 'COMMAND LINE'");
    free(path);
    return EXIT_NOT_FOUND;
}
