/* Computes the summary of each series, and its ratio and verdict against its baseline. */
#include <math.h>
#include <string.h>

#include "result/gate.h"
#include "stats/significance.h"

/* A target is compared with at most this many others, since the pairs grow as the square. */
#define MAX_PEERS 8

/* A comparison that has its ratio, and still needs its p-value and verdict. */
struct candidate {
    struct comparison *comparison;
    struct paired_test test;
};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_UNRESOLVED] = "unresolved",
        [VERDICT_SAME] = "same",
        [VERDICT_BETTER] = "better",
        [VERDICT_WORSE] = "worse",
    };

    return names[verdict];
}

struct summary series_summarise(const struct series *series)
{
    struct summary summary = stats_summarise(series_samples(series));

    /* Fractions of a nanosecond are only noise in a time of a microsecond or more. */
    if (strcmp(series->unit, "ns") == 0 && summary.min >= 1000) {
        summary.median = round(summary.median);
        summary.p95 = round(summary.p95);
        summary.ci_low = floor(summary.ci_low);
        summary.ci_high = ceil(summary.ci_high);
    }
    return summary;
}

const struct series *result_baseline(const struct result *result, const struct strings *labels,
                                     const struct series *series)
{
    struct series_key key = series->key;

    for (size_t i = 0; i < labels->count; i++) {
        key.target = labels->items[i];
        const struct series *other = result_find(result, &key);
        if (other && other->count && strcmp(series_engine(other), series_engine(series)) == 0)
            return other == series ? NULL : other;
    }
    return NULL;
}

/* Fills `test->differences` with the ratio in each round that both series have. */
static void pair_rounds(const struct series *series, const struct series *baseline,
                        struct paired_test *test)
{
    AUTO_ROUND_MEDIANS struct round_medians bases = round_medians_of(series_samples(baseline));
    struct round_medians own = round_medians_of(series_samples(series));

    *test = (struct paired_test){own.values, own.rounds}; /* takes over both arrays */
    for (size_t i = 0; i < own.count; i++) {
        double value = own.values[i], base = round_median(&bases, own.rounds[i]);

        if (isnan(base))
            continue;
        test->differences[test->count] = value == base ? 1 : base == 0 ? INFINITY : value / base;
        test->rounds[test->count++] = own.rounds[i];
    }
}

/*
 * Sets the ratio and its confidence interval, and leaves the logarithms of the rounds' ratios in
 * `test`. Returns false if there is no ratio: no common round, a negative value, or a baseline of
 * 0.
 */
static bool estimate(struct comparison *comparison, struct paired_test *test)
{
    const struct series *series = comparison->series, *baseline = comparison->baseline;

    if (series->summary.min < 0 || baseline->summary.min < 0)
        return false;
    pair_rounds(series, baseline, test);
    if (test->count == 0)
        return false;

    AUTO_FREE double *ratios = xcalloc(test->count, sizeof(double));
    for (size_t i = 0; i < test->count; i++) {
        ratios[i] = test->differences[i];
        test->differences[i] = log(ratios[i]);
    }
    comparison->pairs = test->count;
    comparison->ratio = stats_median(ratios, test->count);
    stats_median_ci95(ratios, test->count, &comparison->ci_low, &comparison->ci_high);
    return isfinite(comparison->ci_high);
}

/* Better or worse if a difference of any size is proven. Otherwise unresolved. */
static enum verdict proven_direction(const struct comparison *comparison)
{
    if (comparison->pairs < STATS_MIN_ROUNDS || comparison->p_value > SIGNIFICANCE_LEVEL ||
        (comparison->ci_low <= 1 && comparison->ci_high >= 1))
        return VERDICT_UNRESOLVED;
    return (comparison->ratio < 1) == (comparison->series->better == BETTER_LOWER) ? VERDICT_BETTER
                                                                                   : VERDICT_WORSE;
}

enum verdict comparison_verdict(const struct comparison *comparison)
{
    if (comparison->pairs >= STATS_MIN_ROUNDS && comparison->ci_low >= 1 - SAME_WITHIN &&
        comparison->ci_high <= 1 + SAME_WITHIN)
        return VERDICT_SAME;
    return proven_direction(comparison);
}

enum verdict comparison_direction(const struct comparison *comparison)
{
    enum verdict proven = proven_direction(comparison);

    return proven != VERDICT_UNRESOLVED ? proven : comparison->verdict;
}

static int by_host(const struct candidate *a, const struct candidate *b)
{
    return strcmp(a->comparison->series->key.host, b->comparison->series->key.host);
}

static int by_host_and_pair(const void *left, const void *right)
{
    const struct comparison *a = ((const struct candidate *)left)->comparison;
    const struct comparison *b = ((const struct candidate *)right)->comparison;
    int order = by_host(left, right);

    order = order ? order : strcmp(a->series->key.target, b->series->key.target);
    return order ? order : strcmp(a->baseline->key.target, b->baseline->key.target);
}

/* Tests all comparisons of one host together. They must be sorted by target and baseline. */
static void test_table(const struct candidate *table, size_t size)
{
    AUTO_FREE struct paired_test *tests = xcalloc(size, sizeof(struct paired_test));

    for (size_t first = 0, next; first < size; first = next) {
        for (next = first; next < size && by_host_and_pair(&table[first], &table[next]) == 0;
             next++)
            tests[next] = table[next].test;
        significance_test(tests + first, next - first, size);
    }
    for (size_t i = 0; i < size; i++) {
        struct comparison *comparison = table[i].comparison;

        comparison->p_value = tests[i].p_value;
        comparison->verdict = comparison_verdict(comparison);
        free(tests[i].differences);
        free(tests[i].rounds);
    }
}

static void test_each_host(struct candidate *candidates, size_t count)
{
    qsort(candidates, count, sizeof(*candidates), by_host_and_pair);
    for (size_t first = 0, next; first < count; first = next) {
        for (next = first; next < count && by_host(&candidates[first], &candidates[next]) == 0;)
            next++;
        test_table(candidates + first, next - first);
    }
}

/* Adds the comparisons of `series` with the same series of each label in `peers` before its own. */
static void add_peers(struct result *result, const struct strings *peers, struct series *series,
                      struct candidate *candidates)
{
    struct series_key key = series->key;

    for (size_t i = 0; i < peers->count && i < MAX_PEERS; i++) {
        size_t count = result->peer_comparison_count;
        struct comparison *comparison = &result->peer_comparisons[count];
        struct paired_test test = {0};

        key.target = peers->items[i];
        const struct series *other = result_find(result, &key);
        if (other == series)
            break;
        if (!other || !other->count || strcmp(series_engine(other), series_engine(series)) != 0)
            continue;
        *comparison = (struct comparison){series, other};
        if (estimate(comparison, &test)) {
            candidates[count] = (struct candidate){comparison, test};
            result->peer_comparison_count++;
            series->peer_count++;
        } else {
            free(test.differences);
            free(test.rounds);
        }
    }
}

/*
 * These comparisons are tested as a table of their own, so that they change no p-value or verdict
 * against the baseline.
 */
static void compare_peers(struct result *result, const struct strings *labels)
{
    AUTO_STRINGS struct strings peers = {0};

    for (size_t i = 0; i < labels->count; i++)
        if (!target_is_reference(result, labels->items[i]))
            strings_add(&peers, labels->items[i]);

    size_t most =
        result->comparison_count * (peers.count < MAX_PEERS ? peers.count : MAX_PEERS) + 1;
    AUTO_FREE struct candidate *candidates = xcalloc(most, sizeof(struct candidate));
    result->peer_comparisons =
        xreallocarray(result->peer_comparisons, most, sizeof(struct comparison));
    result->peer_comparison_count = 0;
    for (size_t i = 0; i < result->series_count; i++) {
        struct series *series = result->series[i];

        series->peers = &result->peer_comparisons[result->peer_comparison_count];
        series->peer_count = 0;
        if (series->comparison && strings_contain(&peers, series->key.target) &&
            !strings_contain(&peers, series->comparison->baseline->key.target))
            add_peers(result, &peers, series, candidates);
    }
    test_each_host(candidates, result->peer_comparison_count);
}

void result_analyse(struct result *result)
{
    AUTO_STRINGS struct strings labels = result_labels(result);
    AUTO_FREE struct candidate *candidates =
        xcalloc(result->series_count, sizeof(struct candidate));
    size_t count = 0;

    for (size_t i = 0; i < result->series_count; i++)
        result->series[i]->summary = series_summarise(result->series[i]);

    result->comparisons =
        xreallocarray(result->comparisons, result->series_count, sizeof(struct comparison));
    for (size_t i = 0; i < result->series_count; i++) {
        struct series *series = result->series[i];
        struct comparison *comparison = &result->comparisons[count];
        struct paired_test test = {0};

        *comparison = (struct comparison){series, result_baseline(result, &labels, series)};
        series->comparison = NULL;
        if (series->count && comparison->baseline && estimate(comparison, &test)) {
            series->comparison = comparison;
            candidates[count++] = (struct candidate){comparison, test};
        } else {
            free(test.differences);
            free(test.rounds);
        }
    }
    result->comparison_count = count;

    test_each_host(candidates, count);
    compare_peers(result, &labels);
    gate_override_comparisons(result);
}
