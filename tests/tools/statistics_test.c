#include "unit.h"

#include "../../tools/common/cli.h"
#include "../../tools/compare/statistics.h"

#include <math.h>
#include <stdlib.h>

#define SUMMARY(...) summarize((double[]){__VA_ARGS__}, LENGTH(((double[]){__VA_ARGS__})))

START_TEST(summarizes_a_sample)
{
    struct summary summary = SUMMARY(9, 2, 4, 5, 4, 7, 4, 5);
    ck_assert_double_eq(summary.mean, 5);
    ck_assert_double_eq_tol(summary.deviation, sqrt(32.0 / 7), 1e-12);
    ck_assert_double_eq(summary.median, 4.5);
    ck_assert_double_eq(summary.min, 2);
    ck_assert_double_eq(summary.max, 9);
    ck_assert_double_eq(SUMMARY(3, 1, 8).median, 3);
}
END_TEST

START_TEST(only_a_far_value_is_an_outlier)
{
    ck_assert(SUMMARY(1.0, 1.01, 0.99, 1.02, 3).has_outlier);
    ck_assert(!SUMMARY(1.0, 1.0, 1.0, 1.0, 1.05).has_outlier);
    ck_assert(!SUMMARY(1, 2, 3, 4, 5).has_outlier);
}
END_TEST

/* Against a constant, the interval is that of one sample: the margin is t(n - 1) errors. */
START_TEST(interval_uses_students_t)
{
    static const struct {
        int count;
        double t;
    } published[] = {{2, 12.706}, {5, 2.776}, {11, 2.228}, {12, 2.201}, {31, 2.042}, {121, 1.980}};
    for (size_t i = 0; i < LENGTH(published); i++) {
        struct summary noisy = {.count = published[i].count, .mean = 10, .deviation = 1};
        struct ratio ratio = ratio_of_means(noisy, SUMMARY(5, 5));
        ck_assert_double_eq(ratio.value, 2);
        ck_assert_double_eq_tol(log(ratio.high / 2) * 10 * sqrt(noisy.count), published[i].t,
                                0.003);
    }
}
END_TEST

static struct summary noisy_sample(unsigned short seed[3], double mean, double spread)
{
    double values[5];
    for (size_t i = 0; i < LENGTH(values); i++) {
        double normal = sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
        values[i] = mean + spread * normal;
    }
    return summarize(values, LENGTH(values));
}

START_TEST(interval_holds_the_true_ratio_95_times_in_100)
{
    unsigned short seed[3] = {1, 2, 3};
    int covered = 0;
    for (int trial = 0; trial < 10000; trial++) {
        struct summary slow = noisy_sample(seed, 30, 3), fast = noisy_sample(seed, 10, 0.4);
        struct ratio ratio = ratio_of_means(slow, fast);
        covered += ratio.low <= 3 && 3 <= ratio.high;
    }
    ck_assert_int_gt(covered, 9400);
    ck_assert_int_lt(covered, 9700);
}
END_TEST

START_TEST(verdict_is_the_same_either_way_up)
{
    struct summary a = SUMMARY(10, 11, 12), b = SUMMARY(20, 24, 25);
    struct ratio inverse = ratio_inverse(ratio_of_means(a, b)), direct = ratio_of_means(b, a);
    ck_assert_double_eq_tol(inverse.low, direct.low, 1e-12);
    ck_assert_double_eq_tol(inverse.high, direct.high, 1e-12);
    ck_assert(ratio_is_clear(direct) && ratio_is_clear(ratio_of_means(a, b)));
}
END_TEST

START_TEST(weak_evidence_is_not_clear)
{
    ck_assert(!ratio_is_clear(ratio_of_means(SUMMARY(9, 11, 13), SUMMARY(8, 10, 12))));
    ck_assert(!ratio_is_clear(ratio_of_means(SUMMARY(4, 4), SUMMARY(4, 4))));
    ck_assert(!ratio_is_clear(ratio_of_means(SUMMARY(100), SUMMARY(1))));
    ck_assert_double_nan(ratio_of_means(SUMMARY(1, 2), SUMMARY(0, 0)).value);
}
END_TEST

void statistics_tests(TCase *tests)
{
    tcase_add_test(tests, summarizes_a_sample);
    tcase_add_test(tests, only_a_far_value_is_an_outlier);
    tcase_add_test(tests, interval_uses_students_t);
    tcase_add_test(tests, interval_holds_the_true_ratio_95_times_in_100);
    tcase_add_test(tests, verdict_is_the_same_either_way_up);
    tcase_add_test(tests, weak_evidence_is_not_clear);
}
