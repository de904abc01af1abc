/*
 * The "runs" array of a merged result. For each source, it keeps the top-level keys that cannot be
 * merged, such as the seed and the command.
 */
#include "result/copy.h"
#include "result/gate.h"
#include "result/merge.h"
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
    json_object *earlier = result_list(source, "runs");

    if (json_get_text(json_length(earlier) ? json_object_array_get_idx(earlier, 0) : NULL,
                      "source"))
        return json_object_get(earlier);

    json_object *runs = json_object_new_array();
    json_object *run = json_push(runs, json_object_new_object());
    AUTO_FREE char *id = identify_run(source);
    json_set_text(run, "source", name);
    json_set_text(run, "id", id);
    json_member_foreach (source->document, member)
        if (!text_is_among(member.key, result_lists) &&
            !result_key_holds_records(member.key, member.val) &&
            !json_object_object_get(run, member.key))
            json_set(run, member.key, json_object_get(member.val));
    if (source->series_count)
        json_set_text(run, "host", source->series[0]->key.host);
    return runs;
}

void merge_lift_common_keys(json_object *document)
{
    static const char *const per_run[] = {"source", "id", "host", GATE_KEY};
    static const char *const needed_in_all[] = {"command", "plan", "seed", "settings"};
    json_object *runs = json_get(document, "runs", json_type_array);
    AUTO_JSON json_object *common = json_object_new_object();
    AUTO_JSON json_object *excluded = json_object_new_object();
    bool interrupted = false;

    for (size_t i = 0; i < ARRAY_SIZE(per_run); i++)
        json_set_bool(excluded, per_run[i], true);
    json_array_foreach (runs, run) {
        if (!json_object_is_type(run, json_type_object))
            continue;
        interrupted |= json_get_bool(run, "interrupted");
        for (size_t j = 0; j < ARRAY_SIZE(needed_in_all); j++)
            if (!json_object_object_get(run, needed_in_all[j]))
                json_set_bool(excluded, needed_in_all[j], true);
        json_add_missing(common, run);
        json_member_foreach (run, member)
            if (!json_object_equal(member.val, json_object_object_get(common, member.key)))
                json_set_bool(excluded, member.key, true);
    }
    json_member_foreach (excluded, member)
        json_object_object_del(common, member.key);
    json_add_missing(document, common);
    if (interrupted)
        json_set_bool(document, "interrupted", true);
}
