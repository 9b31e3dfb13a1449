/* Signals from the kernel or another process: how many arrive, and before what. */
#include "harness/harness.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    ROUNDS = 200
};

static Channel channel;
static atomic_int *rounds_sent;

static void signal_then_write(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        OK(kill(getppid(), SIGUSR1));
        put_byte(channel.writer, 'x');
        ++*rounds_sent;
        get_byte(channel.writer);
    }
}

static void read_what_is_already_there(void)
{
    unblock(SIGUSR1);
    for (int i = 1; i <= ROUNDS; i++) {
        while (*rounds_sent < i)
            continue;
        if (i % 2)
            CHECK_EQ(TEMP_FAILURE_RETRY(poll(&(struct pollfd){channel.reader, POLLIN, 0}, 1, -1)),
                     1);
        else
            get_byte(channel.reader);
        CHECK_EQ(times_caught(SIGUSR1), i);
        if (i % 2)
            get_byte(channel.reader);
        put_byte(channel.reader, 'x');
    }
}

static pid_t start_sender(void)
{
    channel = open_socket_pair(SOCK_STREAM);
    rounds_sent = shared_memory(sizeof *rounds_sent);
    count_signal(SIGUSR1, SA_RESTART);
    block(SIGUSR1);
    return start_child(signal_then_write);
}

CASE(handler_runs_before_later_data_is_seen)
{
    pid_t sender = start_sender();
    read_what_is_already_there();
    join_child(sender);
}

CASE(also_on_the_one_thread_that_takes_it)
{
    pid_t sender = start_sender();
    in_thread(read_what_is_already_there);
    join_child(sender);
}

static void exit_when_told(void)
{
    start(pause_forever);
    *rounds_sent = 1;
    while (*rounds_sent == 1)
        continue;
    _exit(EXIT_SUCCESS);
}

CASE(fatal_signal_comes_before_a_later_exit)
{
    rounds_sent = shared_memory(sizeof *rounds_sent);
    for (int i = 0; i < 20; i++) {
        *rounds_sent = 0;
        pid_t child = start_child(exit_when_told);
        AWAIT(*rounds_sent);
        OK(kill(child, SIGTERM));
        *rounds_sent = 2;
        check_killed_by(SIGTERM, child);
    }
}

CASE(burst_aimed_at_one_thread_loses_none)
{
    enum {
        BURST = 3000
    };
    channel = open_pipe();
    count_signal(SIGRTMIN, SA_RESTART);
    block(SIGRTMIN);
    OK(fcntl(channel.reader, F_SETSIG, SIGRTMIN));
    OK(fcntl(channel.reader, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
    OK(fcntl(channel.reader, F_SETFL, O_ASYNC));
    for (int i = 0; i < BURST; i++)
        put_byte(channel.writer, 'x');
    /* The kernel hands over all that are left at once. */
    unblock(SIGRTMIN);
    AWAIT(times_caught(SIGRTMIN) == BURST);
}
