/* explain's section of the report: waterfalls, differences between targets, and largest costs. */
#include <math.h>
#include <string.h>

#include "driver/op_table.h"
#include "report/section.h"
#include "report/view.h"
#include "result/copy.h"
#include "suite/explain/keys.h"
#include "suite/explain/waterfall.h"
#include "util/quantity.h"

#define COSTS_SHOWN 3
#define TRACE_FILE "explain.trace.json"

static json_object *targets_of(const struct result *result)
{
    return json_get(result->document, EXPLAIN_RECORDS, json_type_array);
}

static bool same_text(json_object *a, json_object *b, const char *key)
{
    return strcmp(json_text_or_empty(a, key), json_text_or_empty(b, key)) == 0;
}

/*
 * A target's JSON record has params only if the plan runs this suite with several sets of options.
 */
static json_object *params_of(json_object *target)
{
    return json_get(target, RECORD_PARAMS, json_type_object);
}

static bool same_conditions(json_object *a, json_object *b)
{
    return same_text(a, b, RECORD_HOST) && json_object_equal(params_of(a), params_of(b));
}

/*
 * Returns which of its target's runs this JSON record came from, counting from 1. A merged result
 * has a record for each run, but pools the runs' series. So callers show the series only with the
 * first record.
 */
static size_t run_number(const struct result *result, json_object *target)
{
    size_t number = 1;

    json_array_foreach (targets_of(result), other) {
        if (other == target)
            break;
        number += same_conditions(other, target) && same_text(other, target, RECORD_TARGET);
    }
    return number;
}

/*
 * Returns a suffix such as " (gap=0) on HOST in run 2", with only the parts that distinguish this
 * record from the others. The caller frees it.
 */
static char *record_suffix(const struct result *result, json_object *target)
{
    AUTO_FREE char *params = params_text(params_of(target));
    AUTO_STRINGS struct strings parts = {0};
    size_t run = run_number(result, target);

    if (*params)
        strings_addf(&parts, " (%s)", params);
    if (result_host_count(result) > 1)
        strings_addf(&parts, " on %s", json_text_or_empty(target, RECORD_HOST));
    if (run > 1)
        strings_addf(&parts, " in run %zu", run);
    return strings_join(&parts, "");
}

/* Returns the series of one phase and category, or NULL if there is none with samples. */
static const struct series *series_of(const struct result *result, json_object *target,
                                      const char *phase, enum category category)
{
    AUTO_FREE char *metric = xasprintf("explain.%s", categories[category].name);
    AUTO_JSON json_object *params = json_object_new_object();

    json_set_text(params, EXPLAIN_PHASE, phase);
    json_add_missing(params, params_of(target));
    const struct series *series =
        result_find(result, &(struct series_key){metric, json_text_or_empty(target, RECORD_TARGET),
                                                 json_text_or_empty(target, RECORD_HOST), params});
    return series && series->count ? series : NULL;
}

static void write_phase(const struct result *result, json_object *target, json_object *phase,
                        struct document *document)
{
    AUTO_WATERFALL struct waterfall waterfall = waterfall_read(phase);
    AUTO_FREE char *suffix = record_suffix(result, target);
    AUTO_STRINGS struct strings texts = {0};
    json_object *costs = json_get(phase, EXPLAIN_COSTS, json_type_array);

    document_heading(document, 3, "%s%s, %s: %s, %.1f%% explained (median of %.0f)",
                     json_text_or_empty(target, RECORD_TARGET), suffix, waterfall.phase,
                     format_quantity(waterfall.wall_ns, "ns").text,
                     floor(1000 * stored_number(phase, EXPLAIN_EXPLAINED)) / 10,
                     stored_number(phase, EXPLAIN_ROUNDS));
    if (document->format == &document_html)
        waterfall_write_html(&waterfall, document->out);
    else
        waterfall_write_text(&waterfall, document);
    for (size_t i = 0; i < json_length(costs) && i < COSTS_SHOWN; i++)
        strings_add(&texts, json_text_or_empty(json_object_array_get_idx(costs, i), EXPLAIN_TEXT));
    document_list(document, &texts);
}

static bool is_significant(const struct result *result, const struct series *series,
                           const struct series *baseline)
{
    for (size_t i = 0; i < result->comparison_count; i++) {
        const struct comparison *comparison = &result->comparisons[i];

        if (comparison->series == series && comparison->baseline == baseline)
            return comparison->verdict == VERDICT_BETTER || comparison->verdict == VERDICT_WORSE;
    }
    return false;
}

static void add_difference(struct grid *grid, double difference_ns, bool significant)
{
    double hundredths = round(difference_ns / 1e4);

    if (isnan(difference_ns))
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, hundredths == 0 ? "%.0f%s" : "%+.2f%s",
                  hundredths == 0 ? 0 : hundredths / 100,
                  significant && hundredths != 0 ? "*" : " ");
}

static void add_difference_rows(const struct result *result, json_object *target,
                                json_object *baseline, const struct strings *phases,
                                struct grid *grid)
{
    AUTO_FREE double *sums_ns = xcalloc(phases->count, sizeof(*sums_ns));

    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        grid_row(grid);
        grid_cell(grid, "%s", categories[category].name);
        for (size_t i = 0; i < phases->count; i++) {
            const struct series *own = series_of(result, target, phases->items[i], category);
            const struct series *other = series_of(result, baseline, phases->items[i], category);
            double difference_ns = own && other ? own->summary.median - other->summary.median : NAN;

            sums_ns[i] += difference_ns;
            add_difference(grid, difference_ns, is_significant(result, own, other));
        }
    }
    grid_row(grid);
    grid_cell(grid, "sum");
    for (size_t i = 0; i < phases->count; i++)
        add_difference(grid, sums_ns[i], false);
}

static void write_difference(const struct result *result, json_object *target,
                             json_object *baseline, struct document *document)
{
    json_object *own = json_get(target, EXPLAIN_PHASES, json_type_array);
    json_object *other = json_get(baseline, EXPLAIN_PHASES, json_type_array);
    AUTO_FREE char *suffix = record_suffix(result, target);
    AUTO_STRINGS struct strings phases = {0};
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "category", ALIGN_LEFT);
    json_array_foreach (own, phase)
        json_array_foreach (other, other_phase)
            if (same_text(phase, other_phase, EXPLAIN_PHASE)) {
                strings_add(&phases, json_text_or_empty(phase, EXPLAIN_PHASE));
                grid_column(&grid, json_text_or_empty(phase, EXPLAIN_PHASE), ALIGN_RIGHT);
                break;
            }
    if (!phases.count)
        return;
    add_difference_rows(result, target, baseline, &phases, &grid);
    document_heading(document, 3, "%s minus %s%s, in ms (* marks a significant ratio)",
                     json_text_or_empty(target, RECORD_TARGET),
                     json_text_or_empty(baseline, RECORD_TARGET), suffix);
    document_grid(document, &grid);
}

/*
 * Returns the first record that has phases and the same host and params as `target`. That may be
 * `target` itself.
 */
static json_object *baseline_of(const struct result *result, json_object *target)
{
    json_array_foreach (targets_of(result), other)
        if (other == target || (same_conditions(other, target) &&
                                json_length(json_get(other, EXPLAIN_PHASES, json_type_array))))
            return other;
    return target;
}

static void write_differences(const struct result *result, struct document *document)
{
    json_array_foreach (targets_of(result), target) {
        json_object *baseline = baseline_of(result, target);

        if (baseline != target && run_number(result, target) == 1)
            write_difference(result, target, baseline, document);
    }
}

static void write_all(const struct result *result, struct document *document)
{
    json_array_foreach (targets_of(result), target)
        json_array_foreach (json_get(target, EXPLAIN_PHASES, json_type_array), phase)
            write_phase(result, target, phase, document);
    write_differences(result, document);
}

static void add_phase_row(struct grid *grid, const char *name, json_object *phase)
{
    AUTO_WATERFALL struct waterfall waterfall = waterfall_read(phase);
    json_object *costs = json_get(phase, EXPLAIN_COSTS, json_type_array);
    json_object *largest = json_length(costs) ? json_object_array_get_idx(costs, 0) : NULL;

    grid_row(grid);
    grid_cell(grid, "%s", name);
    grid_cell(grid, "%s", waterfall.phase);
    grid_cell(grid, "%s", format_quantity(waterfall.wall_ns, "ns").text);
    grid_cell(grid, "%.1f%%", floor(1000 * stored_number(phase, EXPLAIN_EXPLAINED)) / 10);
    if (largest)
        grid_cell(grid, "%s", json_text_or_empty(largest, EXPLAIN_TEXT));
}

/* A line for each phase, in place of its waterfall. */
static void write_brief(const struct result *result, struct document *document)
{
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "target", ALIGN_LEFT);
    grid_column(&grid, "phase", ALIGN_LEFT);
    grid_column(&grid, "median", ALIGN_RIGHT);
    grid_column(&grid, "explained", ALIGN_RIGHT);
    grid_column(&grid, "largest cost", ALIGN_LEFT);
    json_array_foreach (targets_of(result), target) {
        AUTO_FREE char *suffix = record_suffix(result, target);
        AUTO_FREE char *name = xasprintf("%s%s", json_text_or_empty(target, RECORD_TARGET), suffix);

        json_array_foreach (json_get(target, EXPLAIN_PHASES, json_type_array), phase)
            add_phase_row(&grid, phase_index ? "" : name, phase);
    }
    document_grid(document, &grid);
    if (json_length(targets_of(result)) == 2)
        write_differences(result, document);
}

static void find_largest(const struct view *view, struct strings *sentences)
{
    const struct result *result = view->result;

    json_array_foreach (targets_of(result), target) {
        json_object *largest = json_get(target, EXPLAIN_LARGEST, json_type_array);
        AUTO_FREE char *suffix = record_suffix(result, target);

        if (stored_number(target, EXPLAIN_LOST_EVENTS) > 0)
            strings_addf(
                sentences,
                "%s%s: %.0f trace events were lost; the traces that lost them are left out.",
                json_text_or_empty(target, RECORD_TARGET), suffix,
                stored_number(target, EXPLAIN_LOST_EVENTS));
        for (size_t j = 0; j < json_length(largest); j++)
            strings_addf(sentences, "%s%s, cost %zu: %s.",
                         json_text_or_empty(target, RECORD_TARGET), suffix, j + 1,
                         json_text_or_empty(json_object_array_get_idx(largest, j), EXPLAIN_TEXT));
    }
}

static void draw_totals(const struct result *result, struct charts *charts)
{
    struct chart *chart = NULL;

    json_array_foreach (targets_of(result), target) {
        AUTO_FREE char *suffix = record_suffix(result, target);
        AUTO_FREE char *name = xasprintf("%s%s", json_text_or_empty(target, RECORD_TARGET), suffix);

        if (run_number(result, target) > 1)
            continue;
        for (enum category category = 0; category < CATEGORY_COUNT; category++) {
            double sum_ns = 0;

            for (enum op op = 0; op < OP_COUNT; op++) {
                /* Keep only the phases that are part of lifecycle.total on every target. */
                if (op_table[op].scenario != SCENARIO_BASIC || op_table[op].flags & OP_IS_RARE)
                    continue;
                const struct series *series = series_of(result, target, op_name(op), category);

                sum_ns += series ? series->summary.median : NAN;
            }
            if (isnan(sum_ns))
                continue;
            if (!chart)
                chart = charts_add(charts, CHART_STACK, "explain", "ns",
                                   "Create, start, kill and delete, by category");
            chart_add_point(chart,
                            (struct chart_point){name, categories[category].name, .y = sum_ns,
                                                 .colour = categories[category].colour});
        }
    }
}

static int save_trace(const struct result *result, struct output_dir *dir, struct error *err)
{
    FILE *out;

    if (output_dir_create(dir, TRACE_FILE, &out, err) < 0)
        return error_code(err);
    waterfalls_write_trace(result, out);
    return output_dir_close(dir, out, err);
}

static bool owns_all(__attribute__((unused)) const struct series *series)
{
    return true;
}

const struct section explain_section = {
    .suite = "explain",
    .owns = owns_all,
    .find = find_largest,
    .write = write_all,
    .write_brief = write_brief,
    .draw = draw_totals,
    .save = save_trace,
};
