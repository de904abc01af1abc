/*
 * The findings: sentences that sum up a result. They claim only what the verdicts and confidence
 * intervals support.
 */
#include <math.h>
#include <string.h>

#include "report/gate.h"
#include "report/report.h"
#include "report/section.h"
#include "stats/stats.h"
#include "util/quantity.h"
#include "util/text.h"

#define LONGEST_COUNT 3

static const char *label_of(const struct row *row)
{
    return row->series->key.target;
}

static bool is_speed(const struct group *group)
{
    if (group->better == BETTER_LOWER)
        return strcmp(group->unit, "ns") == 0;
    return text_ends_with(group->unit, "/s") || strcmp(group->unit, "Hz") == 0;
}

static const struct comparison *comparison_with(const struct series *series,
                                                const struct series *other)
{
    for (size_t i = 0; i < series->peer_count; i++)
        if (series->peers[i].baseline == other)
            return &series->peers[i];
    return series->comparison && series->comparison->baseline == other ? series->comparison : NULL;
}

/*
 * Whether `row` is clearly better than `rival`. If the two were compared, that verdict decides.
 * Otherwise both need STATS_MIN_ROUNDS rounds, and their confidence intervals must not overlap.
 */
static bool clearly_beats(const struct row *row, const struct row *rival)
{
    const struct series *own = row->series, *other = rival->series;

    if (comparison_with(own, other))
        return comparison_with(own, other)->verdict == VERDICT_BETTER;
    if (comparison_with(other, own))
        return comparison_with(other, own)->verdict == VERDICT_WORSE;
    if (series_round_count(own) < STATS_MIN_ROUNDS || series_round_count(other) < STATS_MIN_ROUNDS)
        return false;
    return own->better == BETTER_LOWER ? own->summary.ci_high < other->summary.ci_low
                                       : own->summary.ci_low > other->summary.ci_high;
}

/*
 * Whether `row` takes part in the ranking. The control is left out, since a user cannot choose it
 * as a runtime. So is any row whose engine differs from that of `best`.
 */
static bool competes(const struct row *row, const struct row *best, const struct row *excluded)
{
    return row != excluded && row->series->count && !row->is_control &&
           (!best || strcmp(series_engine(row->series), series_engine(best->series)) == 0);
}

static const struct row *best_median(const struct group *group, const struct row *excluded)
{
    double sign = group->better == BETTER_LOWER ? 1 : -1;
    const struct row *best = NULL;

    for (const struct row *row = group->rows; row < group->rows + group->count; row++)
        if (competes(row, best, excluded) &&
            (!best || sign * row->series->summary.median < sign * best->series->summary.median))
            best = row;
    return best;
}

/*
 * Adds a sentence on whether `best` clearly beats the other rows, and returns true if it does. If
 * `excluded` is not NULL, that row is ignored and the sentence starts with `among`.
 */
static bool describe_best(const struct group *group, const struct row *best,
                          const struct row *excluded, const char *among, struct strings *parts)
{
    struct quantity_text median = format_quantity(best->series->summary.median, group->unit);
    AUTO_STRINGS struct strings close = {0};
    size_t rivals = 0;

    for (const struct row *row = group->rows; row < group->rows + group->count; row++) {
        if (row == best || !competes(row, best, excluded))
            continue;
        rivals++;
        if (!clearly_beats(best, row))
            strings_add(&close, label_of(row));
    }

    AUTO_FREE char *names = strings_join(&close, ", ");
    if (close.count)
        strings_addf(parts, "%s%s has the best median, %s, but is not clearly ahead of %s.",
                     excluded ? among : "no clear winner. ", label_of(best), median.text, names);
    else if (rivals)
        strings_addf(parts, "%s%s is the %s, at %s.", among, label_of(best),
                     is_speed(group) ? "fastest" : "best", median.text);
    else if (!excluded)
        strings_addf(parts, "the median for %s is %s.", label_of(best), median.text);
    return close.count == 0;
}

/* If the best target is not for production use, also names the best of the others. */
static void describe_runner_up(const struct view *view, const struct group *group,
                               const struct row *best, bool has_won, struct strings *parts)
{
    const char *runtime = json_get_text(result_target(view->result, label_of(best)), "runtime");
    const struct row *next = best_median(group, best);

    if (!next || !runtime || !text_is_among(runtime, reference_runtimes))
        return;
    AUTO_FREE char *aside = xasprintf("Leaving %s aside, ", label_of(best));
    describe_best(group, next, best, has_won ? "Of the other runtimes, " : aside, parts);
}

static void describe_comparison(const struct group *group, const struct comparison *comparison,
                                struct strings *clauses)
{
    const char *target = comparison->series->key.target;
    double ratio = comparison->ratio, low = comparison->ci_low, high = comparison->ci_high;
    bool better = (ratio < 1) == (group->better == BETTER_LOWER);
    bool as_speed = is_speed(group) && low > 0, inverted = as_speed && ratio < 1;
    AUTO_FREE char *size =
        xasprintf("%s times %s", format_digits(inverted ? 1 / ratio : ratio).text,
                  !as_speed ? "as high"
                  : better  ? "faster"
                            : "slower");

    if (comparison->pairs < STATS_MIN_ROUNDS)
        strings_addf(clauses, "%s has too few samples for a verdict", target);
    else if (comparison_direction(comparison) != comparison->verdict)
        strings_addf(clauses, "%s is slightly %s, by less than 5%%", target,
                     better ? "better" : "worse");
    else if (comparison->verdict == VERDICT_SAME)
        strings_addf(clauses, "%s is the same within 5%%", target);
    else if (comparison->verdict != VERDICT_UNRESOLVED)
        strings_addf(clauses, "%s is %s (95%% interval %s to %s)", target, size,
                     format_digits(inverted ? 1 / high : low).text,
                     format_digits(inverted ? 1 / low : high).text);
    else if (low <= 1 && high >= 1)
        strings_addf(clauses, "%s is undecided (ratio %.2f to %.2f)", target, low, high);
    else
        strings_addf(clauses, "%s looks %s, but that is not proven", target, size);
}

static bool clearly_differs(const struct row *row)
{
    return !row->is_control && (row->comparison->verdict == VERDICT_BETTER ||
                                row->comparison->verdict == VERDICT_WORSE);
}

/*
 * Describes how each row compares with `baseline`. If `only` is not NULL, describes just that row
 * and the rows that clearly differ from the baseline.
 */
static void describe_against(const struct view *view, const struct group *group,
                             const struct series *baseline, const struct row *only,
                             struct strings *parts)
{
    const char *pair = view->pooled ? "host" : "round";
    AUTO_STRINGS struct strings clauses = {0};
    size_t pairs = SIZE_MAX;

    for (const struct row *row = group->rows; row < group->rows + group->count; row++) {
        if (!row->comparison || row->comparison->baseline != baseline ||
            (only && row != only && !clearly_differs(row)))
            continue;
        describe_comparison(group, row->comparison, &clauses);
        if (row->comparison->pairs >= STATS_MIN_ROUNDS && row->comparison->pairs < pairs)
            pairs = row->comparison->pairs;
    }
    if (pairs == SIZE_MAX)
        return;

    AUTO_FREE char *text = strings_join(&clauses, "; ");
    strings_addf(parts, "Against %s, over %zu %ss, %s.", baseline->key.target, pairs, pair, text);
}

/* If no comparison has enough rounds for a verdict, says so and returns true. */
static bool describe_too_few(const struct view *view, const struct group *group,
                             const struct row *best, struct strings *parts)
{
    const char *pair = view->pooled ? "host" : "round";
    size_t pairs = 0;

    for (const struct row *row = group->rows; row < group->rows + group->count; row++)
        if (row->comparison && row->comparison->pairs > pairs)
            pairs = row->comparison->pairs;
    if (pairs == 0 || pairs >= STATS_MIN_ROUNDS)
        return false;
    strings_addf(parts, "no verdict from %zu %s%s; it takes at least %d.", pairs, pair,
                 pairs == 1 ? "" : "s", STATS_MIN_ROUNDS);
    strings_addf(parts,
                 best_median(group, best) ? "So far %s has the best median, %s."
                                          : "The median for %s is %s.",
                 label_of(best), format_quantity(best->series->summary.median, group->unit).text);
    return true;
}

static void describe_group(const struct view *view, const struct table *table,
                           const struct group *group, bool with_ratios, struct strings *sentences)
{
    const struct row *best = best_median(group, NULL);
    bool in_full = table->section->is_one_task || table->count == 1 || group->count == 2;
    AUTO_STRINGS struct strings parts = {0};

    if (!best)
        return;
    if (!describe_too_few(view, group, best, &parts)) {
        bool has_won = describe_best(group, best, NULL, "", &parts);

        /* The summary has said it of these two, and a tie in time must not have the last word. */
        if (!with_ratios && !has_won && group->count == 2 && group->rows[1].comparison)
            return;
        describe_runner_up(view, group, best, has_won, &parts);
    }
    for (const struct row *row = group->rows; row < group->rows + group->count; row++)
        if (row->is_baseline && with_ratios)
            describe_against(view, group, row->series, in_full ? NULL : best, &parts);
    for (const struct row *row = group->rows; row < group->rows + group->count; row++)
        if (row->is_control && row->series->count)
            strings_addf(&parts, "With no container the median is %s.",
                         format_quantity(row->series->summary.median, group->unit).text);
    for (const struct row *row = group->rows; row < group->rows + group->count; row++)
        if (row->series->failures && with_ratios && !view->pooled)
            strings_addf(&parts, "%s failed %zu time%s in %zu.", label_of(row),
                         row->series->failures, row->series->failures == 1 ? "" : "s",
                         row->series->failures + row->series->count);

    AUTO_FREE char *text = strings_join(&parts, " ");
    strings_addf(sentences, "%s%s: %s", group->title, table->where, text);
}

static bool gets_finding(const struct table *table, const struct group *group)
{
    /*
     * Do not rank targets by a metric without a unit, or by a size in bytes where higher is better.
     * Those only describe the run.
     */
    if (!*group->unit || (group->better == BETTER_HIGHER && strcmp(group->unit, "B") == 0))
        return false;

    bool is_headline = table_headline(table, group) == group;
    return table->section->ranks ? table->section->ranks(table, group, is_headline) : is_headline;
}

/* With only the control there are no targets to rank, so name the slowest metrics instead. */
static void describe_longest(const struct table *table, struct strings *sentences)
{
    AUTO_STRINGS struct strings costs = {0};
    AUTO_FREE bool *named = xcalloc(table->count, sizeof(bool));

    while (costs.count < LONGEST_COUNT) {
        size_t longest = 0;
        double longest_ns = 0;

        for (size_t i = 0; i < table->count; i++) {
            const struct series *series = table->groups[i].rows[0].series;
            if (!named[i] && series->count && strcmp(series->unit, "ns") == 0 &&
                series->summary.median > longest_ns) {
                longest = i;
                longest_ns = series->summary.median;
            }
        }
        if (longest_ns == 0)
            return;
        named[longest] = true;
        strings_addf(&costs, "%s, %s", table->groups[longest].title,
                     format_quantity(longest_ns, "ns").text);
    }

    AUTO_FREE char *text = strings_join(&costs, "; ");
    strings_addf(sentences, "%s%s: the longest medians are %s.", table->suite, table->where, text);
}

static bool measured_anything(const struct result *result)
{
    for (const struct section *const *section = sections; *section; section++)
        if ((*section)->verdicts_key && result_list(result, (*section)->verdicts_key))
            return true;
    return result_has_samples(result);
}

/* The plan's scale in a result or in one of its merged runs, if that is below 1. Otherwise 1. */
static double reduced_scale(json_object *run)
{
    json_object *plan = json_get(run, "plan", json_type_object);
    double scale = json_object_get_double(json_object_object_get(plan, "scale"));

    return scale > 0 && scale < 1 ? scale : 1;
}

static void describe_scale(const struct result *result, struct strings *sentences)
{
    double whole = reduced_scale(result->document), least = 1;

    json_array_foreach (result_list(result, "runs"), run)
        least = fmin(least, reduced_scale(run));
    if (whole < 1)
        strings_addf(sentences,
                     "The plan ran at scale %g: these figures do not represent its full size.",
                     whole);
    else if (least < 1)
        strings_addf(sentences,
                     "One of the merged runs was at scale %g: its figures do not represent its "
                     "plan's full size.",
                     least);
}

void findings_collect(const struct view *view, bool with_ratios, struct strings *sentences)
{
    if (result_was_interrupted(view->result))
        strings_add(sentences,
                    "The run was interrupted: only the samples taken before that are shown.");
    describe_scale(view->result, sentences);
    if (!measured_anything(view->result))
        strings_add(sentences, "Nothing was measured.");
    for (size_t i = 0; i < view->table_count; i++) {
        const struct table *table = &view->tables[i];

        if (table_only_target(table) && table->groups[0].rows[0].is_control)
            describe_longest(table, sentences);
        for (size_t j = 0; j < table->count; j++)
            if (!result_has_gate(view->result) && gets_finding(table, &table->groups[j]))
                describe_group(view, table, &table->groups[j], with_ratios, sentences);
        if (table->section->find_in_table)
            table->section->find_in_table(view, table, sentences);
    }
    for (const struct section *const *section = sections; *section; section++)
        if ((*section)->find && section_applies(*section, view->result))
            (*section)->find(view, sentences);
}
