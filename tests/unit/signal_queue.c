/* Queues of pending signals, against the kernel's own. */
#include "signal/signal.h"
#include "stage.h"

#include <errno.h>
#include <sys/resource.h>

enum {
    REALTIME = 40
};

static struct signal_queue queue;

static long push(int signal, int code, bool shared)
{
    return queue_push(&queue, &(siginfo_t){.si_signo = signal, .si_code = code}, shared);
}

static int take(bool only_shared)
{
    siginfo_t info;
    return queue_take(&queue, ~UINT64_C(0), only_shared, &info) ? info.si_signo : 0;
}

PROPERTY(signals_merge_and_come_out_as_they_do_in_the_kernel)
{
    static const int signals[] = {SIGHUP, SIGUSR1, SIGTERM, REALTIME, REALTIME + 1, SIGNAL_LIMIT};
    uint64_t all = 0;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        all |= SIGNAL_BIT(signals[i]);
    kernel_set_mask(SIG_BLOCK, all);
    seed_random(_i);
    for (int step = 0; step < 2000; step++) {
        siginfo_t ours = {.si_signo = signals[random_below(COUNT_OF(signals))],
                          .si_code = SI_QUEUE};
        siginfo_t theirs;
        uint64_t set = all & (random_below(2) ? all : SIGNAL_BIT(ours.si_signo));
        ours.si_int = step;
        if (random_below(2)) {
            REQUIRE(queue_push(&queue, &ours, false) == 0 && kernel_send_to_self(&ours) == 0);
        } else if (queue_take(&queue, set, false, &ours)) {
            REQUIRE(kernel_take(set, &theirs));
            REQUIRE(ours.si_signo == theirs.si_signo && ours.si_int == theirs.si_int);
        }
        REQUIRE(queue.set == kernel_pending());
    }
}

TEST(a_fault_goes_before_lower_numbers)
{
    push(SIGHUP, SI_USER, false);
    push(SIGSEGV, SI_USER, false);
    ck_assert_int_eq(take(false), SIGSEGV);
    ck_assert_int_eq(take(false), SIGHUP);
}

TEST(a_signal_for_the_process_stays_apart_from_the_threads_own)
{
    push(SIGUSR1, SI_TKILL, false);
    push(SIGUSR1, SI_USER, true);
    ck_assert_int_eq(take(true), SIGUSR1);
    ck_assert_int_eq(take(true), 0);
    ck_assert_int_eq(take(false), SIGUSR1);
}

TEST(a_timer_that_fires_again_counts_an_overrun)
{
    siginfo_t info = {.si_signo = REALTIME, .si_code = SI_TIMER};
    for (int i = 0; i < 4; i++) {
        info.si_timerid = i == 3;
        queue_push(&queue, &info, false);
    }
    ck_assert(queue_take(&queue, queue.set, false, &info) && info.si_overrun == 2);
    ck_assert(queue_take(&queue, queue.set, false, &info) && info.si_overrun == 0);
    ck_assert_uint_eq(queue.set, 0);
}

TEST(the_pending_limit_binds_queued_realtime_signals_only)
{
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_SIGPENDING, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){1, usual.rlim_max}), 0);
    ck_assert_int_eq(push(REALTIME, SI_QUEUE, false), 0);
    ck_assert_int_eq(push(REALTIME, SI_QUEUE, false), -EAGAIN);
    ck_assert(push(REALTIME, SI_USER, false) == 0 && push(SIGHUP, SI_QUEUE, false) == 0);
    queue_discard(&queue, ~UINT64_C(0));
    ck_assert_int_eq(push(REALTIME, SI_QUEUE, false), 0);
    /* Check makes a timer to choose its clock. Without one it may find a negative duration. */
    ck_assert_int_eq(setrlimit(RLIMIT_SIGPENDING, &usual), 0);
}

static int letters_read;

static void read_letter(struct m *, int32_t tid, const siginfo_t *info)
{
    REQUIRE(tid == letters_read && info->si_int == letters_read);
    letters_read++;
}

PROPERTY(the_mailbox_keeps_every_letter_of_a_burst_in_order)
{
    stage_begin(1);
    seed_random(_i);
    for (int burst = 0, posted = 0; burst < 5; burst++) {
        for (int end = posted + (int)random_below(3000); posted < end; posted++)
            mailbox_post(posted, &(siginfo_t){.si_int = posted});
        mailbox_open(nullptr, read_letter);
        ck_assert_int_eq(letters_read, posted);
    }
}
