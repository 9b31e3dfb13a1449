/* The verdicts on time, which the commands' tests cannot reach without depending on the clock. */
#include "unit.h"

#include "../../tools/common/cli.h"
#include "../../tools/compare/findings.h"

#include <stdlib.h>

enum {
    RUNS = 3,
};

static const struct {
    const char *finding;
    double native[RUNS], preloaded[RUNS];
    int started_runs;
    const char *native_reason;
} cases[] = {
    {"gmpthread is 10.00× faster than native", {9.9, 10, 10.1}, {1, 1, 1}, RUNS, ""},
    {"gmpthread is 2.00× slower than native", {1, 1, 1}, {1.9, 2, 2.1}, RUNS, ""},
    {"no clear difference", {1, 1.2, 1.4}, {0.9, 1.1, 1.3}, RUNS, ""},
    {"never started", {9, 9, 9}, {1, 1, 1}, 0, ""},
    {"The runtime stayed native: a reason.", {1, 1, 1}, {1, 1, 1}, 0, "a reason"},
    {"Some processes stayed native: a reason.", {1, 1, 1}, {1, 1, 1}, RUNS, "a reason"},
    {"started in only 2 of 3 runs", {1, 1, 1}, {1, 1, 1}, 2, ""},
    {"One run (native) was far from the rest", {1, 1.01, 5}, {1, 1, 1}, RUNS, ""},
    {"so short", {0.001, 0.001, 0.001}, {1, 1, 1}, RUNS, ""},
};

START_TEST(draws_the_finding)
{
    static const struct options options = {.runs = RUNS, .warmup = 1, .procs_count = 1};
    static struct comparison comparison;
    comparison_init(&comparison, &options);
    for (int i = 0; i < RUNS; i++) {
        struct run *preloaded = &comparison.sides[1].runs[options.warmup + i];
        comparison.sides[0].runs[options.warmup + i].measures[MEASURE_WALL] = cases[_i].native[i];
        preloaded->measures[MEASURE_WALL] = cases[_i].preloaded[i];
        preloaded->log.started = i < cases[_i].started_runs;
        strcpy(preloaded->log.native_reason, cases[_i].native_reason);
    }
    comparison_summarize(&comparison);

    struct findings findings = findings_draw(&comparison);
    int expected = 0, verdicts = 0;
    for (int i = 0; i < findings.count; i++) {
        expected += strstr(findings.items[i].text, cases[_i].finding) != nullptr;
        verdicts += strstr(findings.items[i].text, "95% confidence") != nullptr;
    }
    ck_assert_int_eq(expected, 1);
    ck_assert_int_eq(verdicts, cases[_i].started_runs > 0);
    findings_free(&findings);
}
END_TEST

void findings_tests(TCase *tests)
{
    tcase_add_loop_test(tests, draws_the_finding, 0, LENGTH(cases));
}
