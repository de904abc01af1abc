/* Turns a result into JSON. load.c does the reverse. */
#include "result/copy.h"

json_object *interval_to_json(double low, double high)
{
    json_object *pair = json_object_new_array_ext(2);

    json_push(pair, json_number(low));
    json_push(pair, json_number(high));
    return pair;
}

json_object *series_key_to_json(const struct series_key *key)
{
    json_object *entry = json_object_new_object();

    json_set_text(entry, "metric", key->metric);
    json_set_text(entry, RECORD_TARGET, key->target);
    json_set_text(entry, RECORD_HOST, key->host);
    json_set(entry, RECORD_PARAMS, json_object_get(key->params));
    return entry;
}

struct series_key series_key_from_json(json_object *entry)
{
    return (struct series_key){json_get_text(entry, "metric"), json_get_text(entry, RECORD_TARGET),
                               json_get_text(entry, RECORD_HOST),
                               json_get(entry, RECORD_PARAMS, json_type_object)};
}

/* A series with no samples gets null statistics, because 0 would look like a measurement. */
static void add_summary(json_object *entry, const struct series *series)
{
    const struct summary *summary = &series->summary;
    bool any = series->count > 0;

    json_set(entry, "median", any ? json_number(summary->median) : NULL);
    json_set(entry, "ci95", any ? interval_to_json(summary->ci_low, summary->ci_high) : NULL);
    json_set(entry, "p95", any ? json_number(summary->p95) : NULL);
    json_set(entry, "min", any ? json_number(summary->min) : NULL);
    json_set(entry, "max", any ? json_number(summary->max) : NULL);
}

static json_object *series_to_json(const struct series *series)
{
    json_object *entry = series_key_to_json(&series->key);

    json_set_text(entry, "unit", series->unit);
    json_set_text(entry, "better", better_name(series->better));
    json_set_text(entry, "engine", series->engine);
    json_object *samples = json_ensure_array(entry, "samples");
    json_object *rounds = json_ensure_array(entry, "rounds");
    for (size_t i = 0; i < series->count; i++) {
        json_push(samples, json_number(series->samples[i]));
        json_push(rounds, json_object_new_int64(series->rounds[i]));
    }
    add_summary(entry, series);
    json_set_int(entry, "failures", (int64_t)series->failures);
    json_add_missing(entry, series->extra);
    return entry;
}

static json_object *comparison_to_json(const struct comparison *comparison)
{
    json_object *entry = series_key_to_json(&comparison->series->key);

    json_set_text(entry, "baseline", comparison->baseline->key.target);
    json_set_number(entry, "ratio", comparison->ratio);
    json_set(entry, "ci95", interval_to_json(comparison->ci_low, comparison->ci_high));
    json_set_text(entry, "verdict", verdict_name(comparison->verdict));
    json_set_number(entry, "p", comparison->p_value);
    json_set_int(entry, "pairs", (int64_t)comparison->pairs);
    return entry;
}

json_object *result_to_json(const struct result *result)
{
    json_object *root = json_object_new_object();

    json_set_text(root, "format", RESULT_FORMAT);
    json_set_int(root, "version", RESULT_VERSION);
    json_add_missing(root, result->document);

    json_object *series = json_set(root, "series", json_object_new_array());
    for (size_t i = 0; i < result->series_count; i++)
        json_push(series, series_to_json(result->series[i]));
    json_object *comparisons = json_set(root, "comparisons", json_object_new_array());
    for (size_t i = 0; i < result->comparison_count; i++)
        json_push(comparisons, comparison_to_json(&result->comparisons[i]));
    for (size_t i = 0; i < result->peer_comparison_count; i++)
        json_push(json_ensure_array(root, "peer_comparisons"),
                  comparison_to_json(&result->peer_comparisons[i]));
    return root;
}
