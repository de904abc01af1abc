#include "result/merge.h"

#include <inttypes.h>
#include <string.h>

#include "result/conditions.h"
#include "result/copy.h"
#include "result/merge_runs.h"

#define MAX_ROUND (UINT32_MAX / 2)

/* One source, and what its names have become. */
struct intake {
    struct merger *merger;
    const struct result *source;
    json_object *hosts;        /* its name for a host -> the merged name */
    json_object *labels;       /* host -> its label -> the merged label */
    json_object *conditions;   /* metric -> digest */
    json_object *first_rounds; /* host -> what is added to its rounds */
};

/* 1 for the first conditions that `what` was seen under, 2 for the next, and so on. */
static int variant_number(struct merger *merger, const char *what, const char *conditions)
{
    json_object *known = json_ensure_object(merger->variants, what);

    if (!json_get(known, conditions, json_type_int))
        json_set_int(known, conditions, json_object_object_length(known) + 1);
    return json_object_get_int(json_get(known, conditions, json_type_int));
}

/* `name`, or "name#2" if it stands for something else already. Takes over `conditions`. The caller
 * frees it. */
static char *distinct_name(struct merger *merger, const char *scope, const char *name,
                           json_object *conditions)
{
    char *chosen = xstrdup(name);

    for (;;) {
        AUTO_FREE char *what = xasprintf("%s\n%s", scope, chosen);
        int number = variant_number(merger, what, json_compact(conditions));
        if (number == 1)
            break;

        AUTO_FREE char *taken = chosen;
        chosen = xasprintf("%s#%d", taken, number);
    }
    json_object_put(conditions);
    return chosen;
}

/* Appends a copy of `original` to "hosts" or "targets", unless `id` is there already. */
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

static void take_host(struct intake *intake, json_object *host)
{
    struct merger *merger = intake->merger;
    const char *own = json_get_text(host, "name");
    AUTO_FREE char *name = distinct_name(merger, "host", own, conditions_of_host(host));
    AUTO_JSON json_object *names = json_object_new_object();

    json_set_text(intake->hosts, own, name);
    json_set_text(names, "name", name);
    list_once(merger, "hosts", name, names, host);
    if (strcmp(name, own) != 0)
        result_note(merger->result, &(struct series_key){.host = name},
                    "another machine, or another kernel, has the same name; they are kept apart");
}

/* The key with the names that its host and target have in the merged result. */
static struct series_key renamed(const struct intake *intake, struct series_key key)
{
    json_object *hosts = json_get(intake->source->document, "hosts", json_type_array);

    if (!key.host && json_length(hosts) == 1)
        key.host = json_get_text(json_object_array_get_idx(hosts, 0), "name");
    if (!key.host)
        return key;
    if (json_get_text(intake->hosts, key.host))
        key.host = json_get_text(intake->hosts, key.host);

    json_object *labels = json_get(intake->labels, key.host, json_type_object);
    if (key.target && json_get_text(labels, key.target))
        key.target = json_get_text(labels, key.target);
    return key;
}

/* Each host has its own entry for a target, and may have its own version. */
static void take_target(struct intake *intake, json_object *target)
{
    struct merger *merger = intake->merger;
    const char *own = json_get_text(target, "label");
    const char *host = renamed(intake, series_key_from_json(target)).host;
    AUTO_FREE char *scope = xasprintf("target\n%s", host ? host : "");
    AUTO_FREE char *label =
        host ? distinct_name(merger, scope, own, conditions_of_target(target)) : xstrdup(own);
    AUTO_FREE char *id = xasprintf("%s\n%s", scope, label);
    AUTO_JSON json_object *names = json_object_new_object();

    json_set_text(names, "label", label);
    json_set_text(names, "host", host);
    list_once(merger, "targets", id, names, target);
    if (strcmp(label, own) == 0)
        return;
    json_set_text(json_ensure_object(intake->labels, host), own, label);
    result_note(merger->result, &(struct series_key){.target = label, .host = host},
                "another version or command line has the same label; they are kept apart");
}

/* A merged series carries this digest (FNV-1a), since its result no longer has one "settings". */
static const char *digest_conditions(struct intake *intake, const struct series *series)
{
    const char *metric = series->key.metric;
    const char *stored = json_get_text(series->extra, "conditions");

    if (!stored && !json_get_text(intake->conditions, metric)) {
        AUTO_JSON json_object *conditions = conditions_of_metric(intake->source, metric);
        AUTO_FREE char *text =
            xasprintf("%s %d %s", series->unit, series->better, json_compact(conditions));
        uint64_t hash = UINT64_C(0xcbf29ce484222325);

        for (const char *at = text; *at; at++)
            hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
        AUTO_FREE char *digest = xasprintf("%016" PRIx64, hash);
        json_set_text(intake->conditions, metric, digest);
    }
    return stored ? stored : json_get_text(intake->conditions, metric);
}

/* Each run has rounds of its own, so that samples pair only within a run. */
static int64_t first_round(struct intake *intake, const char *host)
{
    json_object *next = json_get(intake->merger->next_rounds, host, json_type_int);

    if (!json_get(intake->first_rounds, host, json_type_int))
        json_set_int(intake->first_rounds, host, json_object_get_int64(next));
    return json_object_get_int64(json_get(intake->first_rounds, host, json_type_int));
}

static void take_series(struct intake *intake, const struct series *from)
{
    struct merger *merger = intake->merger;
    struct series_key key = renamed(intake, from->key);
    AUTO_JSON json_object *params = json_add_missing(json_object_new_object(), key.params);
    const char *digest = digest_conditions(intake, from);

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

    int64_t first = first_round(intake, key.host);
    int64_t end = from->count ? first + from->rounds[from->count - 1] + 1 : 0;
    struct series *series = result_copy_series(merger->result, &key, from, (uint32_t)first);
    json_set_text(series->extra, "conditions", digest);
    if (end > json_object_get_int64(json_get(merger->next_rounds, key.host, json_type_int)))
        json_set_int(merger->next_rounds, key.host, end);
}

static void take_lists(struct intake *intake)
{
    json_object *hosts = json_get(intake->source->document, "hosts", json_type_array);
    json_object *targets = json_get(intake->source->document, "targets", json_type_array);

    for (size_t i = 0; i < json_length(hosts); i++)
        take_host(intake, json_object_array_get_idx(hosts, i));
    for (size_t i = 0; i < json_length(targets); i++)
        take_target(intake, json_object_array_get_idx(targets, i));
}

/* Gives a remark or a suite's record the host, target and round of the merged result. */
static void rename_entry(json_object *entry, void *intake)
{
    struct series_key key = renamed(intake, series_key_from_json(entry));
    json_object *round = json_get(entry, RECORD_ROUND, json_type_int);

    if (round && key.host)
        json_set_int(entry, RECORD_ROUND,
                     first_round(intake, key.host) + (uint32_t)json_object_get_int(round));
    json_set_text(entry, RECORD_HOST, key.host);
    json_set_text(entry, RECORD_TARGET, key.target);
}

static int check_source(const struct merger *merger, const struct result *source, json_object *runs,
                        struct error *err)
{
    for (size_t i = 0; i < json_length(runs); i++) {
        const char *id = json_get_text(json_object_array_get_idx(runs, i), "id");
        const char *other = id ? json_get_text(merger->seen, id) : NULL;

        if (other)
            return error_set(err, EEXIST,
                             "it holds the same run as %s, whose samples would count twice", other);
    }
    for (size_t i = 0; i < source->series_count; i++) {
        const struct series *series = source->series[i];
        json_object *used = json_get(merger->next_rounds, series->key.host, json_type_int);

        if (series->count &&
            json_object_get_int64(used) + series->rounds[series->count - 1] > MAX_ROUND)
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
    struct intake intake = {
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
    take_lists(&intake);
    for (size_t i = 0; i < source->series_count; i++)
        take_series(&intake, source->series[i]);
    result_copy_entries(merger->result, source, rename_entry, &intake);
    for (size_t i = 0; i < json_length(runs); i++) {
        json_object *run = json_object_array_get_idx(runs, i);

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
