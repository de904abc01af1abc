/* Medians and their confidence intervals, assuming no distribution. See docs/statistics.md. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* With fewer values, even their full range contains the true median less than 95% of the time. */
#define STATS_MIN_ROUNDS 6

/* Measured values, and the round of each. The rounds ascend, and a round may repeat. */
struct samples {
    const double *values;
    const uint32_t *rounds;
    size_t count;
};

struct summary {
    double median, ci_low, ci_high, p95, min, max;
};

void stats_sort(double *values, size_t count);
/* Sorts `values`. `count` must be above 0. */
double stats_median(double *values, size_t count);

/* These two need at least one value, and the values in ascending order. */
double stats_quantile(const double *sorted, size_t count, double fraction);
void stats_median_ci95(const double *sorted, size_t count, double *low, double *high);

/* The median of each round's samples, in ascending order of round. */
struct round_medians {
    double *values;
    uint32_t *rounds;
    size_t count;
    size_t cursor; /* the index at which round_median() resumes its search */
};

struct round_medians round_medians_of(struct samples samples);
/* NAN if the round has no samples. Successive calls must ask for rounds in ascending order. */
double round_median(struct round_medians *medians, uint32_t round);
void round_medians_clear(struct round_medians *medians);
#define AUTO_ROUND_MEDIANS __attribute__((cleanup(round_medians_clear)))

/*
 * The confidence interval comes from the rounds' medians, since samples within a round are not
 * independent.
 */
struct summary stats_summarise(struct samples samples);
