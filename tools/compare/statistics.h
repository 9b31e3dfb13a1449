/* Summaries of repeated measurements, and how sure a ratio of two of them is. */
#pragma once

struct summary {
    int count;
    double mean, deviation, median, min, max;
    bool has_outlier; /* some value is so far from the rest that the run was likely disturbed */
};

/* A ratio of two means with its 95% confidence interval. The bounds are NAN if a side has one
 * value only; all three are NAN unless both means are positive. */
struct ratio {
    double value, low, high;
};

/* COUNT is at least 1. */
struct summary summarize(const double *values, int count);

struct ratio ratio_of_means(struct summary numerator, struct summary denominator);

struct ratio ratio_inverse(struct ratio ratio);

/* Whether the interval exists and excludes 1. */
bool ratio_is_clear(struct ratio ratio);
