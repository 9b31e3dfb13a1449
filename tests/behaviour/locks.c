/* The other locks of glibc, those inside it too, and destroying a lock right after its last use. */
#include "harness/harness.h"

#include <limits.h>
#include <semaphore.h>
#include <sys/mman.h>

enum {
    THREADS = 8,
    ROUNDS = 500
};

static volatile long guarded;
static atomic_int tally;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_spinlock_t spinlock;
static sem_t semaphore;

static void check_exclusion(Body *incrementer)
{
    run_team(THREADS, incrementer);
    CHECK_EQ(guarded, THREADS * ROUNDS);
}

static void read_and_write(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        ZERO(pthread_rwlock_wrlock(&rwlock));
        increment_slowly(&guarded);
        ZERO(pthread_rwlock_unlock(&rwlock));
        ZERO(pthread_rwlock_rdlock(&rwlock));
        long seen = guarded;
        if (i % 100 == 0)
            usleep(10);
        CHECK_EQ(guarded, seen);
        ZERO(pthread_rwlock_unlock(&rwlock));
    }
}

static void time_out_on_rwlock(void)
{
    CHECK_EQ(pthread_rwlock_tryrdlock(&rwlock), EBUSY);
    struct timespec limit = deadline(CLOCK_REALTIME, BRIEF_MS);
    CHECK_EQ(pthread_rwlock_timedwrlock(&rwlock, &limit), ETIMEDOUT);
    CHECK(has_passed(CLOCK_REALTIME, limit));
}

CASE(rwlock)
{
    check_exclusion(read_and_write);
    ZERO(pthread_rwlock_wrlock(&rwlock));
    CHECK_EQ(pthread_rwlock_rdlock(&rwlock), EDEADLK);
    in_thread(time_out_on_rwlock);
}

static void increment_under_semaphore(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        OK(sem_wait(&semaphore));
        increment_slowly(&guarded);
        OK(sem_post(&semaphore));
    }
}

CASE(semaphore)
{
    OK(sem_init(&semaphore, 0, 1));
    check_exclusion(increment_under_semaphore);
    int value;
    OK(sem_getvalue(&semaphore, &value));
    CHECK_EQ(value, 1);
    OK(sem_trywait(&semaphore));
    FAILS_WITH(EAGAIN, sem_trywait(&semaphore));
    struct timespec limit = deadline(CLOCK_MONOTONIC, BRIEF_MS);
    FAILS_WITH(ETIMEDOUT, sem_clockwait(&semaphore, CLOCK_MONOTONIC, &limit));
    CHECK(has_passed(CLOCK_MONOTONIC, limit));
    FAILS_WITH(EINVAL, sem_timedwait(&semaphore, &(struct timespec){0, SECOND}));
    OK(sem_init(&semaphore, 0, SEM_VALUE_MAX));
    FAILS_WITH(EOVERFLOW, sem_post(&semaphore));
}

/* The waiters make no call, so only preemption lets the sleeping holder finish. */
static void increment_under_spinlock(void)
{
    ZERO(pthread_spin_lock(&spinlock));
    long before = guarded;
    nap(1);
    guarded = before + ROUNDS;
    ZERO(pthread_spin_unlock(&spinlock));
}

CASE(spinlock_with_a_sleeping_holder)
{
    ZERO(pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE));
    check_exclusion(increment_under_spinlock);
}

static void pass_barriers(void)
{
    for (int round = 1; round <= ROUNDS; round++) {
        tally++;
        if (pthread_barrier_wait(&barrier) != 0)
            guarded++;
        CHECK_GE(tally, round * THREADS);
    }
}

CASE(barrier)
{
    ZERO(pthread_barrier_init(&barrier, nullptr, THREADS));
    run_team(THREADS, pass_barriers);
    CHECK_EQ(guarded, ROUNDS);
}

static void initialise_slowly(void)
{
    check_threads_are_parked();
    tally++;
}

static void use_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    ZERO(pthread_once(&once, initialise_slowly));
    CHECK_EQ(tally, 1);
}

CASE(once)
{
    run_team(32, use_once);
}

static FILE *file;

static void print_in_two_steps(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        flockfile(file);
        fprintf(file, "%ld", guarded);
        increment_slowly(&guarded);
        fputc('\n', file);
        funlockfile(file);
    }
}

CASE(stdio)
{
    file = fopen("lines", "w+");
    CHECK(file);
    check_exclusion(print_in_two_steps);
    ZERO(fseek(file, 0, SEEK_SET));
    char line[32];
    for (long i = 0; i < guarded; i++) {
        CHECK(fgets(line, sizeof line, file));
        CHECK_EQ(strtol(line, nullptr, 10), i);
    }
}

/* Blocks are freed by other threads, and threads are preempted inside the allocator's locks. */
static void trade_blocks(void)
{
    static long *_Atomic slots[64];
    unsigned seed = tally++;
    for (int i = 0; i < 50000; i++) {
        long count = 2 + rand_r(&seed) % 500;
        long *block = malloc(count * sizeof *block);
        CHECK(block);
        block[0] = block[count - 1] = count;
        block = atomic_exchange(&slots[count % LENGTH(slots)], block);
        CHECK(!block || block[block[0] - 1] == block[0]);
        free(block);
    }
}

CASE(malloc)
{
    run_team(THREADS, trade_blocks);
}

/* Each object sits on a page that is unmapped the moment POSIX allows: a late touch faults. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    pthread_barrier_t barrier;
    sem_t semaphore;
    int references;
} *objects;

static void unmap_objects(void)
{
    OK(munmap(objects, sizeof *objects));
}

static void race_on_fresh_objects(Body *one, Body *other)
{
    for (int round = 0; round < ROUNDS; round++) {
        objects = private_memory(sizeof *objects);
        ZERO(pthread_mutex_init(&objects->mutex, nullptr));
        ZERO(pthread_cond_init(&objects->condition, nullptr));
        ZERO(pthread_barrier_init(&objects->barrier, nullptr, 2));
        OK(sem_init(&objects->semaphore, 0, 0));
        objects->references = 2;
        tally = 0;
        pthread_t thread = start(one);
        other();
        join(thread);
    }
}

static void drop_reference(void)
{
    ZERO(pthread_mutex_lock(&objects->mutex));
    bool is_last = --objects->references == 0;
    sched_yield();
    ZERO(pthread_mutex_unlock(&objects->mutex));
    if (is_last) {
        ZERO(pthread_mutex_destroy(&objects->mutex));
        unmap_objects();
    }
}

CASE(destroy_mutex_after_last_unlock)
{
    race_on_fresh_objects(drop_reference, drop_reference);
}

static void post(void)
{
    OK(sem_post(&objects->semaphore));
}

static void wait_and_destroy(void)
{
    OK(sem_wait(&objects->semaphore));
    OK(sem_destroy(&objects->semaphore));
    unmap_objects();
}

CASE(destroy_semaphore_after_wait)
{
    race_on_fresh_objects(post, wait_and_destroy);
}

static void pass_and_destroy(void)
{
    if (pthread_barrier_wait(&objects->barrier) != 0) {
        ZERO(pthread_barrier_destroy(&objects->barrier));
        unmap_objects();
    }
}

CASE(destroy_barrier_after_wait)
{
    race_on_fresh_objects(pass_and_destroy, pass_and_destroy);
}

static void meet_and_destroy(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    ZERO(pthread_mutex_lock(&mutex));
    bool is_last = ++tally == 2;
    while (tally < 2)
        ZERO(pthread_cond_wait(&objects->condition, &mutex));
    if (is_last)
        ZERO(pthread_cond_broadcast(&objects->condition));
    ZERO(pthread_mutex_unlock(&mutex));
    if (is_last) {
        ZERO(pthread_cond_destroy(&objects->condition));
        unmap_objects();
    }
}

CASE(destroy_condvar_after_broadcast)
{
    race_on_fresh_objects(meet_and_destroy, meet_and_destroy);
}
