#include "stats/stats.h"

#include <math.h>
#include <string.h>

#include "common/alloc.h"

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
 * Returns how many sorted values lie outside the median's 95% confidence interval, at each end. The
 * number of values below the true median has a binomial distribution. So start from its middle
 * term, and find the most values that can be cut while the two tails together hold at most 5%.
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

struct round_medians round_medians_of(struct samples samples)
{
    struct round_medians medians = {xcalloc(samples.count, sizeof(double)),
                                    xcalloc(samples.count, sizeof(uint32_t))};

    for (size_t first = 0, next; first < samples.count; first = next) {
        double *median = &medians.values[medians.count];

        for (next = first; next < samples.count && samples.rounds[next] == samples.rounds[first];)
            next++;
        /* The unused end of the array serves as room for sorting. */
        memcpy(median, samples.values + first, (next - first) * sizeof(double));
        *median = stats_median(median, next - first);
        medians.rounds[medians.count++] = samples.rounds[first];
    }
    return medians;
}

double round_median(struct round_medians *medians, uint32_t round)
{
    for (; medians->cursor < medians->count; medians->cursor++)
        if (medians->rounds[medians->cursor] >= round)
            return medians->rounds[medians->cursor] == round ? medians->values[medians->cursor]
                                                             : NAN;
    return NAN;
}

void round_medians_clear(struct round_medians *medians)
{
    free(medians->values);
    free(medians->rounds);
}

struct summary stats_summarise(struct samples samples)
{
    AUTO_ROUND_MEDIANS struct round_medians medians = round_medians_of(samples);
    double *values = medians.values; /* has room for every sample */
    struct summary summary = {0};

    if (samples.count == 0)
        return summary;
    stats_sort(values, medians.count);
    stats_median_ci95(values, medians.count, &summary.ci_low, &summary.ci_high);

    if (medians.count < samples.count) {
        memcpy(values, samples.values, samples.count * sizeof(*values));
        stats_sort(values, samples.count);
    }
    summary.median = stats_quantile(values, samples.count, 0.5);
    summary.p95 = stats_quantile(values, samples.count, 0.95);
    summary.min = values[0];
    summary.max = values[samples.count - 1];
    summary.ci_low = fmin(summary.ci_low, summary.median);
    summary.ci_high = fmax(summary.ci_high, summary.median);
    return summary;
}
