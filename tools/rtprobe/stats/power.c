#include "stats/power.h"

#include <math.h>

#define Z_95 1.959964
/* The next run has its own noise. This many more standard errors let 4 runs in 5 succeed. */
#define Z_POWER 0.8416
#define FEWEST_ROUNDS 10
#define MOST_ROUNDS 1e6

double rounds_to_decide(const struct undecided_ratio *undecided)
{
    double rounds = (double)undecided->rounds, drift = log1p(undecided->drift);
    double error = log(undecided->high / undecided->low) / (2 * Z_95);
    /* Noise alone moves a ratio away from 1, so believe only what exceeds one standard error. */
    double effect = fmax(0, fabs(log(undecided->ratio)) - error);
    /* The standard error at which each verdict comes within reach. */
    double for_different =
        sqrt(fmax(0, effect * effect - drift * drift)) / (Z_95 * undecided->widening + Z_POWER);
    double for_same = (log1p(undecided->same_within) - effect) / (Z_95 + Z_POWER);
    double needed = rounds * pow(error / fmax(for_different, for_same), 2);

    if (!(needed <= MOST_ROUNDS))
        return INFINITY;
    needed = fmax(needed, fmax(FEWEST_ROUNDS, 1.5 * rounds));

    double step = fmax(10, pow(10, floor(log10(needed)) - 1));
    return ceil(needed / step) * step;
}
