/* Descriptors that the program's own io_uring closes or writes to. */
#include "harness/harness.h"

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/socket.h>

static struct io_uring_params params;
static int ring;
static char *queues;
static struct io_uring_sqe *entries;
static Channel channel;

static void open_ring(void)
{
    ring = (int)syscall(SYS_io_uring_setup, 4, &params);
    if (ring < 0)
        skip("no io_uring");
    queues = (void *)OK(
        mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING));
    entries =
        (void *)OK(mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES));
}

static int carry_out(struct io_uring_sqe entry)
{
    atomic_uint *tail = (void *)(queues + params.sq_off.tail),
                *head = (void *)(queues + params.cq_off.head);
    unsigned index = (*tail + 1) % params.sq_entries;
    entries[index] = entry;
    ((unsigned *)(queues + params.sq_off.array))[*tail % params.sq_entries] = index;
    ++*tail;
    CHECK_EQ(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, nullptr, 0), 1);
    return ((struct io_uring_cqe *)(queues + params.cq_off.cqes))[(*head)++ % params.cq_entries]
        .res;
}

static void read_x(void)
{
    CHECK_EQ(get_byte(channel.reader), 'x');
}

static void close_under_a_reader(void)
{
    Channel old = channel = open_socket_pair(SOCK_STREAM), other = open_pipe();
    pthread_t first = start_blocked(read_x);
    ZERO(carry_out((struct io_uring_sqe){.opcode = IORING_OP_CLOSE, .fd = old.reader}));
    CHECK_EQ(fcntl(other.reader, F_DUPFD, old.reader), old.reader);
    pthread_t second = start_blocked(read_x);
    put_byte(other.writer, 'x');
    join(second);
    put_byte(old.writer, 'x');
    join(first);
}

CASE(number_closed_by_a_ring_is_used_again)
{
    open_ring();
    close_under_a_reader();
}

COLD_CASE(ring_from_before_the_first_thread)
{
    open_ring();
    close_under_a_reader();
}

CASE(threads_still_park_beside_a_ring_that_closes_nothing)
{
    enum {
        READERS = 50
    };
    open_ring();
    channel = open_pipe();
    for (unsigned i = 0; i < 3 * params.sq_entries; i++)
        ZERO(carry_out((struct io_uring_sqe){.opcode = IORING_OP_NOP}));
    Team readers = start_team(READERS, read_x);
    check_threads_are_parked();
    for (int i = 0; i < READERS; i++)
        put_byte(channel.writer, 'x');
    join_team(readers);
}

static void read_digits(void)
{
    for (int i = 0; i < 10; i++)
        CHECK_EQ(get_byte(channel.reader), '0' + i);
}

CASE(write_by_a_ring_is_not_overtaken)
{
    open_ring();
    channel = open_pipe();
    pthread_t reader = start_blocked(read_digits);
    for (const char *digit = "0123456789"; *digit; digit++) {
        if (*digit == '5')
            CHECK_EQ(carry_out((struct io_uring_sqe){.opcode = IORING_OP_WRITE,
                                                     .fd = channel.writer,
                                                     .addr = (uintptr_t)digit,
                                                     .len = 1}),
                     1);
        else
            put_byte(channel.writer, *digit);
        if (*digit < '5')
            wait_until_blocked(getpid());
    }
    join(reader);
}
