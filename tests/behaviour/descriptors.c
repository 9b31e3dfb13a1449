/* A blocked call owns the open file and not its number, and the runtime's descriptors stay hidden.
 */
#include "harness/harness.h"

#include <glob.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

static Channel channel, reply;
static int listener;

static void read_old_data(void)
{
    CHECK_EQ(get_byte(channel.reader), 'o');
}

static void by_close(int fd)
{
    OK(close(fd));
}

static void by_raw_close(int fd)
{
    OK(RAW(SYS_close, fd));
}

static void by_close_range(int fd)
{
    OK(close_range(fd, fd, 0));
}

static void by_fclose(int fd)
{
    FILE *stream = fdopen(fd, "r");
    CHECK(stream);
    ZERO(fclose(stream));
}

static void by_dup2_alone(int)
{
}

static void test_reuse(void (*free_number)(int fd))
{
    channel = open_socket_pair(SOCK_STREAM);
    pthread_t reader = start_blocked(read_old_data);
    free_number(channel.reader);
    Channel fresh = open_socket_pair(SOCK_STREAM);
    if (free_number == by_dup2_alone)
        fresh.reader = OK(dup2(fresh.reader, channel.reader));
    CHECK_EQ(fresh.reader, channel.reader);

    put_byte(fresh.writer, 'n');
    wait_until_blocked(getpid());
    CHECK_EQ(pthread_tryjoin_np(reader, nullptr), EBUSY);
    put_byte(channel.writer, 'o');
    join(reader);
    CHECK_EQ(get_byte(fresh.reader), 'n');
    /* The call held the last reference to the old socket. */
    CHECK_EQ(read(channel.writer, &(char){}, 1), 0);
}

CASE(number_reused_under_a_blocked_read)
{
    void (*const ways[])(int) = {by_close, by_raw_close, by_close_range, by_fclose, by_dup2_alone};
    for (int i = 0; i < LENGTH(ways); i++)
        test_reuse(ways[i]);
}

static char bulk[1 << 20];

static void write_bulk(void)
{
    CHECK_EQ(write(channel.writer, bulk, sizeof bulk), sizeof bulk);
}

CASE(number_reused_under_a_blocked_write)
{
    channel = open_pipe();
    Channel fresh = open_pipe();
    pthread_t writer = start_blocked(write_bulk);
    OK(dup2(fresh.writer, channel.writer));
    drain(channel.reader, sizeof bulk);
    join(writer);
    CHECK_EQ(read(channel.reader, bulk, 1), 0);
    CHECK_EQ(poll(&(struct pollfd){.fd = fresh.reader, .events = POLLIN}, 1, 0), 0);
}

static void accept_old_client(void)
{
    CHECK_EQ(get_byte(OK(accept(listener, nullptr, nullptr))), 'o');
}

CASE(number_reused_under_a_blocked_accept)
{
    listener = listen_on_loopback();
    int old = OK(dup(listener));
    pthread_t acceptor = start_blocked(accept_old_client);
    OK(dup2(listen_on_loopback(), listener));
    put_byte(connect_to(listener), 'n');
    wait_until_blocked(getpid());
    put_byte(connect_to(old), 'o');
    join(acceptor);
}

static int epoll;

static void wait_for_old_event(void)
{
    struct epoll_event event;
    CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
    CHECK_EQ(event.data.fd, channel.reader);
}

CASE(number_reused_under_a_blocked_epoll_wait)
{
    channel = open_pipe();
    epoll = epoll_on(channel.reader, EPOLLIN);
    pthread_t waiter = start_blocked(wait_for_old_event);
    OK(dup2(epoll_on(channel.writer, EPOLLOUT), epoll));
    wait_until_blocked(getpid());
    put_byte(channel.writer, 'o');
    join(waiter);
}

static void check_read_blocks_and_wakes(void)
{
    pthread_t reader = start_blocked(read_old_data);
    put_byte(channel.writer, 'o');
    join(reader);
}

CASE(one_number_for_many_kinds_of_file)
{
    for (int round = 0; round < 9; round++) {
        Channel fresh = round % 3 == 0   ? open_pipe()
                        : round % 3 == 1 ? open_socket_pair(SOCK_DGRAM)
                                         : open_tcp_pair();
        /* The earlier files stay open, and with them any registration in an epoll instance. */
        channel = (Channel){OK(dup2(fresh.reader, 100)), fresh.writer};
        check_read_blocks_and_wakes();
    }
    int file = OK(open("file", O_CREAT | O_RDWR, 0600));
    CHECK_EQ(pwrite(file, "o", 1, 0), 1);
    OK(dup2(file, channel.reader));
    in_thread(read_old_data);
}

static void echo(void)
{
    for (int i = 0; i < 100; i++)
        put_byte(reply.writer, get_byte(channel.reader));
}

static void check_waiting_works(void)
{
    channel = open_pipe();
    reply = open_pipe();
    pthread_t thread = start_blocked(echo);
    for (char i = 0; i < 100; i++) {
        put_byte(channel.writer, i);
        CHECK_EQ(get_byte(reply.reader), i);
    }
    join(thread);
    sem_t empty;
    OK(sem_init(&empty, 0, 0));
    struct timespec limit = deadline(CLOCK_REALTIME, BRIEF_MS);
    FAILS_WITH(ETIMEDOUT, sem_timedwait(&empty, &limit));
}

static int descriptor_limit(void)
{
    enum {
        MOST_WORTH_WALKING = 1 << 16
    };
    long limit = sysconf(_SC_OPEN_MAX);
    return limit < MOST_WORTH_WALKING ? (int)limit : MOST_WORTH_WALKING;
}

static void check_numbers_start_at_3(void)
{
    check_waiting_works();
    CHECK_EQ(channel.reader, 3);
    CHECK_EQ(dup(0), 7);
}

COLD_CASE(all_closed_by_close_range)
{
    for (int round = 0; round < 2; round++) {
        OK(close_range(3, ~0U, 0));
        check_numbers_start_at_3();
    }
}

CASE(all_closed_one_by_one)
{
    check_waiting_works();
    for (int fd = 3, limit = descriptor_limit(); fd < limit; fd++)
        close(fd);
    check_numbers_start_at_3();
}

CASE(dup2_onto_every_number)
{
    check_waiting_works();
    pthread_t reader = start_blocked(read_old_data);
    for (int fd = 100, limit = descriptor_limit(); fd < limit; fd++) {
        CHECK_EQ(dup2(STDIN_FILENO, fd), fd);
        OK(close(fd));
    }
    put_byte(channel.writer, 'o');
    join(reader);
    check_waiting_works();
}

CASE(waiting_works_with_no_number_free)
{
    channel = open_pipe();
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
    while (dup(STDIN_FILENO) >= 0)
        continue;
    CHECK_EQ(errno, EMFILE);
    pthread_t reader = start(read_old_data);
    nap(BRIEF_MS);
    put_byte(channel.writer, 'o');
    join(reader);
}

CASE(exec_inherits_only_the_programs_descriptors)
{
    if (was_restarted()) {
        for (int fd = 3, limit = descriptor_limit(); fd < limit; fd++)
            CHECK_EQ(fcntl(fd, F_GETFD) != -1, fd < 7);
        return;
    }
    OK(close_range(3, ~0U, 0));
    check_waiting_works();
    restart_case_without_library();
}

enum {
    SHARED_READER = 100,
    SHARED_WRITER
};

static void read_as_preloaded_child(void)
{
    check_new_threads_are_gs();
    for (int i = 0; i < 10; i++)
        in_thread(read_old_data);
}

CASE(plain_parent_never_sees_o_nonblock)
{
    static const char *const child_variable = "BEHAVIOUR_CHILD";
    char number[16];
    if (!was_restarted()) {
        Channel pipe = open_pipe();
        channel.reader = OK(dup2(pipe.reader, SHARED_READER));
        OK(dup2(pipe.writer, SHARED_WRITER));
        snprintf(number, sizeof number, "%d", start_child(read_as_preloaded_child));
        OK(setenv(child_variable, number, true));
        restart_case_without_library();
    }
    const char *text = getenv(child_variable);
    CHECK(text);
    pid_t child = (pid_t)strtol(text, nullptr, 10);
    for (int i = 0; i < 10; i++) {
        wait_until_blocked(child);
        CHECK_EQ(fcntl(SHARED_READER, F_GETFL) & O_NONBLOCK, 0);
        put_byte(SHARED_WRITER, 'o');
    }
    join_child(child);
}

static void flip_o_nonblock(void)
{
    OK(fcntl(channel.reader, F_SETFL, fcntl(channel.reader, F_GETFL) ^ O_NONBLOCK));
}

CASE(o_nonblock_changed_by_another_process)
{
    channel = open_socket_pair(SOCK_STREAM);
    check_read_blocks_and_wakes();
    in_child(flip_o_nonblock);
    FAILS_WITH(EAGAIN, read(channel.reader, &(char){}, 1));
    in_child(flip_o_nonblock);
    check_read_blocks_and_wakes();
}

static void set_short_timeout(void)
{
    set_timeout(channel.reader, SO_RCVTIMEO, BRIEF_MS);
}

CASE(timeout_changed_by_another_process)
{
    channel = open_socket_pair(SOCK_STREAM);
    check_read_blocks_and_wakes();
    in_child(set_short_timeout);
    FAILS_WITH(EAGAIN, read(channel.reader, &(char){}, 1));
}

static size_t count_listed_descriptors(void)
{
    glob_t found;
    ZERO(glob("/proc/self/fd/*", 0, nullptr, &found));
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

CASE(a_thread_adds_none_to_the_list_in_proc)
{
    size_t before = count_listed_descriptors();
    check_new_threads_are_gs();
    CHECK_EQ(count_listed_descriptors(), before);
}

static int fault_queue;
static char *lazy_page;

static void supply_the_page(void)
{
    static const char content[PAGE] = "x";
    struct uffd_msg fault;
    CHECK_EQ(read(fault_queue, &fault, sizeof fault), sizeof fault);
    struct uffdio_copy copy = {.dst = (uintptr_t)lazy_page, .src = (uintptr_t)content, .len = PAGE};
    OK(ioctl(fault_queue, UFFDIO_COPY, &copy));
}

static void write_a_page_that_a_thread_supplies(void)
{
    if ((fault_queue = (int)syscall(SYS_userfaultfd, 0)) < 0)
        skip("no userfaultfd");
    lazy_page = private_memory(PAGE);
    struct uffdio_register watch = {{(uintptr_t)lazy_page, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    OK(ioctl(fault_queue, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
    OK(ioctl(fault_queue, UFFDIO_REGISTER, &watch));
    pthread_t supplier = start_blocked(supply_the_page);
    Channel sockets = open_socket_pair(SOCK_STREAM);
    CHECK_EQ(write(sockets.writer, lazy_page, 1), 1);
    CHECK_EQ(get_byte(sockets.reader), 'x');
    join(supplier);
}

CASE(write_waits_for_a_page_fault_that_a_thread_serves)
{
    write_a_page_that_a_thread_supplies();
}

COLD_CASE(also_if_that_was_set_up_before_the_first_thread)
{
    write_a_page_that_a_thread_supplies();
}
