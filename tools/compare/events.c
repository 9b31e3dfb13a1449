#include "events.h"

#include "../common/cli.h"
#include "input.h"
#include "job.h"
#include "progress.h"
#include "scratch.h"

#include <err.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

static sigset_t blocked;
static int signals = -1;

static void clean_up(void)
{
    progress_clear();
    job_stop_all();
    scratch_remove();
}

void events_begin(void)
{
    /* If SIGCHLD came to us ignored, the kernel would discard the commands' statuses. */
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; i < LENGTH(interruptions); i++)
        sigaddset(&blocked, interruptions[i]);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
    signals = signalfd(-1, &blocked, SFD_CLOEXEC);
    if (signals < 0)
        err(EXIT_FAILURE, "cannot watch for signals");
    atexit(clean_up);
}

void events_end(void)
{
    clean_up();
    sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
}

/* A blocked signal is queued even if it is ignored, as SIGHUP is under nohup. */
static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void take_signal(void)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGCHLD || is_ignored(number))
        return;
    /* Dying of the signal, rather than exiting, lets a shell break out of its loop. */
    events_end();
    raise(number);
}

void events_wait(double seconds)
{
    struct pollfd awaited[] = {{.fd = signals, .events = POLLIN}, input_awaited()};
    poll(awaited, LENGTH(awaited), (int)ceil(seconds * 1e3));
    if (awaited[0].revents)
        take_signal();
    if (awaited[1].revents)
        input_feed();
    progress_tick();
}
