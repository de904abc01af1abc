#include "conform/known.h"

#include <fnmatch.h>
#include <string.h>

#include "conform/conform.h"
#include "util/text.h"
#include "util/yaml.h"

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Each key but `reason` is matched with the key of that name in a check. */
static const struct {
    const char *name;
    const char *const *choices; /* NULL for shell patterns */
} keys[] = {
    {"setting"},
    {"target"},
    {"process", CHOICES("init", "exec")},
    {"exec", CHOICES("command", "process-file", "engine")},
    {"after", CHOICES("update")},
    {"verdict", CHOICES("weaker", "different", "unknown")},
    {"reason"},
};

static int check_setting(const char *pattern, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
        if (fnmatch(pattern, setting->name, 0) == 0)
            return 0;
        strings_add(&names, setting->name);
    }
    return text_unknown("setting", pattern, &names, err);
}

static int read_values(const struct yaml_value *map, size_t key, json_object *entry,
                       struct error *err)
{
    const struct yaml_value *value = yaml_get(map, keys[key].name);
    AUTO_STRINGS struct strings choices = {0};

    /* An empty list would match everything. */
    if (value && !yaml_length(value))
        return yaml_fail(value, err, "%s is empty", keys[key].name);
    strings_add_all(&choices, keys[key].choices);
    for (size_t i = 0; value && i < yaml_length(value); i++) {
        const struct yaml_value *item = yaml_item(value, i);

        if (yaml_expect(item, YAML_TEXT, err) < 0)
            return error_code(err);
        if (!item->text[strspn(item->text, " \t\n")])
            return yaml_fail(item, err, "%s is empty", keys[key].name);
        if ((choices.count && !strings_contain(&choices, item->text) &&
             text_unknown(keys[key].name, item->text, &choices, err) < 0) ||
            (key == 0 && check_setting(item->text, err) < 0))
            return yaml_wrap(item, err);
        json_push(json_ensure_array(entry, keys[key].name), json_text(item->text));
    }
    return 0;
}

static int read_entry(const struct yaml_value *map, json_object *entry, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        strings_add(&names, keys[i].name);
    if (yaml_expect_keys(map, strings_argv(&names), err) < 0)
        return error_code(err);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (read_values(map, i, entry, err) < 0)
            return error_code(err);
    if (!yaml_get(map, "setting") || !yaml_get(map, "reason"))
        return yaml_fail(map, err, "a known difference needs a setting and a reason");
    json_set_int(entry, "line", (int64_t)map->line);
    return 0;
}

int known_read(const char *path, json_object **entries, struct error *err)
{
    AUTO_YAML struct yaml_tree tree = {0};

    *entries = json_object_new_array();
    if (!path)
        return 0;
    if (yaml_read_file(path, &tree, err) < 0)
        return error_code(err);
    if (tree.root->kind == YAML_NOTHING)
        return 0;
    if (yaml_expect_keys(tree.root, CHOICES("known"), err) < 0)
        return error_code(err);

    const struct yaml_value *list = yaml_get(tree.root, "known");
    for (size_t i = 0; list && i < yaml_length(list); i++)
        if (read_entry(yaml_item(list, i), json_push(*entries, json_object_new_object()), err) < 0)
            return error_code(err);
    return 0;
}

static bool key_matches(json_object *entry, json_object *check, const char *key)
{
    json_object *patterns = json_get(entry, key, json_type_array);

    json_array_foreach (patterns, pattern)
        if (fnmatch(json_object_get_string(pattern), json_text_or_empty(check, key), 0) == 0)
            return true;
    return !patterns;
}

static bool describes(json_object *entry, json_object *check)
{
    for (size_t i = 0; strcmp(keys[i].name, "verdict") != 0; i++)
        if (!key_matches(entry, check, keys[i].name))
            return false;
    return true;
}

/* `unknown` is accepted only by name, since it may hide any difference. */
static bool accepts(json_object *entry, json_object *check)
{
    return json_get(entry, "verdict", json_type_array) ? key_matches(entry, check, "verdict")
                                                       : check_differs(check);
}

void known_apply(json_object *entries, json_object *answer)
{
    json_object *checks = json_get(answer, "checks", json_type_array);
    json_object *resolved = json_ensure_array(answer, "resolved");

    json_array_foreach (entries, entry) {
        AUTO_STRINGS struct strings reasons = {0};
        size_t described = 0, honoured = 0;

        json_get_texts(entry, "reason", &reasons);
        AUTO_FREE char *reason = strings_join(&reasons, " ");
        json_array_foreach (checks, check) {
            if (!describes(entry, check))
                continue;
            described++;
            honoured += strcmp(json_get_text(check, "verdict"), "honoured") == 0;
            if (accepts(entry, check))
                json_set_text(check, "known", reason);
        }
        if (described && honoured == described)
            json_push(resolved, json_object_get(entry));
    }
}
