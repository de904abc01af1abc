/*
 * The lifecycle suite's part of the report: the cost of each --vary feature, the time that an
 * engine adds, and a stacked chart of the phases.
 */
#include <math.h>
#include <string.h>

#include "driver/op_table.h"
#include "report/section.h"
#include "stats/stats.h"
#include "suite/lifecycle/keys.h"
#include "suite/lifecycle/parts_table.h"
#include "suite/lifecycle/sweep_report.h"
#include "util/quantity.h"

/*
 * Engines divide the work into phases differently, but these metrics are comparable across all
 * targets. The findings use the first one that was measured.
 */
static const char *const end_to_end_metrics[] = {LIFECYCLE_RESPONSE, "lifecycle.total",
                                                 "lifecycle.run", "lifecycle.ready", NULL};

static const char *varied_feature(const struct group *group)
{
    return json_get_text(group->params, LIFECYCLE_PARAM_VARY);
}

/* Names what a price is the price of. The caller frees it. */
static char *priced_change(const struct group *group)
{
    json_object *setting = json_object_object_get(group->params, LIFECYCLE_PARAM_SETTING);
    json_object *against = json_object_object_get(group->params, LIFECYCLE_PARAM_AGAINST);
    const char *bundle = json_get_text(group->params, "bundle");

    if (!setting || !against)
        return xstrdup(varied_feature(group));
    return xasprintf("changing %s from %s to %s%s%s", varied_feature(group),
                     json_object_get_string(against), json_object_get_string(setting),
                     bundle ? " in " : "", bundle ?: "");
}

static void describe_prices(const struct table *table, const struct group *group,
                            struct strings *sentences)
{
    AUTO_FREE char *change = priced_change(group);
    int name_length = (int)(strlen(group->metric) - strlen(".price"));

    for (const struct row *row = group->rows; row < group->rows + group->count; row++) {
        const struct summary *price = &row->series->summary;
        bool clear = series_round_count(row->series) >= STATS_MIN_ROUNDS &&
                     (price->ci_low > 0 || price->ci_high < 0);

        if (row->series->count)
            strings_addf(sentences, "%s%s: %s adds %s to %.*s (%s to %s)%s.",
                         row->series->key.target, table->where, change,
                         format_quantity(price->median, "ns").text, name_length, group->metric,
                         format_quantity(price->ci_low, "ns").text,
                         format_quantity(price->ci_high, "ns").text,
                         clear ? "" : ", which is not clearly different from zero");
    }
}

/* A run with --vary asks what a feature costs, not which target is fastest. */
static bool ranks(__attribute__((unused)) const struct table *table, const struct group *group,
                  bool is_headline)
{
    return is_headline && !varied_feature(group);
}

/*
 * Returns the file name of the row's runtime. Returns NULL if the row has no samples or is the
 * control. Also returns NULL if `through_engine` is true and the runtime was called directly, or
 * the reverse.
 */
static const char *runtime_of(const struct view *view, const struct row *row, bool through_engine)
{
    json_object *target = result_target(view->result, row->series->key.target);
    const char *driver = json_get_text(target, "driver");
    const char *runtime = json_get_text(target, "runtime");

    if (!driver || !runtime || row->is_control || !row->series->count ||
        (strcmp(driver, "oci") != 0) != through_engine)
        return NULL;
    return basename(runtime);
}

static void describe_engine(const struct table *table, const char *params, const char *engine,
                            const char *bare, struct strings *sentences)
{
    AUTO_STRINGS struct strings shares = {0};

    for (size_t i = 0; end_to_end_metrics[i]; i++) {
        const struct group *group = table_find(table, end_to_end_metrics[i]);
        const struct row *with = group_find(group, engine), *without = group_find(group, bare);
        if (!with || !without)
            continue;
        double whole_ns = with->series->summary.median;
        double added_ns = whole_ns - without->series->summary.median;
        if (added_ns > 0)
            strings_addf(&shares, "%s of %s (%.0f%%)", format_quantity(added_ns, "ns").text,
                         group->metric, 100 * added_ns / whole_ns);
        else
            strings_addf(&shares, "none of %s", group->metric);
    }

    AUTO_FREE char *text = strings_join(&shares, ", ");
    strings_addf(sentences,
                 "%s compared with %s%s%s%s: by their medians, the engine accounts for %s.", engine,
                 bare, *params ? " with " : "", params, table->where, text);
}

static void describe_engines(const struct view *view, const struct table *table,
                             struct strings *sentences)
{
    const struct group *group = NULL;

    for (size_t i = 0; !group && end_to_end_metrics[i]; i++)
        group = table_find(table, end_to_end_metrics[i]);
    for (size_t i = 0; group && i < group->count; i++) {
        const char *runtime = runtime_of(view, &group->rows[i], true);

        for (size_t j = 0; runtime && j < group->count; j++) {
            const char *bare = runtime_of(view, &group->rows[j], false);
            if (bare && strcmp(bare, runtime) == 0) {
                describe_engine(table, group->params_text, group->rows[i].series->key.target,
                                group->rows[j].series->key.target, sentences);
                break;
            }
        }
    }
}

/* The target's median of one part of `whole`, or NAN. */
static double part_median(const struct table *table, const struct group *whole, const char *metric,
                          const char *target)
{
    for (const struct group *group = table->groups; group < table->groups + table->count; group++) {
        const struct row *row = group_find(group, target);

        if (row && strcmp(group->metric, metric) == 0 &&
            strcmp(group->params_text, whole->params_text) == 0)
            return row->series->summary.median;
    }
    return NAN;
}

/* The time that the row's runtime takes to launch the program without an engine, or NAN. */
static double bare_launch_ns(const struct view *view, const struct table *table,
                             const struct group *group, const char *runtime)
{
    for (const struct row *row = group->rows; row < group->rows + group->count; row++) {
        const char *bare = runtime_of(view, row, false);

        if (bare && strcmp(bare, runtime) == 0)
            return part_median(table, group, LIFECYCLE_RESPONSE_LAUNCH, row->series->key.target);
    }
    return NAN;
}

/* Splits the row's time into the engine's, the runtime's and the program's. The caller frees it. */
static char *response_shares(const struct view *view, const struct table *table,
                             const struct group *group, const struct row *row)
{
    const char *target = row->series->key.target, *runtime = runtime_of(view, row, true);
    double launch_ns = part_median(table, group, LIFECYCLE_RESPONSE_LAUNCH, target);
    double program_ns = part_median(table, group, LIFECYCLE_RESPONSE_PROGRAM, target);
    double bare_ns = runtime ? bare_launch_ns(view, table, group, runtime) : NAN;

    if (isnan(launch_ns) || isnan(program_ns))
        return xstrdup("");
    struct quantity_text launch = format_quantity(launch_ns, "ns");
    struct quantity_text program = format_quantity(program_ns, "ns");
    if (!runtime)
        return xasprintf(": %s in the runtime and %s in the program", launch.text, program.text);
    if (isnan(bare_ns))
        return xasprintf(": %s in the engine and the runtime (add --runtime %s to separate them), "
                         "and %s in the program",
                         launch.text, runtime, program.text);
    bare_ns = fmin(bare_ns, launch_ns);
    return xasprintf(": %s in the engine, %s in the runtime and %s in the program",
                     format_quantity(launch_ns - bare_ns, "ns").text,
                     format_quantity(bare_ns, "ns").text, program.text);
}

static double median_lag_ns(const struct series *series)
{
    json_object *lags = json_get(series->extra, LIFECYCLE_RESPONSE_LAG, json_type_array);
    AUTO_FREE double *values = NULL;
    size_t count = 0;

    json_array_foreach (lags, lag)
        *ARRAY_APPEND(values, count) = json_object_get_double(lag);
    return count ? stats_median(values, count) : 0;
}

static void describe_responses(const struct view *view, const struct table *table,
                               const struct group *group, struct strings *sentences)
{
    for (const struct row *row = group->rows; row < group->rows + group->count; row++) {
        if (!row->series->count)
            continue;
        double lag_ns = median_lag_ns(row->series);
        AUTO_FREE char *title = title_with_params(row->series->key.target, group->params);
        AUTO_FREE char *shares = response_shares(view, table, group, row);
        AUTO_FREE char *caveat =
            xasprintf(" The probe had to wait for a CPU, so this may be %s too long.",
                      format_quantity(lag_ns, "ns").text);

        strings_addf(sentences, "%s%s first responds after %s%s.%s", title, table->where,
                     format_quantity(row->series->summary.median, "ns").text, shares,
                     lag_ns > NS_PER_MS ? caveat : "");
    }
}

static void find_in_table(const struct view *view, const struct table *table,
                          struct strings *sentences)
{
    for (const struct group *group = table->groups; group < table->groups + table->count; group++)
        if (varied_feature(group) && (strcmp(group->metric, "lifecycle.total.price") == 0 ||
                                      strcmp(group->metric, "lifecycle.exec.price") == 0))
            describe_prices(table, group, sentences);
    for (const struct group *group = table->groups; group < table->groups + table->count; group++)
        if (strcmp(group->metric, LIFECYCLE_RESPONSE) == 0)
            describe_responses(view, table, group, sentences);
    if (!table_find(table, LIFECYCLE_RESPONSE))
        describe_engines(view, table, sentences);
}

/*
 * If `group` is the wall time of a phase of the basic scenario, returns that phase. Otherwise NULL.
 */
static const struct op_info *phase_of(const struct group *group)
{
    for (const struct op_info *phase = op_table; phase < op_table + OP_COUNT; phase++) {
        AUTO_FREE char *metric = xasprintf("lifecycle.%s", phase->name);

        if (phase->scenario == SCENARIO_BASIC && strcmp(group->metric, metric) == 0)
            return phase;
    }
    return NULL;
}

/* Draws a stacked chart of group `first` and the later phases that have the same params. */
static void draw_phases(struct drawing *drawing, size_t first)
{
    const struct group *groups = drawing->table->groups;
    const char *params = groups[first].params_text;
    AUTO_FREE char *title =
        *params ? xasprintf("lifecycle phases (%s)", params) : xstrdup("lifecycle phases");
    struct chart *chart =
        drawing_add_chart(drawing, CHART_STACK, &groups[first], title, ": medians");

    for (size_t i = first; i < drawing->table->count; i++) {
        const struct op_info *phase = phase_of(&groups[i]);

        if (!phase || strcmp(groups[i].params_text, params) != 0)
            continue;
        drawing->drawn[i] = true;
        for (size_t j = 0; j < drawing->targets.count; j++) {
            struct chart_point point = median_point(&groups[i], drawing->targets.items[j]);
            point.part = phase->name;
            /*
             * Most targets have no pod phases, so their stacked bars are complete without those
             * phases.
             */
            if (!isnan(point.y) || !(phase->flags & OP_IS_RARE))
                chart_add_point(chart, point);
        }
    }
}

static void draw_table(struct drawing *drawing)
{
    sweep_draw(drawing);
    for (size_t i = 0; i < drawing->table->count; i++)
        if (!drawing->drawn[i] && phase_of(&drawing->table->groups[i]))
            draw_phases(drawing, i);
}

static bool owns(const struct series *series)
{
    return sweep_is_item_cost(series) || lifecycle_is_part(series);
}

static void write_section(const struct result *result, struct document *document)
{
    lifecycle_write_parts(result, document);
    sweep_write(result, document);
}

const struct section lifecycle_section = {
    .suite = "lifecycle",
    .is_one_task = true,
    .headlines = end_to_end_metrics,
    .optional_headlines = 1,
    .costs_are_per_operation = true,
    .owns = owns,
    .ranks = ranks,
    .find_in_table = find_in_table,
    .draw_table = draw_table,
    .find = sweep_find,
    .write = write_section,
};
