/* Statistics that assume no distribution. docs/statistics.md gives the reasons. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "result/result.h"

/* With fewer, even the full range covers the median less than 95% of the time. */
#define STATS_MIN_ROUNDS 6

void stats_sort(double *values, size_t count);
/* Leaves `values` sorted; `count` is above 0. */
double stats_median(double *values, size_t count);

/* These take values in ascending order; `count` is above 0. */
double stats_quantile(const double *sorted, size_t count, double fraction);
void stats_median_ci95(const double *sorted, size_t count, double *low, double *high);

/* One value for each round: its median. `values` and `rounds` have room for `series->count`. */
size_t stats_by_round(const struct series *series, double *values, uint32_t *rounds);

/* The interval is over rounds, since the samples of one round are not independent. */
struct summary stats_summarise(const struct series *series);
