/* Builds a result, and looks things up in it. */
#include "result/result.h"

#include <json-c/linkhash.h>
#include <string.h>

#include "result/suite_info.h"
#include "util/text.h"

const char *const result_lists[] = {"hosts", "targets", "skipped", "errors", "notes", NULL};

struct result *result_new(void)
{
    struct result *result = xcalloc(1, sizeof(*result));

    result->document = json_object_new_object();
    for (const char *const *list = result_lists; *list; list++)
        json_ensure_array(result->document, *list);
    result->index = lh_kchar_table_new(64, NULL);
    return result;
}

static void series_free(struct series *series)
{
    free((char *)series->key.metric);
    free((char *)series->key.target);
    free((char *)series->key.host);
    json_object_put(series->key.params);
    free(series->unit);
    free(series->engine);
    free(series->samples);
    free(series->rounds);
    json_object_put(series->extra);
    free(series);
}

void result_free(struct result *result)
{
    if (!result)
        return;
    for (struct lh_entry *entry = result->index->head; entry; entry = entry->next)
        free(lh_entry_k(entry));
    lh_table_free(result->index);
    for (size_t i = 0; i < result->series_count; i++)
        series_free(result->series[i]);
    free(result->series);
    free(result->comparisons);
    free(result->peer_comparisons);
    json_object_put(result->document);
    free(result);
}

static char *join_params(json_object *params, const char *separator)
{
    AUTO_STRINGS struct strings pairs = {0};

    json_member_foreach (params, member) {
        bool is_text = json_object_is_type(member.val, json_type_string);
        strings_addf(&pairs, "%s=%s", member.key,
                     is_text ? json_object_get_string(member.val) : json_compact(member.val));
    }
    strings_sort(&pairs);
    return strings_join(&pairs, separator);
}

char *params_text(json_object *params)
{
    return join_params(params, " ");
}

char *title_with_params(const char *name, json_object *params)
{
    AUTO_FREE char *text = params_text(params);

    return *text ? xasprintf("%s (%s)", name, text) : xstrdup(name);
}

char *series_title(struct series_key key)
{
    AUTO_FREE char *title = title_with_params(key.metric, key.params);

    return xasprintf("%s of %s", title, key.target);
}

/* The separators are bytes that UTF-8 never uses, so different keys cannot give the same text. */
static char *index_key(const char *kind, const struct series_key *key, const char *text)
{
    AUTO_FREE char *params = join_params(key->params, "\xfe");

    return xasprintf("%s\xff%s\xff%s\xff%s\xff%s\xff%s", kind, key->metric ?: "", key->target ?: "",
                     key->host ?: "", params, text);
}

struct series *result_find(const struct result *result, const struct series_key *key)
{
    AUTO_FREE char *name = index_key("series", key, "");
    void *series;

    return lh_table_lookup_ex(result->index, name, &series) ? series : NULL;
}

static json_object *copy_params(json_object *params)
{
    json_object *copy = NULL;

    return params && json_object_deep_copy(params, &copy, NULL) == 0 ? copy
                                                                     : json_object_new_object();
}

struct series *result_series(struct result *result, const struct series_key *key, const char *unit,
                             enum better better)
{
    struct series *series = result_find(result, key);
    if (series)
        return series;

    series = xcalloc(1, sizeof(*series));
    series->key = (struct series_key){xstrdup(key->metric), xstrdup(key->target),
                                      xstrdup(key->host ?: ""), copy_params(key->params)};
    series->unit = xstrdup(unit);
    series->better = better;
    series->extra = json_object_new_object();
    *ARRAY_APPEND(result->series, result->series_count) = series;
    lh_table_insert(result->index, index_key("series", key, ""), series);
    return series;
}

void series_add(struct series *series, uint32_t round, double value)
{
    series->rounds = array_grow(series->rounds, series->count, sizeof(*series->rounds));
    series->rounds[series->count] = round;
    *ARRAY_APPEND(series->samples, series->count) = value;
}

bool result_has_samples(const struct result *result)
{
    for (size_t i = 0; i < result->series_count; i++)
        if (result->series[i]->count)
            return true;
    return false;
}

struct samples series_samples(const struct series *series)
{
    return (struct samples){series->samples, series->rounds, series->count};
}

const char *series_engine(const struct series *series)
{
    return series->engine ? series->engine : "";
}

size_t series_round_count(const struct series *series)
{
    size_t rounds = 0;

    for (size_t i = 0; i < series->count; i++)
        rounds += i == 0 || series->rounds[i] != series->rounds[i - 1];
    return rounds;
}

json_object *result_list(const struct result *result, const char *name)
{
    return json_get(result->document, name, json_type_array);
}

json_object *result_entry(const struct result *result, const char *list, const char *key,
                          const char *name)
{
    json_array_foreach (result_list(result, list), entry) {
        const char *own = json_get_text(entry, key);

        if (own && strcmp(own, name) == 0)
            return entry;
    }
    return NULL;
}

json_object *result_target(const struct result *result, const char *label)
{
    return result_entry(result, "targets", "label", label);
}

struct strings result_labels(const struct result *result)
{
    struct strings labels = {0};

    json_array_foreach (result_list(result, "targets"), target) {
        const char *label = json_get_text(target, "label");
        if (label && !strings_contain(&labels, label))
            strings_add(&labels, label);
    }
    return labels;
}

bool target_is_control(const struct result *result, const char *label)
{
    const char *driver = json_get_text(result_target(result, label), "driver");

    return strcmp(driver ? driver : label, "host") == 0;
}

bool target_is_reference(const struct result *result, const char *label)
{
    const char *runtime = json_get_text(result_target(result, label), "runtime");

    return target_is_control(result, label) ||
           (runtime && text_is_among(runtime, reference_runtimes));
}

size_t result_host_count(const struct result *result)
{
    return json_length(result_list(result, "hosts"));
}

bool result_was_interrupted(const struct result *result)
{
    return json_get_bool(result->document, "interrupted");
}

static void add_remark(struct result *result, const char *list, const struct series_key *key,
                       const char *text_key, const char *text)
{
    char *name = index_key(list, key, text);

    if (lh_table_lookup_ex(result->index, name, NULL)) {
        free(name);
        return;
    }
    lh_table_insert(result->index, name, NULL);

    json_object *entry =
        json_push(json_ensure_array(result->document, list), series_key_to_json(key));
    json_set(entry, RECORD_PARAMS, copy_params(key->params));
    json_set_text(entry, text_key, text);
}

void result_skip(struct result *result, const struct series_key *key, const char *reason)
{
    add_remark(result, "skipped", key, "reason", reason);
}

void result_error(struct result *result, const struct series_key *key, const char *text)
{
    add_remark(result, "errors", key, "message", text);
}

void result_note(struct result *result, const struct series_key *key, const char *text)
{
    add_remark(result, "notes", key, "message", text);
}
