/* Which charts a result gets. */
#include <math.h>
#include <string.h>

#include "report/plots.h"
#include "report/section.h"
#include "result/metric.h"
#include "util/text.h"

#define MAX_BAR_ROWS 36
#define MAX_METRIC_ROWS 100 /* one metric on two axes would mislead, so it gets more */
#define MAX_BAR_SPREAD 50   /* past this, the shorter bars of a chart would be invisible */
#define MAX_DETAILED_KINDS 6

/* The charts of one chapter. */
struct drawing {
    const struct view *view;
    const struct chapter *chapter;
    struct charts *charts;
    struct strings targets; /* with those that were skipped throughout */
    bool *drawn;            /* for each group */
};

static struct chart *add_chart(const struct drawing *drawing, enum chart_kind kind,
                               const struct group *group, const char *subject, const char *aspect)
{
    struct chart *chart = charts_add(drawing->charts, kind, group->suite, group->unit, "%s%s%s",
                                     subject, drawing->chapter->where, aspect);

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

static struct chart_point point_of(const struct group *group, const char *target)
{
    const struct row *row = group_find(group, target);

    return median_of(row ? row->series : NULL, target);
}

static const char *const phases[] = {"lifecycle.sandbox_create", "lifecycle.create",
                                     "lifecycle.start",          "lifecycle.kill",
                                     "lifecycle.delete",         "lifecycle.sandbox_delete"};

/* NULL unless `group` is one of the phases above. */
static const char *phase_of(const struct group *group)
{
    for (size_t i = 0; i < ARRAY_SIZE(phases); i++)
        if (strcmp(group->metric, phases[i]) == 0)
            return strchr(phases[i], '.') + 1;
    return NULL;
}

/* Stacks `first` and the later phases under the same params. */
static void draw_phases(struct drawing *drawing, size_t first)
{
    const struct group *groups = drawing->chapter->groups;
    const char *params = groups[first].params_text;
    AUTO_FREE char *subject =
        *params ? xasprintf("lifecycle phases (%s)", params) : xstrdup("lifecycle phases");
    struct chart *chart = add_chart(drawing, CHART_STACK, &groups[first], subject, ": medians");

    for (size_t i = first; i < drawing->chapter->count; i++) {
        if (!phase_of(&groups[i]) || strcmp(groups[i].params_text, params) != 0)
            continue;
        drawing->drawn[i] = true;
        for (size_t j = 0; j < drawing->targets.count; j++) {
            struct chart_point point = point_of(&groups[i], drawing->targets.items[j]);
            point.part = phase_of(&groups[i]);
            /* A target with no pod lacks no part of its total. */
            if (!isnan(point.y) || !text_starts_with(point.part, "sandbox"))
                chart_add_point(chart, point);
        }
    }
}

static void draw_costs(const struct drawing *drawing, const struct group *group)
{
    for (int memory = 0; memory < 2; memory++) {
        struct chart *chart =
            charts_add(drawing->charts, CHART_BARS, group->suite, memory ? "B" : "ns", "%s %s%s",
                       group->title, memory ? "memory" : "CPU time", drawing->chapter->where);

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

/* False if the samples are too few to show, or all alike. */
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
            add_chart(drawing, CHART_DISTRIBUTION, group, group->title, ": distribution");
        for (size_t i = 0; i < group->count; i++)
            chart_add_curve(chart, group->rows[i].series);
    }
    if (rounds > 2) {
        struct chart *chart = add_chart(drawing, CHART_ORDER, group, group->title,
                                        by_host ? ": each host" : ": in run order");
        chart->x_title = xstrdup(by_host ? "host" : "round");
        for (size_t i = 0; i < group->count; i++)
            chart_add_dots(chart, group->rows[i].series);
    }
    return samples > 2;
}

/* NAN unless the param is a number. */
static double number_in(const struct group *group, const char *param)
{
    json_object *value = json_object_object_get(group->params, param);

    return json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double)
               ? json_object_get_double(value)
               : NAN;
}

/* New. */
static char *other_params(const struct group *group, const char *param)
{
    AUTO_JSON json_object *others = json_object_new_object();

    json_object_object_foreach(group->params, key, value)
    {
        if (strcmp(key, param) != 0)
            json_set(others, key, json_object_get(value));
    }
    return params_text(others);
}

/* Draws `first` with the later groups that differ from it in `param` alone, if they are enough. */
static void draw_against(struct drawing *drawing, size_t first, const char *param, size_t least)
{
    const struct chapter *chapter = drawing->chapter;
    const struct group *groups = chapter->groups;
    AUTO_FREE size_t *members = NULL;
    size_t count = 0;

    if (drawing->drawn[first] || isnan(number_in(&groups[first], param)))
        return;
    AUTO_FREE char *others = other_params(&groups[first], param);
    for (size_t i = first;
         i < chapter->count && strcmp(groups[i].metric, groups[first].metric) == 0; i++) {
        AUTO_FREE char *own = other_params(&groups[i], param);
        if (!drawing->drawn[i] && !isnan(number_in(&groups[i], param)) && strcmp(own, others) == 0)
            *ARRAY_APPEND(members, count) = i;
    }
    if (count < least)
        return;

    AUTO_FREE char *subject = *others ? xasprintf("%s (%s)", groups[first].metric, others)
                                      : xstrdup(groups[first].metric);
    struct chart *chart = add_chart(drawing, CHART_LINES, &groups[first], subject, "");
    chart->x_title = xstrdup(param);
    for (size_t i = 0; i < drawing->targets.count; i++) {
        for (size_t j = 0; j < count; j++) {
            struct chart_point point = point_of(&groups[members[j]], drawing->targets.items[i]);
            point.x = number_in(&groups[members[j]], param);
            chart_add_point(chart, point);
            drawing->drawn[members[j]] = true;
        }
    }
}

static void draw_lines(struct drawing *drawing)
{
    for (size_t i = 0; i < drawing->chapter->count; i++) {
        draw_against(drawing, i, "containers", 2);
        for (struct lh_entry *entry =
                 lh_table_head(json_object_get_object(drawing->chapter->groups[i].params));
             entry; entry = lh_entry_next(entry))
            draw_against(drawing, i, lh_entry_k(entry), 3);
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

static bool has_siblings(const struct chapter *chapter, size_t index)
{
    const struct group *group = &chapter->groups[index];

    return (index > 0 && strcmp(group[-1].metric, group->metric) == 0) ||
           (index + 1 < chapter->count && strcmp(group[1].metric, group->metric) == 0);
}

/* Picks the same metric under other params, or else the metrics that can share an axis with it. */
static size_t gather_bars(struct drawing *drawing, size_t first, bool alone,
                          const struct group **members)
{
    const struct group *groups = drawing->chapter->groups, *lead = &groups[first];
    size_t rows = has_siblings(drawing->chapter, first) ? MAX_METRIC_ROWS : MAX_BAR_ROWS;
    size_t room = alone ? rows : rows / (drawing->targets.count + 1);
    double least = INFINITY, most = 0;
    size_t count = 0;

    for (size_t i = first; i < drawing->chapter->count && (count < room || !count); i++) {
        const struct group *group = &groups[i];
        double size = largest_median(group);
        bool same_metric = strcmp(group->metric, lead->metric) == 0;
        bool alike = !has_siblings(drawing->chapter, first) && !has_siblings(drawing->chapter, i) &&
                     strcmp(group->params_text, lead->params_text) == 0 && *group->unit &&
                     strcmp(group->unit, lead->unit) == 0 && group->better == lead->better &&
                     (alone || strcmp(group->kind, lead->kind) == 0) &&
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
    const struct group *members[MAX_METRIC_ROWS], *lead = &drawing->chapter->groups[first];
    bool alone = drawing->targets.count == 1, one_metric = true, names_fit = true;
    size_t count = gather_bars(drawing, first, alone, members);

    for (size_t i = 0; i < count; i++) {
        one_metric &= strcmp(members[i]->metric, lead->metric) == 0;
        names_fit &= strlen(members[i]->params_text) <= CHART_NAME_WIDTH;
    }

    const char *stem = one_metric ? lead->metric : alone ? lead->suite : lead->kind;
    bool shared_params = *lead->params_text && (count == 1 || !one_metric);
    AUTO_FREE char *subject =
        shared_params ? xasprintf("%s (%s)", stem, lead->params_text) : xstrdup(stem);
    AUTO_FREE char *aspect = xasprintf(": %s", alone ? drawing->targets.items[0] : "medians");
    struct chart *chart = add_chart(drawing, CHART_BARS, lead, subject, aspect);
    const struct metric *listed = one_metric ? metric_listed(lead->metric, NULL) : NULL;

    chart->meaning = listed ? listed->summary : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *rest = members[i]->metric + strlen(stem);
        const char *name = one_metric ? members[i]->params_text : *rest ? rest + 1 : stem;

        for (size_t j = 0; j < drawing->targets.count; j++) {
            struct chart_point point = point_of(members[i], drawing->targets.items[j]);
            if (count > 1)
                *(alone && names_fit ? &point.name : &point.part) = name;
            chart_add_point(chart, point);
        }
    }
}

static void list_targets(struct drawing *drawing)
{
    const struct chapter *chapter = drawing->chapter;
    json_object *document = drawing->view->result->document;
    json_object *skipped = json_get(document, "skipped", json_type_array);
    json_object *targets = json_get(document, "targets", json_type_array);
    AUTO_JSON json_object *present = json_object_new_object();

    for (size_t i = 0; i < chapter->count; i++)
        for (size_t j = 0; j < chapter->groups[i].count; j++)
            json_set(present, chapter->groups[i].rows[j].series->key.target, NULL);
    for (size_t i = 0; i < json_length(skipped); i++) {
        json_object *entry = json_object_array_get_idx(skipped, i);
        const char *metric = json_get_text(entry, "metric");
        const char *target = json_get_text(entry, "target");
        if (metric && target && *target && metric_in_suite(metric, chapter->suite))
            json_set(present, target, NULL);
    }
    for (size_t i = 0; i < json_length(targets); i++) {
        const char *label = json_get_text(json_object_array_get_idx(targets, i), "label");
        if (label && json_object_object_get_ex(present, label, NULL)) {
            strings_add(&drawing->targets, label);
            json_object_object_del(present, label);
        }
    }
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(present)); entry;
         entry = lh_entry_next(entry))
        strings_add(&drawing->targets, lh_entry_k(entry));
}

/* A run's duration only repeats its workload's own figures, where it has any. */
static bool repeats_others(const struct chapter *chapter, const struct group *group)
{
    if (strcmp(group->suite, "workload") != 0 || !text_ends_with(group->metric, ".elapsed"))
        return false;
    for (const struct group *other = chapter->groups; other < group; other++)
        if (strcmp(other->kind, group->kind) == 0 && strcmp(other->metric, group->metric) != 0 &&
            *other->unit)
            return true;
    return false;
}

static void draw_chapter(const struct view *view, const struct chapter *chapter,
                         struct charts *charts)
{
    AUTO_FREE bool *drawn = xcalloc(chapter->count, sizeof(bool));
    struct drawing drawing = {.view = view, .chapter = chapter, .charts = charts, .drawn = drawn};
    size_t detailed = 0;

    list_targets(&drawing);
    for (size_t i = 0; i < chapter->count; i++)
        drawn[i] = repeats_others(chapter, &chapter->groups[i]);
    for (size_t i = 0; i < chapter->count; i++)
        if (!drawn[i] && phase_of(&chapter->groups[i]))
            draw_phases(&drawing, i);
    draw_lines(&drawing);
    for (size_t i = 0; i < chapter->count; i++)
        if (!drawn[i])
            draw_bars(&drawing, i);

    /* One target's many metrics, such as the kernel's, would bury the page. */
    size_t most = drawing.targets.count == 1 ? 1 : MAX_DETAILED_KINDS;
    for (size_t i = 0; i < chapter->count && detailed < most; i++) {
        const struct group *group = &chapter->groups[i];
        bool is_latency = text_ends_with(group->metric, ".latency") &&
                          chapter_find(chapter, group->metric) == group;

        if (!is_latency && (!*group->unit || chapter_headline(chapter, group) != group))
            continue;
        detailed += draw_samples(&drawing, group);
        if (strcmp(group->suite, "lifecycle") == 0)
            draw_costs(&drawing, group);
    }
    strings_clear(&drawing.targets);
}

void plots_choose(const struct view *view, struct charts *charts)
{
    for (size_t i = 0; i < view->chapter_count; i++)
        draw_chapter(view, &view->chapters[i], charts);
    for (const struct section *const *section = sections; *section; section++)
        if ((*section)->draw && section_applies(*section, view->result))
            (*section)->draw(view->result, charts);
}
