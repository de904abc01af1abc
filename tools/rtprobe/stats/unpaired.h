/* The ratio of two medians from separate runs, whose rounds cannot be paired. */
#pragma once

#include <stdbool.h>

#include "stats/stats.h"

/*
 * A median and its distances to the ends of its 95% confidence interval, all as natural logarithms.
 */
struct log_median {
    double median, below, above;
    size_t rounds;
};

/*
 * Unless `control` is empty, each round's median is first divided by the control's median in that
 * round, and rounds that the control lacks are dropped. Always sets `rounds`. Returns false if no
 * round is left or the median is not above 0.
 */
bool log_median_of(struct samples samples, struct samples control, struct log_median *result);

/*
 * The factor that widens `count` 95% confidence intervals so that, with 95% confidence, all of them
 * hold at once (Bonferroni).
 */
double unpaired_widening(size_t count);

struct unpaired_ratio {
    double ratio, low, high;
};

/*
 * New over old. The sampling error is multiplied by `widening`, and then `drift` (0.1 for 10%) is
 * added to it in quadrature.
 */
struct unpaired_ratio unpaired_ratio(const struct log_median *old, const struct log_median *new,
                                     double widening, double drift);
