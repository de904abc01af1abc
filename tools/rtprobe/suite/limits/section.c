/* The limits suite's part of the report: the verdicts, and how much each container got. */
#include <math.h>
#include <string.h>

#include "report/section.h"
#include "report/view.h"
#include "result/metric.h"
#include "suite/limits/keys.h"
#include "util/quantity.h"
#include "util/text.h"

#define FAILURE_WIDTH 160

/* The caller frees it. */
static char *target_title(const struct result *result, json_object *entry)
{
    bool many = result_host_count(result) > 1;

    return xasprintf("%s%s%s", json_text_or_empty(entry, RECORD_TARGET), many ? " on " : "",
                     many ? json_text_or_empty(entry, RECORD_HOST) : "");
}

static const char *name_of(const char *limit)
{
    return strcmp(limit, LIMITS_UPDATE) == 0 ? "changing cpu" : limit;
}

/*
 * One sentence for each limit, naming the targets that enforced it under every set of options in
 * the plan.
 */
static void find_enforced(json_object *entries, struct strings *sentences)
{
    AUTO_JSON json_object *limits = json_object_new_object(); /* {limit: {target: enforced}} */
    json_object_iter limit, target;

    json_array_foreach (entries, entry) {
        json_object *targets = json_ensure_object(limits, json_text_or_empty(entry, LIMITS_LIMIT));
        const char *label = json_text_or_empty(entry, RECORD_TARGET);
        bool enforced = strcmp(json_text_or_empty(entry, LIMITS_VERDICT), LIMITS_ENFORCED) == 0;

        if (!enforced || !json_get(targets, label, json_type_boolean))
            json_set_bool(targets, label, enforced);
    }
    json_object_object_foreachC(limits, limit)
    {
        AUTO_STRINGS struct strings labels = {0};

        json_object_object_foreachC(limit.val, target)
        {
            if (json_object_get_boolean(target.val))
                strings_add(&labels, target.key);
        }
        AUTO_FREE char *names = strings_join(&labels, ", ");
        if (labels.count)
            strings_addf(sentences, "A %s limit is enforced by %s.", name_of(limit.key), names);
    }
}

static struct quantity_text limit_text(double limit, const struct series *series)
{
    struct quantity_text count;

    if (*series->unit)
        return format_quantity(limit, series->unit);
    snprintf(count.text, sizeof(count.text), "%.0f", ceil(limit));
    return count;
}

/* Says what limit each target needs, and how a container fails under a smaller one. */
static void find_minimums(const struct result *result, struct strings *sentences)
{
    bool many = result_host_count(result) > 1;

    for (size_t i = 0; i < result->series_count; i++) {
        const struct series *series = result->series[i];
        const struct summary *summary = &series->summary;
        bool is_memory = strcmp(series->key.metric, LIMITS_MEMORY_MINIMUM) == 0;

        if (!series->count || (!is_memory && strcmp(series->key.metric, LIMITS_PIDS_MINIMUM) != 0))
            continue;
        const char *failure = json_text_or_empty(series->extra, LIMITS_FAILURE_BELOW);
        AUTO_FREE char *target = title_with_params(series->key.target, series->key.params);
        AUTO_FREE char *range =
            xasprintf(" (%s to %s in %zu searches)", limit_text(summary->min, series).text,
                      limit_text(summary->max, series).text, series->count);
        strings_addf(sentences, "%s%s%s needs a %s limit of %s%s.%s%.*s%s", target,
                     many ? " on " : "", many ? series->key.host : "",
                     is_memory ? "memory" : "pids", limit_text(summary->median, series).text,
                     summary->min < summary->max ? range : "", *failure ? " With less, " : "",
                     FAILURE_WIDTH, failure, strlen(failure) > FAILURE_WIDTH ? "..." : "");
    }
}

static void find(const struct view *view, struct strings *sentences)
{
    const struct result *result = view->result;
    json_object *entries = json_get(result->document, LIMITS_RECORDS, json_type_array);

    json_array_foreach (entries, entry) {
        const char *limit = json_text_or_empty(entry, LIMITS_LIMIT);
        AUTO_FREE char *target = target_title(result, entry);

        if (strcmp(json_text_or_empty(entry, LIMITS_VERDICT), LIMITS_IGNORED) == 0)
            strings_addf(sentences, "%s accepts a %s limit and ignores it: %s.", target,
                         name_of(limit), json_text_or_empty(entry, LIMITS_DETAIL));
    }
    /* With several hosts, report only the limits that were not enforced. */
    if (result_host_count(result) == 1)
        find_enforced(entries, sentences);
    find_minimums(view->pooled ? view->pooled : result, sentences);
}

/* Keeps shares and amounts out of the ranking, which a target that ignores limits would win. */
static bool owns(const struct series *series)
{
    return strcmp(series->unit, "ns") != 0 && !text_ends_with(series->key.metric, ".minimum");
}

static void add_amount(struct grid *grid, const struct series *series)
{
    grid_row(grid);
    grid_cell(grid, "%s", series->key.target);
    if (!series->count) {
        grid_cell(grid, "failed");
        return;
    }
    grid_cell(grid, "%s", format_quantity(series->summary.median, series->unit).text);
    grid_cell(grid, "%s", format_quantity(series->summary.min, series->unit).text);
    grid_cell(grid, "%s", format_quantity(series->summary.max, series->unit).text);
}

static char *title_of(const struct result *result, const struct series *series)
{
    bool many = result_host_count(result) > 1;
    AUTO_FREE char *params = params_text(series->key.params);
    const struct metric *listed = *series->unit ? NULL : metric_find(series->key.metric, NULL);

    return xasprintf("%s%s%s%s%s%s%s", series->key.metric, *params ? " " : "", params,
                     many ? " on " : "", many ? series->key.host : "", listed ? ": " : "",
                     listed ? listed->summary : "");
}

static void write_amounts(const struct result *result, struct document *document)
{
    AUTO_STRINGS struct strings labels = result_labels(result);
    AUTO_JSON json_object *seen = json_object_new_object();
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "target", ALIGN_LEFT);
    grid_column(&grid, "median", ALIGN_RIGHT);
    grid_column(&grid, "least", ALIGN_RIGHT);
    grid_column(&grid, "most", ALIGN_RIGHT);
    for (size_t i = 0; i < result->series_count; i++) {
        struct series_key key = result->series[i]->key;
        AUTO_FREE char *title = title_of(result, result->series[i]);

        if (!metric_in_suite(key.metric, "limits") || !owns(result->series[i]) ||
            json_get(seen, title, json_type_boolean))
            continue;
        json_set_bool(seen, title, true);
        grid_heading_row(&grid, title);
        for (size_t k = 0; k < labels.count; k++) {
            key.target = labels.items[k];
            const struct series *series = result_find(result, &key);
            if (series)
                add_amount(&grid, series);
        }
    }
    if (!grid.row_count)
        return;
    document_heading(document, 3, "What the container got");
    document_grid(document, &grid);
}

static void write_verdicts(const struct result *result, struct document *document)
{
    json_object *entries = json_get(result->document, LIMITS_RECORDS, json_type_array);
    AUTO_GRID struct grid grid = {0};

    if (!json_length(entries))
        return;
    grid_column(&grid, "limit", ALIGN_LEFT);
    grid_column(&grid, "target", ALIGN_LEFT);
    grid_column(&grid, "verdict", ALIGN_LEFT);
    grid_column(&grid, "evidence", ALIGN_LEFT);
    json_array_foreach (entries, entry) {
        AUTO_FREE char *target = target_title(result, entry);

        grid_row(&grid);
        grid_cell(&grid, "%s", json_text_or_empty(entry, LIMITS_LIMIT));
        grid_cell(&grid, "%s", target);
        grid_cell(&grid, "%s", json_text_or_empty(entry, LIMITS_VERDICT));
        grid_cell(&grid, "%s", json_text_or_empty(entry, LIMITS_DETAIL));
    }
    document_heading(document, 3, "Do the limits hold?");
    document_grid(document, &grid);
}

static void write_section(const struct result *result, struct document *document)
{
    AUTO_RESULT struct result *pooled = pool_hosts(result);

    write_amounts(pooled ? pooled : result, document);
    write_verdicts(result, document);
}

const struct section limits_section = {
    .suite = "limits",
    .verdicts_key = LIMITS_RECORDS,
    .owns = owns,
    .find = find,
    .write = write_section,
};
