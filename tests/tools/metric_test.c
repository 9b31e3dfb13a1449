#include "unit.h"

#include "../../tools/common/cli.h"
#include "../../tools/compare/metric.h"

#include <math.h>

static const struct {
    const char *pattern, *output;
    double figure; /* NAN for none */
} cases[] = {
    {"Requests/sec:", "Latency 3\nRequests/sec:  51234.56\n", 51234.56},
    {"([0-9.]+) ops", "8 threads: 12.5 ops", 12.5},
    {"rate (\\d+)", "rate 42\n", 42},
    {"rate\\s+([\\d.]+)", "rate   4.25\n", 4.25},
    {"x([[:alpha:]\\d]+)!", "x12!\n", 12},
    {"\\[(\\d+)\\]", "1 [7]\n", 7},
    {"a\\\\d", "a\\d 3\n", 3},
    {"total", "total 1\ntotal 2\ntotal unknown\n", 2},
    {"speed", "speed 1\rspeed 2\r", 2},
    {"^n=(.*)$", "n=1,234,567.5\r\n", 1234567.5},
    {"pair", "pair 12,34\n", 12},
    {"p99", "p99 = 1.5ms\n", 0.0015},
    {"p99", "p99 = 812us\n", 0.000812},
    {"Req/Sec", "Req/Sec 12.5k\n", 12500},
    {"score", "score -2.5e2\n", -250},
    {"score", "score .5\n", 0.5},
    {"score", "score.....5\n", 5},
    {"score", "nothing 5\n", NAN},
    {"(score)", "score 5\n", NAN},
    {"score", "score 1e999\n", NAN},
};

START_TEST(finds_the_figure)
{
    regex_t regex;
    ck_assert_int_eq(metric_compile(&regex, cases[_i].pattern), 0);
    FILE *output = open_text(cases[_i].output);
    double figure;
    bool found = metric_find(&regex, output, &figure);
    ck_assert_int_eq(found, !isnan(cases[_i].figure));
    if (found)
        ck_assert_double_eq_tol(figure, cases[_i].figure, 1e-9);
    fclose(output);
    regfree(&regex);
}
END_TEST

START_TEST(refuses_a_broken_pattern)
{
    regex_t regex;
    ck_assert_int_ne(metric_compile(&regex, "(open"), 0);
    ck_assert_int_ne(metric_compile(&regex, "dangling\\"), 0);
}
END_TEST

void metric_tests(TCase *tests)
{
    tcase_add_loop_test(tests, finds_the_figure, 0, LENGTH(cases));
    tcase_add_test(tests, refuses_a_broken_pattern);
}
