/* Calls for which the runtime waits by polling or by trying: none may wait where the kernel would
 * answer at once, or answer where it would wait. */
#include "harness/harness.h"

#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    CROWD = 24
};

static Channel source, sink;
static char byte;

/* ---- Named pipes ---- */

CASE(a_fifo_that_has_had_no_writer_ends_at_once)
{
    OK(mkfifo("fifo", 0600));
    OK(open("fifo", O_RDONLY | O_NONBLOCK)); /* keeps what an earlier writer leaves */
    int writer = OK(open("fifo", O_WRONLY));
    put_byte(writer, 'x');
    OK(close(writer));
    int reader = OK(open("fifo", O_RDONLY | O_NONBLOCK));
    OK(fcntl(reader, F_SETFL, 0));
    CHECK_EQ(get_byte(reader), 'x');
    for (int i = 0; i < 3; i++)
        ZERO(read(reader, &byte, 1));
    ZERO(splice(reader, nullptr, open_pipe().writer, nullptr, 1, 0));
}

static void read_x(void)
{
    CHECK_EQ(get_byte(source.reader), 'x');
}

static void read_end(void)
{
    ZERO(read(source.reader, &byte, 1));
}

static void check_readers_park(void)
{
    Team readers = start_team(CROWD, read_x);
    check_threads_are_parked();
    for (int i = 0; i < CROWD; i++)
        put_byte(source.writer, 'x');
    join_team(readers);
}

CASE(a_fifo_that_is_open_both_ways)
{
    source = open_two_way_fifo();
    check_readers_park();
}

CASE(a_fifo_that_has_been_waited_for)
{
    source = open_fifo();
    pthread_t first = start_blocked(read_x);
    put_byte(source.writer, 'x');
    join(first);
    check_readers_park();

    FAILS_WITH(EBADF, read(source.writer, &byte, 1));
    ZERO(read(source.reader, &byte, 0));
    OK(fcntl(source.reader, F_SETFL, O_NONBLOCK));
    FAILS_WITH(EAGAIN, read(source.reader, &byte, 1));
    OK(fcntl(source.reader, F_SETFL, 0));
    pthread_t reader = start_blocked(read_end);
    OK(close(source.writer));
    join(reader);
    read_end();
}

/* ---- splice ---- */

static long splice_some(int input, int output)
{
    return splice(input, nullptr, output, nullptr, PAGE, 0);
}

static void test_splice_failures(Channel input)
{
    sink = open_pipe();
    FAILS_WITH(EBADF, splice_some(input.reader, sink.reader));
    FAILS_WITH(EBADF, splice_some(input.reader, -1));
    FAILS_WITH(ESPIPE, splice(input.reader, nullptr, sink.writer, &(loff_t){}, 1, 0));
    FAILS_WITH(EINVAL, splice(input.reader, nullptr, sink.writer, nullptr, 1, 1 << 20));
    ZERO(splice(input.reader, nullptr, sink.writer, nullptr, 0, 0));
    OK(fcntl(input.reader, F_SETFL, O_NONBLOCK));
    FAILS_WITH(EAGAIN, splice_some(input.reader, sink.writer));
    OK(fcntl(input.reader, F_SETFL, 0));
}

CASE(a_splice_from_a_pipe_fails_at_once)
{
    test_splice_failures(source = open_pipe());
    FAILS_WITH(EINVAL, splice_some(source.reader, source.writer));
    FAILS_WITH(EBADF, splice_some(source.writer, sink.writer));
    OK(fcntl(sink.writer, F_SETFL, O_NONBLOCK));
    FAILS_WITH(EAGAIN, splice_some(source.reader, sink.writer));
}

CASE(a_splice_from_a_socket_fails_at_once)
{
    test_splice_failures(source = open_tcp_pair());
    FAILS_WITH(ENOTCONN, splice_some(listen_on_loopback(), sink.writer));
    FAILS_WITH(EINVAL, splice_some(source.reader, source.writer));
    set_timeout(source.reader, SO_RCVTIMEO, BRIEF_MS);
    TAKES_AT_LEAST(BRIEF_MS / 2, FAILS_WITH(EAGAIN, splice_some(source.reader, sink.writer)));
    count_signal(SIGPIPE, 0);
    OK(close(sink.reader));
    FAILS_WITH(EPIPE, splice_some(source.reader, sink.writer));
    CHECK_EQ(times_caught(SIGPIPE), 1);
}

static void splice_a_byte(void)
{
    CHECK_EQ(splice_some(source.reader, sink.writer), 1);
}

CASE(a_splice_keeps_both_files)
{
    source = open_pipe();
    sink = open_pipe();
    pthread_t splicer = start_blocked(splice_a_byte);
    Channel other = open_pipe();
    OK(dup2(other.reader, source.reader));
    OK(dup2(other.writer, sink.writer));
    put_byte(source.writer, 'x');
    join(splicer);
    CHECK_EQ(get_byte(sink.reader), 'x');
    ZERO(read(sink.reader, &byte, 1));
}

CASE(a_splice_waits_for_room_too)
{
    source = open_pipe();
    sink = open_pipe();
    pthread_t splicer = start_blocked(splice_a_byte);
    long backlog = fill(sink.writer);
    put_byte(source.writer, 'x');
    wait_until_blocked(getpid());
    drain(sink.reader, backlog);
    join(splicer);
    CHECK_EQ(get_byte(sink.reader), 'x');
}

/* ---- recvmmsg ---- */

static int receive_up_to_three(int flags)
{
    struct iovec vector = {&byte, 1};
    struct mmsghdr messages[3];
    for (int i = 0; i < LENGTH(messages); i++)
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &vector, .msg_iovlen = 1}};
    return recvmmsg(source.reader, messages, LENGTH(messages), flags, nullptr);
}

static void receive_all_three(void)
{
    CHECK_EQ(receive_up_to_three(0), 3);
}

CASE(recvmmsg_waits_for_one_message_or_for_all)
{
    source = open_socket_pair(SOCK_DGRAM);
    FAILS_WITH(EAGAIN, receive_up_to_three(MSG_WAITFORONE | MSG_DONTWAIT));
    put_byte(source.writer, 'a');
    put_byte(source.writer, 'b');
    CHECK_EQ(receive_up_to_three(MSG_WAITFORONE), 2);
    pthread_t receiver = start(receive_all_three);
    for (int i = 0; i < 3; i++) {
        wait_until_blocked(getpid());
        put_byte(source.writer, 'c');
    }
    join(receiver);
    set_timeout(source.reader, SO_RCVTIMEO, BRIEF_MS);
    TAKES_AT_LEAST(BRIEF_MS / 2, FAILS_WITH(EAGAIN, receive_up_to_three(MSG_WAITFORONE)));
}

/* ---- accept ---- */

CASE(a_connection_has_the_timeout_that_its_listener_had)
{
    int listener = listen_on_loopback();
    set_timeout(listener, SO_RCVTIMEO, BRIEF_MS);
    connect_to(listener);
    set_timeout(listener, SO_RCVTIMEO, 0);
    FAILS_WITH(EAGAIN, read(OK(accept(listener, nullptr, nullptr)), &byte, 1));
}

/* ---- File locks ---- */

enum {
    LOCKERS = 16,
    LOCKINGS = 200
};

static long counter;

static int open_lock(void)
{
    return OK(open("lock", O_CREAT | O_RDWR, 0600));
}

static void count_under_flock(void)
{
    int fd = open_lock();
    for (int i = 0; i < LOCKINGS; i++) {
        OK(flock(fd, LOCK_EX));
        increment_slowly(&counter);
        OK(flock(fd, LOCK_UN));
    }
}

static void count_under_range_lock(void)
{
    int fd = open_lock();
    for (int i = 0; i < LOCKINGS; i++) {
        OK(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}));
        increment_slowly(&counter);
        OK(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_UNLCK}));
    }
}

CASE(file_locks_exclude)
{
    run_team(LOCKERS, count_under_flock);
    run_team(LOCKERS, count_under_range_lock);
    CHECK_EQ(counter, 2 * LOCKERS * LOCKINGS);
}

static atomic_bool is_about_to_lock;

static void lock_until_interrupted(void)
{
    int fd = open_lock();
    is_about_to_lock = true;
    FAILS_WITH(EINTR, flock(fd, LOCK_EX));
}

/* Beside spinners each turn takes milliseconds, so the signal comes between two tries. */
CASE(a_signal_ends_the_wait_for_a_file_lock_among_busy_threads)
{
    count_signal(SIGUSR1, 0);
    OK(flock(open_lock(), LOCK_EX));
    Team spinners = start_spinners(4);
    pthread_t locker = start(lock_until_interrupted);
    AWAIT(is_about_to_lock);
    nap(BRIEF_MS);
    ZERO(pthread_kill(locker, SIGUSR1));
    stop_spinners(spinners);
    join(locker);
}
