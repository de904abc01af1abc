#include "suite/lifecycle/sweep.h"

#include <inttypes.h>

#include "driver/bundle.h"
#include "driver/container.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"
#include "suite/lifecycle/keys.h"
#include "util/quantity.h"
#include "util/text.h"

#define MAX_VALUES 32

struct item_kind {
    const char *name;
    uint64_t max_count;
    const char *path; /* the array of config.json that gets the items; NULL for the host's mounts */
    json_object *(*make)(uint64_t number);
};

/* All names have the same length, so that each variable is the same amount of work. */
static json_object *make_variable(uint64_t number)
{
    AUTO_FREE char *text = xasprintf("RTPROBE_%05" PRIu64 "=value", number);

    return json_text(text);
}

static json_object *make_mask(uint64_t number)
{
    AUTO_FREE char *path = xasprintf(ROOTFS_MASKS "/%" PRIu64, number);

    return json_text(path);
}

static json_object *make_mount(uint64_t number)
{
    AUTO_FREE char *path = xasprintf(ROOTFS_MOUNTS "/%" PRIu64, number);
    json_object *mount = json_object_new_object();

    json_set_text(mount, "destination", path);
    json_set_text(mount, "type", "tmpfs");
    json_set_text(mount, "source", "tmpfs");
    json_set(mount, "options", json_texts((const char *const[]){"nosuid", "nodev", "rw", NULL}));
    return mount;
}

static const struct item_kind kinds[] = {
    /* With the usual 8 MiB stack, execve() takes 2 MiB of environment. */
    {"env", 50000, "process.env", make_variable},
    {"masks", 10000, "linux.maskedPaths", make_mask},
    {"mounts", 10000, "mounts", make_mount},
    {"host-mounts", 10000},
};

static int by_count(const void *left, const void *right)
{
    int64_t a = json_object_get_int64(*(json_object *const *)left);
    int64_t b = json_object_get_int64(*(json_object *const *)right);

    return (a > b) - (a < b);
}

static int add_count(struct sweep *sweep, const char *text, struct error *err)
{
    uint64_t count;

    if (text[0] == '0' && text[1])
        return error_set(err, EINVAL, "\"%.100s\" starts with 0; write a count without commas",
                         text);
    if (parse_count(text, &count, err) < 0)
        return error_code(err);
    if (count > sweep->kind->max_count)
        return error_set(err, ERANGE, "%s is too large: the most is %" PRIu64, text,
                         sweep->kind->max_count);
    json_push(sweep->values, json_object_new_uint64(count));
    json_object_array_sort(sweep->values, by_count);
    return 0;
}

static int parse_edit(const struct sweep *sweep, const char *value, json_object *edits,
                      struct error *err)
{
    AUTO_FREE char *text = xasprintf("%s=%s", sweep->name, value);

    return config_edits_parse(edits, text, err);
}

static int add_scalar(struct sweep *sweep, const char *text, struct error *err)
{
    AUTO_JSON json_object *edits = json_object_new_array();

    if (text[0] == '[' || text[0] == '{' || text_ends_with(sweep->name, "+"))
        return error_set(err, EINVAL,
                         "a sweep's values are numbers, strings, true, false or null; --set takes "
                         "an array or an object");
    if (parse_edit(sweep, text, edits, err) < 0)
        return error_code(err);
    json_push(sweep->values,
              json_object_get(config_edit_value(json_object_array_get_idx(edits, 0))));
    return 0;
}

static int find_kind(struct sweep *sweep, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(sweep->name, kinds[i].name) == 0)
            sweep->kind = &kinds[i];
        strings_add(&names, kinds[i].name);
    }
    if (!sweep->kind && text_nearest(sweep->name, &names))
        return text_unknown("sweep", sweep->name, &names, err);
    return 0;
}

static int check_values(const struct sweep *sweep, struct error *err)
{
    if (json_length(sweep->values) < 2)
        return error_set(err, EINVAL, "a sweep needs two values or more, as in env=0,5000");
    json_array_foreach (sweep->values, value)
        for (size_t i = 0; i < value_index; i++)
            if (json_object_equal(value, json_object_array_get_idx(sweep->values, i)))
                return error_set(err, EINVAL, "%.100s is given twice", json_compact(value));
    return 0;
}

int sweep_parse(const char *text, struct sweep *sweep, struct error *err)
{
    size_t name_length = strcspn(text, "=");
    AUTO_STRINGS struct strings values = {0};

    *sweep = (struct sweep){xstrndup(text, name_length), .values = json_object_new_array()};
    text_split_list(text + name_length + 1, &values);
    if (values.count > MAX_VALUES)
        return error_set(err, E2BIG, "a sweep takes at most %d values", MAX_VALUES);
    if (find_kind(sweep, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < values.count; i++)
        if ((sweep->kind ? add_count : add_scalar)(sweep, values.items[i], err) < 0)
            return error_code(err);
    return check_values(sweep, err);
}

void sweep_clear(struct sweep *sweep)
{
    free(sweep->name);
    json_object_put(sweep->values);
    *sweep = (struct sweep){0};
}

static uint64_t count_at(const struct sweep *sweep, size_t index)
{
    return json_object_get_uint64(json_object_array_get_idx(sweep->values, index));
}

int sweep_prepare(const struct sweep *sweep, const char *rootfs, struct error *err)
{
    AUTO_JSON json_object *edits = json_object_new_array();

    sweep_add_edits(sweep, json_length(sweep->values) - 1, edits);
    return bundle_add_mount_points(edits, rootfs, err);
}

void sweep_add_edits(const struct sweep *sweep, size_t index, json_object *edits)
{
    struct error ignored; /* sweep_parse() has accepted each value */

    if (!sweep->kind) {
        parse_edit(sweep, json_compact(json_object_array_get_idx(sweep->values, index)), edits,
                   &ignored);
    } else if (sweep->kind->path) {
        json_object *items = json_object_new_array();

        for (uint64_t i = 0; i < count_at(sweep, index); i++)
            json_push(items, sweep->kind->make(i));
        config_edits_add(edits, sweep->kind->path, true, items);
    }
}

uint64_t sweep_host_mounts(const struct sweep *sweep, size_t index)
{
    return sweep->kind && !sweep->kind->path ? count_at(sweep, index) : 0;
}

const char *sweep_why_impossible(const struct sweep *sweep, const struct target *target)
{
    const char *path = sweep->kind ? sweep->kind->path : sweep->name;

    if (!target_can(target, CAN_CHANGE_ROOT) &&
        !(path && (config_path_within(path, "process.env") || bundle_is_limit(path))))
        return "host has no container";
    if (!path && !target_can(target, CAN_TRACK_RUNTIME))
        return "an engine's daemon does not share rtprobe's mount table";
    return NULL;
}

json_object *sweep_params(const struct sweep *sweep, size_t index)
{
    json_object *value = json_object_array_get_idx(sweep->values, index);
    json_object *params = json_object_new_object();

    json_set_text(params, LIFECYCLE_PARAM_VARY, sweep->name);
    json_set(params, LIFECYCLE_PARAM_SETTING, value ? json_object_get(value) : json_text("null"));
    return params;
}
