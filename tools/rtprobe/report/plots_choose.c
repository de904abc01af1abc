/*
 * Chooses the charts for each table: line charts where a param is a number, bar charts for the
 * other metrics, and charts of the samples of the main metrics.
 */
#include <math.h>
#include <string.h>

#include "report/plots.h"
#include "report/section.h"
#include "util/text.h"

#define MAX_BAR_ROWS 42
/* A higher limit, since splitting one metric over two scales would mislead. */
#define MAX_METRIC_ROWS 100
/* Longest over shortest bar; above this, short bars would be invisible. */
#define MAX_BAR_SPREAD 50
#define MAX_SAMPLE_CHARTS 6

struct chart *drawing_add_chart(const struct drawing *drawing, enum chart_kind kind,
                                const struct group *group, const char *title, const char *suffix)
{
    struct chart *chart = charts_add(drawing->charts, kind, group->suite, group->unit, "%s%s%s",
                                     title, drawing->table->where, suffix);

    chart->hint = group->better == BETTER_LOWER ? "lower is better" : "higher is better";
    return chart;
}

static struct chart_point median_of(const struct series *series, const char *target)
{
    if (!series || !series->count)
        return (struct chart_point){.name = target, .target = target, .y = NAN};
    return (struct chart_point){.name = target,
                                .target = target,
                                .y = series->summary.median,
                                .low = series->summary.ci_low,
                                .high = series->summary.ci_high};
}

struct chart_point median_point(const struct group *group, const char *target)
{
    const struct row *row = group_find(group, target);

    return median_of(row ? row->series : NULL, target);
}

static void draw_costs(const struct drawing *drawing, const struct group *group)
{
    for (int memory = 0; memory < 2; memory++) {
        struct chart *chart =
            charts_add(drawing->charts, CHART_BARS, group->suite, memory ? "B" : "ns", "%s %s%s",
                       group->title, memory ? "memory" : "CPU time", drawing->table->where);

        chart->hint = "lower is better";
        for (size_t i = 0; i < drawing->targets.count; i++) {
            const char *target = drawing->targets.items[i];
            const struct row *row = group_find(group, target);
            chart_add_point(chart, median_of(!row     ? NULL
                                             : memory ? row->memory
                                                      : row->cpu,
                                             target));
        }
    }
}

/*
 * Draws two charts of the samples: their distribution, and their values by round. Returns false if
 * the samples are too few to show, or all equal.
 */
static bool draw_samples(const struct drawing *drawing, const struct group *group)
{
    size_t samples = 0, rounds = 0;
    bool by_host = drawing->view->pooled;

    for (size_t i = 0; i < group->count; i++) {
        const struct series *series = group->rows[i].series;
        size_t own_rounds = series_round_count(series);

        if (series->summary.min == series->summary.max)
            continue;
        samples = series->count > samples ? series->count : samples;
        rounds = own_rounds > rounds ? own_rounds : rounds;
    }
    if (samples > 2 && strcmp(group->unit, "ns") == 0) {
        struct chart *chart =
            drawing_add_chart(drawing, CHART_DISTRIBUTION, group, group->title, ": distribution");
        for (size_t i = 0; i < group->count; i++)
            chart_add_curve(chart, group->rows[i].series);
    }
    if (rounds > 2) {
        struct chart *chart = drawing_add_chart(drawing, CHART_ORDER, group, group->title,
                                                by_host ? ": each host" : ": in run order");
        chart->x_title = xstrdup(by_host ? "host" : "round");
        for (size_t i = 0; i < group->count; i++)
            chart_add_dots(chart, group->rows[i].series);
    }
    return samples > 2;
}

/* The group's params as text, without `param`. The caller frees it. */
static char *other_params(const struct group *group, const char *param)
{
    AUTO_JSON json_object *others = json_object_new_object();

    json_member_foreach (group->params, member)
        if (strcmp(member.key, param) != 0)
            json_set(others, member.key, json_object_get(member.val));
    return params_text(others);
}

/*
 * Draws a line chart with `param` on the x axis, from group `first` and the later groups that
 * differ from it only in `param`. Does nothing if there are fewer than `least` such groups.
 */
static void draw_against(struct drawing *drawing, size_t first, const char *param, size_t least)
{
    const struct table *table = drawing->table;
    const struct group *groups = table->groups;
    AUTO_FREE size_t *members = NULL;
    size_t count = 0;

    if (drawing->drawn[first] || isnan(json_get_number(groups[first].params, param)))
        return;
    AUTO_FREE char *others = other_params(&groups[first], param);
    for (size_t i = first; i < table->count && strcmp(groups[i].metric, groups[first].metric) == 0;
         i++) {
        AUTO_FREE char *own = other_params(&groups[i], param);
        if (!drawing->drawn[i] && !isnan(json_get_number(groups[i].params, param)) &&
            strcmp(own, others) == 0)
            *ARRAY_APPEND(members, count) = i;
    }
    if (count < least)
        return;

    AUTO_FREE char *title = *others ? xasprintf("%s (%s)", groups[first].metric, others)
                                    : xstrdup(groups[first].metric);
    struct chart *chart = drawing_add_chart(drawing, CHART_LINES, &groups[first], title, "");
    chart->x_title = xstrdup(param);
    for (size_t i = 0; i < drawing->targets.count; i++) {
        for (size_t j = 0; j < count; j++) {
            struct chart_point point = median_point(&groups[members[j]], drawing->targets.items[i]);
            point.x = json_get_number(groups[members[j]].params, param);
            chart_add_point(chart, point);
            drawing->drawn[members[j]] = true;
        }
    }
}

static void draw_lines(struct drawing *drawing)
{
    for (size_t i = 0; i < drawing->table->count; i++) {
        if (drawing->table->section->x_param)
            draw_against(drawing, i, drawing->table->section->x_param, 2);
        json_member_foreach (drawing->table->groups[i].params, param)
            draw_against(drawing, i, param.key, 3);
    }
}

static double largest_median(const struct group *group)
{
    double largest = 0;

    for (size_t i = 0; i < group->count; i++)
        if (group->rows[i].series->count)
            largest = fmax(largest, fabs(group->rows[i].series->summary.median));
    return largest;
}

/* Whether the table has the same metric under other params. */
static bool has_other_params(const struct table *table, size_t index)
{
    const struct group *group = &table->groups[index];

    return (index > 0 && strcmp(group[-1].metric, group->metric) == 0) ||
           (index + 1 < table->count && strcmp(group[1].metric, group->metric) == 0);
}

/*
 * Chooses the groups that share a bar chart with group `first`: the same metric under other params,
 * or else metrics that fit on the same axis. Returns their number.
 */
static size_t gather_bars(struct drawing *drawing, size_t first, bool one_target,
                          const struct group **members)
{
    const struct group *groups = drawing->table->groups, *lead = &groups[first];
    size_t rows = has_other_params(drawing->table, first) ? MAX_METRIC_ROWS : MAX_BAR_ROWS;
    size_t room = one_target ? rows : rows / (drawing->targets.count + 1);
    double least = INFINITY, most = 0;
    size_t count = 0;

    for (size_t i = first; i < drawing->table->count && (count < room || !count); i++) {
        const struct group *group = &groups[i];
        double size = largest_median(group);
        bool same_metric = strcmp(group->metric, lead->metric) == 0;
        bool alike = !has_other_params(drawing->table, first) &&
                     !has_other_params(drawing->table, i) &&
                     strcmp(group->params_text, lead->params_text) == 0 && *group->unit &&
                     strcmp(group->unit, lead->unit) == 0 && group->better == lead->better &&
                     (one_target || strcmp(group->task, lead->task) == 0) &&
                     fmax(most, size) <= MAX_BAR_SPREAD * fmin(least, size);

        if (drawing->drawn[i] || !(same_metric || alike))
            continue;
        least = fmin(least, size);
        most = fmax(most, size);
        drawing->drawn[i] = true;
        members[count++] = group;
    }
    return count;
}

static void draw_bars(struct drawing *drawing, size_t first)
{
    const struct group *members[MAX_METRIC_ROWS], *lead = &drawing->table->groups[first];
    bool one_target = drawing->targets.count == 1, one_metric = true, names_fit = true;
    size_t count = gather_bars(drawing, first, one_target, members);

    for (size_t i = 0; i < count; i++) {
        one_metric &= strcmp(members[i]->metric, lead->metric) == 0;
        names_fit &= strlen(members[i]->params_text) <= CHART_NAME_WIDTH;
    }

    const char *stem = one_metric ? lead->metric : one_target ? lead->suite : lead->task;
    bool shared_params = *lead->params_text && (count == 1 || !one_metric);
    AUTO_FREE char *title =
        shared_params ? xasprintf("%s (%s)", stem, lead->params_text) : xstrdup(stem);
    AUTO_FREE char *suffix = xasprintf(": %s", one_target ? drawing->targets.items[0] : "medians");
    struct chart *chart = drawing_add_chart(drawing, CHART_BARS, lead, title, suffix);
    const struct metric *listed = one_metric ? metric_find(lead->metric, NULL) : NULL;

    chart->meaning = listed ? listed->summary : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *rest = members[i]->metric + strlen(stem);
        const char *name = one_metric ? members[i]->params_text : *rest ? rest + 1 : stem;

        for (size_t j = 0; j < drawing->targets.count; j++) {
            struct chart_point point = median_point(members[i], drawing->targets.items[j]);
            if (count > 1)
                *(one_target && names_fit ? &point.name : &point.part) = name;
            chart_add_point(chart, point);
        }
    }
}

/* Lists, in the user's order, the targets that are in the table or that its suite skipped. */
static void list_targets(struct drawing *drawing)
{
    const struct table *table = drawing->table;
    json_object *skipped = result_list(drawing->view->result, "skipped");
    AUTO_STRINGS struct strings labels = result_labels(drawing->view->result);
    AUTO_JSON json_object *present = json_object_new_object();

    for (size_t i = 0; i < table->count; i++)
        for (size_t j = 0; j < table->groups[i].count; j++)
            json_set(present, table->groups[i].rows[j].series->key.target, NULL);
    json_array_foreach (skipped, entry) {
        const char *metric = json_get_text(entry, "metric");
        const char *target = json_get_text(entry, "target");
        if (metric && target && *target && metric_in_suite(metric, table->suite))
            json_set(present, target, NULL);
    }
    for (size_t i = 0; i < labels.count; i++)
        if (json_object_object_get_ex(present, labels.items[i], NULL))
            strings_add(&drawing->targets, labels.items[i]);
    json_member_foreach (present, label)
        if (!strings_contain(&labels, label.key))
            strings_add(&drawing->targets, label.key);
}

static void draw_table(const struct view *view, const struct table *table, struct charts *charts)
{
    AUTO_FREE bool *drawn = xcalloc(table->count, sizeof(bool));
    struct drawing drawing = {.view = view, .table = table, .charts = charts, .drawn = drawn};
    const struct section *section = table->section;
    size_t detailed = 0;

    list_targets(&drawing);
    if (section->draw_table)
        section->draw_table(&drawing);
    draw_lines(&drawing);
    for (size_t i = 0; i < table->count; i++)
        if (!drawn[i])
            draw_bars(&drawing, i);

    /* A single target may have dozens of metrics, and charts of them all would swamp the page. */
    size_t most = drawing.targets.count == 1 ? 1 : MAX_SAMPLE_CHARTS;
    for (size_t i = 0; i < table->count && detailed < most; i++) {
        const struct group *group = &table->groups[i];
        bool is_wanted = section->chart_samples_suffix &&
                         text_ends_with(group->metric, section->chart_samples_suffix) &&
                         table_find(table, group->metric) == group;

        if (!is_wanted && (!*group->unit || table_headline(table, group) != group))
            continue;
        detailed += draw_samples(&drawing, group);
        if (section->costs_are_per_operation)
            draw_costs(&drawing, group);
    }
    strings_clear(&drawing.targets);
}

void plots_choose(const struct view *view, struct charts *charts)
{
    plots_choose_ratios(view, charts);
    for (size_t i = 0; i < view->table_count; i++)
        draw_table(view, &view->tables[i], charts);
    for (const struct section *const *section = sections; *section; section++)
        if ((*section)->draw && section_applies(*section, view->result))
            (*section)->draw(view->result, charts);
}
