/* A thread that has had a mutex to itself for long is stopped in the middle of locking it. Its
 * locking must still be atomic to whoever comes meanwhile. */
#include "harness/harness.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum {
    ROUNDS = 5,
    LOCKS_ALONE = 200000
};

static pthread_mutex_t *mutex;
static atomic_bool rival_has_it;
static volatile long guarded;

static void lock_often(void)
{
    for (int i = 0; i < LOCKS_ALONE; i++) {
        ZERO(pthread_mutex_lock(mutex));
        guarded++;
        ZERO(pthread_mutex_unlock(mutex));
    }
}

static void take_it_first(void)
{
    ZERO(pthread_mutex_lock(mutex));
    rival_has_it = true;
}

static void give_it_back_later(void)
{
    nap(BRIEF_MS);
    rival_has_it = false;
    ZERO(pthread_mutex_unlock(mutex));
}

/* `protect` makes the next write to the mutex fault. */
static void lock_through_a_fault(Body *protect, Body *rival)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread = start_blocked(rival);
        lock_often();
        protect();
        ZERO(pthread_mutex_lock(mutex));
        CHECK(!rival_has_it);
        ZERO(pthread_mutex_unlock(mutex));
        join(thread);
    }
}

/* ---- Stopped by a signal handler ---- */

static Channel to_rival, from_rival;

static void wait_for_rival(int, siginfo_t *, void *)
{
    OK(mprotect(mutex, PAGE, PROT_READ | PROT_WRITE));
    put_byte(to_rival.writer, 'x');
    get_byte(from_rival.reader);
}

static void answer_handler(void)
{
    get_byte(to_rival.reader);
    take_it_first();
    put_byte(from_rival.writer, 'x');
    give_it_back_later();
}

static void make_read_only(void)
{
    OK(mprotect(mutex, PAGE, PROT_READ));
}

CASE(stopped_by_a_handler)
{
    mutex = private_memory(PAGE);
    to_rival = open_pipe();
    from_rival = open_pipe();
    handle(SIGSEGV, wait_for_rival, 0);
    lock_through_a_fault(make_read_only, answer_handler);
}

/* ---- Stopped inside the kernel ---- */

static int faults;

static struct uffdio_range mutex_page(void)
{
    return (struct uffdio_range){(uintptr_t)mutex, PAGE};
}

static void set_write_protection(uint64_t mode)
{
    OK(ioctl(faults, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){mutex_page(), mode}));
}

static void protect_from_writes(void)
{
    set_write_protection(UFFDIO_WRITEPROTECT_MODE_WP);
}

static void serve_fault(void)
{
    struct uffd_msg message;
    struct uffdio_range page = mutex_page();
    CHECK_EQ(read(faults, &message, sizeof message), sizeof message);
    set_write_protection(UFFDIO_WRITEPROTECT_MODE_DONTWAKE);
    /* A signal may have let the other thread go on. */
    rival_has_it = pthread_mutex_trylock(mutex) == 0;
    OK(ioctl(faults, UFFDIO_WAKE, &page));
    if (rival_has_it)
        give_it_back_later();
}

CASE(stopped_in_a_page_fault)
{
    mutex = private_memory(PAGE);
    ZERO(pthread_mutex_init(mutex, nullptr));
    faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    struct uffdio_register wanted = {mutex_page(), UFFDIO_REGISTER_MODE_WP, 0};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
        ioctl(faults, UFFDIO_REGISTER, &wanted) != 0)
        skip("no userfaultfd with write protection");
    lock_through_a_fault(protect_from_writes, serve_fault);
}

/* ---- Rivals that come and go ---- */

static atomic_bool is_over;
static atomic_long visits;

static void visit_now_and_then(void)
{
    for (; !is_over; visits++) {
        usleep(200);
        lock_often();
    }
}

CASE(no_count_is_lost_to_a_visitor)
{
    long own = 0;
    mutex = private_memory(PAGE);
    pthread_t visitor = start(visit_now_and_then);
    for (; visits < 20; own++)
        lock_often();
    is_over = true;
    join(visitor);
    CHECK_EQ(guarded, (own + visits) * LOCKS_ALONE);
}
