// Hand-overs through pipes, sockets and eventfds, by each blocking read and each way to wait for
// readiness.
#include "patterns.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct descriptor_box {
    int in, out;
    int epoll;
    struct descriptor_box *relay; // the pipe that a token is spliced into
    fd_mask *selected;            // an fd_set ends at descriptor 1023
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

static void *fifo_open(void)
{
    struct descriptor_box *box = allocate(1, sizeof *box);
    char *path = scratch_path();
    MUST(mkfifo(path, 0600));
    box->in = (int)MUST(open(path, O_RDWR));
    box->out = (int)MUST(open(path, O_WRONLY));
    MUST(unlink(path));
    free(path);
    return box;
}

static void *datagram_open(void)
{
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    struct descriptor_box *box = allocate(1, sizeof *box);
    *box = (struct descriptor_box){.in = ends[0], .out = ends[1]};
    return box;
}

static void *splice_open(void)
{
    struct descriptor_box *box = pipe_open();
    box->relay = pipe_open();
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

static uint64_t receive_batch(void *mailbox)
{
    struct descriptor_box *box = mailbox;
    uint64_t tokens[2];
    struct iovec vectors[] = {{&tokens[0], sizeof *tokens}, {&tokens[1], sizeof *tokens}};
    struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = &vectors[0], .msg_iovlen = 1}},
                                 {.msg_hdr = {.msg_iov = &vectors[1], .msg_iovlen = 1}}};
    CHECK(recvmmsg(box->in, messages, 2, MSG_WAITFORONE, nullptr) == 1);
    return tokens[0];
}

static uint64_t splice_token(void *mailbox)
{
    struct descriptor_box *box = mailbox;
    CHECK(splice(box->in, nullptr, box->relay->out, nullptr, sizeof(uint64_t), 0) ==
          sizeof(uint64_t));
    return read_token(box->relay);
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
    CHECK(select(box->in + 1, (fd_set *)box->selected, nullptr, nullptr, nullptr) == 1);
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
RING_WORKLOAD(run_fifo, fifo_open, write_token, read_token)
RING_WORKLOAD(run_recvmmsg, datagram_open, write_token, receive_batch)
RING_WORKLOAD(run_splice, splice_open, write_token, splice_token)
RING_WORKLOAD(run_poll, pipe_open, write_token, poll_for_token)
RING_WORKLOAD(run_select, select_open, write_token, select_for_token)
RING_WORKLOAD(run_epoll, epoll_open, write_token, epoll_for_token)

const struct workload descriptor_workloads[] = {
    {"pipe", run_pipe, 2, 2, 0, "a ring of blocking reads on pipes"},
    {"eventfd", run_eventfd, 2, 16, 0, "a ring of blocking reads on eventfds"},
    {"fifo", run_fifo, 2, 16, 0, "a ring of blocking reads on named pipes"},
    {"recvmmsg", run_recvmmsg, 2, 16, 0, "a ring of datagram sockets, read with recvmmsg"},
    {"splice", run_splice, 2, 16, 0, "a ring of pipes, read with splice"},
    {"poll", run_poll, 2, 16, 0, "a ring of pipes, waited for with poll"},
    {"select", run_select, 2, 16, 0, "a ring of pipes, waited for with select"},
    {"epoll", run_epoll, 2, 16, 0, "a ring of pipes, waited for with epoll_wait"},
    {0},
};
