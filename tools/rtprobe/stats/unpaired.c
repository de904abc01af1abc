#include "stats/unpaired.h"

#include <math.h>

#include "stats/stats.h"

#define Z_95 1.959964
/* The interval of a level whose samples reach 0 has no lower end; this stands in for one. */
#define LEAST_SHARE 1e-3

/* Divides each round by the control's, and drops those that the control lacks. */
static size_t divide_by(const struct series *control, double *values, const uint32_t *rounds,
                        size_t count)
{
    AUTO_FREE double *divisors = xcalloc(control->count, sizeof(double));
    AUTO_FREE uint32_t *control_rounds = xcalloc(control->count, sizeof(uint32_t));
    size_t control_count = stats_by_round(control, divisors, control_rounds), kept = 0;

    for (size_t i = 0, j = 0; i < count; i++) {
        while (j < control_count && control_rounds[j] < rounds[i])
            j++;
        if (j < control_count && control_rounds[j] == rounds[i] && divisors[j] > 0)
            values[kept++] = values[i] / divisors[j];
    }
    return kept;
}

bool level_of(const struct series *series, const struct series *control, struct level *level)
{
    AUTO_FREE double *values = xcalloc(series->count, sizeof(double));
    AUTO_FREE uint32_t *rounds = xcalloc(series->count, sizeof(uint32_t));
    size_t count = stats_by_round(series, values, rounds);
    double low, high;

    if (control)
        count = divide_by(control, values, rounds, count);
    level->rounds = count;
    if (count == 0)
        return false;
    double median = stats_median(values, count);
    if (median <= 0)
        return false;
    stats_median_ci95(values, count, &low, &high);
    *level = (struct level){log(median), -log(fmax(low / median, LEAST_SHARE)), log(high / median),
                            count};
    return true;
}

double unpaired_widening(size_t count)
{
    double low = Z_95, high = 40;

    while (high - low > 1e-6) {
        double z = (low + high) / 2;

        *(erfc(z / M_SQRT2) * (double)count > 0.05 ? &low : &high) = z;
    }
    return low / Z_95;
}

/* Each end takes the half of each interval that points its way, so skewed samples stay skewed. */
struct unpaired_ratio unpaired_ratio(const struct level *old, const struct level *new,
                                     double widening, double drift)
{
    double change = new->median - old->median;
    double down = hypot(widening * hypot(new->below, old->above), log1p(drift));
    double up = hypot(widening * hypot(new->above, old->below), log1p(drift));

    return (struct unpaired_ratio){exp(change), exp(change - down), exp(change + up)};
}
