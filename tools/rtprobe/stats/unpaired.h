/* The ratio of two series from separate runs, whose rounds cannot be paired. */
#pragma once

#include "result/result.h"

/* A median and its distances to the ends of its 95% interval, all as natural logarithms. */
struct level {
    double median, below, above;
    size_t rounds;
};

/*
 * With a `control`, which may be NULL, it is the level of the series over the control, round by
 * round. False if there is no level above 0.
 */
bool level_of(const struct series *series, const struct series *control, struct level *level);

/* By how much each 95% interval must grow for all of `count` to hold together (Bonferroni). */
double unpaired_widening(size_t count);

struct unpaired_ratio {
    double ratio, low, high;
};

/* `drift` is a fraction, and is added in quadrature to the widened sampling error. */
struct unpaired_ratio unpaired_ratio(const struct level *old, const struct level *new,
                                     double widening, double drift);
