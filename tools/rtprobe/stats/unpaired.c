#include "stats/unpaired.h"

#include <math.h>

#define Z_95 1.959964
/* 0 has no logarithm, so a confidence interval's lower end is at least this times the median. */
#define LEAST_SHARE 1e-3

bool log_median_of(struct samples samples, struct samples control, struct log_median *result)
{
    AUTO_ROUND_MEDIANS struct round_medians medians = round_medians_of(samples);
    AUTO_ROUND_MEDIANS struct round_medians divisors = round_medians_of(control);
    double *values = medians.values, low, high;
    size_t count = 0;

    for (size_t i = 0; i < medians.count; i++) {
        double divisor = control.count ? round_median(&divisors, medians.rounds[i]) : 1;

        if (divisor > 0)
            values[count++] = values[i] / divisor;
    }
    result->rounds = count;
    if (count == 0)
        return false;
    double median = stats_median(values, count);
    if (median <= 0)
        return false;
    stats_median_ci95(values, count, &low, &high);
    *result = (struct log_median){log(median), -log(fmax(low / median, LEAST_SHARE)),
                                  log(high / median), count};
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

/*
 * The ratio's lower bound combines the new median's error below with the old median's error above,
 * and the upper bound the reverse. So skewed samples give a skewed confidence interval.
 */
struct unpaired_ratio unpaired_ratio(const struct log_median *old, const struct log_median *new,
                                     double widening, double drift)
{
    double change = new->median - old->median;
    double down = hypot(widening * hypot(new->below, old->above), log1p(drift));
    double up = hypot(widening * hypot(new->above, old->below), log1p(drift));

    return (struct unpaired_ratio){exp(change), exp(change - down), exp(change + up)};
}
