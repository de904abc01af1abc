#include "result/copy.h"

#include <string.h>

#include "util/text.h"

static const struct remark_kind {
    const char *list, *text_key;
    void (*add)(struct result *result, const struct series_key *key, const char *text);
} remark_kinds[] = {
    {"skipped", "reason", result_skip},
    {"errors", "message", result_error},
    {"notes", "message", result_note},
};

json_object *json_add_missing(json_object *to, json_object *from)
{
    json_member_foreach (from, member)
        if (!json_object_object_get_ex(to, member.key, NULL))
            json_set(to, member.key, json_object_get(member.val));
    return to;
}

bool result_key_holds_records(const char *name, json_object *value)
{
    json_array_foreach (value, item)
        if (!json_object_is_type(item, json_type_object))
            return false;
    return json_length(value) && strcmp(name, "runs") != 0 && !text_is_among(name, result_lists);
}

static const struct remark_kind *find_remark_kind(const char *list)
{
    for (size_t i = 0; i < ARRAY_SIZE(remark_kinds); i++)
        if (strcmp(remark_kinds[i].list, list) == 0)
            return &remark_kinds[i];
    return NULL;
}

static void copy_remark(struct result *to, const struct remark_kind *kind, json_object *entry)
{
    json_object *list = json_ensure_array(to->document, kind->list);
    struct series_key key = series_key_from_json(entry);
    size_t count = json_length(list);

    kind->add(to, &key, json_text_or_empty(entry, kind->text_key));
    if (json_length(list) > count)
        json_add_missing(json_object_array_get_idx(list, count), entry);
}

void result_copy_entries(struct result *to, const struct result *from,
                         void (*adjust)(json_object *entry, void *context), void *context)
{
    json_object_object_foreach(from->document, name, list)
    {
        const struct remark_kind *kind = find_remark_kind(name);

        if (!kind && !result_key_holds_records(name, list))
            continue;
        json_array_foreach (list, original) {
            AUTO_JSON json_object *entry = json_add_missing(json_object_new_object(), original);

            adjust(entry, context);
            if (kind)
                copy_remark(to, kind, entry);
            else
                json_push(json_ensure_array(to->document, name), json_object_get(entry));
        }
    }
}

/*
 * Copies the members of `from->extra` that `to->extra` lacks. If a member is an array with one item
 * per sample, its items are appended, so that the array still lines up with the samples.
 */
static void copy_extra(struct series *to, const struct series *from)
{
    json_object_object_foreach(from->extra, key, value)
    {
        json_object *known = json_object_object_get(to->extra, key);
        json_object *copy = NULL;

        if (!known && value && json_object_deep_copy(value, &copy, NULL) == 0)
            json_set(to->extra, key, copy);
        else if (to->count && json_length(known) == to->count && json_length(value) == from->count)
            json_array_foreach (value, item)
                json_push(known, json_object_get(item));
    }
}

struct series *result_copy_series(struct result *to, const struct series_key *key,
                                  const struct series *from, uint32_t first_round)
{
    struct series *series = result_series(to, key, from->unit, from->better);

    if (from->engine && !series->engine)
        series->engine = xstrdup(from->engine);
    series->failures += from->failures;
    copy_extra(series, from);
    for (size_t i = 0; i < from->count; i++)
        series_add(series, first_round + from->rounds[i], from->samples[i]);
    return series;
}
