#include "os/log.h"

#include "os/files.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

int os_pid;

static struct {
    bool known;
    dev_t device;
    ino_t inode;
    char path[PATH_MAX];
} destination;

static void aim_at(int fd)
{
    struct stat status = {};
    destination.known = os_call(SYS_fstat, fd, &status) == 0;
    destination.device = status.st_dev;
    destination.inode = status.st_ino;
}

static bool is_destination(int fd)
{
    struct stat status = {};
    return destination.known && os_call(SYS_fstat, fd, &status) == 0 &&
           status.st_dev == destination.device && status.st_ino == destination.inode;
}

void os_log_init(void)
{
    aim_at(STDERR_FILENO);
}

void os_log_hold_stderr(void)
{
    if (!destination.path[0])
        os_own(OWN_LOG, os_call(SYS_dup, STDERR_FILENO));
}

static long open_log(const char *path)
{
    return os_call(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

long os_log_to_file(const char *path)
{
    long fd = open_log(path);
    if (fd < 0)
        return fd;
    aim_at((int)fd);
    os_call(SYS_close, fd);
    os_absolute_path(&TEXT_IN(destination.path), span_of(path));
    return 0;
}

void os_log_write(struct span lines)
{
    /* Before the runtime starts, nothing stops the program from closing our descriptor. */
    int fd = os_own_fds[OWN_LOG];
    if (is_destination(fd)) {
        os_write_all(fd, lines);
    } else if (is_destination(STDERR_FILENO)) {
        os_write_all(STDERR_FILENO, lines);
    } else if (destination.path[0] && (fd = (int)open_log(destination.path)) >= 0) {
        os_write_all(fd, lines);
        os_call(SYS_close, fd);
    }
}

void os_log_hold_file(void)
{
    if (!is_destination(os_own_fds[OWN_LOG]))
        os_own_fds[OWN_LOG] = -1;
    if (os_own_fds[OWN_LOG] < 0 && destination.path[0] &&
        os_own(OWN_LOG, open_log(destination.path)))
        aim_at(os_own_fds[OWN_LOG]);
}

void os_log(const char *format, ...)
{
    char line[512];
    struct text text = {line, 0, sizeof line - 1};
    va_list arguments;
    va_start(arguments, format);
    text_add(&text, "gmpthread: ");
    text_add_list(&text, format, arguments);
    va_end(arguments);
    line[text.length] = '\n';
    os_log_write((struct span){line, line + text.length + 1});
}

void os_fatal(const char *what, const char *detail)
{
    static const uint64_t default_action[4], abort_only = 1 << (SIGABRT - 1);
    os_log("fatal: %s: %s", what, detail);
    os_call(SYS_rt_sigaction, SIGABRT, default_action, nullptr, sizeof abort_only);
    os_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &abort_only, nullptr, sizeof abort_only);
    os_call(SYS_tkill, os_call(SYS_gettid), SIGABRT);
    for (;;)
        os_call(SYS_exit_group, 128 + SIGABRT);
}
