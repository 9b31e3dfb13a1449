/* Pipes and socket pairs with both ends in one process, on which the runtime passes bytes from a
 * writer straight to a waiting reader. */
#include "harness/harness.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
    WARM_UP = 8,
    MESSAGES = 2000,
    WRITERS = 4,
    LARGE = 1 << 20
};

static Channel line;
static bool is_socket;
static Body *reading;

static void warm_up_and_read(void)
{
    for (int i = 0; i < WARM_UP; i++)
        CHECK_EQ(get_byte(line.reader), i);
    reading();
}

/* Returns once the reader waits in `body`, with the line in steady use. */
static pthread_t start_reader(Body *body)
{
    reading = body;
    pthread_t reader = start_blocked(warm_up_and_read);
    for (int i = 0; i < WARM_UP; i++) {
        put_byte(line.writer, (char)i);
        nap(1);
    }
    wait_until_blocked(getpid());
    return reader;
}

/* The first two are made before the first thread. */
static void on_each_line(Body *test)
{
    Channel early[] = {open_pipe(), open_socket_pair(SOCK_STREAM)};
    in_thread(do_nothing);
    for (int i = 0; i < 2 * LENGTH(early); i++) {
        is_socket = i % 2;
        now_checking(is_socket ? "sockets" : "pipe");
        line = i < LENGTH(early) ? early[i]
               : is_socket       ? open_socket_pair(SOCK_STREAM)
                                 : open_pipe();
        test();
    }
}

#define LINE_CASE(name)     \
    static void name(void); \
    COLD_CASE(name)         \
    {                       \
        on_each_line(name); \
    }                       \
    static void name(void)

static void read_a_then_b(void)
{
    CHECK_EQ(get_byte(line.reader), 'a');
    CHECK_EQ(get_byte(line.reader), 'b');
}

static long writes_made(void)
{
    char text[512];
    if (!read_text("/proc/self/io", text, sizeof text))
        skip("no /proc/self/io");
    return status_field(text, "syscw", 10);
}

CASE(the_kernel_is_left_out)
{
    line = open_pipe();
    pthread_t reader = start_reader(read_a_then_b);
    long before = writes_made();
    put_byte(line.writer, 'a');
    CHECK_EQ(writes_made() - before, !preloaded_procs());
    put_byte(line.writer, 'b');
    join(reader);
}

/* ---- What went through the kernel comes first ---- */

static void put_a(void)
{
    put_byte(line.writer, 'a');
}

static void by_vector(void)
{
    CHECK_EQ(writev(line.writer, &(struct iovec){"a", 1}, 1), 1);
}

static void by_pwritev2(void)
{
    CHECK_EQ(pwritev2(line.writer, &(struct iovec){"a", 1}, 1, -1, 0), 1);
}

static void by_duplicate(void)
{
    put_byte(OK(dup(line.writer)), 'a');
}

static void by_splice(void)
{

    Channel source = open_pipe();
    put_byte(source.writer, 'a');
    CHECK_EQ(splice(source.reader, nullptr, line.writer, nullptr, 1, 0), 1);
}

static void by_sendfile(void)
{
    int file = OK(memfd_create("a", 0));
    put_byte(file, 'a');
    CHECK_EQ(sendfile(line.writer, file, &(off_t){}, 1), 1);
}

static void by_opening_again(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", line.writer);
    put_byte(is_socket ? line.writer : OK(open(path, O_WRONLY)), 'a');
}

static void by_child(void)
{
    in_child(put_a);
}

CASE(no_write_overtakes_another)
{
    Body *ways[] = {put_a,     by_vector,   by_pwritev2,      by_duplicate,
                    by_splice, by_sendfile, by_opening_again, by_child};
    for (int i = 0; i < 2 * LENGTH(ways); i++) {
        line = (is_socket = i % 2) ? open_socket_pair(SOCK_STREAM) : open_pipe();
        pthread_t reader = start_reader(read_a_then_b);
        ways[i / 2]();
        put_byte(line.writer, 'b');
        join(reader);
    }
}

/* ---- Streams ---- */

static atomic_int writers_started;

static void write_messages(void)
{
    int message[25];
    for (int writer = writers_started++ % WRITERS, i = 0; i < MESSAGES; i++) {
        for (int word = 0; word < LENGTH(message); word++)
            message[word] = i * WRITERS + writer;
        CHECK_EQ(i % 50 ? write(line.writer, message, sizeof message)
                        : writev(line.writer, &(struct iovec){message, sizeof message}, 1),
                 sizeof message);
    }
}

static void read_messages(void)
{
    int message[25], next[WRITERS] = {};
    for (int i = 0; i < WRITERS * MESSAGES; i++) {
        /* Now and then with too little room. */
        for (size_t done = 0, size = sizeof message; done < size;)
            done +=
                OK(read(line.reader, (char *)message + done, MIN(size - done, i % 7 ? 100U : 60U)));
        CHECK_EQ(message[LENGTH(message) - 1], message[0]);
        CHECK_EQ(message[0] / WRITERS, next[message[0] % WRITERS]++);
    }
}

LINE_CASE(messages_stay_whole_and_in_order)
{
    pthread_t reader = start_reader(read_messages);
    run_team(WRITERS, write_messages);
    join(reader);
}

static void read_large_and_replace_the_writer(void)
{
    unsigned char piece[5000];
    Channel other = open_pipe();
    long total = 0;
    for (long got; (got = OK(read(line.reader, piece, sizeof piece)));) {
        if (!total)
            OK(dup2(other.writer, line.writer));
        for (long i = 0; i < got; i++)
            CHECK_EQ(piece[i], total++ % 251);
    }
    CHECK_EQ(total, LARGE);
}

LINE_CASE(large_write_outlives_its_descriptor)
{
    static unsigned char data[LARGE];
    for (int i = 0; i < LARGE; i++)
        data[i] = i % 251;
    pthread_t reader = start_reader(read_large_and_replace_the_writer);
    CHECK_EQ(write(line.writer, data, LARGE), LARGE);
    join(reader);
}

static void read_packets(void)
{
    char packet[8];
    CHECK_EQ(read(line.reader, packet, 2), 2);
    CHECK_EQ(read(line.reader, packet, sizeof packet), 1);
}

CASE(packets_keep_their_bounds)
{
    line = open_pipe();
    pthread_t reader = start_reader(read_packets);
    OK(fcntl(line.writer, F_SETFL, O_DIRECT));
    CHECK_EQ(write(line.writer, "long", 4), 4);
    put_a();
    join(reader);
}

/* ---- Errors and ends ---- */

static void read_the_end(void)
{
    CHECK_EQ(read(line.reader, &(char){}, 1), 0);
}

LINE_CASE(close_ends_the_stream)
{
    pthread_t reader = start_reader(read_the_end);
    OK(close(line.writer));
    join(reader);
}

CASE(shutdown_of_either_end_breaks_it)
{
    for (int how = SHUT_RD; how <= SHUT_WR; how++) {
        line = open_socket_pair(SOCK_STREAM);
        pthread_t reader = start_reader(read_the_end);
        OK(shutdown(how == SHUT_RD ? line.reader : line.writer, how));
        FAILS_WITH(EPIPE, send(line.writer, "a", 1, MSG_NOSIGNAL));
        join(reader);
    }
}

static void read_into_nowhere(void)
{
    FAILS_WITH(EFAULT, RAW(SYS_read, line.reader, PAGE, 1));
    read_a_then_b();
}

LINE_CASE(each_side_gets_its_own_fault)
{
    pthread_t reader = start_reader(read_into_nowhere);
    put_a();
    wait_until_blocked(getpid());
    FAILS_WITH(EFAULT, RAW(SYS_write, line.writer, PAGE, 1));
    put_byte(line.writer, 'b');
    join(reader);
}

static void read_without_blocking(void)
{
    CHECK_EQ(get_byte(line.reader), 'a');
    OK(fcntl(OK(dup(line.reader)), F_SETFL, O_NONBLOCK));
    FAILS_WITH(EAGAIN, read(line.reader, &(char){}, 1));
}

LINE_CASE(o_nonblock_takes_effect)
{
    pthread_t reader = start_reader(read_without_blocking);
    put_a();
    join(reader);
}

static void read_until_interrupted(void)
{
    FAILS_WITH(EINTR, read(line.reader, &(char){}, 1));
}

LINE_CASE(interrupted_reader_takes_nothing_later)
{
    count_signal(SIGUSR1, 0);
    pthread_t reader = start_reader(read_until_interrupted);
    ZERO(pthread_kill(reader, SIGUSR1));
    join(reader);
    put_a();
    CHECK_EQ(get_byte(line.reader), 'a');
}

COLD_CASE(ends_swapped_before_the_first_thread)
{
    Channel made = open_pipe();
    line = (Channel){OK(dup(made.reader)), made.reader};
    OK(dup2(made.writer, made.reader));
    OK(dup2(line.reader, made.writer));
    line.reader = made.writer;
    pthread_t reader = start_reader(read_a_then_b);
    FAILS_WITH(EBADF, write(line.reader, "x", 1));
    put_a();
    put_byte(line.writer, 'b');
    join(reader);
}

static char *guarded;
static int key;

static void read_into_guarded_page(void)
{
    OK(pkey_set(key, PKEY_DISABLE_WRITE));
    FAILS_WITH(EFAULT, read(line.reader, guarded, 1));
}

CASE(a_waiting_reader_is_bound_by_its_own_protection_keys)
{
    key = guard_with_new_key(guarded = private_memory(PAGE));
    line = open_pipe();
    pthread_t reader = start_blocked(read_into_guarded_page);
    put_byte(line.writer, '!');
    join(reader);
    CHECK_EQ(*guarded, 0);
}
