#include "result/gate.h"

#include <math.h>
#include <string.h>

#include "result/copy.h"
#include "stats/sequential.h"

static const char *const verdict_names[] = {
    [GATE_NONE] = "",
    [GATE_PASS] = "pass",
    [GATE_UNDECIDED] = "undecided",
    [GATE_REGRESSION] = "regression",
};

const char *gate_verdict_name(enum gate_verdict verdict)
{
    return verdict_names[verdict];
}

enum gate_verdict gate_verdict_of(json_object *entry)
{
    for (enum gate_verdict verdict = GATE_PASS; verdict <= GATE_REGRESSION; verdict++)
        if (strcmp(json_text_or_empty(entry, "verdict"), verdict_names[verdict]) == 0)
            return verdict;
    return GATE_UNDECIDED;
}

static enum gate_verdict worse_of(enum gate_verdict a, enum gate_verdict b)
{
    return a > b ? a : b;
}

/* One metric of one target, against its baseline. */
struct pair {
    const struct series *series, *baseline;
    double *differences; /* the logarithm of each round's ratio, negated if higher is better */
    size_t count;
};

struct pairs {
    struct pair *items;
    size_t count;
};

static void pairs_clear(struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++)
        free(pairs->items[i].differences);
    free(pairs->items);
}
#define AUTO_PAIRS __attribute__((cleanup(pairs_clear)))

static double sign_of_worse(const struct series *series)
{
    return series->better == BETTER_LOWER ? 1 : -1;
}

/* Adds nothing if there is no common round, or a value is negative and so has no ratio. */
static void add_pair(struct pairs *pairs, const struct series *series,
                     const struct series *baseline)
{
    AUTO_ROUND_MEDIANS struct round_medians own = round_medians_of(series_samples(series));
    AUTO_ROUND_MEDIANS struct round_medians bases = round_medians_of(series_samples(baseline));
    size_t count = 0;

    for (size_t i = 0; i < own.count; i++) {
        double value = own.values[i], base = round_median(&bases, own.rounds[i]);

        if (value < 0 || base < 0)
            return;
        if (!isnan(base))
            own.values[count++] =
                value == base ? 0 : sign_of_worse(series) * (log(value) - log(base));
    }
    if (count == 0)
        return;
    *ARRAY_APPEND(pairs->items, pairs->count) = (struct pair){series, baseline, own.values, count};
    own.values = NULL;
}

static struct pairs pairs_of(const struct result *result, const struct gate *gate)
{
    AUTO_STRINGS struct strings labels = result_labels(result);
    struct pairs pairs = {0};

    for (size_t i = gate->first_series; i < result->series_count; i++) {
        const struct series *baseline = result_baseline(result, &labels, result->series[i]);

        if (baseline)
            add_pair(&pairs, result->series[i], baseline);
    }
    return pairs;
}

static struct sequential_test test_of(const struct pairs *pairs, size_t index,
                                      const struct gate *gate)
{
    return (struct sequential_test){pairs->items[index].differences, pairs->items[index].count,
                                    log1p(gate->detect), pairs->count * gate->parts};
}

static enum gate_verdict decide(const struct sequential_test *test)
{
    static const enum gate_verdict verdicts[] = {
        [SEQUENTIAL_PASS] = GATE_PASS,
        [SEQUENTIAL_UNDECIDED] = GATE_UNDECIDED,
        [SEQUENTIAL_REGRESSION] = GATE_REGRESSION,
    };

    return verdicts[sequential_decide(test)];
}

enum gate_verdict gate_decide(const struct result *result, const struct gate *gate)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(result, gate);
    enum gate_verdict worst = GATE_NONE;

    for (size_t i = 0; i < pairs.count; i++) {
        const struct sequential_test test = test_of(&pairs, i, gate);

        worst = worse_of(worst, decide(&test));
    }
    return worst;
}

static json_object *metrics_of(const struct result *result)
{
    return json_get(json_get(result->document, GATE_KEY, json_type_object), "metrics",
                    json_type_array);
}

static json_object *ensure_metrics(struct result *result)
{
    return json_ensure_array(json_ensure_object(result->document, GATE_KEY), "metrics");
}

static json_object *entry_of(const struct pair *pair, const struct sequential_test *test,
                             double detect)
{
    const struct sequential_estimate estimate = sequential_estimate(test);
    enum gate_verdict verdict = decide(test);
    double sign = sign_of_worse(pair->series), detectable = expm1(estimate.detectable);
    double best = exp(sign * estimate.low), worst = exp(sign * estimate.high);
    json_object *entry = series_key_to_json(&pair->series->key);

    json_set_text(entry, "baseline", pair->baseline->key.target);
    json_set_text(entry, "verdict", gate_verdict_name(verdict));
    json_set_number(entry, "ratio", exp(sign * estimate.centre));
    json_set_number(entry, "mean_ratio", exp(sign * estimate.mean));
    json_set(entry, "ci95", interval_to_json(fmin(best, worst), fmax(best, worst)));
    json_set_number(entry, "p", estimate.p_value);
    json_set_int(entry, "pairs", (int64_t)pair->count);
    /* A pass has ruled out the size to detect, even if that took fewer rounds than expected. */
    json_set_number(entry, "detectable",
                    verdict == GATE_PASS ? fmin(detectable, detect) : detectable);
    return entry;
}

void gate_record(struct result *result, const struct gate *gate)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(result, gate);

    for (size_t i = 0; i < pairs.count; i++) {
        const struct sequential_test test = test_of(&pairs, i, gate);

        json_push(ensure_metrics(result), entry_of(&pairs.items[i], &test, gate->detect));
    }
}

void gate_copy(struct result *to, const struct result *from,
               void (*adjust)(json_object *entry, void *context), void *context)
{
    json_array_foreach (metrics_of(from), entry)
        adjust(json_push(ensure_metrics(to), json_add_missing(json_object_new_object(), entry)),
               context);
}

/* Returns the labels of the targets that are in none of the gate's comparisons. */
static json_object *untested_targets(const struct result *result)
{
    AUTO_STRINGS struct strings labels = result_labels(result);
    json_object *untested = json_object_new_array();

    for (size_t i = 0; i < labels.count; i++) {
        bool tested = false;

        json_array_foreach (metrics_of(result), entry)
            tested |= strcmp(json_text_or_empty(entry, RECORD_TARGET), labels.items[i]) == 0 ||
                      strcmp(json_text_or_empty(entry, "baseline"), labels.items[i]) == 0;
        /* A suite may have added the control target by itself. */
        if (!tested &&
            (!target_is_control(result, labels.items[i]) || !json_length(metrics_of(result))))
            json_push(untested, json_object_new_string(labels.items[i]));
    }
    return untested;
}

enum gate_verdict gate_conclude(struct result *result, double detect, uint64_t budget_ns,
                                bool complete)
{
    json_object *gate = json_ensure_object(result->document, GATE_KEY);
    json_object *metrics = ensure_metrics(result);
    json_object *untested = untested_targets(result);
    enum gate_verdict verdict =
        complete && json_length(metrics) && !json_length(untested) ? GATE_PASS : GATE_UNDECIDED;
    double detectable = json_length(metrics) ? 0 : INFINITY;

    json_array_foreach (metrics, entry) {
        double own = json_get_number(entry, "detectable");

        verdict = worse_of(verdict, gate_verdict_of(entry));
        detectable = isnan(own) ? INFINITY : fmax(detectable, own);
    }
    json_set_text(gate, "verdict", gate_verdict_name(verdict));
    json_set_number(gate, "detect", detect);
    json_set_number(gate, "detectable", detectable);
    json_set_int(gate, "budget_ns", (int64_t)budget_ns);
    json_set_bool(gate, "complete", complete);
    json_set(gate, "untested", untested);
    return verdict;
}

double gate_bound(json_object *entry, size_t end)
{
    json_object *interval = json_get(entry, "ci95", json_type_array);
    json_object *bound =
        json_length(interval) == 2 ? json_object_array_get_idx(interval, end) : NULL;

    return bound ? json_object_get_double(bound) : end ? INFINITY : 0;
}

static void override(struct comparison *comparison, json_object *entry)
{
    double ratio = json_get_number(entry, "ratio"), p_value = json_get_number(entry, "p");
    double low = gate_bound(entry, 0), high = gate_bound(entry, 1);

    if (!(0 <= low && low <= ratio && ratio <= high && isfinite(ratio) && p_value >= 0))
        return;
    comparison->gate = gate_verdict_of(entry);
    comparison->ratio = ratio;
    comparison->p_value = p_value;
    /* A comparison's interval is always finite. Until the test has a bound, use the extremes. */
    const struct summary *own = &comparison->series->summary,
                         *base = &comparison->baseline->summary;
    double least = base->max > 0 ? own->min / base->max : comparison->ci_low;
    double most = base->min > 0 ? own->max / base->min : comparison->ci_high;
    comparison->lacks_interval = low == 0 || isinf(high);
    comparison->ci_low = low > 0 ? low : fmin(least, ratio);
    comparison->ci_high = isfinite(high) ? high : fmax(most, ratio);
    comparison->verdict = comparison->gate == GATE_REGRESSION ? VERDICT_WORSE
                          : low > 0 && isfinite(high)         ? comparison_verdict(comparison)
                                                              : VERDICT_UNRESOLVED;
}

void gate_override_comparisons(struct result *result)
{
    json_array_foreach (metrics_of(result), entry) {
        const struct series_key key = series_key_from_json(entry);
        const struct series *series =
            key.metric && key.target && key.host ? result_find(result, &key) : NULL;

        if (series && series->comparison)
            override(&result->comparisons[series->comparison - result->comparisons], entry);
    }
}
