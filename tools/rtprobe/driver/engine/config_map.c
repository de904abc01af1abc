#include "driver/engine/config_map.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "driver/bundle.h"
#include "plan/config_edit.h"
#include "util/quantity.h"
#include "util/text.h"

static int refuse(const char *what, struct error *err)
{
    return error_set(err, EOPNOTSUPP, "this engine's API cannot express %s", what);
}

static int check_path(const struct config_row *rows, const char *path, bool appends,
                      struct error *err)
{
    static const char *const common[] = {"process.args", "process.env", "process.cwd",
                                         "process.user.uid", "process.user.gid"};
    const struct config_row *row = rows;

    for (size_t i = 0; i < ARRAY_SIZE(common); i++)
        if (config_path_within(path, common[i]))
            return 0;
    if (strcmp(path, "process.user") == 0 || bundle_is_limit(path))
        return 0;
    while (row->path && !config_path_within(path, row->path))
        row++;

    bool only_appends = row->only_appends || config_path_within(path, "mounts");
    if (!row->path && !only_appends)
        return refuse(path, err);
    if (only_appends && (!appends || strchr(path, '[')))
        return error_set(err, EOPNOTSUPP,
                         "this engine's API can only add to %.*s, with +=", (int)strcspn(path, "["),
                         path);
    return 0;
}

int config_map_check(const struct config_row *rows, json_object *edits, struct error *err)
{
    json_array_foreach (edits, edit) {
        AUTO_STRINGS struct strings paths = {0};

        config_edit_list_paths(edit, &paths);
        for (size_t i = 0; i < paths.count; i++)
            if (check_path(rows, paths.items[i], config_edit_appends(edit), err) < 0)
                return error_code(err);
    }
    return 0;
}

static bool read_mount(json_object *mount, struct mount_spec *spec)
{
    json_object *options = json_get(mount, "options", json_type_array);
    const char *type = json_text_or_empty(mount, "type");
    bool is_tmpfs = strcmp(type, "tmpfs") == 0, is_bind = strcmp(type, "bind") == 0;
    struct error ignored;

    *spec = (struct mount_spec){is_tmpfs ? NULL : json_text_or_empty(mount, "source"),
                                json_get_text(mount, "destination")};
    json_array_foreach (options, item) {
        const char *option = json_object_get_string(item);
        /* Engines give every tmpfs the options nosuid and nodev. */
        bool is_usual =
            is_tmpfs ? text_is_among(option, (const char *const[]){"nosuid", "nodev", NULL})
                     : text_is_among(option, (const char *const[]){"private", "rprivate", NULL});

        if (strcmp(option, "ro") == 0 || strcmp(option, "rw") == 0)
            spec->read_only = strcmp(option, "ro") == 0;
        else if (strcmp(option, "bind") == 0 || strcmp(option, "rbind") == 0)
            is_bind = true;
        else if (!is_usual &&
                 !(is_tmpfs && text_starts_with(option, "size=") &&
                   parse_size(option + strlen("size="), &spec->size_bytes, &ignored) == 0))
            return false;
    }
    return is_tmpfs != is_bind && !json_get(mount, "uidMappings", json_type_array);
}

int config_map_add_mounts(json_object *edits, struct mount_spec **mounts, size_t *count,
                          struct error *err)
{
    AUTO_JSON json_object *added = config_edits_appended(edits, "mounts");

    json_array_foreach (added, mount)
        if (!read_mount(mount, ARRAY_APPEND(*mounts, *count)))
            return error_set(err, EOPNOTSUPP,
                             "an engine takes only plain bind and tmpfs mounts, and not %.300s",
                             json_compact(mount));
    return 0;
}

/* Takes `value`. */
static void store(const struct config_row *row, json_object *value, json_object *request)
{
    AUTO_FREE char *copy = xstrdup(row->key);
    char *rest = copy, *key = strsep(&rest, ".");

    for (; rest; key = strsep(&rest, "."))
        request = json_ensure_object(request, key);
    if (row->adds_to_key)
        json_push(json_ensure_array(request, key), value);
    else
        json_set(request, key, value);
}

int config_map_apply(const struct config_row *rows, const struct container *container,
                     json_object *request, struct error *err)
{
    const struct container_spec *spec = &container->spec;

    if (!json_length(spec->edits))
        return 0;
    AUTO_JSON json_object *config = bundle_config(spec, container->workspace, &spec->limits);
    for (const struct config_row *row = rows; row->path; row++) {
        if (!config_edits_touch(spec->edits, row->path))
            continue;

        AUTO_JSON json_object *value = row->only_appends
                                           ? config_edits_appended(spec->edits, row->path)
                                           : json_object_get(config_at(config, row->path));
        json_object *converted = row->convert ? NULL : json_object_get(value);
        if (row->convert && !row->convert(config, value, &converted)) {
            AUTO_FREE char *what = xasprintf("this value of %s", row->path);
            return refuse(what, err);
        }
        if (converted)
            store(row, converted, request);
    }
    return 0;
}

void config_map_set_user(json_object *request, const char *key, json_object *process)
{
    json_object *user = json_get(process, "user", json_type_object);
    AUTO_FREE char *text =
        xasprintf("%" PRId64 ":%" PRId64, json_get_int(user, "uid"), json_get_int(user, "gid"));

    json_set_text(request, key, user ? text : NULL);
}

bool config_as_texts(json_object *config, json_object *value, json_object **converted)
{
    (void)config;
    *converted = json_object_new_array();
    json_array_foreach (value, item)
        json_push(*converted, json_text(json_object_get_string(item)));
    return true;
}

bool config_as_capabilities(json_object *config, json_object *value, json_object **converted)
{
    json_member_foreach (config_at(config, "process.capabilities"), set)
        if (!json_object_equal(set.val, value))
            return false;
    *converted = json_object_new_array();
    json_array_foreach (value, name)
        json_push(*converted, json_text(json_object_get_string(name) + strlen("CAP_")));
    return true;
}

bool config_as_drop_all(json_object *config, json_object *value, json_object **converted)
{
    (void)config;
    (void)value;
    *converted = json_texts((const char *const[]){"ALL", NULL});
    return true;
}

char *config_rlimit_name(json_object *rlimit)
{
    const char *type = json_text_or_empty(rlimit, "type");
    char *name = xstrdup(*type ? type + strlen("RLIMIT_") : type);

    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return name;
}
