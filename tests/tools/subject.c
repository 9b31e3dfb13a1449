/* The program that the commands' tests run. Its threads tell where they ran: "native" or
 * "gmpthread".
 *   subject where           prints where a new thread runs
 *   subject threads N [S]   keeps N threads alive for S seconds, and prints nothing
 *   subject serve SOCKET    tells each client where its thread runs, until SIGTERM
 *   subject ask SOCKET      prints the server's answer
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MAX_KERNEL_TID = 1 << 22,
    LIFETIME_SECONDS = 120,
};

static pthread_t start(void *(*function)(void *), intptr_t argument)
{
    pthread_t thread;
    if (pthread_create(&thread, nullptr, function, (void *)argument) != 0)
        errx(EXIT_FAILURE, "cannot create a thread");
    return thread;
}

static void *say_where(void *fd)
{
    dprintf((int)(intptr_t)fd, "%s\n", gettid() > MAX_KERNEL_TID ? "gmpthread" : "native");
    return nullptr;
}

static unsigned linger_seconds;

/* Each link starts the next and waits for it, so all are alive at once. */
static void *chain(void *links)
{
    if (links)
        pthread_join(start(chain, (intptr_t)links - 1), nullptr);
    else
        sleep(linger_seconds);
    return nullptr;
}

static void *accept_clients(void *listener)
{
    for (int client; (client = accept((int)(intptr_t)listener, nullptr, nullptr)) >= 0;
         close(client))
        say_where((void *)(intptr_t)client);
    err(EXIT_FAILURE, "cannot accept");
}

static int open_socket(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0)
        err(EXIT_FAILURE, "cannot open a socket");
    return fd;
}

static void serve(int listener, const struct sockaddr_un *address)
{
    unlink(address->sun_path);
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, nullptr);
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) || listen(listener, 8))
        err(EXIT_FAILURE, "cannot listen on %s", address->sun_path);
    start(accept_clients, listener);
    int number;
    sigwait(&term, &number);
}

static void ask(int server, const struct sockaddr_un *address)
{
    char answer[32] = "";
    if (connect(server, (const struct sockaddr *)address, sizeof *address) ||
        recv(server, answer, sizeof answer - 1, MSG_WAITALL) <= 0)
        err(EXIT_FAILURE, "no answer from %s", address->sun_path);
    fputs(answer, stdout);
}

int main(int argc, char **argv)
{
    alarm(LIFETIME_SECONDS);
    const char *mode = argc > 1 ? argv[1] : "";
    const char *argument = argc > 2 ? argv[2] : "";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argument);
    linger_seconds = argc > 3 ? strtol(argv[3], nullptr, 10) : 0;

    if (strcmp(mode, "where") == 0)
        pthread_join(start(say_where, STDOUT_FILENO), nullptr);
    else if (strcmp(mode, "threads") == 0)
        chain((void *)strtol(argument, nullptr, 10));
    else if (strcmp(mode, "serve") == 0)
        serve(open_socket(), &address);
    else if (strcmp(mode, "ask") == 0)
        ask(open_socket(), &address);
    else
        errx(EXIT_FAILURE, "unknown mode '%s'", mode);
    return EXIT_SUCCESS;
}
