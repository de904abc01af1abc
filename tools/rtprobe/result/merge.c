#include "result/merge.h"

#include <inttypes.h>
#include <string.h>

#include "result/conditions.h"
#include "result/copy.h"
#include "util/text.h"

#define MAX_ROUND (UINT32_MAX / 2)

/* The state while one source is added: how its names and rounds map to the merged result's. */
struct merge_input {
    struct merger *merger;
    const struct result *source;
    json_object *hosts;        /* host name in the source -> merged name */
    json_object *labels;       /* host -> label in the source -> merged label */
    json_object *conditions;   /* metric -> digest of its conditions */
    json_object *first_rounds; /* host -> offset that is added to its rounds */
};

/*
 * Returns a number for this set of conditions of `what`, which is a host, target or series. The
 * first set seen for `what` gets 1, the next different set gets 2, and so on.
 */
static int variant_number(struct merger *merger, const char *what, const char *conditions)
{
    json_object *known = json_ensure_object(merger->variants, what);

    if (!json_get(known, conditions, json_type_int))
        json_set_int(known, conditions, json_object_object_length(known) + 1);
    return json_object_get_int(json_get(known, conditions, json_type_int));
}

/*
 * Returns `name`, or "name#2" and so on if `name` is already used with other conditions. Names need
 * only differ within one `group`. Frees `conditions`. The caller frees the returned name.
 */
static char *distinct_name(struct merger *merger, const char *group, const char *name,
                           json_object *conditions)
{
    char *chosen = xstrdup(name);

    for (;;) {
        AUTO_FREE char *what = xasprintf("%s\n%s", group, chosen);
        int number = variant_number(merger, what, json_compact(conditions));
        if (number == 1)
            break;

        AUTO_FREE char *taken = chosen;
        chosen = xasprintf("%s#%d", taken, number);
    }
    json_object_put(conditions);
    return chosen;
}

/*
 * Appends an entry to `list` ("hosts" or "targets"), unless `id` is already listed. The entry is
 * the object `names`, plus the members of `original` that it lacks.
 */
static void list_once(struct merger *merger, const char *list, const char *id, json_object *names,
                      json_object *original)
{
    json_object *listed = json_ensure_object(merger->listed, list);

    if (json_object_object_get(listed, id))
        return;
    json_set_bool(listed, id, true);
    json_push(json_ensure_array(merger->result->document, list),
              json_object_get(json_add_missing(names, original)));
}

static void add_host(struct merge_input *input, json_object *host)
{
    struct merger *merger = input->merger;
    const char *own = json_get_text(host, "name");
    AUTO_FREE char *name = distinct_name(merger, "host", own, conditions_of_host(host));
    AUTO_JSON json_object *names = json_object_new_object();

    json_set_text(input->hosts, own, name);
    json_set_text(names, "name", name);
    list_once(merger, "hosts", name, names, host);
    if (strcmp(name, own) != 0)
        result_note(
            merger->result, &(struct series_key){.host = name},
            "a different machine or kernel has the same host name, so this host was renamed");
}

/* Returns the key with its host and target renamed as they are in the merged result. */
static struct series_key renamed(const struct merge_input *input, struct series_key key)
{
    json_object *hosts = result_list(input->source, "hosts");

    if (!key.host && json_length(hosts) == 1)
        key.host = json_get_text(json_object_array_get_idx(hosts, 0), "name");
    if (!key.host)
        return key;
    if (json_get_text(input->hosts, key.host))
        key.host = json_get_text(input->hosts, key.host);

    json_object *labels = json_get(input->labels, key.host, json_type_object);
    if (key.target && json_get_text(labels, key.target))
        key.target = json_get_text(labels, key.target);
    return key;
}

static json_object *conditions_with_bundle(json_object *target)
{
    json_object *conditions = conditions_of_target(target);

    json_set(conditions, "bundle_revision",
             json_object_get(json_get(target, "bundle_revision", json_type_int)));
    return conditions;
}

/* Targets are listed per host, because each host may have a different version of the runtime. */
static void add_target(struct merge_input *input, json_object *target)
{
    struct merger *merger = input->merger;
    const char *own = json_get_text(target, "label");
    const char *host = renamed(input, series_key_from_json(target)).host;
    AUTO_FREE char *group = xasprintf("target\n%s", host ? host : "");
    AUTO_FREE char *label =
        host ? distinct_name(merger, group, own, conditions_with_bundle(target)) : xstrdup(own);
    AUTO_FREE char *id = xasprintf("%s\n%s", group, label);
    AUTO_JSON json_object *names = json_object_new_object();

    json_set_text(names, "label", label);
    json_set_text(names, "host", host);
    list_once(merger, "targets", id, names, target);
    if (strcmp(label, own) == 0)
        return;
    json_set_text(json_ensure_object(input->labels, host), own, label);
    result_note(
        merger->result, &(struct series_key){.target = label, .host = host},
        "a different version or command line has the same label, so this target was renamed");
}

/*
 * An FNV-1a hash of the conditions of the series' metric. The hash is stored in the merged series
 * for use by a later merge, because a merged result may have no single "settings" to compute it
 * from.
 */
static const char *digest_conditions(struct merge_input *input, const struct series *series)
{
    const char *metric = series->key.metric;
    const char *stored = json_get_text(series->extra, "conditions");

    if (!stored && !json_get_text(input->conditions, metric)) {
        AUTO_JSON json_object *conditions = conditions_of_metric(input->source, metric);
        AUTO_FREE char *text =
            xasprintf("%s %d %s", series->unit, series->better, json_compact(conditions));
        AUTO_FREE char *digest = xasprintf("%016" PRIx64, text_hash(text));

        json_set_text(input->conditions, metric, digest);
    }
    return stored ? stored : json_get_text(input->conditions, metric);
}

/*
 * The offset for this source's rounds on `host`. Each run gets round numbers of its own, so that
 * samples are paired only within a run.
 */
static int64_t first_round(struct merge_input *input, const char *host)
{
    if (!json_get(input->first_rounds, host, json_type_int))
        json_set_int(input->first_rounds, host, json_get_int(input->merger->next_rounds, host));
    return json_get_int(input->first_rounds, host);
}

static void add_series(struct merge_input *input, const struct series *from)
{
    struct merger *merger = input->merger;
    struct series_key key = renamed(input, from->key);
    AUTO_JSON json_object *params = json_add_missing(json_object_new_object(), key.params);
    const char *digest = digest_conditions(input, from);

    if (json_get_text(from->extra, "conditions"))
        json_object_object_del(params, "setup");
    AUTO_FREE char *own_params = params_text(params);
    AUTO_FREE char *what = xasprintf("series\n%s\n%s\n%s", key.host, key.metric, own_params);
    int setup = variant_number(merger, what, digest);
    if (setup > 1) {
        AUTO_FREE char *text = xasprintf("setup=%d was measured with other settings", setup);
        json_set_int(params, "setup", setup);
        result_note(merger->result, &(struct series_key){.host = key.host}, text);
    }
    key.params = params;

    int64_t first = first_round(input, key.host);
    int64_t end = from->count ? first + from->rounds[from->count - 1] + 1 : 0;
    struct series *series = result_copy_series(merger->result, &key, from, (uint32_t)first);
    json_set_text(series->extra, "conditions", digest);
    if (end > json_get_int(merger->next_rounds, key.host))
        json_set_int(merger->next_rounds, key.host, end);
}

/*
 * Rewrites the host, target and round of an entry to their values in the merged result. The entry
 * is a skip, error or note, or an item of a suite's own array.
 */
static void rename_entry(json_object *entry, void *input)
{
    struct series_key key = renamed(input, series_key_from_json(entry));
    json_object *round = json_get(entry, RECORD_ROUND, json_type_int);
    struct series_key baseline = series_key_from_json(entry);

    if ((baseline.target = json_get_text(entry, RECORD_BASELINE)))
        json_set_text(entry, RECORD_BASELINE, renamed(input, baseline).target);
    if (round && key.host)
        json_set_int(entry, RECORD_ROUND,
                     first_round(input, key.host) + (uint32_t)json_object_get_int(round));
    json_set_text(entry, RECORD_HOST, key.host);
    json_set_text(entry, RECORD_TARGET, key.target);
}

static int check_source(const struct merger *merger, const struct result *source, json_object *runs,
                        struct error *err)
{
    json_array_foreach (runs, run) {
        const char *id = json_get_text(run, "id");
        const char *other = id ? json_get_text(merger->seen, id) : NULL;

        if (other)
            return error_set(err, EEXIST,
                             "it holds the same run as %s, whose samples would count twice", other);
    }
    for (size_t i = 0; i < source->series_count; i++) {
        const struct series *series = source->series[i];
        int64_t used = json_get_int(merger->next_rounds, series->key.host);

        if (series->count && used + series->rounds[series->count - 1] > MAX_ROUND)
            return error_set(err, ERANGE, "its rounds go past the limit of %u", MAX_ROUND);
    }
    return 0;
}

static void merger_start(struct merger *merger)
{
    if (!merger->result)
        *merger = (struct merger){result_new(), json_object_new_object(), json_object_new_object(),
                                  json_object_new_object(), json_object_new_object()};
}

int merger_add(struct merger *merger, const struct result *source, const char *name,
               struct error *err)
{
    AUTO_JSON json_object *runs = merge_list_runs(source, name);
    AUTO_JSON json_object *tables = json_object_new_object();
    struct merge_input input = {
        .merger = merger,
        .source = source,
        .hosts = json_ensure_object(tables, "hosts"),
        .labels = json_ensure_object(tables, "labels"),
        .conditions = json_ensure_object(tables, "conditions"),
        .first_rounds = json_ensure_object(tables, "first_rounds"),
    };

    merger_start(merger);
    if (check_source(merger, source, runs, err) < 0)
        return error_wrap(err, "%s", name);
    json_array_foreach (result_list(source, "hosts"), host)
        add_host(&input, host);
    json_array_foreach (result_list(source, "targets"), target)
        add_target(&input, target);
    for (size_t i = 0; i < source->series_count; i++)
        add_series(&input, source->series[i]);
    result_copy_entries(merger->result, source, rename_entry, &input);
    json_array_foreach (runs, run) {
        json_push(json_ensure_array(merger->result->document, "runs"), json_object_get(run));
        if (json_get_text(run, "id"))
            json_set_text(merger->seen, json_get_text(run, "id"), name);
    }
    return 0;
}

struct result *merger_finish(struct merger *merger)
{
    merger_start(merger);

    struct result *result = merger->result;
    merge_lift_common_keys(result->document);
    merger->result = NULL;
    merger_clear(merger);
    return result;
}

void merger_clear(struct merger *merger)
{
    result_free(merger->result);
    json_object_put(merger->variants);
    json_object_put(merger->listed);
    json_object_put(merger->next_rounds);
    json_object_put(merger->seen);
    *merger = (struct merger){0};
}
