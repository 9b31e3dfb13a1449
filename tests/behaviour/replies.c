/* Busy threads that answer requests on sockets. The runtime has one of them make the writes of
 * several, which must not show. */
#include "harness/harness.h"

#include <sys/mman.h>
#include <sys/socket.h>

enum {
    SERVERS = 24,
    ROUNDS = 40,
    THINKING_NS = 10000
};

static pthread_barrier_t all_asked;
static atomic_int next_index;

static void think(void)
{
    for (long until = now_ns() + THINKING_NS; now_ns() < until;)
        continue;
}

/* Leaves the caller about to reply on `reader`, with the other servers waiting for their turns. */
static void take_request(Channel connection)
{
    put_byte(connection.writer, '?');
    pthread_barrier_wait(&all_asked);
    CHECK_EQ(get_byte(connection.reader), '?');
    think();
}

static void run_servers(Body *server)
{
    ZERO(pthread_barrier_init(&all_asked, nullptr, SERVERS));
    run_team(SERVERS, server);
}

static void reply_and_look(void)
{
    int index = next_index++;
    Channel connection = open_tcp_pair();
    for (int round = 0; round < ROUNDS; round++) {
        int sent[2] = {index, round}, received[2];
        take_request(connection);
        CHECK_EQ(write(connection.reader, sent, sizeof sent), sizeof sent);
        sent[0] = sent[1] = -1;
        CHECK_EQ(recv(connection.writer, received, sizeof received, MSG_WAITALL), sizeof received);
        CHECK(received[0] == index && received[1] == round);
    }
}

CASE(each_goes_out_whole_on_its_own_socket)
{
    run_servers(reply_and_look);
}

static Channel connections[SERVERS / 2];

/* Requests come in on either CPU, so the runtime also moves these threads between its Ps. */
static void serve_or_ask(void)
{
    int index = next_index++;
    Channel connection = connections[index / 2];
    int fd = index % 2 ? connection.reader : connection.writer;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        if (index % 2)
            CHECK_EQ(get_byte(fd), (char)round);
        think();
        put_byte(fd, (char)round);
        if (index % 2 == 0)
            CHECK_EQ(get_byte(fd), (char)round);
    }
}

CASE(conversations_stay_in_step)
{
    for (int i = 0; i < SERVERS / 2; i++)
        connections[i] = open_tcp_pair();
    run_team(SERVERS, serve_or_ask);
}

static thread_local volatile sig_atomic_t own_broken_pipes;

static void count_broken_pipe(int, siginfo_t *, void *)
{
    own_broken_pipes++;
}

static void reply_or_break(void)
{
    bool is_broken = next_index++ % 2;
    Channel connection = open_tcp_pair();
    if (is_broken)
        OK(shutdown(connection.reader, SHUT_WR));
    for (int round = 1; round <= ROUNDS; round++) {
        take_request(connection);
        if (is_broken)
            FAILS_WITH(EPIPE, write(connection.reader, "!", 1));
        else
            put_byte(connection.reader, '!');
        CHECK_EQ(own_broken_pipes, is_broken ? round : 0);
    }
}

CASE(sigpipe_goes_to_the_writer)
{
    handle(SIGPIPE, count_broken_pipe, 0);
    run_servers(reply_or_break);
}

static void reply_to_full_socket(void)
{
    Channel connection = open_tcp_pair();
    OK(setsockopt(connection.reader, SOL_SOCKET, SO_SNDBUF, &(int){PAGE}, sizeof(int)));
    OK(setsockopt(connection.writer, SOL_SOCKET, SO_RCVBUF, &(int){PAGE}, sizeof(int)));
    static const char block[PAGE];
    long sent = 0;
    for (int round = 0; round < ROUNDS; round++) {
        take_request(connection);
        long result = send(connection.reader, block, sizeof block, MSG_DONTWAIT);
        CHECK(result > 0 || errno == EAGAIN);
        sent += result > 0 ? result : 0;
    }
    CHECK(sent < ROUNDS * PAGE);
    OK(shutdown(connection.reader, SHUT_WR));
    drain(connection.writer, sent);
    CHECK_EQ(read(connection.writer, &sent, 1), 0);
}

CASE(a_full_socket_takes_what_the_call_says)
{
    run_servers(reply_to_full_socket);
}

static int key;
static char *guarded;

static void reply_from_guarded_page(void)
{
    bool may_read = next_index++ % 2;
    Channel connection = open_tcp_pair();
    OK(pkey_set(key, may_read ? 0 : PKEY_DISABLE_ACCESS));
    for (int round = 0; round < ROUNDS; round++) {
        take_request(connection);
        if (may_read)
            CHECK_EQ(write(connection.reader, guarded, 1), 1);
        else
            FAILS_WITH(EFAULT, write(connection.reader, guarded, 1));
    }
}

CASE(each_is_bound_by_its_writers_protection_keys)
{
    key = guard_with_new_key(guarded = private_memory(PAGE));
    run_servers(reply_from_guarded_page);
}
