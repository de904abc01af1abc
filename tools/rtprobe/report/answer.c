/* Gathers what the answer is made of: comparisons, failures and warnings. */
#include "report/answer.h"

#include <math.h>
#include <string.h>

#include "report/gate.h"
#include "report/section.h"
#include "stats/power.h"
#include "stats/unpaired.h"
#include "util/text.h"

#define MAX_FAILED_METRICS 3

static enum resource resource_of(const struct series *series)
{
    const char *metric = series->key.metric, *unit = series->unit;

    if (series->better == BETTER_HIGHER)
        return text_ends_with(unit, "/s") || strcmp(unit, "Hz") == 0 ? RESOURCE_RATE
                                                                     : RESOURCE_OTHER;
    if (strcmp(unit, "ns") == 0)
        return text_ends_with(metric, ".cpu") || strstr(metric, ".cpu.") ||
                       text_ends_with(metric, "_cpu")
                   ? RESOURCE_CPU
                   : RESOURCE_TIME;
    return strcmp(unit, "B") == 0 && strstr(metric, ".memory") ? RESOURCE_MEMORY : RESOURCE_OTHER;
}

/* "lifecycle.create.cpu" becomes "create". The caller frees it. */
static char *short_name(const struct answer *answer, const struct series *series)
{
    const char *metric = series->key.metric, *dot = strchr(metric, '.');
    AUTO_FREE char *name = xstrdup(dot && !answer->names_suites ? dot + 1 : metric);
    enum resource resource = resource_of(series);

    if ((resource == RESOURCE_CPU && text_ends_with(name, ".cpu")) ||
        (resource == RESOURCE_MEMORY && text_ends_with(name, ".memory")))
        *strrchr(name, '.') = '\0';
    return title_with_params(name, series->key.params);
}

void answer_add(struct answer *answer, struct answer_item item)
{
    item.resource = resource_of(item.series);
    item.name = short_name(answer, item.series);
    item.where = answer->names_hosts ? xasprintf(" on %s", item.series->key.host) : xstrdup("");
    item.order = answer->count;
    *ARRAY_APPEND(answer->items, answer->count) = item;
}

double answer_item_size(const struct answer_item *item)
{
    return isnan(item->ratio) ? INFINITY : fabs(log(item->ratio));
}

/*
 * Counts a target's failures for each metric, over all hosts. METRIC.cpu and METRIC.memory fail
 * with METRIC, and have its name here. Returns {target: {name: {"failed", "attempts"}}}.
 */
static json_object *count_failures(const struct answer *answer, const struct result *result)
{
    json_object *targets = json_object_new_object();

    for (size_t i = 0; i < result->series_count; i++)
        if (result->series[i]->failures && !section_owns(result->series[i]))
            json_ensure_object(targets, result->series[i]->key.target);
    for (size_t i = 0; i < result->series_count; i++) {
        const struct series *series = result->series[i];
        json_object *names = json_get(targets, series->key.target, json_type_object);

        if (!names || section_owns(series))
            continue;
        AUTO_FREE char *name = short_name(answer, series);
        json_object *counts = json_ensure_object(names, name);
        const char *counted = json_get_text(counts, "metric");
        if (counted && strcmp(counted, series->key.metric) != 0)
            continue;
        json_set_text(counts, "metric", series->key.metric);
        json_set_int(counts, "failed", json_get_int(counts, "failed") + (int64_t)series->failures);
        json_set_int(counts, "attempts",
                     json_get_int(counts, "attempts") +
                         (int64_t)(series->failures + series->count));
    }
    return targets;
}

/* Names the metrics that failed most often, and counts the rest. */
static void describe_failures(const char *target, json_object *names, const char *suffix,
                              struct strings *sentences)
{
    AUTO_STRINGS struct strings worst = {0};
    json_object *most = NULL;
    size_t failing = 0;

    json_member_foreach (names, name)
        if (json_get_int(name.val, "failed") > json_get_int(most, "failed"))
            most = name.val;
    json_member_foreach (names, name) {
        failing += json_get_int(name.val, "failed") > 0;
        if (worst.count < MAX_FAILED_METRICS &&
            json_get_int(name.val, "failed") == json_get_int(most, "failed") &&
            json_get_int(name.val, "attempts") == json_get_int(most, "attempts"))
            strings_add(&worst, name.key);
    }

    AUTO_FREE char *text = strings_join(&worst, ", ");
    AUTO_FREE char *rest = failing > worst.count
                               ? xasprintf(", and at times in %zu more", failing - worst.count)
                               : NULL;
    strings_addf(sentences, "%s failed %lld of %lld attempts%s at %s%s.", target,
                 (long long)json_get_int(most, "failed"), (long long)json_get_int(most, "attempts"),
                 suffix, text, rest ? rest : "");
}

void answer_add_failures(struct answer *answer, const struct result *result, const char *suffix)
{
    AUTO_JSON json_object *targets = count_failures(answer, result);

    json_member_foreach (targets, target)
        describe_failures(target.key, target.val, suffix, &answer->failures);
}

void warnings_collect(const struct result *result, const char *prefix, struct strings *sentences)
{
    AUTO_JSON json_object *by_code = json_object_new_object();

    json_array_foreach (result_list(result, RESULT_WARNINGS), warning)
        if (json_get_text(warning, "message"))
            json_push(json_ensure_array(by_code, json_text_or_empty(warning, "code")),
                      json_object_get(warning));
    json_member_foreach (by_code, kind) {
        json_object *first = json_object_array_get_idx(kind.val, 0);
        const char *host = result_host_count(result) > 1 ? json_get_text(first, RECORD_HOST) : NULL;
        size_t others = json_length(kind.val) - 1;
        AUTO_FREE char *more = others ? xasprintf(" (and %zu more like it)", others) : xstrdup("");

        strings_addf(sentences, "%s%s%s%s%s%s", prefix, host ? "on " : "", host ? host : "",
                     host ? ", " : "", json_get_text(first, "message"), more);
    }
}

/* What the items of one group's series have in common. */
struct source {
    const struct result *result; /* the one that the view shows */
    double widening;
    bool is_headline, is_incidental;
};

static void add_comparison(struct answer *answer, const struct source *source,
                           const struct comparison *comparison, bool is_in_table)
{
    enum verdict verdict = comparison_direction(comparison);

    if (source->is_incidental && verdict != VERDICT_BETTER && verdict != VERDICT_WORSE)
        return;
    answer_add(
        answer,
        (struct answer_item){
            .series = comparison->series,
            .baseline = comparison->baseline,
            .ratio = comparison->ratio,
            .low = comparison->lacks_interval ? NAN : comparison->ci_low,
            .high = comparison->ci_high,
            .verdict = verdict,
            .is_slight = verdict != comparison->verdict,
            .rounds = comparison->pairs,
            .rounds_needed = rounds_to_decide(
                &(struct undecided_ratio){comparison->pairs, comparison->ratio, comparison->ci_low,
                                          comparison->ci_high, source->widening, SAME_WITHIN}),
            .is_headline = source->is_headline,
            .is_secondary = target_is_reference(source->result, comparison->series->key.target) ||
                            target_is_reference(source->result, comparison->baseline->key.target),
            .is_in_table = is_in_table,
            .gate = comparison->gate,
        });
}

static void add_series(struct answer *answer, const struct source *source,
                       const struct series *series, bool is_in_table)
{
    for (size_t i = 0; series && i < series->peer_count; i++)
        add_comparison(answer, source, &series->peers[i], false);
    if (series && series->comparison)
        add_comparison(answer, source, series->comparison, is_in_table);
}

static void add_group(struct answer *answer, const struct source *source, const struct group *group)
{
    for (size_t i = 0; i < group->count; i++)
        add_series(answer, source, group->rows[i].series, true);
    for (size_t i = 0; i < group->count; i++)
        add_series(answer, source, group->rows[i].cpu, false);
    for (size_t i = 0; i < group->count; i++)
        add_series(answer, source, group->rows[i].memory, false);
}

struct answer answer_of(const struct view *view)
{
    struct answer answer = {.names_suites = view->suites.count > 1,
                            .round_word = view->pooled ? "host" : "round",
                            .same_within = SAME_WITHIN};
    struct source source = {view->pooled ? view->pooled : view->result};

    source.widening = unpaired_widening(source.result->comparison_count);
    for (const struct table *table = view->tables; table < view->tables + view->table_count;
         table++) {
        answer.names_hosts = *table->where;
        for (const struct group *group = table->groups; group < table->groups + table->count;
             group++) {
            source.is_incidental = group_is_incidental(table, group);
            source.is_headline = !source.is_incidental && table_headline(table, group) == group;
            add_group(&answer, &source, group);
        }
    }
    gate_describe(view->result, &answer.gate);
    answer_add_failures(&answer, view->result, "");
    warnings_collect(view->result, "", &answer.warnings);
    return answer;
}

void answer_clear(struct answer *answer)
{
    for (size_t i = 0; i < answer->count; i++) {
        free(answer->items[i].name);
        free(answer->items[i].where);
    }
    free(answer->items);
    strings_clear(&answer->gate);
    strings_clear(&answer->failures);
    strings_clear(&answer->warnings);
    *answer = (struct answer){0};
}
