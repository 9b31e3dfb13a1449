/* Why a process between gmpcompare and each command:
 * - As a subreaper it inherits daemons, which leave their process group, so it can end them.
 * - Its children's usage is exactly one command's, also while a server and a client both run.
 * - It cleans up even when gmpcompare is killed outright.
 * gmpcompare cannot be the subreaper itself: a shell may have left it children that are not its
 * to end, as in "gmpcompare ... > >(tee log)".
 *
 * A keeper leaves by _exit, since its exit handlers and stdio buffers are gmpcompare's. */
#include "keeper.h"

#include "../common/cli.h"
#include "../common/preload.h"
#include "../common/target.h"
#include "clock.h"
#include "process_tree.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct keeper {
    struct outcome *outcome;
    pid_t first; /* the command's first process; 0 once it has ended */
    double start;
};

[[noreturn]] static void execute(const struct launch *launch)
{
    /* Some servers signal their whole process group when they stop. */
    setpgid(0, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    _exit(target_execute(launch->command));
}

static void prepare_inheritance(const struct launch *launch)
{
    for (int fd = 0; fd < (int)LENGTH(launch->descriptors); fd++)
        dup2(launch->descriptors[fd], fd);
    if (!launch->library)
        return;
    preload_enable(launch->library);
    char *settings = format_string("stats=1,log=%s", launch->log_path);
    preload_add_debug(settings);
    free(settings);
    if (launch->procs)
        preload_set_procs(launch->procs);
}

/* Collects the children that have ended, and tells whether any are left. A command that stops
 * to use the terminal would wait for ever, so that counts as its end. */
static bool reap(struct keeper *keeper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        bool ended = WIFSTOPPED(status) ? WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU
                                        : pid == keeper->first;
        if (ended && keeper->first) {
            keeper->outcome->wall = clock_seconds() - keeper->start;
            keeper->outcome->status = status;
            keeper->first = 0;
        }
    }
    return pid == 0;
}

/* Tells whether any descendant took the signal. */
static bool signal_descendants(int number)
{
    struct process_tree tree = {};
    process_tree_scan(&tree, getpid());
    bool sent = false;
    for (size_t i = 0; i < tree.count; i++)
        sent |= kill(tree.pids[i], number) == 0;
    process_tree_free(&tree);
    return sent;
}

static void end_descendants(struct keeper *keeper, double grace, const sigset_t *wakers)
{
    static const struct timespec pause = {.tv_nsec = 20000000};
    signal_descendants(SIGTERM);
    signal_descendants(SIGCONT);
    double deadline = clock_seconds() + grace;
    while (reap(keeper)) {
        if (clock_seconds() > deadline) {
            keeper->outcome->killed = true;
            /* What is left may belong to another user, and cannot be waited out. */
            if (!signal_descendants(SIGKILL))
                return;
        }
        sigtimedwait(wakers, nullptr, &pause);
    }
}

static void keep(struct keeper *keeper, bool server)
{
    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    sigaddset(&wakers, SIGTERM);
    while (reap(keeper)) {
        bool running = keeper->first || (server && keeper->outcome->status == 0);
        if (!running || sigwaitinfo(&wakers, nullptr) == SIGTERM) {
            end_descendants(keeper, server ? SERVER_GRACE_SECONDS : COMMAND_GRACE_SECONDS, &wakers);
            return;
        }
    }
}

void keeper_main(const struct launch *launch, struct outcome *outcome, pid_t parent)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    /* Out of reach of a SIGKILL for gmpcompare's process group. */
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    prepare_inheritance(launch);

    struct keeper keeper = {.outcome = outcome, .start = clock_seconds()};
    /* Not posix_spawn: a child that shared our memory would inherit its peak size. */
    keeper.first = fork();
    if (keeper.first == 0)
        execute(launch);
    if (keeper.first < 0) {
        warn("cannot start a process");
        _exit(EXIT_FAILURE);
    }
    /* A copy here of the input pipe would keep the command from seeing its end. */
    closefrom(STDIN_FILENO);
    keep(&keeper, launch->server);
    getrusage(RUSAGE_CHILDREN, &outcome->usage);
    _exit(EXIT_SUCCESS);
}
