#include "report/change.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "report/answer.h"
#include "result/conditions.h"
#include "stats/power.h"
#include "stats/stats.h"
#include "stats/unpaired.h"
#include "util/text.h"

#define CONTROLLED_DRIFT_SHARE 0.5
#define MAX_WARNINGS 20

/*
 * One of the two results being compared. If each result has only one host, those hosts are compared
 * even if their names differ. Likewise, if each has only one target besides the control, those
 * targets are compared even if their labels differ.
 */
struct side {
    const struct result *result;
    const char *only_host;   /* NULL unless both results have a single host */
    const char *only_target; /* NULL unless both results have a single target */
};

/* Warns if the two sets of conditions differ. Frees `old` and `new`. */
static void add_warning(struct changes *changes, const char *what, json_object *old,
                        json_object *new)
{
    AUTO_FREE char *difference = conditions_difference(old, new);
    AUTO_FREE char *text = xasprintf("%s (%s)", what, difference);

    if (*difference && changes->warnings.count < MAX_WARNINGS &&
        !strings_contain(&changes->warnings, text))
        strings_add(&changes->warnings, text);
    json_object_put(old);
    json_object_put(new);
}

static void find_only_names(struct side *side, const char *control)
{
    bool one_host = true, one_target = true;

    for (size_t i = 0; i < side->result->series_count; i++) {
        const struct series_key *key = &side->result->series[i]->key;

        one_host &= !side->only_host || strcmp(side->only_host, key->host) == 0;
        side->only_host = key->host;
        if (control && strcmp(key->target, control) == 0)
            continue;
        one_target &= !side->only_target || strcmp(side->only_target, key->target) == 0;
        side->only_target = key->target;
    }
    side->only_host = one_host ? side->only_host : NULL;
    side->only_target = one_target ? side->only_target : NULL;
}

/*
 * Returns the series of `side` that has the same key as `series`, which may come from either
 * result. Returns NULL if there is none, or it has no samples. If `target` is not NULL, it replaces
 * the target in the key.
 */
static const struct series *counterpart(const struct side *side, const struct series *series,
                                        const char *target)
{
    struct series_key key = series->key;

    key.host = side->only_host ? side->only_host : key.host;
    key.target = target ? target : side->only_target ? side->only_target : key.target;

    const struct series *found = result_find(side->result, &key);
    return found && found->count && found->better == series->better &&
                   strcmp(found->unit, series->unit) == 0
               ? found
               : NULL;
}

static bool is_compared(const struct series *series, const struct change_rules *rules)
{
    if (series->count == 0 || (rules->control && strcmp(series->key.target, rules->control) == 0))
        return false;
    for (size_t i = 0; i < rules->filters.count; i++)
        if (fnmatch(rules->filters.items[i], series->key.metric, 0) == 0)
            return true;
    return rules->filters.count == 0;
}

static void match_series(const struct side *old, const struct side *new, struct changes *changes)
{
    for (size_t i = 0; i < old->result->series_count; i++) {
        const struct series *series = old->result->series[i];
        if (!is_compared(series, changes->rules))
            continue;

        const struct series *other = counterpart(new, series, NULL);
        if (other)
            *ARRAY_APPEND(changes->items, changes->count) = (struct change){series, other};
        else
            json_push(changes->missing, series_key_to_json(&series->key));
    }
    for (size_t i = 0; i < new->result->series_count; i++) {
        const struct series *series = new->result->series[i];

        if (is_compared(series, changes->rules) && !counterpart(old, series, NULL))
            json_push(changes->added, series_key_to_json(&series->key));
    }
}

/*
 * `sampled` is the ratio's confidence interval from sampling error alone. Unlike the interval in
 * `change`, it is not widened for the number of comparisons or for drift.
 */
static enum verdict choose_verdict(const struct change *change,
                                   const struct unpaired_ratio *sampled, double drift)
{
    double near = fmax(SAME_WITHIN, drift);

    if (change->ci_low > 1 || change->ci_high < 1) {
        if (sampled->low >= 1 - SAME_WITHIN && sampled->high <= 1 + SAME_WITHIN)
            return VERDICT_SAME;
        return (change->ratio < 1) == (change->new->better == BETTER_LOWER) ? VERDICT_BETTER
                                                                            : VERDICT_WORSE;
    }
    return sampled->low >= 1 / (1 + near) && sampled->high <= 1 + near ? VERDICT_SAME
                                                                       : VERDICT_UNRESOLVED;
}

/*
 * A median of 0 or less gives no ratio. Check whether the two confidence intervals overlap instead.
 */
static void compare_without_ratio(struct change *change, double threshold)
{
    const struct summary *old = &change->old->summary, *new = &change->new->summary;

    change->ratio = change->ci_low = change->ci_high = NAN;
    if (change->rounds < STATS_MIN_ROUNDS)
        return;
    if (old->ci_low == new->ci_high && old->ci_high == new->ci_low)
        change->verdict = VERDICT_SAME;
    else if (new->ci_low > old->ci_high || new->ci_high < old->ci_low)
        change->verdict = (new->median < old->median) == (change->new->better == BETTER_LOWER)
                              ? VERDICT_BETTER
                              : VERDICT_WORSE;
    change->regression = change->verdict == VERDICT_WORSE &&
                         fabs(new->median - old->median) > threshold * fabs(old->median);
}

static double drift_allowed(const struct change *change, const struct change_rules *rules)
{
    return rules->drift * (change->controlled ? CONTROLLED_DRIFT_SHARE : 1);
}

static void estimate(struct change *change, const struct side *old, const struct side *new,
                     const struct change_rules *rules, double widening)
{
    /*
     * Metrics in bytes do not depend on the machine's speed, so do not divide them by the control.
     */
    const char *label = strcmp(change->old->unit, "B") == 0 ? NULL : rules->control;
    const struct series *old_control = label ? counterpart(old, change->old, label) : NULL;
    const struct series *new_control = label ? counterpart(new, change->new, label) : NULL;
    struct samples old_samples = series_samples(change->old),
                   new_samples = series_samples(change->new);
    struct log_median before, after;

    change->controlled = old_control && new_control &&
                         log_median_of(old_samples, series_samples(old_control), &before) &&
                         log_median_of(new_samples, series_samples(new_control), &after);
    bool has_before =
        change->controlled || log_median_of(old_samples, (struct samples){0}, &before);
    bool has_after = change->controlled || log_median_of(new_samples, (struct samples){0}, &after);
    change->rounds = before.rounds < after.rounds ? before.rounds : after.rounds;
    if (!has_before || !has_after) {
        compare_without_ratio(change, rules->threshold);
        return;
    }

    double drift = drift_allowed(change, rules);
    struct unpaired_ratio whole = unpaired_ratio(&before, &after, widening, drift);
    struct unpaired_ratio sampled = unpaired_ratio(&before, &after, 1, 0);
    change->ratio = whole.ratio;
    change->ci_low = whole.low;
    change->ci_high = whole.high;
    change->rounds_needed = rounds_to_decide(
        &(struct undecided_ratio){change->rounds, sampled.ratio, sampled.low, sampled.high,
                                  widening, fmax(SAME_WITHIN, drift), drift});
    if (change->rounds >= STATS_MIN_ROUNDS)
        change->verdict = choose_verdict(change, &sampled, drift);
    change->regression =
        change->verdict == VERDICT_WORSE && fabs(change->ratio - 1) > rules->threshold;
}

static json_object *describe_host(const struct side *side, const char *name)
{
    json_object *host = conditions_of_host(result_entry(side->result, "hosts", "name", name));

    json_set_text(host, "name", name);
    return host;
}

/* Returns the revision of the config.json that rtprobe gave the target, or none for an engine. */
static json_object *describe_bundle(const struct side *side, const char *label)
{
    json_object *target = result_target(side->result, label), *bundle = json_object_new_object();

    json_set(bundle, "bundle_revision",
             json_object_get(json_get(target, "bundle_revision", json_type_int)));
    return bundle;
}

static void warn_of_differences(const struct side *old, const struct side *new,
                                struct changes *changes)
{
    AUTO_JSON json_object *seen = json_object_new_object();

    for (size_t i = 0; i < changes->count; i++) {
        const struct series_key *before = &changes->items[i].old->key;
        const struct series_key *after = &changes->items[i].new->key;
        json_object *hosts = json_ensure_object(seen, "hosts");
        json_object *metrics = json_ensure_object(seen, "metrics");
        json_object *targets = json_ensure_object(seen, "targets");

        if (!json_object_object_get(hosts, before->host))
            add_warning(changes, "the hosts differ, so the machine may be the cause of a change",
                        describe_host(old, before->host), describe_host(new, after->host));
        if (!json_object_object_get(metrics, before->metric))
            add_warning(changes, "the settings differ",
                        conditions_of_metric(old->result, before->metric),
                        conditions_of_metric(new->result, after->metric));
        if (!json_object_object_get(targets, before->target))
            add_warning(changes, "rtprobe's standard container differs, so measure both again",
                        describe_bundle(old, before->target), describe_bundle(new, after->target));
        json_set_bool(targets, before->target, true);
        json_set_bool(hosts, before->host, true);
        json_set_bool(metrics, before->metric, true);
    }
}

static void warn_of_wide_drift(struct changes *changes)
{
    const struct change_rules *rules = changes->rules;
    double widest = 0;

    for (size_t i = 0; i < changes->count; i++)
        widest = fmax(widest, drift_allowed(&changes->items[i], rules));
    if (widest > rules->threshold)
        strings_addf(
            &changes->warnings,
            "the threshold is %g%%, but a change below %g%% passes as drift; lower --drift "
            "if this machine is steady enough",
            100 * rules->threshold, 100 * widest);
}

static int check_control(const struct side *side, const char *which, const char *control,
                         struct error *err)
{
    AUTO_STRINGS struct strings labels = {0};

    for (size_t i = 0; i < side->result->series_count; i++) {
        const struct series *series = side->result->series[i];

        if (series->count && !strings_contain(&labels, series->key.target))
            strings_add(&labels, series->key.target);
    }
    if (strings_contain(&labels, control))
        return 0;
    text_describe_unknown("target", control, &labels, err);
    return error_wrap(err, "--control: in the %s result", which);
}

int changes_find(const struct result *old, const struct result *new,
                 const struct change_rules *rules, struct changes *changes, struct error *err)
{
    struct side before = {old}, after = {new};

    *changes = (struct changes){rules, old, new, .missing = json_object_new_array(),
                                .added = json_object_new_array()};
    if (rules->control) {
        if (check_control(&before, "old", rules->control, err) < 0 ||
            check_control(&after, "new", rules->control, err) < 0)
            return error_code(err);
        add_warning(changes, "the control itself has changed",
                    conditions_of_target(result_target(old, rules->control)),
                    conditions_of_target(result_target(new, rules->control)));
    }
    find_only_names(&before, rules->control);
    find_only_names(&after, rules->control);
    if (!before.only_host || !after.only_host)
        before.only_host = after.only_host = NULL;
    if (!before.only_target || !after.only_target)
        before.only_target = after.only_target = NULL;
    else if (strcmp(before.only_target, after.only_target) != 0)
        strings_addf(&changes->warnings, "the targets differ: %s is compared with %s",
                     after.only_target, before.only_target);

    match_series(&before, &after, changes);
    double widening = unpaired_widening(changes->count);
    bool fails_more = false;
    for (size_t i = 0; i < changes->count; i++) {
        estimate(&changes->items[i], &before, &after, rules, widening);
        changes->judged += changes->items[i].rounds >= STATS_MIN_ROUNDS;
        changes->regressions += changes->items[i].regression;
        fails_more |= changes->items[i].new->failures > changes->items[i].old->failures;
    }
    warn_of_differences(&before, &after, changes);
    warn_of_wide_drift(changes);
    warnings_collect(old, "in the old run, ", &changes->warnings);
    warnings_collect(new, "in the new run, ", &changes->warnings);

    bool lacks_samples = json_length(changes->missing) || changes->judged < changes->count;
    bool failed = json_length(result_list(new, "errors")) || result_was_interrupted(new);
    changes->new_is_incomplete = fails_more || (lacks_samples && failed);
    return 0;
}

void changes_clear(struct changes *changes)
{
    free(changes->items);
    json_object_put(changes->missing);
    json_object_put(changes->added);
    strings_clear(&changes->warnings);
    *changes = (struct changes){0};
}
