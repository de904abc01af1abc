/*
 * A sign-flip permutation test. If two targets are alike, each round's difference could as well
 * have had the opposite sign. So the test flips the signs of whole rounds, in all metrics together,
 * and compares each metric's statistic with the largest statistic under each pattern of flips
 * (Westfall and Young's step-down method).
 */
#include "stats/significance.h"

#include <math.h>

#include "common/alloc.h"
#include "stats/stats.h"
#include "util/random.h"

/* A pattern of flips has one bit per round. With more rounds, the normal approximation is used. */
#define MAX_FLIPPED_ROUNDS 64
#define FLIP_BITS 12
#define CLIP_QUANTILE 0.8
/* Used in place of the infinite logarithm when a ratio is 0 or infinite. */
#define LARGEST_DIFFERENCE 50

struct ranked {
    struct paired_test *test;
    double statistic;
};

/*
 * Clips the largest differences, so that one outlier cannot hide the rest, and scales the vector to
 * unit length. Neither step depends on the signs, so the test stays exact. Returns the test
 * statistic: the absolute value of the sum.
 */
static double standardise(struct paired_test *test)
{
    AUTO_FREE double *sizes = xcalloc(test->count, sizeof(double));
    double squares = 0, sum = 0;

    for (size_t i = 0; i < test->count; i++)
        sizes[i] = fmin(fabs(test->differences[i]), LARGEST_DIFFERENCE);
    stats_sort(sizes, test->count);
    double cap = stats_quantile(sizes, test->count, CLIP_QUANTILE);

    for (size_t i = 0; i < test->count; i++) {
        test->differences[i] = fmax(-cap, fmin(cap, test->differences[i]));
        squares += test->differences[i] * test->differences[i];
    }
    for (size_t i = 0; i < test->count && squares > 0; i++)
        sum += test->differences[i] /= sqrt(squares);
    return fabs(sum);
}

/*
 * Fills `flips` with every pattern of signs if there are at most 2^FLIP_BITS patterns, and
 * otherwise with a random selection from a fixed seed. The first pattern flips nothing. Returns the
 * number of patterns.
 */
static size_t make_flips(uint64_t rounds_used, uint64_t *flips)
{
    struct random random = {1};
    /* Flipping every round leaves the statistic unchanged, so one round can stay fixed. */
    uint64_t free_bits = rounds_used & (rounds_used - 1);
    size_t count = 1;

    flips[0] = 0;
    if (__builtin_popcountll(free_bits) > FLIP_BITS)
        while (count < (size_t)1 << FLIP_BITS)
            flips[count++] = random_next(&random);
    else
        for (uint64_t flip = free_bits; flip; flip = (flip - 1) & free_bits)
            flips[count++] = flip;
    return count;
}

/*
 * Raises each `largest[i]` to the test's statistic under `flips[i]`, if that is larger. For speed,
 * the sums are looked up for eight rounds at a time.
 */
static void raise_largest(const struct paired_test *test, const uint64_t *flips, size_t flip_count,
                          double *largest)
{
    double by_bit[MAX_FLIPPED_ROUNDS] = {0}, sums[8][256], total = 0;
    size_t bytes = 0;

    for (size_t i = 0; i < test->count; i++) {
        size_t bit = test->rounds[i] % MAX_FLIPPED_ROUNDS;

        by_bit[bit] += test->differences[i];
        total += test->differences[i];
        bytes = bit / 8 >= bytes ? bit / 8 + 1 : bytes;
    }
    for (size_t byte = 0; byte < bytes; byte++) {
        sums[byte][0] = 0;
        for (unsigned bits = 1; bits < 256; bits++)
            sums[byte][bits] =
                sums[byte][bits & (bits - 1)] + by_bit[8 * byte + __builtin_ctz(bits)];
    }
    for (size_t i = 0; i < flip_count; i++) {
        double flipped = 0;

        for (size_t byte = 0; byte < bytes; byte++)
            flipped += sums[byte][flips[i] >> 8 * byte & 255];
        double statistic = fabs(total - 2 * flipped);
        largest[i] = statistic > largest[i] ? statistic : largest[i];
    }
}

static int weakest_first(const void *a, const void *b)
{
    double x = ((const struct ranked *)a)->statistic, y = ((const struct ranked *)b)->statistic;

    return (x > y) - (x < y);
}

static void step_down(struct ranked *ranked, size_t count, size_t table_size)
{
    AUTO_FREE uint64_t *flips = xcalloc((size_t)1 << FLIP_BITS, sizeof(uint64_t));
    AUTO_FREE double *largest = xcalloc((size_t)1 << FLIP_BITS, sizeof(double));
    uint64_t rounds_used = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < ranked[i].test->count; j++)
            rounds_used |= UINT64_C(1) << ranked[i].test->rounds[j] % MAX_FLIPPED_ROUNDS;
    size_t flip_count = make_flips(rounds_used, flips);

    qsort(ranked, count, sizeof(*ranked), weakest_first);
    for (size_t i = 0; i < count; i++) {
        size_t as_large = 0;

        raise_largest(ranked[i].test, flips, flip_count, largest);
        for (size_t j = 0; j < flip_count; j++)
            as_large += largest[j] >= ranked[i].statistic - 1e-9;
        ranked[i].test->p_value = (double)as_large / (double)flip_count;
    }

    /*
     * A test with a smaller statistic must not get a smaller p-value than one with a larger
     * statistic. The p-values are then scaled up, because these tests get only their share of the
     * whole table's significance level.
     */
    double least = 0;
    for (size_t i = count; i-- > 0;) {
        least = fmax(least, ranked[i].test->p_value);
        ranked[i].test->p_value = fmin(1, least * (double)table_size / (double)count);
    }
}

void significance_test(struct paired_test *tests, size_t count, size_t table_size)
{
    AUTO_FREE struct ranked *ranked = xcalloc(count, sizeof(struct ranked));
    size_t flipped = 0;

    for (size_t i = 0; i < count; i++) {
        double statistic = standardise(&tests[i]);

        if (tests[i].count > MAX_FLIPPED_ROUNDS)
            tests[i].p_value = fmin(1, erfc(statistic / M_SQRT2) * (double)table_size);
        else
            ranked[flipped++] = (struct ranked){&tests[i], statistic};
    }
    if (flipped)
        step_down(ranked, flipped, table_size);
}
