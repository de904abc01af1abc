#include "result/conditions.h"

#include <string.h>

#include "result/copy.h"
#include "result/suite_info.h"

static json_object *pick(json_object *entry, const char *const *keys)
{
    json_object *picked = json_object_new_object();

    for (; keys && *keys; keys++)
        if (json_object_object_get(entry, *keys))
            json_set(picked, *keys, json_object_get(json_object_object_get(entry, *keys)));
    return picked;
}

json_object *conditions_of_host(json_object *host)
{
    return pick(host, (const char *const[]){"kernel", "cpu", "cpus", "cgroup", NULL});
}

json_object *conditions_of_target(json_object *target)
{
    return pick(target, (const char *const[]){"version", "driver", "runtime", "flags", NULL});
}

/*
 * A setting that is a list only selects what to measure. Each of its items already appears in a
 * series' name or params, so two results need not have the same list to be comparable.
 */
static bool only_selects(const char *suite, const char *setting)
{
    const struct option_def *def = suite_option_find(suite, setting);

    return def && (def->type == OPTION_WORDS || def->type == OPTION_COUNTS);
}

/*
 * A plan may run one suite with several combinations of settings, called cells. "settings" then
 * holds only the values that they share, so add each cell's settings to the conditions too.
 */
static void add_cells(const struct result *result, const char *suite, json_object *conditions)
{
    json_object *plan = json_get(result->document, "plan", json_type_object);
    json_object *cells = json_get(plan, "cells", json_type_array);
    AUTO_JSON json_object *own = json_object_new_array();

    json_array_foreach (cells, cell) {
        const char *name = json_get_text(cell, "suite");

        if (name && strcmp(name, suite) == 0)
            json_push(own, json_object_get(json_get(cell, "settings", json_type_object)));
    }
    if (json_length(own) > 1)
        json_set(conditions, "cells", json_object_get(own));
}

json_object *conditions_of_metric(const struct result *result, const char *metric)
{
    AUTO_FREE char *suite = xstrndup(metric, strcspn(metric, "."));
    json_object *settings =
        json_get(json_get(result->document, "settings", json_type_object), suite, json_type_object);
    AUTO_STRINGS struct strings names = {0};

    if (!settings)
        return json_object_new_object();
    json_member_foreach (settings, setting)
        if (!only_selects(suite, setting.key))
            strings_add(&names, setting.key);
    strings_sort(&names);

    json_object *conditions = pick(settings, strings_argv(&names));
    add_cells(result, suite, conditions);
    return conditions;
}

static const char *shown(json_object *value)
{
    if (!value)
        return "none";
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value)
                                                        : json_compact(value);
}

char *conditions_difference(json_object *old, json_object *new)
{
    AUTO_JSON json_object *both = json_add_missing(json_object_new_object(), old);
    AUTO_STRINGS struct strings lines = {0};

    json_add_missing(both, new);
    json_member_foreach (both, member) {
        json_object *before = json_object_object_get(old, member.key);
        json_object *after = json_object_object_get(new, member.key);

        if (!json_object_equal(before, after))
            strings_addf(&lines, "%s: %.200s -> %.200s", member.key, shown(before), shown(after));
    }
    return strings_join(&lines, "; ");
}

char *cell_title(json_object *cell)
{
    AUTO_STRINGS struct strings words = {0};

    strings_add(&words, json_get_text(cell, "suite"));
    json_object_object_foreach(json_get(cell, "settings", json_type_object), key, value)
    {
        AUTO_STRINGS struct strings items = {0};

        if (json_object_is_type(value, json_type_string))
            strings_add(&items, json_object_get_string(value));
        json_array_foreach (value, item)
            strings_add(&items, json_object_get_string(item) ?: "");

        AUTO_FREE char *joined = strings_join(&items, ",");
        strings_addf(&words, "%s=%s", key, joined);
    }
    return strings_join(&words, " ");
}
