/* poll, select and epoll: what they report, and that they wake. */
#include "harness/harness.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

enum {
    CHANNELS = 100,
    CHOSEN = 77
};

static Channel channels[CHANNELS];
static int epoll;

static void open_channels(void)
{
    for (int i = 0; i < CHANNELS; i++)
        channels[i] = i % 2 ? open_pipe() : open_socket_pair(SOCK_STREAM);
}

static void poll_for_chosen(void)
{
    struct pollfd fds[CHANNELS + 2];
    for (int i = 0; i < CHANNELS; i++)
        fds[i] = (struct pollfd){channels[i].reader, POLLIN, POLLERR};
    fds[CHANNELS] = fds[CHOSEN];
    fds[CHANNELS + 1] = (struct pollfd){-1, POLLIN, POLLERR};
    CHECK_EQ(poll(fds, LENGTH(fds), -1), 2);
    for (int i = 0; i < LENGTH(fds); i++)
        CHECK_EQ(fds[i].revents, i == CHOSEN || i == CHANNELS ? POLLIN : 0);
}

static void select_chosen(void)
{
    fd_set readers;
    FD_ZERO(&readers);
    for (int i = 0; i < CHANNELS; i++)
        FD_SET(channels[i].reader, &readers);
    struct timeval left = {.tv_sec = FOREVER_MS / 1000};
    CHECK_EQ(select(FD_SETSIZE, &readers, nullptr, nullptr, &left), 1);
    for (int i = 0; i < CHANNELS; i++)
        CHECK_EQ(FD_ISSET(channels[i].reader, &readers), i == CHOSEN);
    CHECK(left.tv_sec > 0 && left.tv_sec < FOREVER_MS / 1000);
}

static void epoll_for_chosen(void)
{
    struct epoll_event events[4];
    CHECK_EQ(epoll_wait(epoll, events, LENGTH(events), -1), 1);
    CHECK_EQ(events[0].data.fd, channels[CHOSEN].reader);
    CHECK_EQ(events[0].events, EPOLLIN);
}

static void poll_the_epoll(void)
{
    CHECK_EQ(poll(&(struct pollfd){.fd = epoll, .events = POLLIN}, 1, -1), 1);
}

CASE(every_waiter_sees_the_one_ready_descriptor)
{
    open_channels();
    epoll = epoll_on(channels[CHOSEN].reader, EPOLLIN);
    Body *const waiters[] = {poll_for_chosen, select_chosen, epoll_for_chosen, poll_the_epoll};
    for (int round = 0; round < 3; round++) {
        pthread_t threads[2 * LENGTH(waiters)];
        for (int i = 0; i < LENGTH(threads); i++)
            threads[i] = start_blocked(waiters[i / 2]);
        put_byte(channels[CHOSEN].writer, 'x');
        for (int i = 0; i < LENGTH(threads); i++)
            join(threads[i]);
        in_thread(poll_for_chosen); /* level-triggered: it is still ready */
        get_byte(channels[CHOSEN].reader);
    }
}

CASE(timeouts)
{
    Channel pipe = open_pipe();
    struct pollfd reader = {.fd = pipe.reader, .events = POLLIN};
    struct epoll_event event;
    epoll = epoll_on(pipe.reader, EPOLLIN);
    ZERO(poll(&reader, 1, 0));
    ZERO(epoll_wait(epoll, &event, 1, 0));
    TAKES_AT_LEAST(5, ZERO(poll(nullptr, 0, 5)));
    struct timespec timeout = duration(5);
    TAKES_AT_LEAST(5, ZERO(ppoll(&reader, 1, &timeout, nullptr)));
    TAKES_AT_LEAST(5, ZERO(pselect(0, nullptr, nullptr, nullptr, &timeout, nullptr)));
    TAKES_AT_LEAST(5, ZERO(RAW(SYS_ppoll, &reader, 1, &timeout)));
    CHECK_EQ(timeout.tv_nsec, 0); /* libc hides that the kernel writes back the time left */

    fd_set readers;
    FD_ZERO(&readers);
    FD_SET(pipe.reader, &readers);
    struct timeval left = {.tv_usec = 5000};
    TAKES_AT_LEAST(5, ZERO(select(pipe.reader + 1, &readers, nullptr, nullptr, &left)));
    CHECK(!FD_ISSET(pipe.reader, &readers));
    CHECK_EQ(left.tv_usec, 0);
}

static struct pollfd watched;

static void poll_watched(void)
{
    CHECK_EQ(poll(&watched, 1, -1), 1);
}

static pthread_t start_watching(int fd, short events)
{
    watched = (struct pollfd){.fd = fd, .events = events};
    return start_blocked(poll_watched);
}

static void check_reported(pthread_t watcher, short events)
{
    join(watcher);
    CHECK_EQ(watched.revents, events);
}

CASE(each_kind_of_event_wakes_poll)
{
    Channel pipe = open_pipe(), tcp = open_tcp_pair();
    long backlog = fill(pipe.writer);
    pthread_t watcher = start_watching(pipe.writer, POLLOUT);
    drain(pipe.reader, backlog);
    check_reported(watcher, POLLOUT);

    watcher = start_watching(pipe.reader, 0);
    OK(close(pipe.writer));
    check_reported(watcher, POLLHUP);

    watcher = start_watching(tcp.reader, POLLPRI);
    CHECK_EQ(send(tcp.writer, "x", 1, MSG_OOB), 1);
    check_reported(watcher, POLLPRI);

    watcher = start_watching(tcp.reader, POLLRDHUP);
    OK(shutdown(tcp.writer, SHUT_WR));
    check_reported(watcher, POLLRDHUP);

    int timer = OK(timerfd_create(CLOCK_MONOTONIC, 0));
    watcher = start_watching(timer, POLLIN);
    OK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = duration(1)}, nullptr));
    check_reported(watcher, POLLIN);

    check_reported(start_watching(OK(creat("file", 0600)), POLLOUT), POLLOUT);
    check_reported(start_watching(999, POLLIN), POLLNVAL);
}

CASE(epoll_sees_a_descriptor_added_during_the_wait)
{
    open_channels();
    epoll = OK(epoll_create1(0));
    put_byte(channels[CHOSEN].writer, 'x');
    pthread_t waiter = start_blocked(epoll_for_chosen);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = channels[CHOSEN].reader};
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event));
    join(waiter);
    ZERO(epoll_wait(epoll, &event, 1, 1));
}

static void take_one_event(void)
{
    struct epoll_event event;
    CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
    get_byte(event.data.fd);
}

CASE(one_shot_events_are_shared_among_waiters)
{
    open_channels();
    epoll = OK(epoll_create1(0));
    Team waiters = start_team(CHANNELS, take_one_event);
    wait_until_blocked(getpid());
    for (int i = 0; i < CHANNELS; i++) {
        struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.fd = channels[i].reader}};
        OK(epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event));
        put_byte(channels[i].writer, 'x');
    }
    join_team(waiters);
}

CASE(bad_arguments)
{
    Channel pipe = open_pipe();
    struct epoll_event event;
    FAILS_WITH(EINVAL, epoll_wait(pipe.reader, &event, 1, -1));
    FAILS_WITH(EBADF, epoll_wait(999, &event, 1, -1));
    FAILS_WITH(EINVAL, RAW(SYS_epoll_wait, epoll_on(pipe.reader, EPOLLIN), &event, 0, -1));
    FAILS_WITH(EINVAL, ppoll(nullptr, 0, &(struct timespec){0, SECOND}, nullptr));
    FAILS_WITH(EINVAL, select(-1, nullptr, nullptr, nullptr, nullptr));
    FAILS_WITH(EINVAL, RAW(SYS_poll, nullptr, INT32_MAX, -1));
    OK(close(pipe.reader));
    fd_set readers;
    FD_ZERO(&readers);
    FD_SET(pipe.reader, &readers);
    FAILS_WITH(EBADF, select(pipe.reader + 1, &readers, nullptr, nullptr, nullptr));
}

static Channel renumbered;

static void read_then_poll(void)
{
    FAILS_WITH(EAGAIN, recv(renumbered.reader, &(char){}, 1, MSG_DONTWAIT));
    CHECK_EQ(poll(&(struct pollfd){renumbered.reader, POLLIN, 0}, 1, -1), 1);
    CHECK_EQ(recv(renumbered.reader, &(char){}, 1, MSG_DONTWAIT), 1);
}

CASE(file_that_once_had_the_number_does_not_end_a_poll)
{
    Channel old = renumbered = open_socket_pair(SOCK_STREAM), next = open_socket_pair(SOCK_STREAM);
    pthread_t poller = start_blocked(read_then_poll);
    put_byte(old.writer, 'x');
    join(poller);
    OK(dup(old.reader));
    OK(dup2(next.reader, old.reader));
    poller = start_blocked(read_then_poll);
    /* The reader is to be noticed by a P that is awake. */
    Team spinners = start_spinners(preloaded_procs() + 1);
    put_byte(old.writer, 'x');
    nap(BRIEF_MS);
    stop_spinners(spinners);
    put_byte(next.writer, 'x');
    join(poller);
}
