/* Under tight resource limits the program gets its native error or carries on. */
#include "support/relay.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/sem.h>

enum {
    MIB = 1 << 20,
    FEW_DESCRIPTORS = 128,
    MOST_THREADS = 2000
};

/* Returns the old limit. */
static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    OK(getrlimit(resource, &limit));
    OK(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}));
    return limit.rlim_cur;
}

/* Runs `body` in a process where the runtime has not started, and may decline to. */
static void before_the_start(Body *body)
{
    if (was_restarted()) {
        open_links();
        body();
        _exit(EXIT_SUCCESS);
    }
    in_child(restart_case_with_own_log);
    check_new_threads_are_gs();
}

static void relay_under_limit(int resource, rlim_t value)
{
    CHECK_EQ(start_relays(), RELAYS);
    rlim_t old = set_limit(resource, value);
    run_relays();
    relay();
    set_limit(resource, old);
    CHECK_EQ(relay(), RELAYS);
}

/* ---- RLIMIT_AS ---- */

static long headroom;

static void limit_address_space(void)
{
    char status[4096];
    CHECK(read_text("/proc/self/status", status, sizeof status));
    set_limit(RLIMIT_AS, status_field(status, "VmSize", 10) * 1024 + headroom);
}

CASE(address_space_runs_out)
{
    open_links();
    relay_under_limit(RLIMIT_AS, 0);
}

static void relay_within_headroom(void)
{
    limit_address_space();
    relay();
}

static void try_each_headroom(void)
{
    for (headroom = MIB / 4; headroom <= 256L * MIB; headroom *= 2)
        in_child(relay_within_headroom);
}

COLD_CASE(address_space_is_tight_at_the_start)
{
    before_the_start(try_each_headroom);
}

CASE(small_stacks_fit_in_a_small_address_space)
{
    open_links();
    headroom = 16L * MIB;
    limit_address_space();
    CHECK_EQ(relay(), RELAYS);
}

static sem_t dismissal;

static void *await_dismissal(void *argument)
{
    OK(sem_wait(&dismissal));
    return argument;
}

/* Makes threads until that fails, ends them, and returns their number. */
static int exhaust_threads(void)
{
    static pthread_t threads[MOST_THREADS];
    int count = 0, error = 0;
    OK(sem_init(&dismissal, false, 0));
    while (count < MOST_THREADS &&
           !(error = pthread_create(&threads[count], nullptr, await_dismissal, threads)))
        count++;
    CHECK_EQ(error, count < MOST_THREADS ? EAGAIN : 0);
    for (int i = 0; i < count; i++)
        OK(sem_post(&dismissal));
    for (int i = 0; i < count; i++)
        CHECK(join(threads[i]) == threads);
    return count;
}

CASE(thread_exhaustion_gives_eagain_and_passes)
{
    pthread_attr_t attributes;
    ZERO(pthread_attr_init(&attributes));
    ZERO(pthread_attr_setstacksize(&attributes, MIB));
    ZERO(pthread_setattr_default_np(&attributes));
    headroom = 200L * MIB;
    limit_address_space();
    for (int round = 0; round < 3; round++) {
        int count = exhaust_threads();
        CHECK_GE(count, 100);
        CHECK_LE(count, MOST_THREADS - 1);
    }
}

/* ---- RLIMIT_NOFILE ---- */

/* Returns the last descriptor that it took. */
static int use_up_descriptors(void)
{
    int last = -1;
    set_limit(RLIMIT_NOFILE, FEW_DESCRIPTORS);
    for (int fd; (fd = dup(STDIN_FILENO)) >= 0;)
        last = fd;
    CHECK_EQ(errno, EMFILE);
    return last;
}

CASE(descriptors_run_out)
{
    open_links();
    relay_under_limit(RLIMIT_NOFILE, 1);
}

static int spare_descriptors;

static void relay_with_spare_descriptors(void)
{
    int last = use_up_descriptors();
    for (int i = 0; i < spare_descriptors; i++)
        OK(close(last - i));
    CHECK_EQ(relay(), RELAYS);
}

static void try_each_number_of_spares(void)
{
    for (spare_descriptors = 0; spare_descriptors < 8; spare_descriptors++)
        in_child(relay_with_spare_descriptors);
}

COLD_CASE(descriptors_are_tight_at_the_start)
{
    before_the_start(try_each_number_of_spares);
}

static Channel channel;

static void expect_byte(void)
{
    CHECK_EQ(get_byte(channel.reader), 'x');
}

CASE(read_outlives_close_in_a_full_table)
{
    channel = open_pipe();
    pthread_t reader = start_blocked(expect_byte);
    use_up_descriptors();
    OK(close(channel.reader));
    CHECK_EQ(dup(STDIN_FILENO), channel.reader);
    put_byte(channel.writer, 'x');
    join(reader);
}

CASE(read_outlives_close_at_the_hard_limit)
{
    channel = open_pipe();
    pthread_t reader = start_blocked(expect_byte);
    use_up_descriptors();
    OK(setrlimit(RLIMIT_NOFILE, &((struct rlimit){FEW_DESCRIPTORS, FEW_DESCRIPTORS})));
    OK(close(channel.reader));
    FAILS_WITH(EBADF, close(channel.reader));
    put_byte(channel.writer, 'x');
    join(reader);
    CHECK_EQ(dup(STDIN_FILENO), channel.reader);
}

/* ---- RLIMIT_NPROC, which does not bind root ---- */

static void give_up_root(void)
{
    if (geteuid() == 0 && setuid(NOBODY) != 0)
        skip("cannot change user");
}

CASE(kernel_threads_run_out)
{
    open_links();
    give_up_root();
    relay_under_limit(RLIMIT_NPROC, 1);
}

static void relay_without_kernel_threads(void)
{
    give_up_root();
    set_limit(RLIMIT_NPROC, 1);
    relay();
}

COLD_CASE(kernel_threads_are_gone_at_the_start)
{
    before_the_start(relay_without_kernel_threads);
}

static atomic_int timeouts;
static int semaphore_set;

static void time_out_in_the_kernel(void)
{
    await_dismissal(nullptr);
    struct timespec limit = duration(50);
    FAILS_WITH(EAGAIN, semtimedop(semaphore_set, &(struct sembuf){0, -1, 0}, 1, &limit));
    timeouts++;
}

CASE(timeouts_expire_while_calls_take_turns_on_kernel_threads)
{
    enum {
        WAITERS = 8
    };
    give_up_root();
    semaphore_set = OK(semget(IPC_PRIVATE, 1, 0600));
    OK(sem_init(&dismissal, false, 0));
    Team waiters = start_team(WAITERS, time_out_in_the_kernel);
    set_limit(RLIMIT_NPROC, 1);
    for (int i = 0; i < WAITERS; i++)
        OK(sem_post(&dismissal));
    AWAIT(timeouts == WAITERS);
    join_team(waiters);
    OK(semctl(semaphore_set, 0, IPC_RMID));
}

static void pin_when_dismissed(void)
{
    await_dismissal(nullptr);
    OK(unshare(CLONE_FS));
}

CASE(pinning_when_kernel_threads_have_run_out)
{
    give_up_root();
    OK(sem_init(&dismissal, false, 0));
    pthread_t thread = start(pin_when_dismissed);
    set_limit(RLIMIT_NPROC, 1);
    OK(sem_post(&dismissal));
    join(thread);
}
