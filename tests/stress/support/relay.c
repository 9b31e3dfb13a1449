#include "relay.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/socket.h>

enum {
    MESSAGES = 4,
    STACK_BYTES = 64 << 10
};

static Channel links[RELAYS + 1];
static pthread_t threads[RELAYS];
static int thread_count;
static sem_t gate;
static volatile long passed;

/* The first wait on the reading end of a named FIFO is handed off, so it needs a kernel thread. */
void open_links(void)
{
    for (int i = 0; i < LENGTH(links); i++)
        links[i] = i % 4 == 0   ? open_pipe()
                   : i % 4 == 1 ? open_socket_pair(SOCK_STREAM)
                   : i % 4 == 2 ? open_tcp_pair()
                                : open_fifo();
    count_signal(SIGUSR1, 0);
}

static void send_message(int link, long message)
{
    CHECK_EQ(OK(TEMP_FAILURE_RETRY(write(links[link].writer, &message, sizeof message))),
             sizeof message);
}

static long receive_message(int link)
{
    long message = 0;
    struct pollfd reader = {.fd = links[link].reader, .events = POLLIN};
    if (link % 3 == 0)
        CHECK_EQ(OK(TEMP_FAILURE_RETRY(poll(&reader, 1, FOREVER_MS))), 1);
    CHECK_EQ(
        OK(TEMP_FAILURE_RETRY(link % 3 == 1 ? RAW(SYS_read, reader.fd, &message, sizeof message)
                                            : read(reader.fd, &message, sizeof message))),
        sizeof message);
    return message;
}

static void *pass_messages(void *argument)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int link = (int)(intptr_t)argument;
    OK(TEMP_FAILURE_RETRY(sem_wait(&gate)));
    for (int i = 0; i < MESSAGES; i++) {
        send_message(link + 1, receive_message(link) + 1);
        ZERO(pthread_mutex_lock(&mutex));
        increment_slowly(&passed);
        ZERO(pthread_mutex_unlock(&mutex));
    }
    return nullptr;
}

int start_relays(void)
{
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    ZERO(pthread_attr_setstacksize(&attributes, STACK_BYTES));
    OK(sem_init(&gate, false, 0));
    passed = thread_count = 0;
    for (int attempt = 0; attempt < RELAYS; attempt++) {
        int error = pthread_create(&threads[thread_count], &attributes, pass_messages,
                                   (void *)(intptr_t)thread_count);
        if (error)
            CHECK_EQ(error, EAGAIN);
        thread_count += !error;
    }
    return thread_count;
}

void run_relays(void)
{
    int signals = times_caught(SIGUSR1);
    for (int i = 0; i < thread_count; i++)
        OK(sem_post(&gate));
    for (long i = 0; i < MESSAGES; i++) {
        nap(1); /* so that the chain blocks */
        send_message(0, i * SECOND);
        ZERO(raise(SIGUSR1));
        CHECK_EQ(receive_message(thread_count), i * SECOND + thread_count);
    }
    for (int i = 0; i < thread_count; i++)
        join(threads[i]);
    CHECK_EQ(passed, thread_count * MESSAGES);
    CHECK_EQ(times_caught(SIGUSR1) - signals, MESSAGES);
}

int relay(void)
{
    int count = start_relays();
    run_relays();
    return count;
}
