// Blocking sockets with a thread at each end. Even workers are clients, and odd ones serve them.
#include "team.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define TRANSFER_CHUNK 16384
#define PATTERN_PERIOD 251 // a prime, so that lost or repeated blocks show

static int listener;
static struct sockaddr_in address;
static int *ends; // each worker's socket

static int whole_pairs(int threads)
{
    return threads - threads % 2;
}

static bool is_client(const struct worker *self)
{
    return self->index % 2 == 0;
}

static void listen_on_loopback(void)
{
    socklen_t length = sizeof address;
    address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(bind(listener, (struct sockaddr *)&address, length));
    MUST(getsockname(listener, (struct sockaddr *)&address, &length));
    MUST(listen(listener, SOMAXCONN));
}

// Closing it resets the connection, so that runs in a row do not use up the ports in TIME_WAIT.
static int connect_to_listener(void)
{
    static const struct linger reset = {.l_onoff = 1};
    int client = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    MUST(connect(client, (struct sockaddr *)&address, sizeof address));
    return client;
}

// False if the peer has gone.
static bool read_message(int connection, char *message, long size)
{
    for (long done = 0, got; done < size; done += got) {
        got = read(connection, message + done, size - done);
        if (got == 0 || (got < 0 && errno == ECONNRESET))
            return false;
        MUST(got);
    }
    return true;
}

static void ask_for_echo(const struct worker *self, int connection, char *message)
{
    char stamp = (char)(self->index + self->operations);
    memset(message, stamp, self->size);
    CHECK(write(connection, message, self->size) == self->size);
    memset(message, ~stamp, self->size);
    CHECK(read_message(connection, message, self->size));
    CHECK(message[0] == stamp && message[self->size - 1] == stamp);
}

static void echo_until_closed(int connection, char *message, long size)
{
    while (read_message(connection, message, size))
        CHECK(write(connection, message, size) == size);
    MUST(close(connection));
}

static void echo_on_one_connection(struct worker *self)
{
    char *message = allocate(self->size, 1);
    if (is_client(self)) {
        for (; team_running(); count_operation(self))
            ask_for_echo(self, ends[self->index], message);
        MUST(close(ends[self->index]));
    } else {
        echo_until_closed(ends[self->index], message, self->size);
    }
    free(message);
}

static void run_echo(int threads, long size)
{
    static const int on = 1;
    threads = whole_pairs(threads);
    listen_on_loopback();
    ends = allocate(threads, sizeof *ends);
    for (int i = 0; i < threads; i++) {
        ends[i] =
            i % 2 == 0 ? connect_to_listener() : (int)MUST(accept(listener, nullptr, nullptr));
        MUST(setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    }
    print_figure("time", team_run(threads, size, echo_on_one_connection).time, "ns per round trip");
}

static atomic_int clients_left;

static void echo_on_new_connections(struct worker *self)
{
    char *message = allocate(self->size, 1);
    if (is_client(self)) {
        for (; team_running(); count_operation(self)) {
            int connection = connect_to_listener();
            ask_for_echo(self, connection, message);
            MUST(close(connection));
        }
        if (--clients_left == 0)
            MUST(shutdown(listener, SHUT_RDWR));
    } else {
        for (int connection; (connection = accept(listener, nullptr, nullptr)) >= 0;)
            echo_until_closed(connection, message, self->size);
        CHECK(errno == EINVAL && clients_left == 0);
    }
    free(message);
}

static void run_churn(int threads, long size)
{
    listen_on_loopback();
    clients_left = threads / 2;
    struct team_result result = team_run(whole_pairs(threads), size, echo_on_new_connections);
    print_figure("time", result.time, "ns per connection");
}

static char *pattern;

static void send_pattern(int connection, long size)
{
    CHECK(size > 0);
    long offset = 0;
    while (send(connection, pattern + offset, size, MSG_NOSIGNAL) == size)
        offset = (offset + size) % PATTERN_PERIOD;
    CHECK(!team_running()); // only the receiver's leaving may cut a send short
}

static void send_or_receive(struct worker *self)
{
    int connection = ends[self->index];
    if (is_client(self)) {
        char chunk[TRANSFER_CHUNK];
        for (; team_running(); count_operation(self)) {
            const char *expected = pattern + self->operations * sizeof chunk % PATTERN_PERIOD;
            CHECK(read_message(connection, chunk, sizeof chunk));
            CHECK(memcmp(chunk, expected, sizeof chunk) == 0);
        }
    } else {
        send_pattern(connection, self->size);
    }
    MUST(close(connection));
}

static void run_transfer(int threads, long size)
{
    long length = size + TRANSFER_CHUNK + PATTERN_PERIOD;
    pattern = allocate(length, 1);
    for (long i = 0; i < length; i++)
        pattern[i] = (char)(i % PATTERN_PERIOD);
    threads = whole_pairs(threads);
    ends = allocate(threads, sizeof *ends);
    for (int i = 0; i < threads; i += 2)
        MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, &ends[i]));
    print_figure("time", team_run(threads, size, send_or_receive).time, "ns per 16 KiB");
}

const struct workload socket_workloads[] = {
    {"echo", run_echo, 2, 2000, 64, "TCP echo of SIZE bytes, a thread at each end"},
    {"churn", run_churn, 2, 16, 100, "connect, accept, echo SIZE bytes and close"},
    {"transfer", run_transfer, 2, 16, 1000000, "sends of SIZE bytes on Unix sockets"},
    {0},
};
