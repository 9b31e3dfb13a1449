/* Threads that sleep in the calls which a debugger's stop would cut short. */
#include "subject.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static char bulk[1 << 20];
static int sockets[2];

static FRAME void *write_fifo(void *unused)
{
    REQUIRE(write(open("fifo", O_RDWR), bulk, sizeof bulk) == sizeof bulk);
    return unused;
}

static FRAME void *wait_in_epoll(void *unused)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    REQUIRE(epoll_ctl(set, EPOLL_CTL_ADD, sockets[1], &event) == 0);
    REQUIRE(epoll_wait(set, &event, 1, -1) == 1);
    return unused;
}

static FRAME void *receive_all(void *unused)
{
    char two[2];
    struct timeval timeout = {.tv_sec = 3600};
    REQUIRE(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    REQUIRE(recv(sockets[0], two, sizeof two, MSG_WAITALL) == sizeof two);
    return unused;
}

static FRAME void *wait_for_signal(void *set)
{
    REQUIRE(sigwaitinfo(set, nullptr) == SIGUSR1);
    return nullptr;
}

void scene_calls(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    REQUIRE(mkfifo("fifo", 0600) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    REQUIRE(write(sockets[1], "1", 1) == 1);
    pthread_t threads[] = {start_named("writer", write_fifo, nullptr),
                           start_named("epoll", wait_in_epoll, nullptr),
                           start_named("receiver", receive_all, nullptr),
                           start_named("sigwait", wait_for_signal, &set)};
    await_end_of_input();

    char block[4096];
    int fifo = open("fifo", O_RDONLY);
    for (ssize_t left = sizeof bulk, got; left > 0; left -= got)
        REQUIRE((got = read(fifo, block, sizeof block)) > 0);
    REQUIRE(write(sockets[0], "1", 1) == 1 && write(sockets[1], "2", 1) == 1);
    kill(getpid(), SIGUSR1);
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], nullptr);
}
