// Hand-overs through condition variables and semaphores.
#include "patterns.h"

#include <pthread.h>
#include <semaphore.h>

#define LONG_WAIT (3600 * SECOND)

static struct {
    pthread_mutex_t lock;
    pthread_cond_t *my_turn; // one for each player
    int turn;
    uint64_t hand_overs;
    bool over;
} game = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void take_turns(struct worker *self)
{
    int next = (self->index + 1) % self->team_size;
    for (bool over = false; !over; count_operation(self)) {
        pthread_mutex_lock(&game.lock);
        while (game.turn != self->index)
            pthread_cond_wait(&game.my_turn[self->index], &game.lock);
        CHECK(game.hand_overs++ == self->operations * self->team_size + self->index);
        over = game.over = game.over || !team_running();
        game.turn = next;
        pthread_cond_signal(&game.my_turn[next]);
        pthread_mutex_unlock(&game.lock);
    }
}

static void run_condvar(int threads, long size)
{
    game.my_turn = allocate(threads, sizeof(pthread_cond_t));
    for (int i = 0; i < threads; i++)
        MUST_PTHREAD(pthread_cond_init(&game.my_turn[i], nullptr));
    print_figure("time", team_run(threads, size, take_turns).time, "ns per hand-over");
}

struct semaphore_box {
    sem_t full;
    uint64_t token;
};

static void *semaphore_open(void)
{
    struct semaphore_box *box = allocate(1, sizeof *box);
    MUST(sem_init(&box->full, 0, 0));
    return box;
}

static void semaphore_send(void *mailbox, uint64_t token)
{
    struct semaphore_box *box = mailbox;
    box->token = token;
    CHECK(sem_post(&box->full) == 0);
}

static uint64_t semaphore_receive(void *mailbox)
{
    struct semaphore_box *box = mailbox;
    CHECK(sem_wait(&box->full) == 0);
    return box->token;
}

static uint64_t semaphore_receive_timed(void *mailbox)
{
    struct semaphore_box *box = mailbox;
    struct timespec deadline = deadline_after(LONG_WAIT);
    CHECK(sem_timedwait(&box->full, &deadline) == 0);
    return box->token;
}

struct condvar_box {
    pthread_mutex_t lock;
    pthread_cond_t full;
    uint64_t token;
};

static void *condvar_open(void)
{
    struct condvar_box *box = allocate(1, sizeof *box);
    *box = (struct condvar_box){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
    return box;
}

static void condvar_send(void *mailbox, uint64_t token)
{
    struct condvar_box *box = mailbox;
    pthread_mutex_lock(&box->lock);
    box->token = token;
    pthread_mutex_unlock(&box->lock);
    pthread_cond_signal(&box->full);
}

static uint64_t condvar_receive_timed(void *mailbox)
{
    struct condvar_box *box = mailbox;
    struct timespec deadline = deadline_after(LONG_WAIT);
    pthread_mutex_lock(&box->lock);
    while (box->token == 0)
        CHECK(pthread_cond_timedwait(&box->full, &box->lock, &deadline) == 0);
    uint64_t token = box->token;
    box->token = 0;
    pthread_mutex_unlock(&box->lock);
    return token;
}

RING_WORKLOAD(run_semaphore, semaphore_open, semaphore_send, semaphore_receive)
RING_WORKLOAD(run_timed_semaphore, semaphore_open, semaphore_send, semaphore_receive_timed)
RING_WORKLOAD(run_timed_condvar, condvar_open, condvar_send, condvar_receive_timed)

const struct workload ring_workloads[] = {
    {"condvar", run_condvar, 2, 2, 0, "threads take turns under one mutex"},
    {"semaphore", run_semaphore, 2, 500, 0, "a ring of sem_wait and sem_post"},
    {"timed-semaphore", run_timed_semaphore, 2, 16, 0, "a ring of sem_timedwait"},
    {"timed-condvar", run_timed_condvar, 2, 16, 0, "a ring of pthread_cond_timedwait"},
    {0},
};
