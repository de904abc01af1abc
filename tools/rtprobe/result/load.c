#include "result/load.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/text.h"

/* These keys are read into structs or computed again. Every other key is kept unchanged. */
static const char *const result_keys[] = {"format",      "version",          "series",
                                          "comparisons", "peer_comparisons", NULL};
static const char *const series_keys[] = {
    "metric", "target",   "host",   "params", "unit", "better", "engine", "samples",
    "rounds", "failures", "median", "ci95",   "p95",  "min",    "max",    NULL,
};

/* The top-level arrays of objects, and the strings that each of their entries must have. */
static const struct {
    const char *name;
    const char *texts[4];
} lists[] = {
    {"hosts", {"name"}}, {"targets", {"label"}}, {"skipped", {"metric", "target", "reason"}},
    {"errors", {0}},     {"notes", {0}},
};

static void keep_other_keys(json_object *from, const char *const *known, json_object *to)
{
    json_member_foreach (from, member)
        if (!text_is_among(member.key, known))
            json_set(to, member.key, json_object_get(member.val));
}

static int require_texts(json_object *entry, const char *const *keys, struct error *err)
{
    if (!json_object_is_type(entry, json_type_object))
        return error_set(err, EINVAL, "it is not an object");
    for (; *keys; keys++)
        if (!json_get_text(entry, *keys))
            return error_set(err, EINVAL, "\"%s\" is missing or not text", *keys);
    return 0;
}

/* Checks the type of a key that may be missing or null. */
static int check_optional(json_object *object, const char *key, json_type type, struct error *err)
{
    json_object *value = json_object_object_get(object, key);

    if (value && !json_object_is_type(value, type))
        return error_set(err, EINVAL, "\"%s\" is not of type %s", key, json_type_to_name(type));
    return 0;
}

static bool read_number(json_object *value, double *number)
{
    *number = json_object_get_double(value);
    return (json_object_is_type(value, json_type_int) ||
            json_object_is_type(value, json_type_double)) &&
           isfinite(*number);
}

static bool read_whole(json_object *value, uint32_t *whole)
{
    double number;

    if (!read_number(value, &number) || number < 0 || number > UINT32_MAX || number != rint(number))
        return false;
    *whole = (uint32_t)number;
    return true;
}

static int read_samples(json_object *entry, struct series *series, struct error *err)
{
    json_object *samples = json_get(entry, "samples", json_type_array);
    json_object *rounds = json_get(entry, "rounds", json_type_array);
    uint32_t previous = 0;

    if (!samples || !rounds)
        return error_set(err, EINVAL, "\"%s\" is missing or not an array",
                         samples ? "rounds" : "samples");
    if (json_length(rounds) != json_length(samples))
        return error_set(err, EINVAL, "it has %zu samples but %zu rounds", json_length(samples),
                         json_length(rounds));
    for (size_t i = 0; i < json_length(samples); i++) {
        uint32_t round;
        double value;

        if (!read_number(json_object_array_get_idx(samples, i), &value))
            return error_set(err, EINVAL, "samples[%zu] is not a finite number", i);
        if (!read_whole(json_object_array_get_idx(rounds, i), &round) || round < previous)
            return error_set(err, EINVAL, "rounds[%zu] is not a whole number in ascending order",
                             i);
        series_add(series, round, value);
        previous = round;
    }
    return 0;
}

static int read_series(json_object *entry, struct result *result, struct error *err)
{
    static const char *const texts[] = {"metric", "target", "host", "unit", "better", NULL};
    uint32_t failures = 0;

    if (require_texts(entry, texts, err) < 0 ||
        check_optional(entry, "params", json_type_object, err) < 0 ||
        check_optional(entry, "engine", json_type_string, err) < 0)
        return error_code(err);
    json_object *failed = json_object_object_get(entry, "failures");
    if (failed && !read_whole(failed, &failures))
        return error_set(err, EINVAL, "\"failures\" is not a whole number");
    const char *better = json_get_text(entry, "better");
    bool higher = strcmp(better, "higher") == 0;
    if (!higher && strcmp(better, "lower") != 0)
        return error_set(err, EINVAL, "\"better\" is neither \"lower\" nor \"higher\"");

    struct series_key key = series_key_from_json(entry);
    if (result_find(result, &key))
        return error_set(err, EINVAL, "%.100s of %.100s appears twice", key.metric, key.target);

    struct series *series = result_series(result, &key, json_get_text(entry, "unit"),
                                          higher ? BETTER_HIGHER : BETTER_LOWER);
    const char *engine = json_get_text(entry, "engine");
    series->engine = engine ? xstrdup(engine) : NULL;
    series->failures = failures;
    keep_other_keys(entry, series_keys, series->extra);
    return read_samples(entry, series, err);
}

static int check_header(json_object *json, struct error *err)
{
    const char *format = json_get_text(json, "format");
    uint32_t version;

    if (!format)
        return error_set(err, EINVAL, "not an rtprobe result: it has no \"format\"");
    if (strcmp(format, RESULT_FORMAT) != 0)
        return error_set(err, EINVAL, "not an rtprobe result: its format is \"%.100s\"", format);
    if (!read_whole(json_object_object_get(json, "version"), &version) || version == 0)
        return error_set(err, EINVAL, "\"version\" is missing or not a whole number above 0");
    if (version > RESULT_VERSION)
        return error_set(err, ENOTSUP,
                         "the result has format version %u, and this rtprobe reads up to %d; "
                         "use a newer rtprobe",
                         version, RESULT_VERSION);
    if (!json_get(json, "series", json_type_array))
        return error_set(err, EINVAL, "\"series\" is missing or not an array");
    return 0;
}

static int check_lists(json_object *json, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        json_object *list = json_get(json, lists[i].name, json_type_array);

        if (check_optional(json, lists[i].name, json_type_array, err) < 0)
            return error_code(err);
        for (size_t j = 0; j < json_length(list); j++) {
            json_object *entry = json_object_array_get_idx(list, j);

            if (require_texts(entry, lists[i].texts, err) < 0 ||
                check_optional(entry, "params", json_type_object, err) < 0)
                return error_wrap(err, "%s[%zu]", lists[i].name, j);
        }
    }
    return 0;
}

int result_from_json(json_object *json, struct result **result, struct error *err)
{
    if (check_header(json, err) < 0 || check_lists(json, err) < 0)
        return error_code(err);

    AUTO_RESULT struct result *loaded = result_new();
    json_object *series = json_get(json, "series", json_type_array);
    keep_other_keys(json, result_keys, loaded->document);
    for (const char *const *list = result_lists; *list; list++)
        json_ensure_array(loaded->document, *list);
    for (size_t i = 0; i < json_length(series); i++)
        if (read_series(json_object_array_get_idx(series, i), loaded, err) < 0)
            return error_wrap(err, "series[%zu]", i);
    *result = loaded;
    loaded = NULL;
    return 0;
}

static int find_in_dir(const char *dir, char **path, struct error *err)
{
    static const char *const names[] = {RESULT_FILE, RESULT_UNFINISHED_FILE};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *candidate = xasprintf("%s/%s", dir, names[i]);

        if (access(candidate, F_OK) == 0 || errno != ENOENT) {
            *path = xstrdup(candidate);
            return 0;
        }
    }
    return error_set(err, ENOENT, "%s holds no " RESULT_FILE, dir);
}

int result_load(const char *path, struct result **result, struct error *err)
{
    AUTO_JSON json_object *json = NULL;
    AUTO_FREE char *found = NULL;
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        if (find_in_dir(path, &found, err) < 0)
            return error_code(err);
        path = found;
    }
    if (json_read_file(path, RESULT_MAX_BYTES, &json, err) < 0)
        return error_code(err);
    return result_from_json(json, result, err) < 0 ? error_wrap(err, "%s", path) : 0;
}
