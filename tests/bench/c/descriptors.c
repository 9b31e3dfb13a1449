// Hand-overs through pipes and eventfds, by a blocking read or by each way to wait for readiness.
#include "patterns.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <unistd.h>

struct descriptor_box {
    int in, out;
    int epoll;
    fd_mask *selected; // an fd_set ends at descriptor 1023
};

static void *pipe_open(void)
{
    int ends[2];
    MUST(pipe(ends));
    struct descriptor_box *box = allocate(1, sizeof *box);
    box->in = ends[0];
    box->out = ends[1];
    return box;
}

static void *eventfd_open(void)
{
    struct descriptor_box *box = allocate(1, sizeof *box);
    box->in = box->out = (int)MUST(eventfd(0, 0));
    return box;
}

static void *select_open(void)
{
    struct descriptor_box *box = pipe_open();
    box->selected = allocate(box->in / NFDBITS + 1, sizeof(fd_mask));
    return box;
}

static void *epoll_open(void)
{
    struct descriptor_box *box = pipe_open();
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = box};
    box->epoll = (int)MUST(epoll_create1(0));
    MUST(epoll_ctl(box->epoll, EPOLL_CTL_ADD, box->in, &event));
    return box;
}

static void write_token(void *mailbox, uint64_t token)
{
    struct descriptor_box *box = mailbox;
    CHECK(write(box->out, &token, sizeof token) == sizeof token);
}

static uint64_t read_token(void *mailbox)
{
    struct descriptor_box *box = mailbox;
    uint64_t token;
    CHECK(read(box->in, &token, sizeof token) == sizeof token);
    return token;
}

static uint64_t poll_for_token(void *mailbox)
{
    struct descriptor_box *box = mailbox;
    struct pollfd wanted = {.fd = box->in, .events = POLLIN};
    CHECK(poll(&wanted, 1, -1) == 1 && wanted.revents == POLLIN);
    return read_token(box);
}

static uint64_t select_for_token(void *mailbox)
{
    struct descriptor_box *box = mailbox;
    box->selected[box->in / NFDBITS] = (fd_mask)(1UL << box->in % NFDBITS);
    CHECK(select(box->in + 1, (fd_set *)box->selected, NULL, NULL, NULL) == 1);
    return read_token(box);
}

static uint64_t epoll_for_token(void *mailbox)
{
    struct descriptor_box *box = mailbox;
    struct epoll_event event;
    CHECK(epoll_wait(box->epoll, &event, 1, -1) == 1 && event.data.ptr == box);
    return read_token(box);
}

RING_WORKLOAD(run_pipe, pipe_open, write_token, read_token)
RING_WORKLOAD(run_eventfd, eventfd_open, write_token, read_token)
RING_WORKLOAD(run_poll, pipe_open, write_token, poll_for_token)
RING_WORKLOAD(run_select, select_open, write_token, select_for_token)
RING_WORKLOAD(run_epoll, epoll_open, write_token, epoll_for_token)

const struct workload descriptor_workloads[] = {
    {"pipe", run_pipe, 2, 2, 0, "a ring of blocking reads on pipes"},
    {"eventfd", run_eventfd, 2, 16, 0, "a ring of blocking reads on eventfds"},
    {"poll", run_poll, 2, 16, 0, "a ring of pipes, waited for with poll"},
    {"select", run_select, 2, 16, 0, "a ring of pipes, waited for with select"},
    {"epoll", run_epoll, 2, 16, 0, "a ring of pipes, waited for with epoll_wait"},
    {0},
};
