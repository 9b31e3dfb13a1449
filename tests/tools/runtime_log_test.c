#include "unit.h"

#include "../../tools/compare/runtime_log.h"

static struct runtime_log parse(const char *text)
{
    FILE *file = open_text(text);
    struct runtime_log log = runtime_log_parse(file);
    fclose(file);
    return log;
}

START_TEST(reads_every_counter)
{
    struct runtime_log log =
        parse("gmpthread: stats: pid=7 procs=4 gs=1 ms=2 switches=3 steals=4 handoffs=5 "
              "preemptions=6 traps=7 patches=8 pins=9 polls=10\n");
    ck_assert_int_eq(log.procs, 4);
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        ck_assert_double_eq(log.counters[counter], counter + 1);
}
END_TEST

START_TEST(adds_up_processes)
{
    struct runtime_log log = parse("gmpthread: started: pid=7 procs=2\n"
                                   "gmpthread: started: pid=8 procs=2\n"
                                   "gmpthread: started: pid=9 procs=2\n"
                                   "gmpthread: stats: pid=8 procs=2 gs=10 switches=5000000000\n"
                                   "gmpthread: stats: pid=7 procs=2 gs=5");
    ck_assert_int_eq(log.started, 3);
    ck_assert_int_eq(log.finished, 2);
    ck_assert_int_eq(log.procs, 2);
    ck_assert_double_eq(log.counters[COUNTER_GS], 15);
    ck_assert_double_eq(log.counters[COUNTER_SWITCHES], 5e9);
}
END_TEST

START_TEST(skips_what_it_does_not_know)
{
    struct runtime_log log = parse("SCHED 0ms: gomaxprocs=2 gs=9\n\n"
                                   "gmpthread: stats: bugs=3 gs=2  lone =1 ms=\n");
    ck_assert_double_eq(log.counters[COUNTER_GS], 2);
    ck_assert_double_eq(log.counters[COUNTER_MS], 0);
    ck_assert_str_eq(log.message, "");
}
END_TEST

START_TEST(keeps_the_first_reason_and_message)
{
    struct runtime_log log = parse("gmpthread: GMP_PROCS is bad\n"
                                   "gmpthread: staying native: a filter: seccomp\n"
                                   "gmpthread: staying native: another\n");
    ck_assert_int_eq(log.started, 0);
    ck_assert_str_eq(log.native_reason, "a filter: seccomp");
    ck_assert_str_eq(log.message, "GMP_PROCS is bad");
}
END_TEST

void runtime_log_tests(TCase *tests)
{
    tcase_add_test(tests, reads_every_counter);
    tcase_add_test(tests, adds_up_processes);
    tcase_add_test(tests, skips_what_it_does_not_know);
    tcase_add_test(tests, keeps_the_first_reason_and_message);
}
