#include "harness.h"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    CHUNK = 4096
};

Channel open_pipe(void)
{
    int ends[2];
    OK(pipe(ends));
    return (Channel){ends[0], ends[1]};
}

Channel open_fifo(void)
{
    OK(mkfifo("channel", 0600));
    Channel fifo = {.reader = OK(open("channel", O_RDONLY | O_NONBLOCK))};
    fifo.writer = OK(open("channel", O_WRONLY));
    OK(fcntl(fifo.reader, F_SETFL, 0));
    OK(unlink("channel"));
    return fifo;
}

Channel open_two_way_fifo(void)
{
    OK(mkfifo("channel", 0600));
    int fd = OK(open("channel", O_RDWR));
    OK(unlink("channel"));
    return (Channel){fd, fd};
}

Channel open_socket_pair(int type)
{
    int ends[2];
    OK(socketpair(AF_UNIX, type, 0, ends));
    return (Channel){ends[0], ends[1]};
}

int listen_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = OK(socket(AF_INET, SOCK_STREAM, 0));
    OK(bind(listener, (struct sockaddr *)&address, sizeof address));
    OK(listen(listener, SOMAXCONN));
    return listener;
}

int connect_to(int listener)
{
    struct sockaddr_storage address = {};
    socklen_t length = sizeof address;
    OK(getsockname(listener, (struct sockaddr *)&address, &length));
    int fd = OK(socket(address.ss_family, SOCK_STREAM, 0));
    OK(connect(fd, (struct sockaddr *)&address, length));
    return fd;
}

Channel open_tcp_pair(void)
{
    int listener = listen_on_loopback();
    int writer = connect_to(listener);
    int reader = OK(accept(listener, nullptr, nullptr));
    OK(close(listener));
    return (Channel){reader, writer};
}

int epoll_on(int fd, unsigned events)
{
    int epoll = OK(epoll_create1(0));
    struct epoll_event event = {.events = events, .data.fd = fd};
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
    return epoll;
}

void put_byte(int fd, char byte)
{
    CHECK_EQ(OK(write(fd, &byte, 1)), 1);
}

char get_byte(int fd)
{
    char byte;
    CHECK_EQ(OK(read(fd, &byte, 1)), 1);
    return byte;
}

long fill(int fd)
{
    static const char chunk[CHUNK];
    int flags = OK(fcntl(fd, F_GETFL));
    OK(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
    long total = 0;
    for (long written = 0; written >= 0; written = write(fd, chunk, sizeof chunk))
        total += written;
    CHECK_EQ(errno, EAGAIN);
    OK(fcntl(fd, F_SETFL, flags));
    return total;
}

void drain(int fd, long size)
{
    char chunk[CHUNK];
    while (size > 0) {
        long got = OK(read(fd, chunk, MIN(size, CHUNK)));
        CHECK_GE(got, 1);
        size -= got;
    }
}

void set_timeout(int fd, int option, long ms)
{
    struct timeval timeout = {.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
    OK(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout));
}

bool read_text(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return false;
    long length = read(fd, text, size - 1);
    OK(close(fd));
    text[MAX(length, 0)] = '\0';
    return length >= 0;
}
