#include "result/merge_runs.h"

#include "result/copy.h"
#include "util/text.h"

/*
 * An ID that is equal for a result, a copy of it, and a checkpoint of the same run. NULL if the
 * result has no start time or no first sample. The caller frees it.
 */
static char *identify_run(const struct result *source)
{
    const struct series *first = source->series_count ? source->series[0] : NULL;
    json_object *document = source->document;

    if (!first || !first->count || !json_object_object_get(document, "started"))
        return NULL;
    AUTO_FREE char *started = xstrdup(json_compact(json_object_object_get(document, "started")));
    return xasprintf("%s %s seed %s %s %s %.12g", first->key.host, started,
                     json_compact(json_object_object_get(document, "seed")), first->key.metric,
                     first->key.target, first->samples[0]);
}

json_object *merge_list_runs(const struct result *source, const char *name)
{
    json_object *earlier = json_get(source->document, "runs", json_type_array);

    if (json_get_text(json_length(earlier) ? json_object_array_get_idx(earlier, 0) : NULL,
                      "source"))
        return json_object_get(earlier);

    json_object *runs = json_object_new_array();
    json_object *run = json_push(runs, json_object_new_object());
    AUTO_FREE char *id = identify_run(source);
    json_set_text(run, "source", name);
    json_set_text(run, "id", id);
    json_object_object_foreach(source->document, key, value)
    {
        if (!text_is_among(key, result_lists) && !result_key_holds_records(key, value) &&
            !json_object_object_get(run, key))
            json_set(run, key, json_object_get(value));
    }
    if (source->series_count)
        json_set_text(run, "host", source->series[0]->key.host);
    return runs;
}

void merge_lift_common_keys(json_object *document)
{
    static const char *const per_run[] = {"source", "id", "host"};
    static const char *const needed_in_all[] = {"command", "plan", "seed", "settings"};
    json_object *runs = json_get(document, "runs", json_type_array);
    AUTO_JSON json_object *common = json_object_new_object();
    AUTO_JSON json_object *excluded = json_object_new_object();
    bool interrupted = false;

    for (size_t i = 0; i < ARRAY_SIZE(per_run); i++)
        json_set_bool(excluded, per_run[i], true);
    for (size_t i = 0; i < json_length(runs); i++) {
        json_object *run = json_object_array_get_idx(runs, i);

        if (!json_object_is_type(run, json_type_object))
            continue;
        interrupted |= json_object_get_boolean(json_get(run, "interrupted", json_type_boolean));
        for (size_t j = 0; j < ARRAY_SIZE(needed_in_all); j++)
            if (!json_object_object_get(run, needed_in_all[j]))
                json_set_bool(excluded, needed_in_all[j], true);
        json_add_missing(common, run);
        json_object_object_foreach(run, key, value)
        {
            if (!json_object_equal(value, json_object_object_get(common, key)))
                json_set_bool(excluded, key, true);
        }
    }
    for (struct lh_entry *entry = json_object_get_object(excluded)->head; entry;
         entry = entry->next)
        json_object_object_del(common, lh_entry_k(entry));
    json_add_missing(document, common);
    if (interrupted)
        json_set_bool(document, "interrupted", true);
}
