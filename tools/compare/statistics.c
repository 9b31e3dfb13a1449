#include "statistics.h"

#include "../common/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An outlier lies ten robust standard deviations from the median, and a fifth of the median away:
 * without the second rule, a few nearly equal values would make an outlier of any other. */
constexpr double OUTLIER_DEVIATIONS = 10;
constexpr double OUTLIER_SHARE = 0.2;
constexpr double DEVIATION_PER_MEDIAN_DISTANCE = 1.4826;

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double sort_for_median(double *values, int count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct summary summarize(const double *values, int count)
{
    double *work = allocated(calloc(count, sizeof *work));
    memcpy(work, values, count * sizeof *work);
    struct summary summary = {.count = count, .median = sort_for_median(work, count)};
    summary.min = work[0];
    summary.max = work[count - 1];

    double sum = 0, squares = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    summary.mean = sum / count;
    for (int i = 0; i < count; i++) {
        squares += pow(values[i] - summary.mean, 2);
        work[i] = fabs(values[i] - summary.median);
    }
    summary.deviation = count > 1 ? sqrt(squares / (count - 1)) : 0;

    double robust_deviation = DEVIATION_PER_MEDIAN_DISTANCE * sort_for_median(work, count);
    summary.has_outlier = work[count - 1] > fmax(OUTLIER_DEVIATIONS * robust_deviation,
                                                 OUTLIER_SHARE * fabs(summary.median));
    free(work);
    return summary;
}

/* The 97.5th percentile of Student's t. Rounding the degrees of freedom down errs on the wide
 * side; past the table, the first terms of the expansion in 1/degrees are good to 0.002. */
static double student_t(double degrees)
{
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571,
                                   2.447,  2.365, 2.306, 2.262, 2.228};
    size_t whole = (size_t)fmax(1, degrees + 1e-9);
    if (whole <= LENGTH(table))
        return table[whole - 1];
    return 1.96 + 2.372 / (double)whole + 2.823 / pow((double)whole, 2);
}

/* The variance of the logarithm of a mean, to first order. */
static double log_variance(struct summary summary)
{
    return pow(summary.deviation / summary.mean, 2) / summary.count;
}

/* Welch's interval on the logarithm of the ratio. It assumes no equal variances, stays positive,
 * and gives the same verdict whichever side is on top. */
struct ratio ratio_of_means(struct summary numerator, struct summary denominator)
{
    if (numerator.mean <= 0 || denominator.mean <= 0)
        return (struct ratio){NAN, NAN, NAN};
    double value = numerator.mean / denominator.mean;
    if (numerator.count < 2 || denominator.count < 2)
        return (struct ratio){value, NAN, NAN};
    double a = log_variance(numerator), b = log_variance(denominator);
    if (a + b == 0)
        return (struct ratio){value, value, value};
    double degrees =
        pow(a + b, 2) / (a * a / (numerator.count - 1) + b * b / (denominator.count - 1));
    double margin = exp(student_t(degrees) * sqrt(a + b));
    return (struct ratio){value, value / margin, value * margin};
}

struct ratio ratio_inverse(struct ratio ratio)
{
    return (struct ratio){1 / ratio.value, 1 / ratio.high, 1 / ratio.low};
}

bool ratio_is_clear(struct ratio ratio)
{
    return ratio.low > 1 || ratio.high < 1;
}
