/* Validates OCI JSON files against tables of the keys that rtmini implements. */
#include "config.h"

#include <string.h>

#include "common/alloc.h"
#include "common/file.h"

#define DOCUMENT_LIMIT (16 * 1024 * 1024)

enum type {
    TEXT,
    PATH,
    FLAG,
    ID,
    UNSIGNED,
    SIGNED,
    OBJECT,
    LABELS
};
enum {
    LIST = 1 << 0,
    REQUIRED = 1 << 1
};

struct key {
    const char *name;
    enum type type;
    unsigned flags;
    const struct key *members; /* the keys allowed inside, if the type is OBJECT */
};
#define KEYS(...) ((const struct key[]){__VA_ARGS__, {0}})

/* clang-format off */
static const struct key process_keys[] = {
    {"args", TEXT, LIST | REQUIRED},
    {"env", TEXT, LIST},
    {"cwd", PATH, REQUIRED},
    {"terminal", FLAG},
    {"noNewPrivileges", FLAG},
    {"user", OBJECT, 0, KEYS({"uid", ID}, {"gid", ID}, {"additionalGids", ID, LIST}, {"umask", ID})},
    {"rlimits", OBJECT, LIST, KEYS(
        {"type", TEXT, REQUIRED}, {"soft", UNSIGNED, REQUIRED}, {"hard", UNSIGNED, REQUIRED})},
    {"capabilities", OBJECT, 0, KEYS(
        {"bounding", TEXT, LIST}, {"effective", TEXT, LIST}, {"permitted", TEXT, LIST},
        {"inheritable", TEXT, LIST}, {"ambient", TEXT, LIST})},
    {0},
};

static const struct key resource_keys[] = {
    {"cpu", OBJECT, 0, KEYS({"quota", SIGNED}, {"period", ID}, {"cpus", TEXT})},
    {"memory", OBJECT, 0, KEYS({"limit", SIGNED}, {"swap", SIGNED})},
    {"pids", OBJECT, 0, KEYS({"limit", SIGNED, REQUIRED})},
    {"devices", OBJECT, LIST, KEYS(
        {"allow", FLAG, REQUIRED}, {"type", TEXT}, {"major", SIGNED}, {"minor", SIGNED},
        {"access", TEXT})},
    {0},
};

static const struct key seccomp_keys[] = {
    {"defaultAction", TEXT, REQUIRED},
    {"defaultErrnoRet", ID},
    {"architectures", TEXT, LIST},
    {"flags", TEXT, LIST},
    {"syscalls", OBJECT, LIST, KEYS(
        {"names", TEXT, LIST | REQUIRED}, {"action", TEXT, REQUIRED}, {"errnoRet", ID},
        {"args", OBJECT, LIST, KEYS(
            {"index", ID, REQUIRED}, {"op", TEXT, REQUIRED}, {"value", UNSIGNED, REQUIRED},
            {"valueTwo", UNSIGNED})})},
    {0},
};

static const struct key mapping_keys[] = {
    {"containerID", ID, REQUIRED}, {"hostID", ID, REQUIRED}, {"size", UNSIGNED, REQUIRED}, {0},
};

static const struct key config_keys[] = {
    {"ociVersion", TEXT, REQUIRED},
    {"annotations", LABELS},
    {"hostname", TEXT},
    {"root", OBJECT, REQUIRED, KEYS({"path", TEXT, REQUIRED}, {"readonly", FLAG})},
    {"process", OBJECT, REQUIRED, process_keys},
    {"mounts", OBJECT, LIST, KEYS(
        {"destination", PATH, REQUIRED}, {"type", TEXT}, {"source", TEXT},
        {"options", TEXT, LIST})},
    {"linux", OBJECT, REQUIRED, KEYS(
        {"namespaces", OBJECT, LIST | REQUIRED, KEYS({"type", TEXT, REQUIRED}, {"path", PATH})},
        {"uidMappings", OBJECT, LIST, mapping_keys},
        {"gidMappings", OBJECT, LIST, mapping_keys},
        {"cgroupsPath", PATH},
        {"resources", OBJECT, 0, resource_keys},
        {"seccomp", OBJECT, 0, seccomp_keys},
        {"maskedPaths", PATH, LIST},
        {"readonlyPaths", PATH, LIST})},
    {0},
};

static const struct key state_keys[] = {
    {"bundle", PATH, REQUIRED}, {"cgroup", PATH}, {"pid", ID}, {"startTime", UNSIGNED},
    {"namespaces", ID}, {0},
};
/* clang-format on */

static bool is_text(json_object *value)
{
    return json_object_is_type(value, json_type_string) &&
           strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
}

/* Returns NULL if `value` has that type, or else a description of the expected type. */
static const char *mismatch(json_object *value, enum type type)
{
    bool integer = json_object_is_type(value, json_type_int);
    int64_t number = integer ? json_object_get_int64(value) : -1;

    switch (type) {
    case TEXT:
        return is_text(value) ? NULL : "a string";
    case PATH:
        return is_text(value) && *json_object_get_string(value) == '/' ? NULL : "an absolute path";
    case FLAG:
        return json_object_is_type(value, json_type_boolean) ? NULL : "true or false";
    case ID:
        return number >= 0 && number < UINT32_MAX ? NULL : "an integer from 0 to 4294967294";
    case UNSIGNED:
        return number >= 0 ? NULL : "an integer, 0 or more";
    case SIGNED:
        return integer && number >= -1 ? NULL : "an integer, -1 or more";
    default:
        return json_object_is_type(value, json_type_object) ? NULL : "an object";
    }
}

static int check_members(json_object *object, const struct key *keys, const char *prefix,
                         struct error *err);

static int check_value(json_object *value, const struct key *key, const char *prefix,
                       struct error *err)
{
    const char *wanted = mismatch(value, key->type);

    if (wanted)
        return error_set(err, EINVAL, "%s%s%s must be %s", key->flags & LIST ? "each of " : "",
                         prefix, key->name, wanted);
    if (key->type != OBJECT)
        return 0;
    AUTO_FREE char *inner = xasprintf("%s%s.", prefix, key->name);
    return check_members(value, key->members, inner, err);
}

static int check_member(json_object *value, const struct key *key, const char *prefix,
                        struct error *err)
{
    if (!value)
        return key->flags & REQUIRED ? error_set(err, EINVAL, "%s%s is missing", prefix, key->name)
                                     : 0;
    if (!(key->flags & LIST))
        return check_value(value, key, prefix, err);
    if (!json_object_is_type(value, json_type_array))
        return error_set(err, EINVAL, "%s%s must be a list", prefix, key->name);
    if (key->flags & REQUIRED && !json_length(value))
        return error_set(err, EINVAL, "%s%s is empty", prefix, key->name);
    for (size_t i = 0; i < json_length(value); i++)
        if (check_value(item_at(value, i), key, prefix, err) < 0)
            return error_code(err);
    return 0;
}

static int check_members(json_object *object, const struct key *keys, const char *prefix,
                         struct error *err)
{
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(object)); entry;
         entry = lh_entry_next(entry)) {
        const char *name = lh_entry_k(entry);
        const struct key *key = keys;

        while (key->name && strcmp(key->name, name) != 0)
            key++;
        if (!key->name)
            return error_set(err, ENOTSUP, "%s%s is not implemented", prefix, name);
    }
    for (const struct key *key = keys; key->name; key++)
        if (check_member(get(object, key->name), key, prefix, err) < 0)
            return error_code(err);
    return 0;
}

static int parse(const char *text, size_t length, json_object **document, struct error *err)
{
    size_t bom_bytes = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_tokener *tokener = json_tokener_new();

    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *document = json_tokener_parse_ex(tokener, text + bom_bytes, (int)(length - bom_bytes + 1));
    enum json_tokener_error outcome = json_tokener_get_error(tokener);
    size_t offset = bom_bytes + json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);

    if (outcome != json_tokener_success)
        return error_set(err, EINVAL, "invalid JSON at byte %zu: %s", offset,
                         json_tokener_error_desc(outcome));
    return mismatch(*document, OBJECT) ? error_set(err, EINVAL, "not a JSON object") : 0;
}

int document_read(const char *path, enum document kind, json_object **document, struct error *err)
{
    static const struct key *const keys[] = {
        [DOCUMENT_CONFIG] = config_keys,
        [DOCUMENT_PROCESS] = process_keys,
        [DOCUMENT_RESOURCES] = resource_keys,
        [DOCUMENT_STATE] = state_keys,
    };
    AUTO_JSON json_object *parsed = NULL;
    AUTO_FREE char *text = NULL;
    size_t length;

    if (file_read(path, DOCUMENT_LIMIT, &text, &length, err) < 0)
        return error_code(err);
    if (parse(text, length, &parsed, err) < 0 || check_members(parsed, keys[kind], "", err) < 0)
        return error_wrap(err, "%s", path);
    *document = json_object_get(parsed);
    return 0;
}

const char *document_text(json_object *document)
{
    return json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE);
}
