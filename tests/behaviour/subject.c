/* Small runs whose effect on the runtime's output settings.sh examines. */
#include "harness/harness.h"

COLD_CASE(five_threads)
{
    run_team(5, do_nothing);
}

CASE(forks_a_threaded_child)
{
    pid_t child = OK(fork());
    if (child == 0) {
        in_thread(do_nothing);
        exit(EXIT_SUCCESS);
    }
    join_child(child);
}

static void write_own_line(void)
{
    CHECK_EQ(write(STDERR_FILENO, "mine\n", 5), 5);
    in_thread(do_nothing);
    nap(BRIEF_MS);
}

static void reopen_descriptor_2(void)
{
    close(STDERR_FILENO); /* it may be closed already */
    CHECK_EQ(creat("data", 0600), STDERR_FILENO);
    write_own_line();
}

COLD_CASE(reopens_2_before_any_thread)
{
    reopen_descriptor_2();
}

CASE(reopens_2)
{
    reopen_descriptor_2();
}

CASE(reopens_2_after_closing_all)
{
    OK(close_range(3, ~0U, 0));
    reopen_descriptor_2();
}

CASE(replaces_2)
{
    OK(dup2(OK(creat("data", 0600)), STDERR_FILENO));
    write_own_line();
}
