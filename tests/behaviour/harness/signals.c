#include "harness.h"

static atomic_int caught[NSIG];
static _Atomic pthread_t catcher;

void handle(int signal, Handler *handler, int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    OK(sigaction(signal, &action, nullptr));
}

static void record(int signal, siginfo_t *, void *)
{
    catcher = pthread_self();
    caught[signal]++;
}

void count_signal(int signal, int flags)
{
    handle(signal, record, flags);
}

int times_caught(int signal)
{
    return caught[signal];
}

pthread_t last_catcher(void)
{
    return catcher;
}

sigset_t only(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    OK(sigaddset(&set, signal));
    return set;
}

void block(int signal)
{
    sigset_t set = only(signal);
    ZERO(pthread_sigmask(SIG_BLOCK, &set, nullptr));
}

void unblock(int signal)
{
    sigset_t set = only(signal);
    ZERO(pthread_sigmask(SIG_UNBLOCK, &set, nullptr));
}

void block_all_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    ZERO(pthread_sigmask(SIG_SETMASK, &all, nullptr));
}

bool is_blocked(int signal)
{
    sigset_t mask;
    ZERO(pthread_sigmask(SIG_BLOCK, nullptr, &mask));
    return sigismember(&mask, signal);
}

bool is_pending(int signal)
{
    sigset_t pending;
    OK(sigpending(&pending));
    return sigismember(&pending, signal);
}
