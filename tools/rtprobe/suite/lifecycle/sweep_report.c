#include "suite/lifecycle/sweep_report.h"

#include <math.h>
#include <string.h>

#include "result/copy.h"
#include "stats/stats.h"
#include "suite/lifecycle/keys.h"
#include "util/quantity.h"
#include "util/text.h"

#define SUFFIX ".per_item"
/* Growth is worse than linear only if an item costs this much more in a sweep's upper half. */
#define LEAST_BEND 1.25

bool sweep_is_item_cost(const struct series *series)
{
    return text_starts_with(series->key.metric, "lifecycle.") &&
           text_ends_with(series->key.metric, SUFFIX);
}

static bool spans_whole_sweep(const struct series *series)
{
    return sweep_is_item_cost(series) && series->count &&
           !json_get_text(series->key.params, LIFECYCLE_PARAM_RANGE);
}

/* Returns "exec" for lifecycle.exec.per_item. The caller frees it. */
static char *phase_of(const struct series *cost)
{
    const char *start = cost->key.metric + strlen("lifecycle.");

    return xstrndup(start, strlen(start) > strlen(SUFFIX) ? strlen(start) - strlen(SUFFIX) : 0);
}

/* Finds the cost in another phase or range of the same sweep. Returns NULL if it has no samples. */
static const struct series *find_related(const struct result *result, const struct series *cost,
                                         const char *phase, const char *range)
{
    AUTO_FREE char *metric = xasprintf("lifecycle.%s" SUFFIX, phase);
    AUTO_JSON json_object *params = json_add_missing(json_object_new_object(), cost->key.params);

    json_set_text(params, LIFECYCLE_PARAM_RANGE, range);
    const struct series *found =
        result_find(result, &(struct series_key){metric, cost->key.target, cost->key.host, params});
    return found && found->count ? found : NULL;
}

static bool is_clearly_positive(const struct series *series)
{
    return series_round_count(series) >= STATS_MIN_ROUNDS && series->summary.ci_low > 0;
}

struct halves {
    const struct series *lower, *upper; /* NULL if the sweep has only two counts */
    bool bends_up;
};

static struct halves compare_halves(const struct result *result, const struct series *cost)
{
    AUTO_FREE char *phase = phase_of(cost);
    const struct series *lower = find_related(result, cost, phase, LIFECYCLE_RANGE_LOWER);
    const struct series *upper = find_related(result, cost, phase, LIFECYCLE_RANGE_UPPER);

    if (!lower || !upper)
        return (struct halves){0};

    AUTO_ROUND_MEDIANS struct round_medians lows = round_medians_of(series_samples(lower));
    AUTO_ROUND_MEDIANS struct round_medians highs = round_medians_of(series_samples(upper));
    AUTO_FREE double *excess = xcalloc(highs.count, sizeof(*excess));
    size_t count = 0;
    double least = 0, most;

    for (size_t i = 0; i < highs.count; i++) {
        excess[count] = highs.values[i] - LEAST_BEND * round_median(&lows, highs.rounds[i]);
        count += !isnan(excess[count]);
    }
    stats_sort(excess, count);
    if (count >= STATS_MIN_ROUNDS)
        stats_median_ci95(excess, count, &least, &most);
    return (struct halves){lower, upper, least > 0 && is_clearly_positive(upper)};
}

/* Returns "runc on HOST (bundle=a)", with only the parts that are needed. The caller frees it. */
static char *subject_of(const struct result *result, const struct series *cost)
{
    AUTO_JSON json_object *params = json_add_missing(json_object_new_object(), cost->key.params);
    bool has_hosts = result_host_count(result) > 1;
    AUTO_FREE char *name = xasprintf("%s%s%s", cost->key.target, has_hosts ? " on " : "",
                                     has_hosts ? cost->key.host : "");

    json_object_object_del(params, LIFECYCLE_PARAM_VARY);
    return title_with_params(name, params);
}

static const char *item_of(const struct series *cost)
{
    static const char *const nouns[][2] = {{"env", "variable"},
                                           {"masks", "mask"},
                                           {"mounts", "mount"},
                                           {"host-mounts", "mount on the host"}};
    const char *name = json_text_or_empty(cost->key.params, LIFECYCLE_PARAM_VARY);

    for (size_t i = 0; i < ARRAY_SIZE(nouns); i++)
        if (strcmp(name, nouns[i][0]) == 0)
            return nouns[i][1];
    return "item";
}

static const char *doubt_about(const struct series *cost)
{
    if (series_round_count(cost) < STATS_MIN_ROUNDS)
        return ", from too few rounds to be sure";
    return is_clearly_positive(cost) ? "" : ", which is not clearly more than zero";
}

static void describe_cost(const struct result *result, const struct series *cost,
                          struct strings *sentences)
{
    AUTO_FREE char *phase = phase_of(cost);
    AUTO_FREE char *cpu_phase = xasprintf("%s.cpu", phase);
    AUTO_FREE char *subject = subject_of(result, cost);
    AUTO_STRINGS struct strings parts = {0};
    const struct series *cpu = find_related(result, cost, cpu_phase, NULL);
    struct halves halves = compare_halves(result, cost);
    bool in_cpu_time = !halves.bends_up && cpu;

    strings_addf(&parts, "%s: each %s adds %s to %s (%s to %s)%s.", subject, item_of(cost),
                 format_quantity(cost->summary.median, "ns").text, phase,
                 format_quantity(cost->summary.ci_low, "ns").text,
                 format_quantity(cost->summary.ci_high, "ns").text, doubt_about(cost));
    if (cpu && is_clearly_positive(cpu))
        strings_addf(&parts, "It takes %s of CPU time (%s to %s).",
                     format_quantity(cpu->summary.median, "ns").text,
                     format_quantity(cpu->summary.ci_low, "ns").text,
                     format_quantity(cpu->summary.ci_high, "ns").text);
    /* CPU time is less noisy, so it may show a bend that wall time does not. */
    if (in_cpu_time)
        halves = compare_halves(result, cpu);
    if (halves.bends_up)
        strings_addf(&parts,
                     "Growth is worse than linear: each costs %s%s in the lower half of the "
                     "sweep, and %s in the upper half.",
                     format_quantity(halves.lower->summary.median, "ns").text,
                     in_cpu_time ? " of CPU time" : "",
                     format_quantity(halves.upper->summary.median, "ns").text);
    AUTO_FREE char *sentence = strings_join(&parts, " ");
    strings_add(sentences, sentence);
}

/* Whether the phase is total or exec. Any phase counts if --filter has left out both of those. */
static bool is_main_phase(const struct result *result, const struct series *cost)
{
    const struct series *total = find_related(result, cost, "total", NULL);
    const struct series *exec = find_related(result, cost, "exec", NULL);

    return cost == total || cost == exec || (!total && !exec);
}

/* Most items are handled once, in create, so exec is named only if they slow it too. */
static bool deserves_sentence(const struct result *result, const struct series *cost)
{
    const struct series *total = find_related(result, cost, "total", NULL);
    const struct series *exec_cpu = find_related(result, cost, "exec.cpu", NULL);

    return is_main_phase(result, cost) && (!total || cost == total || is_clearly_positive(cost) ||
                                           (exec_cpu && is_clearly_positive(exec_cpu)));
}

void sweep_find(const struct view *view, struct strings *sentences)
{
    const struct result *result = view->pooled ?: view->result;

    for (size_t i = 0; i < result->series_count; i++)
        if (spans_whole_sweep(result->series[i]) && deserves_sentence(result, result->series[i]))
            describe_cost(result, result->series[i], sentences);
}

static void add_row(const struct result *result, const struct series *cost, struct grid *grid)
{
    AUTO_FREE char *subject = subject_of(result, cost);
    AUTO_FREE char *phase = phase_of(cost);
    struct halves halves = compare_halves(result, cost);

    grid_row(grid);
    grid_cell(grid, "%s", item_of(cost));
    grid_cell(grid, "%s", subject);
    grid_cell(grid, "%s", phase);
    grid_cell(grid, "%s", format_quantity(cost->summary.median, "ns").text);
    grid_cell(grid, "%s to %s", format_quantity(cost->summary.ci_low, "ns").text,
              format_quantity(cost->summary.ci_high, "ns").text);
    if (!halves.lower)
        return;
    grid_cell(grid, "%s", format_quantity(halves.lower->summary.median, "ns").text);
    grid_cell(grid, "%s", format_quantity(halves.upper->summary.median, "ns").text);
    grid_cell(grid, "%s", halves.bends_up ? "worse than linear" : "");
}

void sweep_write(const struct result *result, struct document *document)
{
    static const char *const titles[] = {"item",   "target",     "phase",      "each",
                                         "95% CI", "lower half", "upper half", "growth"};
    bool is_brief = document->format == &document_terminal;
    AUTO_RESULT struct result *pooled = pool_hosts(result);
    AUTO_GRID struct grid grid = {0};

    result = pooled ?: result;
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        grid_column(&grid, titles[i], i >= 3 && i < 7 ? ALIGN_RIGHT : ALIGN_LEFT);
    for (size_t i = 0; i < result->series_count; i++)
        if (spans_whole_sweep(result->series[i]) &&
            (!is_brief || is_main_phase(result, result->series[i])))
            add_row(result, result->series[i], &grid);
    if (!grid.row_count)
        return;
    document_heading(document, 3, "What one more item adds");
    document_grid(document, &grid);
}

static double setting_of(const struct group *group)
{
    return json_get_text(group->params, LIFECYCLE_PARAM_VARY)
               ? json_get_number(group->params, LIFECYCLE_PARAM_SETTING)
               : NAN;
}

/* The title of the curve that a group is a point of. The caller frees it. */
static char *curve_title(const struct group *group)
{
    AUTO_JSON json_object *params = json_add_missing(json_object_new_object(), group->params);

    json_object_object_del(params, LIFECYCLE_PARAM_SETTING);
    return title_with_params(group->metric, params);
}

static void draw_curve(struct drawing *drawing, size_t first)
{
    const struct group *groups = drawing->table->groups;
    AUTO_FREE char *title = curve_title(&groups[first]);
    struct chart *chart = drawing_add_chart(drawing, CHART_LINES, &groups[first], title, "");

    chart->x_title = xstrdup(json_get_text(groups[first].params, LIFECYCLE_PARAM_VARY));
    for (size_t target = 0; target < drawing->targets.count; target++) {
        for (size_t i = first; i < drawing->table->count; i++) {
            AUTO_FREE char *other = curve_title(&groups[i]);
            struct chart_point point = median_point(&groups[i], drawing->targets.items[target]);

            point.x = setting_of(&groups[i]);
            if (strcmp(other, title) != 0 || isnan(point.x))
                continue;
            chart_add_point(chart, point);
            drawing->drawn[i] = true;
        }
    }
}

void sweep_draw(struct drawing *drawing)
{
    for (size_t i = 0; i < drawing->table->count; i++) {
        const struct group *group = &drawing->table->groups[i];

        if (!drawing->drawn[i] && !isnan(setting_of(group)) &&
            !json_object_object_get(group->params, LIFECYCLE_PARAM_AGAINST))
            draw_curve(drawing, i);
    }
}
