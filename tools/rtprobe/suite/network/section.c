/* The report's findings on how the kind of network and stress change each target's bandwidth. */
#include <string.h>

#include "report/section.h"
#include "report/view.h"
#include "suite/network/keys.h"
#include "util/quantity.h"

/* Of one target's series, the two with the lowest and the highest median. */
struct extremes {
    const struct series *least, *most;
};

static struct extremes find_extremes(const struct table *table, const char *metric,
                                     const char *target, bool stress)
{
    struct extremes found = {0};

    for (size_t i = 0; i < table->count; i++) {
        const struct group *group = &table->groups[i];
        const struct row *row = group_find(group, target);

        if (!row || strcmp(group->metric, metric) != 0 ||
            json_get_bool(group->params, NETWORK_PARAM_STRESS) != stress)
            continue;
        if (!found.least || row->series->summary.median < found.least->summary.median)
            found.least = row->series;
        if (!found.most || row->series->summary.median > found.most->summary.median)
            found.most = row->series;
    }
    return found;
}

/* Returns text such as "2.84 Gbit/s (client=bridge server=host)". The caller frees it. */
static char *format_median(const struct series *series)
{
    AUTO_JSON json_object *params = NULL;

    json_object_deep_copy(series->key.params, &params, NULL);
    json_object_object_del(params, NETWORK_PARAM_STRESS);
    AUTO_FREE char *text = params_text(params);
    return xasprintf("%s (%s)", format_quantity(series->summary.median, series->unit).text, text);
}

static void describe_target(const struct table *table, const char *target,
                            struct strings *sentences)
{
    struct extremes unstressed = find_extremes(table, NETWORK_BANDWIDTH, target, false);
    struct extremes slowdown = find_extremes(table, NETWORK_BANDWIDTH_SLOWDOWN, target, true);

    if (unstressed.least == unstressed.most)
        return;

    AUTO_FREE char *least = format_median(unstressed.least), *most = format_median(unstressed.most);
    AUTO_FREE char *stressed = !slowdown.least
                                   ? xstrdup("")
                                   : xasprintf(" Stress divides it by %s to %s.",
                                               format_digits(slowdown.least->summary.median).text,
                                               format_digits(slowdown.most->summary.median).text);
    strings_addf(sentences, "network.bandwidth of %s%s: the medians run from %s to %s.%s", target,
                 table->where, least, most, stressed);
}

static void describe_table(const struct table *table, struct strings *sentences)
{
    AUTO_STRINGS struct strings targets = {0};

    for (size_t i = 0; i < table->count; i++) {
        for (size_t j = 0; j < table->groups[i].count; j++) {
            const char *target = table->groups[i].rows[j].series->key.target;

            if (strings_contain(&targets, target))
                continue;
            strings_add(&targets, target);
            describe_target(table, target, sentences);
        }
    }
}

static void find(const struct view *view, struct strings *sentences)
{
    for (size_t i = 0; i < view->table_count; i++)
        if (strcmp(view->tables[i].suite, "network") == 0)
            describe_table(&view->tables[i], sentences);
}

/* Networks are set up before any runtime is called, so that time cannot rank the runtimes. */
static bool is_incidental(__attribute__((unused)) const struct table *table,
                          const struct group *group)
{
    return strcmp(group->task, NETWORK_SETUP) == 0;
}

static bool ranks(const struct table *table, const struct group *group, bool is_headline)
{
    return is_headline && !is_incidental(table, group);
}

const struct section network_section = {
    .suite = "network",
    .chart_samples_suffix = ".latency",
    .ranks = ranks,
    .is_incidental = is_incidental,
    .find = find,
};
