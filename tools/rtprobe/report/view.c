#include "report/view.h"

#include <string.h>

#include "report/section.h"

/* A series and its sort keys. */
struct entry {
    const struct series *series;
    char *params_text;
    char *params_order;
    const char *suite_name;
    size_t suite, host, listed, metric, target;
};

size_t rank_of(json_object *seen, const char *word)
{
    json_object *rank = json_get(seen, word, json_type_int);

    if (!rank)
        rank = json_set(seen, word, json_object_new_int(json_object_object_length(seen)));
    return (size_t)json_object_get_int(rank);
}

/* The series METRIC.cpu or METRIC.memory, which is shown as a column beside METRIC. May be NULL. */
static const struct series *cost_series(const struct result *result, const struct series *series,
                                        const char *suffix)
{
    AUTO_FREE char *metric = xasprintf("%s%s", series->key.metric, suffix);
    struct series_key key = series->key;

    key.metric = metric;
    const struct series *found = result_find(result, &key);
    return found && strcmp(found->unit, strcmp(suffix, ".cpu") == 0 ? "ns" : "B") == 0 ? found
                                                                                       : NULL;
}

static bool is_cost_series(const struct result *result, const struct series *series)
{
    const char *suffix = strrchr(series->key.metric, '.');

    if (!suffix || (strcmp(suffix, ".cpu") != 0 && strcmp(suffix, ".memory") != 0))
        return false;

    AUTO_FREE char *metric = xstrndup(series->key.metric, (size_t)(suffix - series->key.metric));
    struct series_key key = series->key;
    key.metric = metric;
    const struct series *main = result_find(result, &key);
    return main && cost_series(result, main, suffix);
}

/*
 * The metric's index in its suite's table. Metrics are sorted by this first, because their order in
 * the result depends on the random order of the targets.
 */
static size_t index_in_suite(const char *metric)
{
    size_t index;

    return metric_find(metric, &index) ? index : SIZE_MAX;
}

/*
 * Returns a sort key for params: their values, in the order in which the suite gave them (main
 * param first). `known` caches the sort keys, so that the same params in another order get the same
 * key. The caller frees the key.
 */
static char *params_order(json_object *known, json_object *params)
{
    AUTO_FREE char *text = params_text(params);
    AUTO_STRINGS struct strings values = {0};

    if (json_get_text(known, text))
        return xstrdup(json_get_text(known, text));
    json_member_foreach (params, member)
        strings_add(&values, json_compact(member.val));

    char *order = strings_join(&values, " ");
    json_set(known, text, json_object_new_string(order));
    return order;
}

static int compare_groups(const struct entry *a, const struct entry *b)
{
    const size_t ranks[][2] = {
        {a->suite, b->suite}, {a->host, b->host}, {a->listed, b->listed}, {a->metric, b->metric}};

    for (size_t i = 0; i < ARRAY_SIZE(ranks); i++)
        if (ranks[i][0] != ranks[i][1])
            return ranks[i][0] < ranks[i][1] ? -1 : 1;
    int order = strverscmp(a->params_order, b->params_order);
    return order ? order : strcmp(a->params_text, b->params_text);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_groups(a, b);

    return order ? order : (a->target > b->target) - (a->target < b->target);
}

/* Returns the index and name of the metric's suite in the view, adding the suite if it is new. */
static size_t suite_number(struct view *view, const char *metric, const char **name)
{
    AUTO_FREE char *suite = xstrndup(metric, strcspn(metric, "."));
    size_t number = 0;

    while (number < view->suites.count && strcmp(view->suites.items[number], suite) != 0)
        number++;
    if (number == view->suites.count)
        strings_add(&view->suites, suite);
    *name = view->suites.items[number];
    return number;
}

static size_t sort_series(struct view *view, const struct result *shown, struct entry *entries)
{
    const char *suite_name;
    AUTO_JSON json_object *hosts = json_object_new_object();
    AUTO_JSON json_object *metrics = json_object_new_object();
    AUTO_JSON json_object *orders = json_object_new_object();
    AUTO_JSON json_object *labels = json_object_new_object();
    AUTO_STRINGS struct strings targets = result_labels(shown);
    size_t count = 0;

    for (size_t i = 0; i < view->result->series_count; i++)
        suite_number(view, view->result->series[i]->key.metric, &suite_name);
    for (size_t i = 0; i < targets.count; i++)
        rank_of(labels, targets.items[i]);
    for (size_t i = 0; i < shown->series_count; i++) {
        const struct series *series = shown->series[i];
        if (section_owns(series) || is_cost_series(shown, series))
            continue;
        size_t suite = suite_number(view, series->key.metric, &suite_name);
        entries[count++] = (struct entry){
            .series = series,
            .params_text = params_text(series->key.params),
            .params_order = params_order(orders, series->key.params),
            .suite_name = suite_name,
            .suite = suite,
            .host = rank_of(hosts, series->key.host),
            .listed = index_in_suite(series->key.metric),
            .metric = rank_of(metrics, series->key.metric),
            .target = rank_of(labels, series->key.target),
        };
    }
    qsort(entries, count, sizeof(*entries), compare_entries);
    return count;
}

/* See group.task. The caller frees it. */
static char *task_of(const char *suite, const char *metric)
{
    const char *name = metric + strlen(suite);

    if (section_of(suite)->is_one_task || !*name)
        return xstrdup(suite);
    return xstrndup(metric, strlen(suite) + 1 + strcspn(name + 1, "."));
}

static void add_group(struct view *view, const struct entry *entry)
{
    const struct series *series = entry->series;

    *ARRAY_APPEND(view->groups, view->group_count) = (struct group){
        .suite = entry->suite_name,
        .host = series->key.host,
        .metric = series->key.metric,
        .task = task_of(entry->suite_name, series->key.metric),
        .params = series->key.params,
        .params_text = xstrdup(entry->params_text),
        .title = title_with_params(series->key.metric, series->key.params),
        .unit = series->unit,
        .better = series->better,
    };
}

static void add_row(struct group *group, struct row row)
{
    for (size_t i = 0; row.comparison && i < group->count; i++)
        group->rows[i].is_baseline |= group->rows[i].series == row.comparison->baseline;
    *ARRAY_APPEND(group->rows, group->count) = row;
}

static void divide_into_tables(struct view *view)
{
    bool several_hosts = view->pooled;

    for (size_t i = 1; i < view->group_count; i++)
        several_hosts |= strcmp(view->groups[i].host, view->groups[0].host) != 0;
    for (size_t i = 0; i < view->group_count; i++) {
        const struct group *group = &view->groups[i];
        if (i == 0 || group->suite != group[-1].suite || strcmp(group->host, group[-1].host) != 0)
            *ARRAY_APPEND(view->tables, view->table_count) = (struct table){
                .suite = group->suite,
                .host = group->host,
                .section = section_of(group->suite),
                .where = several_hosts ? xasprintf(" on %s", group->host) : xstrdup(""),
                .groups = group,
            };
        view->tables[view->table_count - 1].count++;
    }
}

struct view view_of(const struct result *result)
{
    struct view view = {.result = result, .pooled = pool_hosts(result)};
    const struct result *shown = view.pooled ? view.pooled : result;
    AUTO_FREE struct entry *entries = xcalloc(shown->series_count + 1, sizeof(*entries));
    size_t count = sort_series(&view, shown, entries);

    for (size_t i = 0; i < count; i++) {
        const struct series *series = entries[i].series;
        if (i == 0 || compare_groups(&entries[i - 1], &entries[i]) != 0)
            add_group(&view, &entries[i]);
        add_row(&view.groups[view.group_count - 1],
                (struct row){
                    .series = series,
                    .comparison = series->comparison,
                    .cpu = cost_series(shown, series, ".cpu"),
                    .memory = cost_series(shown, series, ".memory"),
                    .is_control = target_is_control(result, series->key.target),
                });
    }
    for (size_t i = 0; i < count; i++) {
        free(entries[i].params_text);
        free(entries[i].params_order);
    }
    divide_into_tables(&view);
    return view;
}

void view_clear(struct view *view)
{
    for (size_t i = 0; i < view->group_count; i++) {
        free(view->groups[i].params_text);
        free(view->groups[i].task);
        free(view->groups[i].title);
        free(view->groups[i].rows);
    }
    for (size_t i = 0; i < view->table_count; i++)
        free(view->tables[i].where);
    free(view->groups);
    free(view->tables);
    strings_clear(&view->suites);
    result_free(view->pooled);
    *view = (struct view){0};
}

const struct group *table_find(const struct table *table, const char *metric)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->groups[i].metric, metric) == 0)
            return &table->groups[i];
    return NULL;
}

const struct group *table_headline(const struct table *table, const struct group *group)
{
    for (const char *const *name = table->section->headlines; name && *name; name++) {
        const struct group *found =
            metric_in_suite(*name, group->task) ? table_find(table, *name) : NULL;
        if (found)
            return found;
    }
    for (const struct group *first = table->groups; first < group; first++)
        if (*first->unit && strcmp(first->task, group->task) == 0)
            return first;
    return group;
}

bool group_is_incidental(const struct table *table, const struct group *group)
{
    return table->section->is_incidental && table->section->is_incidental(table, group);
}

const char *table_only_target(const struct table *table)
{
    const char *label = table->groups[0].rows[0].series->key.target;

    for (size_t i = 0; i < table->count; i++)
        if (table->groups[i].count > 1 ||
            strcmp(table->groups[i].rows[0].series->key.target, label) != 0)
            return NULL;
    return label;
}

const struct row *group_find(const struct group *group, const char *target)
{
    for (size_t i = 0; group && i < group->count; i++)
        if (group->rows[i].series->count && strcmp(group->rows[i].series->key.target, target) == 0)
            return &group->rows[i];
    return NULL;
}
