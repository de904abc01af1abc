#include "stats/stats.h"

#include <math.h>
#include <string.h>

static int compare_values(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

void stats_sort(double *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof(*values), compare_values);
}

double stats_quantile(const double *sorted, size_t count, double fraction)
{
    double position = fraction * (double)(count - 1);
    size_t below = (size_t)position;
    double share = position - (double)below;

    if (share == 0 || sorted[below] == sorted[below + 1])
        return sorted[below];
    return sorted[below] * (1 - share) + sorted[below + 1] * share;
}

double stats_median(double *values, size_t count)
{
    stats_sort(values, count);
    return stats_quantile(values, count, 0.5);
}

/*
 * How many values lie below the true median is binomial. Going out from the middle term, this finds
 * the most that can be cut from each end while both tails together hold at most 5%.
 */
static size_t values_outside_interval(size_t count)
{
    size_t k = count / 2;
    double n = (double)count;
    double term =
        exp(lgamma(n + 1) - lgamma((double)k + 1) - lgamma(n - (double)k + 1) - n * M_LN2);
    double at_most_k = count % 2 ? 0.5 : 0.5 + term / 2;

    for (; k > 0 && at_most_k > 0.025; k--) {
        at_most_k -= term;
        term *= (double)k / (n - (double)k + 1);
    }
    return k;
}

void stats_median_ci95(const double *sorted, size_t count, double *low, double *high)
{
    size_t outside = values_outside_interval(count);

    *low = sorted[outside];
    *high = sorted[count - 1 - outside];
}

size_t stats_by_round(const struct series *series, double *values, uint32_t *rounds)
{
    size_t found = 0;

    for (size_t first = 0, next; first < series->count; first = next) {
        for (next = first; next < series->count && series->rounds[next] == series->rounds[first];)
            next++;
        memcpy(values + found, series->samples + first, (next - first) * sizeof(*values));
        values[found] = stats_median(values + found, next - first);
        rounds[found++] = series->rounds[first];
    }
    return found;
}

struct summary stats_summarise(const struct series *series)
{
    AUTO_FREE double *values = xcalloc(series->count, sizeof(double));
    AUTO_FREE uint32_t *rounds = xcalloc(series->count, sizeof(uint32_t));
    struct summary summary = {0};

    if (series->count == 0)
        return summary;
    size_t round_count = stats_by_round(series, values, rounds);
    stats_sort(values, round_count);
    stats_median_ci95(values, round_count, &summary.ci_low, &summary.ci_high);

    if (round_count < series->count) {
        memcpy(values, series->samples, series->count * sizeof(*values));
        stats_sort(values, series->count);
    }
    summary.median = stats_quantile(values, series->count, 0.5);
    summary.p95 = stats_quantile(values, series->count, 0.95);
    summary.min = values[0];
    summary.max = values[series->count - 1];
    summary.ci_low = fmin(summary.ci_low, summary.median);
    summary.ci_high = fmax(summary.ci_high, summary.median);
    if (strcmp(series->unit, "ns") == 0 && summary.min >= 1000) {
        summary.median = round(summary.median);
        summary.p95 = round(summary.p95);
        summary.ci_low = floor(summary.ci_low);
        summary.ci_high = ceil(summary.ci_high);
    }
    return summary;
}
