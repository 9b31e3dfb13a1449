/* Blocking reads and writes: counts, timeouts, atomicity and many waiters. */
#include "harness/harness.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
    BULK = 8 << 20,
    THREADS = 8
};

static Channel channel;
static unsigned char sent[BULK], received[BULK];
static atomic_int next_id;
static atomic_long total;

static void make_pattern(void)
{
    for (int i = 0; i < BULK; i++)
        sent[i] = i % 251;
}

static void read_slowly(void)
{
    for (long done = 0, reads = 0; done < BULK; reads++) {
        long got = OK(read(channel.reader, received + done, BULK - done));
        CHECK_GE(got, 1);
        done += got;
        if (reads % 16 == 0)
            nap(1);
    }
}

static long by_write(void)
{
    return write(channel.writer, sent, BULK);
}

static long by_raw_write(void)
{
    return RAW(SYS_write, channel.writer, sent, BULK);
}

static struct iovec *in_pieces(unsigned char *buffer, struct iovec *pieces)
{
    pieces[0] = (struct iovec){buffer, 100001};
    pieces[1] = (struct iovec){nullptr, 0};
    pieces[2] = (struct iovec){buffer + 100001, BULK - 100001};
    return pieces;
}

static long by_writev(void)
{
    struct iovec pieces[3];
    long count = writev(channel.writer, in_pieces(sent, pieces), 3);
    CHECK(pieces[2].iov_base == sent + 100001 && pieces[0].iov_len == 100001);
    return count;
}

static long by_send(void)
{
    return send(channel.writer, sent, BULK, 0);
}

static long by_sendmsg(void)
{
    struct iovec pieces[3];
    struct msghdr message = {.msg_iov = in_pieces(sent, pieces), .msg_iovlen = 3};
    return sendmsg(channel.writer, &message, 0);
}

static void transfer(long (*writer)(void), Body *reader)
{
    memset(received, 0, BULK);
    pthread_t thread = start(reader);
    CHECK_EQ(writer(), BULK);
    join(thread);
    ZERO(memcmp(sent, received, BULK));
}

static void test_whole_writes(Channel subject)
{
    make_pattern();
    channel = subject;
    transfer(by_write, read_slowly);
    transfer(by_raw_write, read_slowly);
    transfer(by_writev, read_slowly);
}

CASE(whole_writes_to_a_pipe)
{
    test_whole_writes(open_pipe());
}

CASE(whole_writes_to_a_fifo)
{
    test_whole_writes(open_fifo());
}

static void receive_all(void)
{
    CHECK_EQ(recv(channel.reader, received, BULK, MSG_WAITALL), BULK);
}

static void receive_all_in_pieces(void)
{
    struct iovec pieces[3];
    struct msghdr message = {.msg_iov = in_pieces(received, pieces), .msg_iovlen = 3};
    CHECK_EQ(recvmsg(channel.reader, &message, MSG_WAITALL), BULK);
}

static void test_socket(Channel subject)
{
    test_whole_writes(subject);
    transfer(by_send, receive_all);
    transfer(by_sendmsg, receive_all_in_pieces);
}

CASE(whole_transfers_on_a_local_socket)
{
    test_socket(open_socket_pair(SOCK_STREAM));
}

CASE(whole_transfers_on_tcp)
{
    test_socket(open_tcp_pair());
}

static int receive_flags, receive_size;

static void receive_two_bytes(void)
{
    CHECK_EQ(recv(channel.reader, received, receive_size, receive_flags), 2);
}

static pthread_t start_receiving_after_one_byte(int size, int flags)
{
    receive_size = size;
    receive_flags = flags;
    put_byte(channel.writer, 'a');
    pthread_t thread = start_blocked(receive_two_bytes);
    put_byte(channel.writer, 'b');
    return thread;
}

CASE(waitall_ends_at_end_of_file)
{
    channel = open_tcp_pair();
    pthread_t thread = start_receiving_after_one_byte(10, MSG_WAITALL);
    OK(shutdown(channel.writer, SHUT_WR));
    join(thread);
}

CASE(waitall_with_peek)
{
    channel = open_tcp_pair();
    join(start_receiving_after_one_byte(2, MSG_WAITALL | MSG_PEEK));
    CHECK_TEXT((char *)received, "ab");
    CHECK_EQ(get_byte(channel.reader), 'a');
}

CASE(low_water_mark)
{
    channel = open_socket_pair(SOCK_STREAM);
    OK(setsockopt(channel.reader, SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int)));
    join(start_receiving_after_one_byte(10, 0));
}

CASE(datagrams_keep_their_bounds)
{
    channel = open_socket_pair(SOCK_DGRAM);
    receive_size = 10;
    receive_flags = MSG_WAITALL;
    pthread_t thread = start_blocked(receive_two_bytes);
    CHECK_EQ(write(channel.writer, "ab", 2), 2);
    CHECK_EQ(write(channel.writer, "", 0), 0);
    CHECK_EQ(write(channel.writer, "cde", 3), 3);
    join(thread);
    CHECK_EQ(read(channel.reader, received, 10), 0);
    CHECK_EQ(recv(channel.reader, received, 1, MSG_TRUNC), 3);
}

/* The kernel counts socket timeouts in ticks, and some versions fire one tick early. */
#define TIMES_OUT(check) TAKES_AT_LEAST(BRIEF_MS, check)
enum {
    SOCKET_TIMEOUT_MS = BRIEF_MS + 10
};

CASE(receive_timeout)
{
    channel = open_tcp_pair();
    set_timeout(channel.reader, SO_RCVTIMEO, SOCKET_TIMEOUT_MS);
    TIMES_OUT(FAILS_WITH(EAGAIN, read(channel.reader, received, 1)));
    TIMES_OUT(FAILS_WITH(EAGAIN, RAW(SYS_recvfrom, dup(channel.reader), received, 1)));
    put_byte(channel.writer, 'x');
    CHECK_EQ(poll(&(struct pollfd){.fd = channel.reader, .events = POLLIN}, 1, -1), 1);
    TIMES_OUT(CHECK_EQ(recv(channel.reader, received, 2, MSG_WAITALL), 1));
}

CASE(send_timeout)
{
    channel = open_socket_pair(SOCK_STREAM);
    set_timeout(channel.writer, SO_SNDTIMEO, SOCKET_TIMEOUT_MS);
    TIMES_OUT(total = by_write());
    CHECK(total > 0 && total < BULK);
    TIMES_OUT(FAILS_WITH(EAGAIN, by_send()));
}

CASE(timeout_of_a_listener_is_inherited)
{
    int listener = listen_on_loopback();
    set_timeout(listener, SO_RCVTIMEO, SOCKET_TIMEOUT_MS);
    TIMES_OUT(FAILS_WITH(EAGAIN, accept(listener, nullptr, nullptr)));
    connect_to(listener);
    CHECK_EQ(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1), 1);
    int server = OK(accept(listener, nullptr, nullptr));
    TIMES_OUT(FAILS_WITH(EAGAIN, read(server, received, 1)));
}

CASE(calls_that_must_not_block)
{
    Channel pipe = open_pipe(), sockets = open_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
    CHECK_EQ(read(pipe.reader, received, 0), 0);
    FAILS_WITH(EAGAIN, read(sockets.reader, received, 1));
    FAILS_WITH(EAGAIN, recv(open_tcp_pair().reader, received, 1, MSG_DONTWAIT));
    FAILS_WITH(EAGAIN, recv(open_tcp_pair().reader, received, 1, MSG_ERRQUEUE));
    OK(fcntl(pipe.writer, F_SETFL, O_NONBLOCK));
    CHECK_EQ(write(pipe.writer, sent, BULK), fcntl(pipe.writer, F_GETPIPE_SZ));
    FAILS_WITH(EAGAIN, write(pipe.writer, sent, 1));
    int listener = listen_on_loopback();
    OK(fcntl(listener, F_SETFL, O_NONBLOCK));
    FAILS_WITH(EAGAIN, accept(listener, nullptr, nullptr));
}

CASE(errors_are_the_kernels)
{
    Channel pipe = open_pipe(), sockets = open_tcp_pair();
    FAILS_WITH(EBADF, read(-1, received, 1));
    FAILS_WITH(EBADF, write(INT_MAX, sent, 1));
    FAILS_WITH(EBADF, read(pipe.writer, received, 1));
    FAILS_WITH(ENOTSOCK, recv(pipe.reader, received, 1, 0));
    FAILS_WITH(ENOTSOCK, accept(pipe.reader, nullptr, nullptr));
    FAILS_WITH(EINVAL, accept(sockets.reader, nullptr, nullptr));
    FAILS_WITH(EINVAL, RAW(SYS_readv, pipe.reader, received, IOV_MAX + 1));
    FAILS_WITH(ENOTCONN, read(listen_on_loopback(), received, 1));
    FAILS_WITH(EISDIR, read(open(".", O_RDONLY), received, 1));
}

CASE(files_are_read_whole_when_not_cached)
{
    make_pattern();
    channel.writer = OK(open("file", O_CREAT | O_RDWR, 0600));
    CHECK_EQ(by_write(), BULK);
    OK(fdatasync(channel.writer));
    ZERO(posix_fadvise(channel.writer, BULK / 2, 0, POSIX_FADV_DONTNEED));
    CHECK_EQ(read(open("file", O_RDONLY), received, BULK), BULK);
    ZERO(memcmp(sent, received, BULK));
}

enum {
    RECORDS = 200
};

static void write_records(void)
{
    char record[PIPE_BUF - 1];
    memset(record, next_id++, sizeof record);
    for (int i = 0; i < RECORDS; i++)
        CHECK_EQ(write(channel.writer, record, sizeof record), sizeof record);
}

CASE(pipe_buf_writes_are_atomic)
{
    channel = open_pipe();
    FILE *stream = fdopen(channel.reader, "r");
    CHECK(stream);
    Team writers = start_team(THREADS, write_records);
    char record[PIPE_BUF - 1];
    for (int i = 0; i < THREADS * RECORDS; i++) {
        CHECK_EQ(fread(record, sizeof record, 1, stream), 1);
        ZERO(memcmp(record, record + 1, sizeof record - 1));
    }
    join_team(writers);
}

static void take_one_byte(void)
{
    total += get_byte(channel.reader);
}

CASE(one_write_serves_many_readers)
{
    channel = open_pipe();
    Team readers = start_team(4, take_one_byte);
    wait_until_blocked(getpid());
    CHECK_EQ(write(channel.writer, "\1\2\3\4", 4), 4);
    join_team(readers);
    CHECK_EQ(total, 10);
}

static void read_end_of_file(void)
{
    CHECK_EQ(read(channel.reader, &(char){}, 1), 0);
}

CASE(end_of_file_wakes_every_reader)
{
    for (int by_shutdown = 0; by_shutdown < 2; by_shutdown++) {
        channel = by_shutdown ? open_tcp_pair() : open_pipe();
        Team readers = start_team(THREADS, read_end_of_file);
        wait_until_blocked(getpid());
        OK(by_shutdown ? shutdown(channel.reader, SHUT_RD) : close(channel.writer));
        join_team(readers);
    }
}

static void read_reset(void)
{
    FAILS_WITH(ECONNRESET, read(channel.reader, received, 1));
}

CASE(reset_wakes_a_reader)
{
    channel = open_tcp_pair();
    pthread_t reader = start_blocked(read_reset);
    const struct linger abruptly = {.l_onoff = true};
    OK(setsockopt(channel.writer, SOL_SOCKET, SO_LINGER, &abruptly, sizeof abruptly));
    OK(close(channel.writer));
    join(reader);
}

static void read_from_the_writer(void)
{
    CHECK_EQ(get_byte(channel.writer), 'x');
}

CASE(reader_and_writer_wait_on_one_socket)
{
    make_pattern();
    channel = open_socket_pair(SOCK_STREAM);
    pthread_t reader = start_blocked(read_from_the_writer);
    transfer(by_write, read_slowly);
    put_byte(channel.reader, 'x');
    join(reader);
}

static int listener;

static void serve_until_shutdown(void)
{
    for (int fd = accept(listener, nullptr, nullptr); fd >= 0;
         fd = accept(listener, nullptr, nullptr)) {
        CHECK_EQ(fcntl(fd, F_GETFL) & O_NONBLOCK, 0);
        put_byte(fd, get_byte(fd));
        OK(close(fd));
    }
    CHECK_EQ(errno, EINVAL);
}

static void be_a_client(void)
{
    for (char i = 0; i < 20; i++) {
        int fd = connect_to(listener);
        put_byte(fd, i);
        CHECK_EQ(get_byte(fd), i);
        OK(close(fd));
    }
}

CASE(many_threads_accept_on_one_listener)
{
    listener = listen_on_loopback();
    Team servers = start_team(THREADS, serve_until_shutdown);
    run_team(THREADS, be_a_client);
    OK(shutdown(listener, SHUT_RD));
    join_team(servers);
}

CASE(connect_waits_for_room_in_the_backlog)
{
    const struct sockaddr address = {.sa_family = AF_UNIX, .sa_data = "socket"};
    listener = OK(socket(AF_UNIX, SOCK_STREAM, 0));
    OK(bind(listener, &address, sizeof address));
    OK(listen(listener, 0));
    Team clients = start_team(4, be_a_client);
    wait_until_blocked(getpid());
    start(serve_until_shutdown);
    join_team(clients);
}
