/* Which limits held. */
#include <string.h>

#include "report/section.h"
#include "report/view.h"
#include "result/metric.h"
#include "suite/limits/keys.h"
#include "util/quantity.h"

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

/* A plan may try one limit in several cells. */
static bool always_enforced(json_object *entries, const char *limit, const char *target)
{
    for (size_t i = 0; i < json_length(entries); i++) {
        json_object *entry = json_object_array_get_idx(entries, i);

        if (strcmp(json_text_or_empty(entry, LIMITS_LIMIT), limit) == 0 &&
            strcmp(json_text_or_empty(entry, RECORD_TARGET), target) == 0 &&
            strcmp(json_text_or_empty(entry, LIMITS_VERDICT), LIMITS_ENFORCED) != 0)
            return false;
    }
    return true;
}

/* One sentence for each limit, with the targets under which it held. */
static void find_enforced(json_object *entries, struct strings *sentences)
{
    AUTO_STRINGS struct strings limits = {0};

    for (size_t i = 0; i < json_length(entries); i++) {
        const char *limit = json_text_or_empty(json_object_array_get_idx(entries, i), LIMITS_LIMIT);
        AUTO_STRINGS struct strings targets = {0};

        if (strings_contain(&limits, limit))
            continue;
        strings_add(&limits, limit);
        for (size_t j = i; j < json_length(entries); j++) {
            json_object *entry = json_object_array_get_idx(entries, j);
            const char *target = json_text_or_empty(entry, RECORD_TARGET);

            if (!strings_contain(&targets, target) &&
                strcmp(json_text_or_empty(entry, LIMITS_LIMIT), limit) == 0 &&
                always_enforced(entries, limit, target))
                strings_add(&targets, target);
        }

        AUTO_FREE char *names = strings_join(&targets, ", ");
        if (targets.count)
            strings_addf(sentences, "A %s limit is enforced by %s.", name_of(limit), names);
    }
}

static void find(const struct view *view, struct strings *sentences)
{
    const struct result *result = view->result;
    json_object *entries = json_get(result->document, LIMITS_RECORDS, json_type_array);

    for (size_t i = 0; i < json_length(entries); i++) {
        json_object *entry = json_object_array_get_idx(entries, i);
        const char *limit = json_text_or_empty(entry, LIMITS_LIMIT);
        AUTO_FREE char *target = target_title(result, entry);

        if (strcmp(json_text_or_empty(entry, LIMITS_VERDICT), LIMITS_IGNORED) == 0)
            strings_addf(sentences, "%s accepts a %s limit and ignores it: %s.", target,
                         name_of(limit), json_text_or_empty(entry, LIMITS_DETAIL));
    }
    /* With many hosts, only the exceptions are worth a sentence. */
    if (result_host_count(result) == 1)
        find_enforced(entries, sentences);
}

/* More is not better here: the most goes to a container whose limit is ignored. */
static bool owns(const struct series *series)
{
    return strcmp(series->unit, "ns") != 0;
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
    json_object *targets = json_get(result->document, "targets", json_type_array);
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
        for (size_t k = 0; k < json_length(targets); k++) {
            json_object *target = json_object_array_get_idx(targets, k);

            key.target = json_text_or_empty(target, "label");
            const struct series *series = result_find(result, &key);
            if (series && result_target(result, key.target) == target)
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
    for (size_t i = 0; i < json_length(entries); i++) {
        json_object *entry = json_object_array_get_idx(entries, i);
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
