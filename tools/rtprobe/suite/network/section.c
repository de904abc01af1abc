/* What the kind of network, and stress, do to each target's bandwidth. */
#include <string.h>

#include "report/section.h"
#include "report/view.h"
#include "util/quantity.h"

/* The series of one target with the least and the greatest median. */
struct span {
    const struct series *least, *most;
};

static struct span span_of(const struct chapter *chapter, const char *metric, const char *target,
                           bool stress)
{
    struct span span = {0};

    for (size_t i = 0; i < chapter->count; i++) {
        const struct group *group = &chapter->groups[i];
        const struct row *row = group_find(group, target);

        if (!row || strcmp(group->metric, metric) != 0 ||
            json_object_get_boolean(json_get(group->params, "stress", json_type_boolean)) != stress)
            continue;
        if (!span.least || row->series->summary.median < span.least->summary.median)
            span.least = row->series;
        if (!span.most || row->series->summary.median > span.most->summary.median)
            span.most = row->series;
    }
    return span;
}

/* "2.84 Gbit/s (client=bridge server=host)". The caller frees it. */
static char *figure_of(const struct series *series)
{
    AUTO_JSON json_object *params = NULL;

    json_object_deep_copy(series->key.params, &params, NULL);
    json_object_object_del(params, "stress");
    AUTO_FREE char *text = params_text(params);
    return xasprintf("%s (%s)", format_quantity(series->summary.median, series->unit).text, text);
}

static void describe_target(const struct chapter *chapter, const char *target,
                            struct strings *sentences)
{
    struct span calm = span_of(chapter, "network.bandwidth", target, false);
    struct span slowdown = span_of(chapter, "network.bandwidth.slowdown", target, true);

    if (calm.least == calm.most)
        return;

    AUTO_FREE char *least = figure_of(calm.least), *most = figure_of(calm.most);
    AUTO_FREE char *stressed = !slowdown.least
                                   ? xstrdup("")
                                   : xasprintf(" Stress divides it by %s to %s.",
                                               format_digits(slowdown.least->summary.median).text,
                                               format_digits(slowdown.most->summary.median).text);
    strings_addf(sentences, "network.bandwidth of %s%s: the medians run from %s to %s.%s", target,
                 chapter->where, least, most, stressed);
}

static void describe_chapter(const struct chapter *chapter, struct strings *sentences)
{
    AUTO_STRINGS struct strings targets = {0};

    for (size_t i = 0; i < chapter->count; i++) {
        for (size_t j = 0; j < chapter->groups[i].count; j++) {
            const char *target = chapter->groups[i].rows[j].series->key.target;

            if (strings_contain(&targets, target))
                continue;
            strings_add(&targets, target);
            describe_target(chapter, target, sentences);
        }
    }
}

static void find(const struct view *view, struct strings *sentences)
{
    for (size_t i = 0; i < view->chapter_count; i++)
        if (strcmp(view->chapters[i].suite, "network") == 0)
            describe_chapter(&view->chapters[i], sentences);
}

const struct section network_section = {.suite = "network", .find = find};
