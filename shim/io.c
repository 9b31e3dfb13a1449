/* read, write, their socket and vector relatives, and waiting until they would not block. */
#include "shim.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* The body of a function: the system call, or else libc's function with these arguments. */
#define TRANSFER(handler, call, name, ...) \
    long result;                           \
    return shim_call(handler, call, &result) ? with_errno(result) : NEXT(name)(__VA_ARGS__)
#define CALL(number, ...) ((struct syscall){number, {__VA_ARGS__}})

EXPORT ssize_t read(int fd, void *buffer, size_t size)
{
    TRANSFER(sys_read, CALL(SYS_read, fd, (long)buffer, size), read, fd, buffer, size);
}

EXPORT ssize_t readv(int fd, const struct iovec *vector, int count)
{
    TRANSFER(sys_read, CALL(SYS_readv, fd, (long)vector, count), readv, fd, vector, count);
}

EXPORT ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    TRANSFER(sys_read, CALL(SYS_recvfrom, fd, (long)buffer, size, flags), recv, fd, buffer, size,
             flags);
}

EXPORT ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG sender,
                        socklen_t *length)
{
    TRANSFER(
        sys_read,
        CALL(SYS_recvfrom, fd, (long)buffer, size, flags, (long)sender.__sockaddr__, (long)length),
        recvfrom, fd, buffer, size, flags, sender, length);
}

EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    TRANSFER(sys_read, CALL(SYS_recvmsg, fd, (long)message, flags), recvmsg, fd, message, flags);
}

EXPORT ssize_t write(int fd, const void *buffer, size_t size)
{
    TRANSFER(sys_write, CALL(SYS_write, fd, (long)buffer, size), write, fd, buffer, size);
}

EXPORT ssize_t writev(int fd, const struct iovec *vector, int count)
{
    TRANSFER(sys_write, CALL(SYS_writev, fd, (long)vector, count), writev, fd, vector, count);
}

EXPORT ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
    TRANSFER(sys_write, CALL(SYS_sendto, fd, (long)buffer, size, flags), send, fd, buffer, size,
             flags);
}

EXPORT ssize_t sendto(int fd, const void *buffer, size_t size, int flags,
                      __CONST_SOCKADDR_ARG receiver, socklen_t length)
{
    TRANSFER(sys_write,
             CALL(SYS_sendto, fd, (long)buffer, size, flags, (long)receiver.__sockaddr__, length),
             sendto, fd, buffer, size, flags, receiver, length);
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    TRANSFER(sys_write, CALL(SYS_sendmsg, fd, (long)message, flags), sendmsg, fd, message, flags);
}

#define AT_OFFSET(name, handler, number, buffer_type)                                           \
    FLATTEN EXPORT ssize_t name(int fd, buffer_type buffer, size_t size, off_t offset)          \
    {                                                                                           \
        TRANSFER(handler, CALL(number, fd, (long)buffer, size, offset), name, fd, buffer, size, \
                 offset);                                                                       \
    }

AT_OFFSET(pread, g_call, SYS_pread64, void *)
AT_OFFSET(pread64, g_call, SYS_pread64, void *)
AT_OFFSET(pwrite, sys_may_signal, SYS_pwrite64, const void *)
AT_OFFSET(pwrite64, sys_may_signal, SYS_pwrite64, const void *)

EXPORT int poll(struct pollfd *entries, nfds_t count, int timeout)
{
    enum {
        FEW = 4 /* each takes room on the program's stack */
    };
    if (count > FEW)
        return NEXT(poll)(entries, count, timeout);
    TRANSFER(sys_poll, CALL(SYS_poll, (long)entries, count, timeout), poll, entries, count,
             timeout);
}

EXPORT int epoll_wait(int fd, struct epoll_event *events, int capacity, int timeout)
{
    TRANSFER(sys_epoll_wait, CALL(SYS_epoll_wait, fd, (long)events, capacity, timeout), epoll_wait,
             fd, events, capacity, timeout);
}
