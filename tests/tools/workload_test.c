#include "unit.h"

#include "../../tools/common/cli.h"
#include "../../tools/compare/workload.h"

#include <stdlib.h>

/* Each ran for one second. */
static const struct {
    const char *explanation;
    double cpu;
    double counters[COUNTER_COUNT];
} cases[] = {
    {"Mostly computation", 2, {[COUNTER_GS] = 9, [COUNTER_SWITCHES] = 60, [COUNTER_PINS] = 1}},
    {"Mostly computation", 2, {[COUNTER_SWITCHES] = 9000, [COUNTER_PREEMPTIONS] = 8900}},
    {"Mostly waiting", 0.01, {[COUNTER_GS] = 9, [COUNTER_SWITCHES] = 200}},
    {"Mostly switching", 2, {[COUNTER_SWITCHES] = 1e6, [COUNTER_HANDOFFS] = 5000}},
    {"Mostly blocking calls", 0.3, {[COUNTER_SWITCHES] = 9000, [COUNTER_HANDOFFS] = 8000}},
    {"Mostly I/O", 1, {[COUNTER_SWITCHES] = 1e5, [COUNTER_POLLS] = 9e4}},
    {"Many pinned threads: 50 of 100", 1, {[COUNTER_GS] = 100, [COUNTER_PINS] = 50}},
};

START_TEST(names_the_kind_of_work)
{
    char *explanation = workload_explain(cases[_i].counters, cases[_i].cpu, 1);
    ck_assert_msg(strstr(explanation, cases[_i].explanation), "got: %s", explanation);
    free(explanation);
}
END_TEST

START_TEST(mentions_traps_only_when_they_cost)
{
    double counters[COUNTER_COUNT] = {[COUNTER_TRAPS] = 200000};
    ck_assert_ptr_null(workload_explain_traps(counters, 60));
    char *explanation = workload_explain_traps(counters, 1);
    ck_assert_ptr_nonnull(strstr(explanation, "200,000"));
    free(explanation);
}
END_TEST

void workload_tests(TCase *tests)
{
    tcase_add_loop_test(tests, names_the_kind_of_work, 0, LENGTH(cases));
    tcase_add_test(tests, mentions_traps_only_when_they_cost);
}
