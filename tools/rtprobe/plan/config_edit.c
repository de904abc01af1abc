#include "plan/config_edit.h"

#include <string.h>

#include "plan/oci_schema.h"

/* `keys` has a string for each object and a number for each array on the way to the value. */
static void add_edit(json_object *edits, const char *path, json_object *keys, bool appends,
                     json_object *value)
{
    json_object *edit = json_push(edits, json_object_new_object());

    json_set_text(edit, "path", path);
    json_set(edit, "keys", json_object_get(keys));
    json_set_bool(edit, "appends", appends);
    json_set(edit, "value", json_object_get(value));
}

const char *config_edit_path(json_object *edit)
{
    return json_get_text(edit, "path");
}

bool config_edit_appends(json_object *edit)
{
    return json_get_bool(edit, "appends");
}

json_object *config_edit_value(json_object *edit)
{
    return json_object_object_get(edit, "value");
}

static json_object *copy_of(json_object *value)
{
    json_object *copy = NULL;

    json_object_deep_copy(value, &copy, NULL);
    return copy;
}

/* Reads "[N]" at `*rest`, and moves `*node` to the array's items. */
static int parse_index(const char *seen, const char **rest, json_object **node, json_object *keys,
                       struct error *err)
{
    size_t digits = strspn(*rest + 1, "0123456789");

    if (!json_object_is_type(*node, json_type_array))
        return error_set(err, EINVAL, "%s is not an array", *seen ? seen : "config.json");
    if (digits == 0 || digits > 9 || (*rest)[1 + digits] != ']')
        return error_set(err, EINVAL, "write an index as in %s[0]", seen);
    json_push(keys, json_object_new_int64(strtol(*rest + 1, NULL, 10)));
    *node = json_object_array_get_idx(*node, 0);
    *rest += digits + 2;
    return 0;
}

/* Follows `path` down from `*node`, and lists its keys. */
static int parse_path(const char *path, json_object **node, json_object *keys, struct error *err)
{
    const char *rest = path;

    do {
        AUTO_FREE char *seen = xstrndup(path, (size_t)(rest - path));

        if (*rest == '[') {
            if (parse_index(seen, &rest, node, keys, err) < 0)
                return error_code(err);
            continue;
        }
        if (json_object_is_type(*node, json_type_array))
            return error_set(err, EINVAL, "%s is an array; name an item as in %s[0]", seen, seen);
        rest += rest > path && *rest == '.';

        /* The names of annotations and sysctls have dots in them. */
        bool takes_rest = oci_schema_is_map(*node) && json_get_text(*node, "*");
        AUTO_FREE char *key = xstrndup(rest, takes_rest ? strlen(rest) : strcspn(rest, ".["));
        if (!*key)
            return error_set(err, EINVAL, "a name is missing from the path \"%.200s\"", path);
        if (oci_schema_member(*node, seen, key, node, err) < 0)
            return error_code(err);
        json_push(keys, json_text(key));
        rest += strlen(key);
    } while (*rest);
    return 0;
}

static int parse_value(json_object *node, const char *text, json_object **value, struct error *err)
{
    /* The brackets tell the parser where a number ends, and let it return a null. */
    AUTO_FREE char *wrapped = xasprintf("[%s]", text);
    AUTO_JSON json_object *list = NULL;

    if (json_parse(wrapped, strlen(wrapped), &list, err) == 0 && json_length(list) == 1) {
        *value = json_object_get(json_object_array_get_idx(list, 0));
        return 0;
    }
    /* A shell removes the quotes from hostname="web". */
    if (oci_schema_is_text(node) && *text && !strchr("\"'[{", *text)) {
        *value = json_text(text);
        return 0;
    }
    return error_set(err, EINVAL,
                     "\"%.100s\" is not one JSON value (in a shell, put the whole setting in "
                     "single quotes)",
                     text);
}

int config_edits_parse(json_object *edits, const char *text, struct error *err)
{
    size_t length = strcspn(text, "=");
    bool appends = length && text[length - 1] == '+';
    AUTO_FREE char *path = xstrndup(text, length - appends);
    AUTO_JSON json_object *schema = oci_schema();
    AUTO_JSON json_object *keys = json_object_new_array();
    AUTO_JSON json_object *value = NULL;
    json_object *node = schema;

    if (!text[length])
        return error_set(err, EINVAL, "\"%.100s\" is not PATH=JSON, such as process.user.uid=1000",
                         text);
    if (parse_path(path, &node, keys, err) < 0)
        return error_code(err);
    if (appends && !json_object_is_type(node, json_type_array))
        return error_set(err, EINVAL, "%s is not an array, so += cannot add to it", path);
    if (parse_value(node, text + length + 1, &value, err) < 0)
        return error_wrap(err, "%s", path);
    if ((value || appends) && oci_schema_check(node, path, value, err) < 0)
        return error_code(err);
    add_edit(edits, path, keys, appends, value);
    return 0;
}

static int add_members(json_object *edits, json_object *node, const char *path, json_object *keys,
                       json_object *patch, struct error *err)
{
    json_member_foreach (patch, member) {
        AUTO_FREE char *below = oci_path_join(path, member.key);
        AUTO_JSON json_object *longer = copy_of(keys);
        json_object *child;

        if (oci_schema_member(node, path, member.key, &child, err) < 0)
            return error_code(err);
        json_push(longer, json_text(member.key));
        if (json_object_is_type(member.val, json_type_object) &&
            json_object_is_type(child, json_type_object)) {
            if (add_members(edits, child, below, longer, member.val, err) < 0)
                return error_code(err);
            continue;
        }
        if (member.val && oci_schema_check(child, below, member.val, err) < 0)
            return error_code(err);
        add_edit(edits, below, longer, false, member.val);
    }
    return 0;
}

int config_edits_add_patch(json_object *edits, json_object *patch, struct error *err)
{
    AUTO_JSON json_object *schema = oci_schema();
    AUTO_JSON json_object *keys = json_object_new_array();

    if (!json_object_is_type(patch, json_type_object))
        return error_set(err, EINVAL,
                         "a merge patch is an object shaped like config.json, such as "
                         "{\"process\": {\"cwd\": \"/tmp\"}}");
    return add_members(edits, schema, "", keys, patch, err);
}

void config_edits_add(json_object *edits, const char *path, bool appends, json_object *value)
{
    AUTO_JSON json_object *keys = json_object_new_array();
    AUTO_FREE char *copy = xstrdup(path);

    for (char *rest = copy, *key; (key = strsep(&rest, "."));)
        json_push(keys, json_text(key));
    add_edit(edits, path, keys, appends, value);
    json_object_put(value);
}

void config_edits_extend(json_object *edits, json_object *more)
{
    json_array_foreach (more, edit)
        json_push(edits, json_object_get(edit));
}

static bool is_index(json_object *key)
{
    return json_object_is_type(key, json_type_int);
}

/* Makes the edit in `parent`, which the first `depth` keys of the edit have led to. */
static int apply_below(json_object *edit, size_t depth, json_object *parent, struct error *err)
{
    json_object *keys = json_get(edit, "keys", json_type_array), *value = config_edit_value(edit);
    json_object *key = json_object_array_get_idx(keys, depth);
    json_object *next = json_object_array_get_idx(keys, depth + 1);

    if (is_index(key)) {
        size_t index = json_object_get_uint64(key);

        if (index >= json_length(parent))
            return error_set(err, ERANGE, "%s: that array has only %zu items; += adds to it",
                             config_edit_path(edit), json_length(parent));
        if (next)
            return apply_below(edit, depth + 1, json_object_array_get_idx(parent, index), err);
        if (value)
            json_object_array_put_idx(parent, index, copy_of(value));
        else
            json_object_array_del_idx(parent, index, 1);
        return 0;
    }

    const char *name = json_object_get_string(key);
    if (!json_object_is_type(parent, json_type_object))
        return error_set(err, EINVAL, "%s: that item is not an object", config_edit_path(edit));
    if (next && is_index(next))
        return apply_below(edit, depth + 1, json_get(parent, name, json_type_array), err);
    if (next && (value || json_get(parent, name, json_type_object)))
        return apply_below(edit, depth + 1, json_ensure_object(parent, name), err);
    if (config_edit_appends(edit)) {
        json_object *list = json_ensure_array(parent, name);
        json_array_foreach (value, item)
            json_push(list, copy_of(item));
    } else if (value) {
        json_set(parent, name, copy_of(value));
    } else {
        json_object_object_del(parent, name);
    }
    return 0;
}

int config_edits_apply(json_object *edits, json_object *config, struct error *err)
{
    json_array_foreach (edits, edit)
        if (apply_below(edit, 0, config, err) < 0)
            return error_code(err);
    return 0;
}

static void replace_members(json_object *object, json_object *other)
{
    while (json_object_object_length(object))
        json_object_object_del(object, json_first_member(object).key);
    json_member_foreach (other, member)
        json_set(object, member.key, copy_of(member.val));
}

void config_edits_apply_below(json_object *edits, const char *path, json_object *object)
{
    struct error ignored;
    size_t depth = 1;

    for (const char *letter = path; *letter; letter++)
        depth += *letter == '.';
    json_array_foreach (edits, edit) {
        if (strcmp(config_edit_path(edit), path) == 0)
            replace_members(object, config_edit_value(edit));
        else if (config_path_within(config_edit_path(edit), path))
            apply_below(edit, depth, object, &ignored);
    }
}

char *config_edits_format(json_object *edits)
{
    AUTO_STRINGS struct strings texts = {0};

    json_array_foreach (edits, edit)
        strings_addf(&texts, "%s%s=%s", config_edit_path(edit),
                     config_edit_appends(edit) ? "+" : "", json_compact(config_edit_value(edit)));
    return strings_join(&texts, " ");
}

bool config_path_within(const char *path, const char *outer)
{
    return strncmp(path, outer, strlen(outer)) == 0 && strchr(".[", path[strlen(outer)]);
}

bool config_edits_touch(json_object *edits, const char *path)
{
    json_array_foreach (edits, edit)
        if (config_path_within(config_edit_path(edit), path) ||
            config_path_within(path, config_edit_path(edit)))
            return true;
    return false;
}

static void list_paths(const char *path, json_object *value, struct strings *paths)
{
    size_t before = paths->count;

    json_member_foreach (value, member) {
        AUTO_FREE char *below = oci_path_join(path, member.key);
        list_paths(below, member.val, paths);
    }
    if (paths->count == before)
        strings_add(paths, path);
}

void config_edit_list_paths(json_object *edit, struct strings *paths)
{
    list_paths(config_edit_path(edit), config_edit_value(edit), paths);
}

json_object *config_at(json_object *config, const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);

    for (char *rest = copy, *key; (key = strsep(&rest, "."));)
        config = json_object_object_get(config, key);
    return config;
}

json_object *config_edits_appended(json_object *edits, const char *path)
{
    json_object *items = json_object_new_array();

    json_array_foreach (edits, edit)
        if (config_edit_appends(edit) && strcmp(config_edit_path(edit), path) == 0)
            json_array_foreach (config_edit_value(edit), item)
                json_push(items, json_object_get(item));
    return items;
}
