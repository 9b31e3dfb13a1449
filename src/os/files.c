#include "os/files.h"

#include "os/syscall.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>

_Atomic int os_own_fds[OWN_FD_COUNT] = {-1, -1, -1, -1, -1};

int os_duplicate_high(int fd)
{
    /* Just above what select can use, or else as high as the limit allows. */
    struct rlimit limit = {};
    os_call(SYS_getrlimit, RLIMIT_NOFILE, &limit);
    long copy = os_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
    for (uint64_t room = OWN_FD_COUNT + 3; copy < 0 && copy != -EBADF && room < limit.rlim_cur * 2;
         room *= 2)
        copy = os_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC,
                       room + 3 < limit.rlim_cur ? limit.rlim_cur - room : 3);
    return (int)copy;
}

int os_duplicate_past_limit(int fd)
{
    struct rlimit limit = {};
    os_call(SYS_getrlimit, RLIMIT_NOFILE, &limit);
    struct rlimit lifted = {limit.rlim_max, limit.rlim_max};
    if (os_call(SYS_setrlimit, RLIMIT_NOFILE, &lifted) != 0)
        return -EMFILE;
    long copy = os_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, limit.rlim_cur);
    os_call(SYS_setrlimit, RLIMIT_NOFILE, &limit);
    return (int)copy;
}

bool os_own(enum own_fd which, long fd)
{
    if (fd < 0)
        return false;
    int moved = os_duplicate_high((int)fd);
    os_call(SYS_close, fd);
    os_own_fds[which] = moved < 0 ? -1 : moved;
    return moved >= 0;
}

void os_disown(enum own_fd which)
{
    int fd = atomic_exchange(&os_own_fds[which], -1);
    if (fd >= 0)
        os_call(SYS_close, fd);
}

void os_absolute_path(struct text *text, struct span path)
{
    if (*path.start != '/' && os_call(SYS_getcwd, text->start, text->capacity) > 0) {
        text->length = span_length(span_of(text->start));
        text_add(text, "/");
    }
    text_add_span(text, path);
}

void os_write_all(int fd, struct span bytes)
{
    while (bytes.start < bytes.end) {
        long written = os_call(SYS_write, fd, bytes.start, span_length(bytes));
        if (written > 0)
            bytes.start += written;
        else if (written != -EINTR)
            return;
    }
}

bool os_read_lines(const char *path, bool (*visit)(struct span line, void *context), void *context)
{
    long fd = os_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char block[2048] = {}, line[512];
    size_t length = 0;
    bool wanted = true;
    long count = 0;
    while (wanted && (count = os_call(SYS_read, fd, block, sizeof block)) > 0) {
        for (long i = 0; wanted && i < count; i++) {
            if (block[i] == '\n') {
                wanted = visit((struct span){line, line + length}, context);
                length = 0;
            } else if (length < sizeof line) {
                line[length++] = block[i];
            }
        }
    }
    if (wanted && length)
        visit((struct span){line, line + length}, context);
    os_call(SYS_close, fd);
    return count >= 0;
}
