/* Blocked threads wake when they should, hold no kernel thread, and stall nobody. */
#include "harness/blockers.h"

#include <sys/resource.h>
#include <sys/socket.h>

enum {
    CROWD = 10000,
    CROWD_SOCKETS = 256
};

static atomic_bool returned;

static void call_and_report(void)
{
    call_blocker();
    returned = true;
}

/* At GMP_PROCS=1 the spinners can run only if the blocked thread gave up its P. */
static void test_wake(void)
{
    returned = false;
    pthread_t thread = start_blocked(call_and_report);
    stop_spinners(start_spinners(1));
    CHECK(!returned);
    blocker->release();
    join(thread);
}

CASE(each_call_stalls_nobody_and_wakes)
{
    for_each_blocker(RELEASABLE, 0, test_wake);
}

static void test_wake_beside_spinners(void)
{
    pthread_t thread = start_blocked(call_blocker);
    Team spinners = start_spinners(2);
    blocker->release();
    join(thread);
    stop_spinners(spinners);
}

CASE(each_call_wakes_while_every_p_is_busy)
{
    for_each_blocker(RELEASABLE, 0, test_wake_beside_spinners);
}

static void release_when_blocked(void)
{
    wait_until_blocked(getpid());
    blocker->release();
}

static void test_wake_of_main(void)
{
    pthread_t releaser = start(release_when_blocked);
    call_blocker();
    join(releaser);
}

CASE(each_call_wakes_the_main_thread)
{
    /* Only the owner may release a lock, and those rows are the ones that nothing interrupts. */
    for_each_blocker(RELEASABLE | CANCELS, 0, test_wake_of_main);
    for_each_blocker(RELEASABLE | EINTRS, CANCELS, test_wake_of_main);
}

static void block_a_team(void)
{
    start_team(24, call_blocker);
    check_threads_are_parked();
    check_new_threads_are_gs();
}

static void test_parking(void)
{
    in_child(block_a_team);
}

CASE(each_call_parks)
{
    for_each_blocker(PARKS, 0, test_parking);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t opened = PTHREAD_COND_INITIALIZER;
static bool is_open;
static Channel sockets[CROWD_SOCKETS];
static atomic_int arrived, finished;

static void join_the_crowd(void)
{
    int id = arrived++;
    if (id % 3 == 0) {
        ZERO(pthread_mutex_lock(&mutex));
        while (!is_open)
            ZERO(pthread_cond_wait(&opened, &mutex));
        ZERO(pthread_mutex_unlock(&mutex));
    } else if (id % 3 == 1) {
        CHECK_EQ(get_byte(sockets[id % CROWD_SOCKETS].reader), 'x');
    } else {
        nap(FOREVER_MS);
    }
    finished++;
}

CASE(ten_thousand_threads_on_a_few_kernel_threads)
{
    struct rlimit processes;
    OK(getrlimit(RLIMIT_NPROC, &processes));
    if (processes.rlim_cur < 2 * CROWD)
        skip("RLIMIT_NPROC is too low");
    for (int i = 0; i < CROWD_SOCKETS; i++)
        sockets[i] = open_socket_pair(SOCK_STREAM);
    start_team(CROWD, join_the_crowd);
    AWAIT(arrived == CROWD);
    if (preloaded_procs())
        check_threads_are_parked();
    CHECK_EQ(finished, 0);

    ZERO(pthread_mutex_lock(&mutex));
    is_open = true;
    ZERO(pthread_cond_broadcast(&opened));
    ZERO(pthread_mutex_unlock(&mutex));
    for (int id = 1; id < CROWD; id += 3)
        put_byte(sockets[id % CROWD_SOCKETS].writer, 'x');
    AWAIT(finished == CROWD - CROWD / 3);
}
