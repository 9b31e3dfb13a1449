/* The poller's records: whom an edge wakes, and what closing does to those who wait. */
#include "signal/signal.h"
#include "stage.h"

#include <fcntl.h>
#include <unistd.h>

static struct fd_waiter first, second;

/* Has a second G wait for the first one's descriptor. */
static void join_second(bool exclusive)
{
    second = (struct fd_waiter){.g = stage_parked_g(), .fd = first.fd};
    ck_assert(fd_join(&second, EPOLLIN, exclusive, fd_record(first.fd)->edges));
}

TEST(an_edge_readies_only_the_gs_of_its_descriptor)
{
    struct m *m = stage_begin(1);
    stage_reader(&first);
    int input = stage_reader(&second);
    netpoll(m);
    ck_assert(runq_is_empty(&m->p->runq));
    stage_send_byte(input);
    netpoll(m);
    ck_assert(second.woken && !first.woken);
    ck_assert(runq_get(&m->p->runq) == second.g && runq_is_empty(&m->p->runq));
}

TEST(an_edge_between_a_try_and_joining_is_not_lost)
{
    struct m *m = stage_begin(1);
    int input = stage_reader(&first);
    fd_leave(&first);
    uint32_t edges = fd_record(first.fd)->edges;
    stage_send_byte(input);
    netpoll(m);
    ck_assert(!first.woken && fd_join(&first, EPOLLIN, true, edges) && first.woken);
}

TEST(an_edge_wakes_one_reader_who_passes_it_on)
{
    struct m *m = stage_begin(1);
    int input = stage_reader(&first);
    join_second(true);
    stage_send_byte(input);
    netpoll(m);
    ck_assert(first.woken && !second.woken);
    m_install(m, runq_get(&m->p->runq), cpu_cycles());
    fd_leave(&first);
    ck_assert_ptr_eq(runq_get(&m->p->runq), second.g);
}

TEST_EACH(a_hang_up_wakes_every_reader_and_an_edge_every_onlooker, 2)
{
    struct m *m = stage_begin(1);
    int input = stage_reader(&first);
    bool hangs_up = _i;
    join_second(hangs_up);
    if (hangs_up)
        close(input);
    else
        stage_send_byte(input);
    netpoll(m);
    ck_assert(first.woken && second.woken);
}

TEST(a_waiter_keeps_its_file_when_the_descriptor_is_closed)
{
    struct m *m = stage_begin(1);
    int input = stage_reader(&first), closed = first.fd;
    ck_assert(fd_begin_close(closed, fd_record(closed), true));
    close(closed);
    fd_end_close(m, fd_record(closed));
    stage_send_byte(input);
    netpoll(m);
    ck_assert(first.woken);

    char byte;
    int duplicate = fd_begin_try(&first);
    ck_assert_int_eq(read(duplicate, &byte, 1), 1);
    fd_end_try(&first, true);
    fd_leave(&first);
    ck_assert_int_eq(fcntl(duplicate, F_GETFD), -1);
}

TEST(what_cannot_be_polled_is_not_joined)
{
    stage_begin(1);
    const int fds[] = {open("/dev/null", O_RDONLY), -1, FD_LIMIT};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        ck_assert(!fd_join(&(struct fd_waiter){.fd = fds[i]}, EPOLLIN, false, 0));
}

static void handle_nothing(int)
{
}

TEST(a_parking_g_is_woken_by_a_signal_that_it_finds_in_the_poller)
{
    struct m *m = stage_begin(1);
    struct g *g = all_gs.main = stage_running_g(m);
    struct action action = {.handler = (void *)handle_nothing}, old;
    stage_reader(&first);
    kernel_set_mask(SIG_BLOCK, SIGNAL_BIT(SIGUSR1));
    ck_assert_int_eq(action_exchange(m, SIGUSR1, &action, &old), 0);
    kill(getpid(), SIGUSR1);
    stage_park(g); /* it is still its M's G while it looks for a successor */
    ck_assert_ptr_eq(p_find_work(m, 0), g);
    ck_assert(g_interrupted(g));
}
