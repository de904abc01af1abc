/*
 * Testing by betting. To test whether the differences are centred on some value, start with a
 * wealth of 1, and in each round bet a share of it that the next difference lies above that value.
 * If the value is the true centre, the game is fair, and the chance that the wealth ever reaches
 * 1/alpha is at most alpha (Ville's inequality). That holds for any bets that are chosen from
 * earlier rounds alone, and for any noise that is symmetric, however heavy its tails. With normal
 * noise, the best bets make this Wald's sequential probability ratio test.
 */
#include "stats/sequential.h"

#include <math.h>
#include <stdbool.h>

#include "common/alloc.h"
#include "stats/stats.h"

/* Used in place of an infinite difference. */
#define LARGEST_DIFFERENCE 50.0
/* The first rounds only show the noise; nothing is bet on them. */
#define UNBET_ROUNDS 3
/* The share of the wealth that one round can take, so a wrong guess of the noise is survived. */
#define MAX_STAKE 0.75
/* The mean leaves out one round in this many at each end, since a stall can hit either target. */
#define ROUNDS_PER_OUTLIER 20
#define BISECTIONS 40
#define NORMAL_QUANTILE_90 1.2816

/* A difference that is `scale` or more from the value changes the wealth by the share `stake`. */
struct bet {
    double scale, stake;
    double information; /* what one round tells: (shift / noise)^2, were the noise normal */
};

static double clip(double value, double limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

static double *finite_copy(const double *values, size_t count)
{
    double *copy = xcalloc(count, sizeof(double));

    for (size_t i = 0; i < count; i++)
        copy[i] = clip(values[i], LARGEST_DIFFERENCE);
    return copy;
}

static double median_of(const double *values, size_t count)
{
    AUTO_FREE double *copy = finite_copy(values, count);

    return stats_median(copy, count);
}

static double trimmed_mean(const struct sequential_test *test)
{
    AUTO_FREE double *sorted = finite_copy(test->differences, test->count);
    size_t outliers = test->count / ROUNDS_PER_OUTLIER;
    double sum = 0;

    stats_sort(sorted, test->count);
    for (size_t i = outliers; i < test->count - outliers; i++)
        sum += sorted[i];
    return sum / (double)(test->count - 2 * outliers);
}

/* Kelly's stake at this scale, for a centre that is `shift` from the value, and the same noise. */
static struct bet kelly_bet(const double *deviations, size_t count, double shift, double scale)
{
    double sum = 0, squares = 0;

    for (size_t i = 0; i < count; i++) {
        double up = clip((shift + deviations[i]) / scale, 1);
        double down = clip((shift - deviations[i]) / scale, 1);

        sum += up + down;
        squares += up * up + down * down;
    }
    /* Count one more round with the widest noise, since a few rounds often understate it. */
    squares += 2;
    return (struct bet){scale, fmin(MAX_STAKE, sum / squares),
                        sum * sum / squares / (2 * (double)count)};
}

/*
 * Chooses the scale that would have won fastest on the rounds so far. A small one suits noise with
 * outliers or few distinct values, and a large one suits normal noise.
 */
static struct bet best_bet(const double *differences, size_t count, double centre, double shift)
{
    static const double quantiles[] = {0.25, 0.5, 0.7, 0.85};
    AUTO_FREE double *deviations = finite_copy(differences, count);
    struct bet best = {shift};

    for (size_t i = 0; i < count; i++)
        deviations[i] = fabs(deviations[i] - centre);
    stats_sort(deviations, count);
    for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++) {
        double scale = hypot(shift, stats_quantile(deviations, count, quantiles[i]));
        struct bet bet = kelly_bet(deviations, count, shift, scale);

        best = bet.information > best.information ? bet : best;
    }
    return best;
}

/* One bet for each round. It is chosen anew whenever the rounds have grown by a quarter. */
static struct bet *place_bets(const struct sequential_test *test)
{
    struct bet *bets = xcalloc(test->count, sizeof(*bets));
    struct bet bet = {.scale = 1};

    for (size_t i = 0, next = UNBET_ROUNDS; i < test->count; i++) {
        if (i == next) {
            double centre = median_of(test->differences, i);

            /* Bet more boldly on a difference that is far larger than the one to detect. */
            bet = best_bet(test->differences, i, centre, fmax(test->size, fabs(centre) / 2));
            next += 1 + i / 4;
        }
        bets[i] = bet;
    }
    return bets;
}

enum side {
    BELOW = -1,
    ABOVE = 1,
};

/* The share of the wealth that a bet on "above `value`" wins in that round. A loss is negative. */
static double gain(const struct sequential_test *test, const struct bet *bets, size_t round,
                   double value)
{
    double distance = clip(test->differences[round], LARGEST_DIFFERENCE) - value;

    return bets[round].stake * clip(distance / bets[round].scale, 1);
}

/* The logarithm of the wealth from betting that the centre is on that side of `value`. */
static double evidence(const struct sequential_test *test, const struct bet *bets, enum side side,
                       double value)
{
    double sum = 0;

    for (size_t i = 0; i < test->count; i++)
        sum += log1p(side * gain(test, bets, i, value));
    return sum;
}

/* A pass needs every test to pass, so only the chance of a false alarm grows with their number. */
static double evidence_needed(const struct sequential_test *test, enum side side)
{
    return side == ABOVE ? log((double)test->tests / SEQUENTIAL_FALSE_ALARM)
                         : -log(SEQUENTIAL_MISS);
}

static bool proves(const struct sequential_test *test, const struct bet *bets, enum side side,
                   double value)
{
    return evidence(test, bets, side, value) >= evidence_needed(test, side);
}

/* Whether the rounds, weighted as the bets weigh them, are centred on `value` or above it. */
static bool centre_reaches(const struct sequential_test *test, const struct bet *bets, double value)
{
    double sum = 0;

    for (size_t i = 0; i < test->count; i++)
        sum += gain(test, bets, i, value);
    return sum >= 0;
}

enum sequential_verdict sequential_decide(const struct sequential_test *test)
{
    AUTO_FREE struct bet *bets = place_bets(test);
    /* The bets cap each round, so they alone would pass a large regression in one round of five. */
    bool has_large_mean = trimmed_mean(test) >= test->size;

    if (!has_large_mean && proves(test, bets, BELOW, test->size))
        return SEQUENTIAL_PASS;
    if (proves(test, bets, ABOVE, 0) &&
        (has_large_mean || centre_reaches(test, bets, test->size / 2)))
        return SEQUENTIAL_REGRESSION;
    return SEQUENTIAL_UNDECIDED;
}

/* The nearest value that the centre is proven to be on that side of. */
static double bound(const struct sequential_test *test, const struct bet *bets, enum side side)
{
    double proven = -side * 4 * LARGEST_DIFFERENCE, unproven = -proven;

    if (!proves(test, bets, side, proven))
        return -side * (double)INFINITY;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (proven + unproven) / 2;

        *(proves(test, bets, side, middle) ? &proven : &unproven) = middle;
    }
    return proven;
}

/*
 * Not the median, which can be far from what the bets measure: if memory is one step larger in 4
 * rounds of 10 and equal in the others, the median difference is 0.
 */
static double centre_of(const struct sequential_test *test, const struct bet *bets, double median)
{
    double low = -LARGEST_DIFFERENCE, high = LARGEST_DIFFERENCE;

    if (test->count <= UNBET_ROUNDS)
        return median;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        *(centre_reaches(test, bets, middle) ? &low : &high) = middle;
    }
    return low;
}

/*
 * With information t, the evidence for a true difference is about normal, with mean t/2 and
 * variance t. Solve for the t at which its 10th percentile is enough. Information grows with the
 * square of the difference.
 */
static double detectable(const struct sequential_test *test, double centre)
{
    const double z = NORMAL_QUANTILE_90;

    if (test->count < STATS_MIN_ROUNDS)
        return INFINITY;
    struct bet bet = best_bet(test->differences, test->count, centre, test->size);
    return test->size * (z + sqrt(z * z + 2 * evidence_needed(test, ABOVE))) /
           sqrt(bet.information * (double)test->count);
}

struct sequential_estimate sequential_estimate(const struct sequential_test *test)
{
    AUTO_FREE struct bet *bets = place_bets(test);
    double median = median_of(test->differences, test->count);
    double low = bound(test, bets, ABOVE), high = bound(test, bets, BELOW);
    double against_zero = fmax(evidence(test, bets, ABOVE, 0), evidence(test, bets, BELOW, 0));

    return (struct sequential_estimate){
        .centre = fmax(low, fmin(high, centre_of(test, bets, median))),
        .mean = trimmed_mean(test),
        .low = low,
        .high = high,
        .p_value = fmin(1, 2 * (double)test->tests * exp(-against_zero)),
        .detectable = detectable(test, median),
    };
}
