/* The parts of explain's section that come from its series: tables and a chart by category. */
#include <math.h>

#include "driver/op_table.h"
#include "result/copy.h"
#include "suite/explain/keys.h"
#include "suite/explain/record.h"
#include "trace/category.h"

/* Returns the series of one phase and category, or NULL if there is none with samples. */
static const struct series *series_of(const struct result *result, json_object *target,
                                      const char *phase, enum category category)
{
    AUTO_FREE char *metric = xasprintf("explain.%s", categories[category].name);
    AUTO_JSON json_object *params = json_object_new_object();

    json_set_text(params, EXPLAIN_PHASE, phase);
    json_add_missing(params, record_params(target));
    const struct series *series =
        result_find(result, &(struct series_key){metric, json_text_or_empty(target, RECORD_TARGET),
                                                 json_text_or_empty(target, RECORD_HOST), params});
    return series && series->count ? series : NULL;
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
    AUTO_FREE char *suffix = record_suffix(result, target);
    AUTO_STRINGS struct strings phases = {0};
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "category", ALIGN_LEFT);
    json_array_foreach (record_phases(target), phase)
        if (record_same_phase(baseline, phase)) {
            strings_add(&phases, json_text_or_empty(phase, EXPLAIN_PHASE));
            grid_column(&grid, json_text_or_empty(phase, EXPLAIN_PHASE), ALIGN_RIGHT);
        }
    if (!phases.count)
        return;
    add_difference_rows(result, target, baseline, &phases, &grid);
    document_heading(document, 3, "%s minus %s%s, in ms (* marks a significant ratio)",
                     json_text_or_empty(target, RECORD_TARGET),
                     json_text_or_empty(baseline, RECORD_TARGET), suffix);
    document_grid(document, &grid);
}

void categories_write_differences(const struct result *result, struct document *document)
{
    json_array_foreach (records_of(result), target) {
        json_object *baseline = record_baseline(result, target);

        if (baseline != target && record_run_number(result, target) == 1)
            write_difference(result, target, baseline, document);
    }
}

void categories_draw(const struct result *result, struct charts *charts)
{
    struct chart *chart = NULL;

    json_array_foreach (records_of(result), target) {
        AUTO_FREE char *name = record_name(result, target);

        if (record_run_number(result, target) > 1)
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
