/* Means, for quantities whose parts must add up. See docs/statistics.md. */
#pragma once

#include <stddef.h>

struct mean {
    double value, low, high;
};

/*
 * The interval is Student's, and misses the true mean with probability `risk`. With one value it is
 * infinite. `count` must be above 0. The standard error is taken to be at least `least_error`.
 */
struct mean mean_of(const double *values, size_t count, double risk, double least_error);
