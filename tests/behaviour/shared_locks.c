/* Process-shared objects, between two preloaded processes and with one that is not preloaded. */
#include "harness/harness.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/mman.h>

enum {
    PROCESSES = 2,
    THREADS = 2,
    ROUNDS = 500
};

static struct {
    pthread_mutex_t mutexes[MUTEX_KINDS];
    pthread_rwlock_t rwlock;
    pthread_cond_t condition;
    pthread_barrier_t barrier;
    sem_t semaphore;
    volatile long guarded;
    atomic_int arrivals;
} *shared;

static pthread_mutex_t *mutex;

/* A file, so that it can be found again after exec. */
static void map_shared(void)
{
    int fd = OK(open("shared", O_CREAT | O_RDWR, 0600));
    OK(ftruncate(fd, sizeof *shared));
    shared = (void *)OK(mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
}

static void create_shared(void)
{
    map_shared();
    for (int i = 0; i < MUTEX_KINDS; i++)
        init_mutex(&shared->mutexes[i], i, PTHREAD_PROCESS_SHARED);
    init_condition(&shared->condition, CLOCK_MONOTONIC, PTHREAD_PROCESS_SHARED);
    pthread_rwlockattr_t rwlock;
    ZERO(pthread_rwlockattr_init(&rwlock));
    ZERO(pthread_rwlockattr_setpshared(&rwlock, PTHREAD_PROCESS_SHARED));
    ZERO(pthread_rwlock_init(&shared->rwlock, &rwlock));
    pthread_barrierattr_t barrier;
    ZERO(pthread_barrierattr_init(&barrier));
    ZERO(pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED));
    ZERO(pthread_barrier_init(&shared->barrier, &barrier, PROCESSES * THREADS));
    OK(sem_init(&shared->semaphore, true, 1));
}

static void end_phase(void)
{
    if (pthread_barrier_wait(&shared->barrier) != 0) {
        CHECK_EQ(shared->guarded, PROCESSES * THREADS * ROUNDS);
        shared->guarded = 0;
    }
    pthread_barrier_wait(&shared->barrier);
}

static void increment_under_mutex(int kind)
{
    int depth = mutex_kinds[kind].type == PTHREAD_MUTEX_RECURSIVE ? 2 : 1;
    for (int i = 0; i < depth; i++)
        ZERO(pthread_mutex_lock(&shared->mutexes[kind]));
    increment_slowly(&shared->guarded);
    for (int i = 0; i < depth; i++)
        ZERO(pthread_mutex_unlock(&shared->mutexes[kind]));
}

static void increment_under_rwlock(int)
{
    ZERO(pthread_rwlock_wrlock(&shared->rwlock));
    increment_slowly(&shared->guarded);
    ZERO(pthread_rwlock_unlock(&shared->rwlock));
}

static void increment_under_semaphore(int)
{
    OK(sem_wait(&shared->semaphore));
    increment_slowly(&shared->guarded);
    OK(sem_post(&shared->semaphore));
}

static void increment_in_turn(int rank)
{
    pthread_mutex_t *checking = &shared->mutexes[CHECKING_MUTEX];
    ZERO(pthread_mutex_lock(checking));
    while (shared->guarded % (PROCESSES * THREADS) != rank)
        ZERO(pthread_cond_wait(&shared->condition, checking));
    shared->guarded++;
    ZERO(pthread_cond_broadcast(&shared->condition));
    ZERO(pthread_mutex_unlock(checking));
}

static void run_phase(const char *name, void (*increment)(int), int argument)
{
    now_checking(name);
    for (int i = 0; i < ROUNDS; i++)
        increment(argument);
    end_phase();
}

static void use_every_object(void)
{
    int rank = shared->arrivals++;
    /* A private lock that records its owner must not mind the shared ones taken under it. */
    pthread_mutex_t own = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    ZERO(pthread_mutex_lock(&own));
    pid_t tid = gettid();
    pthread_barrier_wait(&shared->barrier);
    for (int kind = 0; kind < MUTEX_KINDS; kind++)
        run_phase(mutex_kinds[kind].name, increment_under_mutex, kind);
    run_phase("rwlock", increment_under_rwlock, 0);
    run_phase("semaphore", increment_under_semaphore, 0);
    run_phase("condvar", increment_in_turn, rank);
    CHECK_EQ(gettid(), tid);
    ZERO(pthread_mutex_unlock(&own));
}

static void take_part(void)
{
    run_team(THREADS, use_every_object);
    check_new_threads_are_gs();
}

static void take_part_with(Body *peer)
{
    create_shared();
    pid_t child = start_child(peer);
    take_part();
    join_child(child);
}

/* Cold, so that both processes number their threads alike. */
COLD_CASE(exclusion_between_preloaded_processes)
{
    take_part_with(take_part);
}

CASE(exclusion_with_a_plain_process)
{
    if (was_restarted()) {
        map_shared();
        take_part();
        _exit(EXIT_SUCCESS);
    }
    take_part_with(restart_case_without_library);
}

static void hold_forever(void)
{
    ZERO(pthread_mutex_lock(mutex));
    shared->arrivals++;
    pause_forever();
}

static void hold_in_second_thread(void)
{
    in_thread(hold_forever);
}

static void find_it_held(void)
{
    CHECK_EQ(pthread_mutex_trylock(mutex), EBUSY);
}

static void try_in_second_thread(void)
{
    in_thread(find_it_held);
}

COLD_CASE(second_threads_are_not_the_same_owner)
{
    create_shared();
    for (int kind = 0; kind < MUTEX_KINDS; kind++) {
        now_checking(mutex_kinds[kind].name);
        mutex = &shared->mutexes[kind];
        pid_t holder = start_child(hold_in_second_thread);
        AWAIT(shared->arrivals == kind + 1);
        in_child(try_in_second_thread);
        OK(kill(holder, SIGKILL));
        check_killed_by(SIGKILL, holder);
    }
}

static void recover(void)
{
    CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD);
    ZERO(pthread_mutex_consistent(mutex));
    ZERO(pthread_mutex_unlock(mutex));
}

static void lock_and_leave(void)
{
    ZERO(pthread_mutex_lock(mutex));
}

static void outlive_the_holding_thread(void)
{
    in_thread(lock_and_leave);
    shared->arrivals++;
    pause_forever();
}

static void test_death(Body *holder_body, bool dies_first)
{
    create_shared();
    for (int kind = 0; kind < MUTEX_KINDS; kind++) {
        if (mutex_kinds[kind].robustness != PTHREAD_MUTEX_ROBUST)
            continue;
        now_checking(mutex_kinds[kind].name);
        mutex = &shared->mutexes[kind];
        shared->arrivals = 0;
        pid_t holder = start_child(holder_body);
        AWAIT(shared->arrivals == 1);
        pthread_t heir = start_blocked(recover);
        if (dies_first)
            OK(kill(holder, SIGKILL));
        join(heir);
        OK(kill(holder, SIGKILL));
        check_killed_by(SIGKILL, holder);
    }
}

CASE(robust_holder_is_killed)
{
    test_death(hold_in_second_thread, true);
}

CASE(robust_holder_is_a_main_thread_that_is_killed)
{
    test_death(hold_forever, true);
}

CASE(robust_holding_thread_exits)
{
    test_death(outlive_the_holding_thread, false);
}

static void lock_in_the_kernel(void)
{
    OK(syscall(SYS_futex, &shared->arrivals, FUTEX_LOCK_PI, 0, nullptr));
}

CASE(raw_pi_futex_passes_from_the_main_thread_to_a_plain_process)
{
    map_shared();
    shared->arrivals = gettid();
    pid_t child = start_child(lock_in_the_kernel); /* which has no runtime, having no thread */
    AWAIT(shared->arrivals & FUTEX_WAITERS);
    wait_until_blocked(child);
    OK(syscall(SYS_futex, &shared->arrivals, FUTEX_UNLOCK_PI));
    join_child(child);
}
