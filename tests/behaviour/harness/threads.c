#include "harness.h"

#include <dirent.h>
#include <limits.h>

enum {
    KERNEL_TID_CEILING = 1 << 22,
    SPARE_KERNEL_THREADS = 4, /* what the runtime may have beyond one for each P */
    TEAM_STACK_SIZE = 256 << 10,
    QUIET_ROUNDS = 3
};

static void *run_body(void *body)
{
    ((Body *)body)();
    return nullptr;
}

pthread_t start_with(const pthread_attr_t *attributes, Body *body)
{
    pthread_t thread;
    ZERO(pthread_create(&thread, attributes, run_body, (void *)body));
    return thread;
}

pthread_t start(Body *body)
{
    return start_with(nullptr, body);
}

pthread_t start_blocked(Body *body)
{
    pthread_t thread = start(body);
    wait_until_blocked(getpid());
    return thread;
}

void *join(pthread_t thread)
{
    void *result;
    ZERO(pthread_join(thread, &result));
    return result;
}

void in_thread(Body *body)
{
    CHECK(join(start(body)) == nullptr);
}

Team start_team(int count, Body *body)
{
    Team team = {count, calloc(count, sizeof(pthread_t))};
    CHECK(team.threads);
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    ZERO(pthread_attr_setstacksize(&attributes, TEAM_STACK_SIZE));
    for (int i = 0; i < count; i++)
        team.threads[i] = start_with(&attributes, body);
    return team;
}

void join_team(Team team)
{
    for (int i = 0; i < team.count; i++)
        CHECK(join(team.threads[i]) == nullptr);
    free(team.threads);
}

void run_team(int count, Body *body)
{
    join_team(start_team(count, body));
}

void do_nothing(void)
{
}

void pause_forever(void)
{
    for (;;)
        pause();
}

stack_t own_stack(void)
{
    stack_t stack = {};
    pthread_attr_t attributes;
    ZERO(pthread_getattr_np(pthread_self(), &attributes));
    ZERO(pthread_attr_getstack(&attributes, &stack.ss_sp, &stack.ss_size));
    ZERO(pthread_attr_destroy(&attributes));
    return stack;
}

bool lies_in(const void *address, const void *base, size_t size)
{
    return (uintptr_t)address - (uintptr_t)base < size;
}

static atomic_int spinning;
static atomic_bool spinners_must_stop;

static void spin(void)
{
    spinning++;
    while (!spinners_must_stop)
        continue;
}

Team start_spinners(int count)
{
    spinning = 0;
    spinners_must_stop = false;
    Team spinners = start_team(count, spin);
    AWAIT(spinning == count);
    return spinners;
}

void stop_spinners(Team spinners)
{
    spinners_must_stop = true;
    join_team(spinners);
}

int count_kernel_threads(pid_t process, bool (*visit)(const char *status))
{
    char path[PATH_MAX], status[4096];
    /* Spelled so that the kernel answers: the runtime lists the Gs for the usual spelling. */
    snprintf(path, sizeof path, "/proc/./%d/task", process);
    DIR *tasks = opendir(path);
    CHECK(tasks);
    int count = 0;
    for (struct dirent *task = readdir(tasks); task; task = readdir(tasks)) {
        snprintf(path, sizeof path, "/proc/./%d/task/%s/status", process, task->d_name);
        if (task->d_name[0] != '.' && read_text(path, status, sizeof status))
            count += visit(status);
    }
    closedir(tasks);
    return count;
}

long status_field(const char *status, const char *name, int base)
{
    char label[32];
    int length = snprintf(label, sizeof label, "\n%s:", name);
    const char *line = strstr(status, label);
    CHECK(line);
    return (long)strtoul(line + length, nullptr, base);
}

static bool is_any(const char *)
{
    return true;
}

int kernel_thread_count(void)
{
    return count_kernel_threads(getpid(), is_any);
}

static bool is_busy(const char *status)
{
    return strstr(status, "State:\tR") || strstr(status, "State:\tD");
}

/* A fixed delay proves nothing on a loaded machine, so this asks the kernel. The naps give way to
 * a G that waits for the caller's P, which the kernel cannot see. */
void wait_until_blocked(pid_t process)
{
    int callers = process == getpid();
    for (int quiet = 0; quiet < QUIET_ROUNDS;) {
        nap(1);
        quiet = count_kernel_threads(process, is_busy) <= callers ? quiet + 1 : 0;
    }
}

int preloaded_procs(void)
{
    const char *procs = getenv("GMP_PROCS");
    return procs ? (int)strtol(procs, nullptr, 10) : 0;
}

static void check_own_tid(void)
{
    CHECK_EQ(gettid() > KERNEL_TID_CEILING, preloaded_procs() != 0);
}

void check_new_threads_are_gs(void)
{
    in_thread(check_own_tid);
}

void check_threads_are_parked(void)
{
    wait_until_blocked(getpid());
    /* Shuffling retakes Ps from calls that do not block, which makes Ms. */
    const char *debug = getenv("GMP_DEBUG");
    if (preloaded_procs() && !(debug && strstr(debug, "shuffle=")))
        CHECK_LE(kernel_thread_count(), preloaded_procs() + SPARE_KERNEL_THREADS);
}
