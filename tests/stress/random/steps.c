/* What the events of a random program do. */
#include "program.h"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
    LARGEST_TRANSFER = 400000 /* more than a pipe or a socket holds */
};

/* Only a noisy actor may be interrupted: the runtime's own signals must never show. */
#define PERSIST(call) OK(self->noisy ? TEMP_FAILURE_RETRY(call) : (call))

static void note(uint64_t value)
{
    self->hash = mix(self->hash, value);
}

/* The next of the calling part's random choices. */
static unsigned pick(Event *event, unsigned count)
{
    unsigned *choice = &event->choices[self != event->first];
    return (*choice = mix(*choice, count)) % count;
}

/* ---- Locks ---- */

static void lock_somehow(Event *event, pthread_mutex_t *mutex)
{
    struct timespec never = deadline(CLOCK_REALTIME, FOREVER_MS);
    unsigned way = pick(event, 3);
    if (way == 0)
        ZERO(pthread_mutex_lock(mutex));
    else if (way == 1)
        ZERO(pthread_mutex_timedlock(mutex, &never));
    else
        while (pthread_mutex_trylock(mutex) != 0)
            sched_yield();
}

static void count_under_mutexes(Event *event)
{
    unsigned outer = pick(event, MUTEX_KINDS), inner = outer + pick(event, MUTEX_KINDS - outer);
    for (unsigned rounds = 1 + pick(event, 40); rounds; rounds--) {
        lock_somehow(event, &program.mutexes[outer]);
        if (inner != outer) {
            lock_somehow(event, &program.mutexes[inner]);
            increment_slowly(&program.under_mutex[inner]);
            ZERO(pthread_mutex_unlock(&program.mutexes[inner]));
        }
        increment_slowly(&program.under_mutex[outer]);
        ZERO(pthread_mutex_unlock(&program.mutexes[outer]));
    }
}

static void use_rwlock(Event *event)
{
    bool writes = pick(event, 2);
    ZERO((writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&program.rwlock));
    note(program.under_rwlock[0] - program.under_rwlock[1]);
    for (int i = 0; writes && i < LENGTH(program.under_rwlock); i++) {
        program.under_rwlock[i]++;
        sched_yield();
    }
    ZERO(pthread_rwlock_unlock(&program.rwlock));
}

static void count_under_spinlock(Event *)
{
    ZERO(pthread_spin_lock(&program.spinlock));
    program.under_spinlock++;
    ZERO(pthread_spin_unlock(&program.spinlock));
}

/* ---- Waits ---- */

static void make_semaphore(Event *event)
{
    OK(sem_init(&event->semaphore, false, 0));
}

static void post(Event *event)
{
    event->message = self->hash;
    OK(sem_post(&event->semaphore));
}

static void await_post(Event *event)
{
    struct timespec never = deadline(CLOCK_REALTIME, FOREVER_MS);
    bool timed = pick(event, 2);
    PERSIST(timed ? sem_timedwait(&event->semaphore, &never) : sem_wait(&event->semaphore));
    note(event->message);
}

static void time_out(Event *event)
{
    struct timespec soon = deadline(CLOCK_MONOTONIC, pick(event, 2));
    note(TEMP_FAILURE_RETRY(sem_clockwait(&event->semaphore, CLOCK_MONOTONIC, &soon)));
    note(errno);
    note(has_passed(CLOCK_MONOTONIC, soon));
}

static void publish(Event *event)
{
    event->message = self->hash;
    event->done = true;
}

static void broadcast(Event *event)
{
    ZERO(pthread_mutex_lock(program.mutexes));
    publish(event);
    ZERO(pthread_mutex_unlock(program.mutexes));
    ZERO(pthread_cond_broadcast(&program.condition));
}

static void await_broadcast(Event *event)
{
    bool impatient = pick(event, 2); /* so that timeouts race with wake-ups */
    ZERO(pthread_mutex_lock(program.mutexes));
    while (!event->done) {
        struct timespec limit = deadline(CLOCK_MONOTONIC, 1);
        int error = impatient ? pthread_cond_timedwait(&program.condition, program.mutexes, &limit)
                              : pthread_cond_wait(&program.condition, program.mutexes);
        CHECK(!error || (impatient && error == ETIMEDOUT));
    }
    note(event->message);
    ZERO(pthread_mutex_unlock(program.mutexes));
}

static long futex(Event *event, int operation, int value)
{
    return pick(event, 2) ? RAW(SYS_futex, &event->done, operation, value)
                          : syscall(SYS_futex, &event->done, operation, value, nullptr);
}

static void wake_futex(Event *event)
{
    publish(event);
    OK(futex(event, FUTEX_WAKE_PRIVATE, 1));
}

static void await_futex(Event *event)
{
    while (!event->done)
        if (futex(event, FUTEX_WAIT_PRIVATE, false) != 0)
            CHECK(errno == EAGAIN || (errno == EINTR && self->noisy));
    note(event->message);
}

static void spin_until_published(Event *event)
{
    while (!event->done)
        continue;
    note(event->message);
}

static void make_barrier(Event *event)
{
    ZERO(pthread_barrier_init(&event->barrier, nullptr, 2));
}

static void meet(Event *event)
{
    program.serial_threads += pthread_barrier_wait(&event->barrier) != 0;
}

static void compute(Event *event)
{
    int mark = errno = 1 + pick(event, 100);
    for (unsigned rounds = pick(event, 100000); rounds; rounds--)
        note(rounds);
    sched_yield();
    note(errno - mark);
}

/* ---- Descriptors ---- */

static void make_channel(Event *event)
{
    unsigned kind = event->choices[0] % 3;
    event->channel = kind == 0   ? open_pipe()
                     : kind == 1 ? open_socket_pair(SOCK_STREAM)
                                 : open_tcp_pair();
}

static long write_somehow(Event *event, char *data, long size)
{
    int fd = event->channel.writer;
    struct iovec halves[] = {{data, size / 2}, {data + size / 2, size - size / 2}};
    unsigned way = pick(event, 3);
    return way == 0   ? write(fd, data, size)
           : way == 1 ? writev(fd, halves, LENGTH(halves))
                      : RAW(SYS_write, fd, data, size);
}

static void send_data(Event *event)
{
    long size = 1 + pick(event, pick(event, 4) ? 100 : LARGEST_TRANSFER);
    char *data = malloc(size);
    CHECK(data);
    for (long i = 0; i < size; i++)
        data[i] = (char)mix(self->hash, i);
    for (long sent = 0; sent < size;) {
        sent += PERSIST(write_somehow(event, data + sent, size - sent));
        CHECK(sent == size || self->noisy);
    }
    free(data);
    OK(close(event->channel.writer));
}

static void await_data(Event *event, int epoll)
{
    int fd = event->channel.reader;
    fd_set readers;
    FD_ZERO(&readers);
    FD_SET(fd, &readers);
    unsigned way = pick(event, 5);
    if (way == 0)
        CHECK_EQ(PERSIST(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1)), 1);
    else if (way == 1)
        CHECK_EQ(PERSIST(select(fd + 1, &readers, nullptr, nullptr, nullptr)), 1);
    else if (way == 2) /* Natively too, stopping the process or ending a child can interrupt it. */
        CHECK_EQ(TEMP_FAILURE_RETRY(epoll_wait(epoll, &(struct epoll_event){}, 1, -1)), 1);
}

static void receive_data(Event *event)
{
    char data[16384];
    int fd = event->channel.reader, epoll = epoll_on(fd, EPOLLIN);
    for (long got = 1; got;) {
        await_data(event, epoll);
        long wanted = 1 + pick(event, sizeof data);
        got = PERSIST(pick(event, 2) ? read(fd, data, wanted) : RAW(SYS_read, fd, data, wanted));
        for (long i = 0; i < got; i++)
            note(data[i]); /* NOLINT(clang-analyzer-core.CallAndMessage): RAW fills it too */
    }
    OK(close(epoll));
    OK(close(fd));
}

static void use_file(Event *event)
{
    uint64_t copy = 0;
    int file = OK(memfd_create("step", 0)), offset = pick(event, 100000);
    note(pwrite(file, &self->hash, sizeof self->hash, offset));
    note(fsync(file));
    note(pread(file, &copy, sizeof copy, offset));
    note(copy);
    OK(close(file));
}

/* ---- Signals ---- */

static void receive_signal(int signal, siginfo_t *info, void *)
{
    if (signal < SIGRTMIN) /* the actor raised it, at a known point */
        note(signal);
    else
        (signal == PROCESS_SIGNAL ? &program.process_signals : &self->caught)->received +=
            info->si_value.sival_int;
}

void install_handlers(void)
{
    handle(SIGUSR1, receive_signal, 0);
    handle(SIGPIPE, receive_signal, 0);
    handle(THREAD_SIGNAL, receive_signal, 0);
    handle(PROCESS_SIGNAL, receive_signal, SA_RESTART);
}

static union sigval next_value(Event *event, Tally *tally)
{
    union sigval value = {.sival_int = 1 + (int)pick(event, 1000)};
    tally->sent += value.sival_int;
    return value;
}

static void interrupt(Event *event)
{
    Actor *target = event->second;
    if (target->noisy)
        ZERO(pthread_sigqueue(target->thread, THREAD_SIGNAL, next_value(event, &target->caught)));
    else
        OK(sigqueue(getpid(), PROCESS_SIGNAL, next_value(event, &program.process_signals)));
}

static void send_awaited_signal(Event *event)
{
    Actor *target = event->second;
    ZERO(pthread_sigqueue(target->thread, AWAITED_SIGNAL, next_value(event, &target->awaited)));
}

static void await_signal(Event *)
{
    siginfo_t info;
    sigset_t set = only(AWAITED_SIGNAL);
    note(TEMP_FAILURE_RETRY(sigwaitinfo(&set, &info)));
    self->awaited.received += info.si_value.sival_int;
}

static void raise_while_blocked(Event *)
{
    block(SIGUSR1);
    ZERO(raise(SIGUSR1));
    note(is_pending(SIGUSR1));
    unblock(SIGUSR1);
    note(is_pending(SIGUSR1));
}

static void break_pipe(Event *)
{
    Channel channel = open_socket_pair(SOCK_STREAM);
    OK(shutdown(channel.writer, SHUT_WR));
    note(write(channel.writer, "", 1));
    note(errno);
    OK(close(channel.reader));
    OK(close(channel.writer));
}

/* ---- Threads and processes ---- */

static void post_on_cancel(void *event)
{
    OK(sem_post(&((Event *)event)->semaphore));
}

static void *block_until_cancelled(void *argument)
{
    Event *event = argument;
    pthread_cleanup_push(post_on_cancel, event);
    for (;;)
        event->choices[1] % 2 ? sem_wait(&event->semaphore) : pause();
    pthread_cleanup_pop(false);
}

static void cancel_a_thread(Event *event)
{
    pthread_t thread;
    /* Cancelling could cut a handler short, natively too, and its signal would go uncounted. */
    bool takes_signals = !is_blocked(PROCESS_SIGNAL);
    block(PROCESS_SIGNAL);
    ZERO(pthread_create(&thread, nullptr, block_until_cancelled, event));
    if (takes_signals)
        unblock(PROCESS_SIGNAL);
    if (pick(event, 2))
        sched_yield();
    ZERO(pthread_cancel(thread));
    note(join(thread) == PTHREAD_CANCELED);
    note(sem_trywait(&event->semaphore));
}

static void pin_sometimes(Event *event)
{
    if (pick(event, 4) == 0)
        note(unshare(CLONE_FS));
}

static void fork_a_program(Event *event)
{
    if (program.nested)
        return;
    unsigned seed = pick(event, UINT32_MAX);
    uint64_t *outcome = shared_memory(sizeof *outcome);
    pid_t child = OK(fork());
    if (child == 0) {
        OK(close_range(STDERR_FILENO + 1, ~0U, 0));
        *outcome = seed % 2 ? run_program(seed, true) : is_blocked(THREAD_SIGNAL);
        _exit(seed % 100);
    }
    note(wait_status(child));
    note(*outcome);
    OK(munmap(outcome, sizeof *outcome));
}

static const Step steps[] = {
    {20, nullptr, count_under_mutexes, count_under_mutexes},
    {10, nullptr, use_rwlock, use_rwlock},
    {4, nullptr, count_under_spinlock, count_under_spinlock},
    {20, make_semaphore, post, await_post},
    {4, make_semaphore, time_out, nullptr},
    {20, nullptr, broadcast, await_broadcast},
    {10, nullptr, wake_futex, await_futex},
    {1, nullptr, publish, spin_until_published},
    {8, make_barrier, meet, meet},
    {6, nullptr, compute, nullptr},
    {16, make_channel, send_data, receive_data},
    {3, nullptr, use_file, nullptr},
    {20, nullptr, interrupt, nullptr},
    {8, nullptr, send_awaited_signal, await_signal},
    {4, nullptr, raise_while_blocked, nullptr},
    {3, nullptr, break_pipe, nullptr},
    {6, make_semaphore, cancel_a_thread, nullptr},
    {1, nullptr, pin_sometimes, nullptr},
    {2, nullptr, fork_a_program, nullptr},
};

const Step *choose_step(unsigned random)
{
    int total = 0;
    for (int i = 0; i < LENGTH(steps); i++)
        total += steps[i].weight;
    const Step *step = steps;
    for (int left = random % total; left >= step->weight; step++)
        left -= step->weight;
    return step;
}
