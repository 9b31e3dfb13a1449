#include "blockers.h"

#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <threads.h>

const Blocker *blocker;

static Channel channel;
static int fd;
static long backlog;
static pid_t child;
static FILE *stream;
static sem_t semaphore;
static pthread_t other;
static pthread_mutex_t mutex;
static pthread_cond_t condition;
static pthread_rwlock_t rwlock;
static pthread_barrier_t barrier;
static atomic_int word;
static sigset_t awaited, no_signals;
static struct timespec forever, never;
static char byte;
static struct iovec vector = {&byte, 1};
static struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};

/* ---- Preparations ---- */

static void empty_pipe(void)
{
    channel = open_pipe();
}

static void empty_socket(void)
{
    channel = open_socket_pair(SOCK_STREAM);
}

static void empty_tcp(void)
{
    channel = open_tcp_pair();
}

static void timed_socket(void)
{
    empty_socket();
    set_timeout(channel.reader, SO_RCVTIMEO, FOREVER_MS);
}

static void full_pipe(void)
{
    empty_pipe();
    backlog = fill(channel.writer);
}

static void full_socket(void)
{
    empty_socket();
    backlog = fill(channel.writer);
}

static void empty_stream(void)
{
    empty_pipe();
    stream = fdopen(channel.reader, "r");
    CHECK(stream);
}

static void empty_epoll(void)
{
    empty_pipe();
    fd = epoll_on(channel.reader, EPOLLIN);
}

static void empty_eventfd(void)
{
    fd = OK(eventfd(0, EFD_SEMAPHORE));
}

static void idle_listener(void)
{
    fd = listen_on_loopback();
}

static void lonely_fifo(void)
{
    unlink("fifo");
    OK(mkfifo("fifo", 0600));
}

static void locked_file(void)
{
    unlink("lock");
    channel.writer = OK(open("lock", O_CREAT | O_RDWR, 0600));
    channel.reader = OK(open("lock", O_RDWR));
    OK(flock(channel.writer, LOCK_EX));
}

static void locked_range(void)
{
    locked_file();
    OK(fcntl(channel.writer, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
}

static void wait_for_eof(void)
{
    OK(close(channel.writer));
    OK(read(channel.reader, &byte, 1));
}

static void waiting_child(void)
{
    empty_pipe();
    child = start_child(wait_for_eof);
}

static void empty_semaphore(void)
{
    OK(sem_init(&semaphore, 0, 0));
}

static void wait_for_byte(void)
{
    get_byte(channel.reader);
}

static void waiting_thread(void)
{
    empty_pipe();
    other = start_blocked(wait_for_byte);
}

static void used_fifo(void)
{
    channel = open_fifo();
    pthread_t reader = start_blocked(wait_for_byte);
    put_byte(channel.writer, 'x');
    join(reader);
}

static void fresh_locks(void)
{
    word = 0;
    ZERO(pthread_mutex_init(&mutex, nullptr));
    ZERO(pthread_cond_init(&condition, nullptr));
    ZERO(pthread_rwlock_init(&rwlock, nullptr));
    ZERO(pthread_barrier_init(&barrier, nullptr, 2));
}

static void held_locks(void)
{
    fresh_locks();
    ZERO(pthread_mutex_lock(&mutex));
    ZERO(pthread_rwlock_wrlock(&rwlock));
}

static void awaited_signal(void)
{
    awaited = only(SIGUSR2);
    block(SIGUSR2);
    fd = OK(signalfd(-1, &awaited, 0));
}

/* ---- Releases ---- */

static void send_byte(void)
{
    put_byte(channel.writer, 'x');
}

static void make_room(void)
{
    drain(channel.reader, backlog);
}

static void send_event(void)
{
    OK(eventfd_write(fd, 1));
}

static void knock(void)
{
    connect_to(fd);
}

static void open_fifo_writer(void)
{
    OK(open("fifo", O_WRONLY));
}

static void unlock_file(void)
{
    OK(flock(channel.writer, LOCK_UN));
}

static void unlock_range(void)
{
    OK(fcntl(channel.writer, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}));
}

static void post(void)
{
    OK(sem_post(&semaphore));
}

static void announce(void)
{
    ZERO(pthread_mutex_lock(&mutex));
    word = 1;
    ZERO(pthread_cond_broadcast(&condition));
    ZERO(pthread_mutex_unlock(&mutex));
}

static void wake_futex(void)
{
    OK(RAW(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
}

static void unlock_mutex(void)
{
    ZERO(pthread_mutex_unlock(&mutex));
}

static void unlock_rwlock(void)
{
    ZERO(pthread_rwlock_unlock(&rwlock));
}

static void reach_barrier(void)
{
    CHECK_LE(pthread_barrier_wait(&barrier), 0);
}

static void send_signal(void)
{
    OK(kill(getpid(), SIGUSR2));
}

/* ---- Calls ---- */

static long from_error_number(int error)
{
    errno = error;
    return error ? -1 : 0;
}

static void unlock_at_cancel(void *)
{
    CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
    unlock_mutex();
}

static long wait_for_announcement(const struct timespec *limit)
{
    ZERO(pthread_mutex_lock(&mutex));
    pthread_cleanup_push(unlock_at_cancel, nullptr);
    while (!word)
        ZERO(limit ? pthread_cond_timedwait(&condition, &mutex, limit)
                   : pthread_cond_wait(&condition, &mutex));
    pthread_cleanup_pop(true);
    return 0;
}

/* Each has a pipe of its own, which the kernel keeps locked during the wait. */
static long splice_a_byte(void)
{
    return splice(channel.reader, nullptr, open_pipe().writer, nullptr, 1, 0);
}

static fd_set *reader_in(fd_set *set)
{
    FD_ZERO(set);
    FD_SET(channel.reader, set);
    return set;
}

#define READER (&(struct pollfd){.fd = channel.reader, .events = POLLIN})
#define READERS channel.reader + 1, reader_in(&(fd_set){}), nullptr, nullptr
#define EVENT (&(struct epoll_event){})
#define SLEEP (CANCELS | EINTRS | PARKS)
#define IO (CANCELS | EINTRS | RESTARTS | PARKS)
#define RAW_SLEEP (EINTRS | PARKS)
#define RAW_IO (EINTRS | RESTARTS | PARKS)

/* clang-format off */
#define BLOCKERS(ROW) \
    ROW(read_pipe, empty_pipe, send_byte, IO, read(channel.reader, &byte, 1)) \
    ROW(read_socket, empty_socket, send_byte, IO, read(channel.reader, &byte, 1)) \
    ROW(read_tcp, empty_tcp, send_byte, IO, read(channel.reader, &byte, 1)) \
    ROW(read_with_timeout, timed_socket, send_byte, SLEEP, read(channel.reader, &byte, 1)) \
    ROW(read_eventfd, empty_eventfd, send_event, IO & ~PARKS, read(fd, &(eventfd_t){}, 8)) \
    ROW(readv, empty_pipe, send_byte, IO, readv(channel.reader, &vector, 1)) \
    ROW(recv, empty_socket, send_byte, IO, recv(channel.reader, &byte, 1, 0)) \
    ROW(recvfrom, empty_tcp, send_byte, IO, recvfrom(channel.reader, &byte, 1, 0, nullptr, nullptr)) \
    ROW(recvmsg, empty_socket, send_byte, IO, recvmsg(channel.reader, &message, 0)) \
    ROW(recvmmsg, empty_socket, send_byte, IO, \
        recvmmsg(channel.reader, &(struct mmsghdr){.msg_hdr = message}, 1, 0, nullptr)) \
    ROW(read_fifo, used_fifo, send_byte, IO & ~PARKS, read(channel.reader, &byte, 1)) \
    ROW(splice_pipe, empty_pipe, send_byte, IO, splice_a_byte()) \
    ROW(splice_tcp, empty_tcp, send_byte, IO, splice_a_byte()) \
    ROW(fgetc, empty_stream, send_byte, IO | LOCKS, fgetc(stream)) \
    ROW(write_pipe, full_pipe, make_room, IO, write(channel.writer, &byte, 1)) \
    ROW(write_socket, full_socket, make_room, IO, write(channel.writer, &byte, 1)) \
    ROW(writev, full_pipe, make_room, IO, writev(channel.writer, &vector, 1)) \
    ROW(send, full_socket, make_room, IO, send(channel.writer, &byte, 1, 0)) \
    ROW(sendto, full_socket, make_room, IO, sendto(channel.writer, &byte, 1, 0, nullptr, 0)) \
    ROW(sendmsg, full_socket, make_room, IO, sendmsg(channel.writer, &message, 0)) \
    ROW(accept, idle_listener, knock, IO, accept(fd, nullptr, nullptr)) \
    ROW(accept4, idle_listener, knock, IO, accept4(fd, nullptr, nullptr, SOCK_CLOEXEC)) \
    ROW(poll, empty_pipe, send_byte, SLEEP, poll(READER, 1, -1)) \
    ROW(ppoll, empty_socket, send_byte, SLEEP, ppoll(READER, 1, &forever, nullptr)) \
    ROW(select, empty_pipe, send_byte, SLEEP, select(READERS, nullptr)) \
    ROW(pselect, empty_socket, send_byte, SLEEP, pselect(READERS, &forever, nullptr)) \
    ROW(epoll_wait, empty_epoll, send_byte, SLEEP, epoll_wait(fd, EVENT, 1, -1)) \
    ROW(epoll_pwait, empty_epoll, send_byte, SLEEP, epoll_pwait(fd, EVENT, 1, FOREVER_MS, nullptr)) \
    ROW(sleep, do_nothing, nullptr, SLEEP, sleep(forever.tv_sec) ? -1 : 0) \
    ROW(usleep, do_nothing, nullptr, SLEEP, usleep(FOREVER_MS * 1000)) \
    ROW(nanosleep, do_nothing, nullptr, SLEEP, nanosleep(&forever, nullptr)) \
    ROW(clock_nanosleep, do_nothing, nullptr, SLEEP, \
        from_error_number(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &never, nullptr))) \
    ROW(thrd_sleep, do_nothing, nullptr, SLEEP, \
        from_error_number(thrd_sleep(&forever, nullptr) == -1 ? EINTR : 0)) \
    ROW(pause, do_nothing, nullptr, SLEEP & ~PARKS, pause()) \
    ROW(sigsuspend, do_nothing, nullptr, SLEEP & ~PARKS, sigsuspend(&no_signals)) \
    ROW(sigwait, awaited_signal, send_signal, CANCELS, \
        from_error_number(sigwait(&awaited, &(int){}))) \
    ROW(sigtimedwait, awaited_signal, send_signal, SLEEP & ~PARKS, \
        sigtimedwait(&awaited, nullptr, &forever)) \
    ROW(read_signalfd, awaited_signal, send_signal, IO & ~PARKS, \
        read(fd, &(struct signalfd_siginfo){}, sizeof(struct signalfd_siginfo))) \
    ROW(open_fifo, lonely_fifo, open_fifo_writer, IO & ~PARKS, open("fifo", O_RDONLY)) \
    ROW(waitpid, waiting_child, send_byte, IO & ~PARKS, waitpid(child, nullptr, 0)) \
    ROW(flock, locked_file, unlock_file, EINTRS | RESTARTS, flock(channel.reader, LOCK_EX)) \
    ROW(lock_range, locked_range, unlock_range, IO & ~PARKS, \
        fcntl(channel.reader, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK})) \
    ROW(sem_wait, empty_semaphore, post, IO, sem_wait(&semaphore)) \
    ROW(sem_timedwait, empty_semaphore, post, SLEEP, sem_timedwait(&semaphore, &never)) \
    ROW(cond_wait, fresh_locks, announce, CANCELS | PARKS, wait_for_announcement(nullptr)) \
    ROW(cond_timedwait, fresh_locks, announce, CANCELS | PARKS, wait_for_announcement(&never)) \
    ROW(join, waiting_thread, send_byte, CANCELS, from_error_number(pthread_join(other, nullptr))) \
    ROW(mutex_lock, held_locks, unlock_mutex, PARKS, \
        from_error_number(pthread_mutex_lock(&mutex))) \
    ROW(rwlock_rdlock, held_locks, unlock_rwlock, PARKS, \
        from_error_number(pthread_rwlock_rdlock(&rwlock))) \
    ROW(barrier_wait, fresh_locks, reach_barrier, 0, (reach_barrier(), 0)) \
    ROW(syscall_read, empty_pipe, send_byte, RAW_IO, syscall(SYS_read, channel.reader, &byte, 1)) \
    ROW(syscall_futex, fresh_locks, wake_futex, RAW_IO, \
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, nullptr)) \
    ROW(raw_read, empty_socket, send_byte, RAW_IO, RAW(SYS_read, channel.reader, &byte, 1)) \
    ROW(raw_write, full_pipe, make_room, RAW_IO, RAW(SYS_write, channel.writer, &byte, 1)) \
    ROW(raw_accept, idle_listener, knock, RAW_IO, RAW(SYS_accept, fd)) \
    ROW(raw_poll, empty_pipe, send_byte, RAW_SLEEP, RAW(SYS_poll, READER, 1, -1)) \
    ROW(raw_nanosleep, do_nothing, nullptr, RAW_SLEEP, RAW(SYS_nanosleep, &forever)) \
    ROW(raw_futex, fresh_locks, wake_futex, RAW_IO, RAW(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0)) \
    ROW(raw_timed_futex, fresh_locks, wake_futex, RAW_SLEEP, \
        RAW(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &forever))
/* clang-format on */

#define DEFINE_CALL(name, prepare, release, traits, call) \
    static long call_##name(void)                         \
    {                                                     \
        return call;                                      \
    }
BLOCKERS(DEFINE_CALL)

#define DEFINE_ROW(name, prepare, release, traits, call) \
    {#name, prepare, call_##name, release, traits},
static const Blocker blockers[] = {BLOCKERS(DEFINE_ROW)};

void for_each_blocker(int wanted, int unwanted, Body *test)
{
    forever = duration(FOREVER_MS);
    never = deadline(CLOCK_REALTIME, FOREVER_MS);
    int tested = 0;
    for (blocker = blockers; blocker < blockers + LENGTH(blockers); blocker++) {
        int traits = blocker->traits | (blocker->release ? RELEASABLE : 0);
        if ((traits & wanted) != wanted || (traits & unwanted))
            continue;
        now_checking(blocker->name);
        blocker->prepare();
        test();
        tested++;
    }
    CHECK_GE(tested, 1);
}

void call_blocker(void)
{
    OK(blocker->call());
}
