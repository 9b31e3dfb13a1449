// Signals that a thread sends to itself and to others.
#include "patterns.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static thread_local volatile uint64_t handled;

static void count_signal(int)
{
    handled++;
}

static void handle(int signal)
{
    MUST(sigaction(signal, &(struct sigaction){.sa_handler = count_signal}, nullptr));
}

static void raise_repeatedly(struct worker *self)
{
    for (; team_running(); count_operation(self)) {
        MUST(raise(SIGUSR1));
        CHECK(handled == self->operations + 1);
    }
}

static void run_raise(int threads, long size)
{
    handle(SIGUSR1);
    print_figure("time", team_run(threads, size, raise_repeatedly).time, "ns per signal");
}

// The lock keeps a receiver from ending while it is being signalled.
struct signal_box {
    pthread_mutex_t lock;
    pthread_t receiver;
    bool has_waiter;
    _Atomic uint64_t token;
};

static void *signal_open(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    MUST_PTHREAD(pthread_sigmask(SIG_BLOCK, &set, nullptr));
    handle(SIGUSR1);
    struct signal_box *box = allocate(1, sizeof *box);
    MUST_PTHREAD(pthread_mutex_init(&box->lock, nullptr));
    return box;
}

static void send_by_signal(void *mailbox, uint64_t token)
{
    struct signal_box *box = mailbox;
    MUST_PTHREAD(pthread_mutex_lock(&box->lock));
    box->token = token;
    if (box->has_waiter)
        MUST_PTHREAD(pthread_kill(box->receiver, SIGUSR1));
    MUST_PTHREAD(pthread_mutex_unlock(&box->lock));
}

static void set_waiting(struct signal_box *box, bool waits)
{
    MUST_PTHREAD(pthread_mutex_lock(&box->lock));
    box->receiver = pthread_self();
    box->has_waiter = waits;
    MUST_PTHREAD(pthread_mutex_unlock(&box->lock));
}

static uint64_t suspend_for_token(void *mailbox)
{
    struct signal_box *box = mailbox;
    sigset_t none;
    sigemptyset(&none);
    set_waiting(box, true);
    uint64_t token;
    while (!(token = atomic_exchange(&box->token, 0)))
        CHECK(sigsuspend(&none) == -1);
    set_waiting(box, false);
    return token;
}

RING_WORKLOAD(run_sigsuspend, signal_open, send_by_signal, suspend_for_token)

const struct workload signal_workloads[] = {
    {"raise", run_raise, 0, 16, 0, "each thread signals itself, and a handler runs"},
    {"sigsuspend", run_sigsuspend, 2, 16, 0, "a ring of pthread_kill and sigsuspend"},
    {0},
};
