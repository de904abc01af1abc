/* Expresses edits to config.json in the create request of an engine that takes no config.json. */
#pragma once

#include "driver/driver.h"

/*
 * Converts `value`, a part of the edited `config`, to the engine's form. `*converted` may stay NULL
 * to set nothing. Returns false if the engine cannot express the value.
 */
typedef bool config_converter(json_object *config, json_object *value, json_object **converted);

/*
 * One setting that an engine's API has. A table ends with a zeroed row. It needs no rows for the
 * command, environment, directory, user, limits and added mounts, which every engine takes.
 */
struct config_row {
    const char *path;          /* in config.json */
    const char *key;           /* in the request, with dots between nested keys */
    config_converter *convert; /* NULL if the value is the same in both */
    bool adds_to_key;          /* the key is an array, which this value is appended to */
    bool only_appends;         /* the engine can add to its own list, but cannot replace it */
};

/* Fails with -EOPNOTSUPP, and names the setting, if an edit has no row. */
int config_map_check(const struct config_row *rows, json_object *edits, struct error *err);

/*
 * Appends the mounts that the edits add. They point into the edits. Fails with -EOPNOTSUPP on any
 * but a plain bind mount or tmpfs.
 */
int config_map_add_mounts(json_object *edits, struct mount_spec **mounts, size_t *count,
                          struct error *err);

/* Sets the key of each row that the container's edits touch. Fails with -EOPNOTSUPP. */
int config_map_apply(const struct config_row *rows, const struct container *container,
                     json_object *request, struct error *err);

/* Sets `key` to the process's "UID:GID", unless the user is left to the image. */
void config_map_set_user(json_object *request, const char *key, json_object *process);

/* Converters that several engines need. */
config_converter config_as_texts; /* [1, 2] becomes ["1", "2"] */
/* Engines give all three of the bounding, effective and permitted sets the same capabilities. */
config_converter config_as_capabilities;
config_converter config_as_drop_all;

/* The rows that replace an engine's default capabilities, given its keys for adding and dropping.
 */
/* clang-format off */
#define CAPABILITY_ROWS(add, drop) \
    {"process.capabilities.bounding", add, config_as_capabilities}, \
    {"process.capabilities.effective", add, config_as_capabilities}, \
    {"process.capabilities.permitted", add, config_as_capabilities}, \
    {"process.capabilities.bounding", drop, config_as_drop_all}
/* clang-format on */

/* Returns the name of an rlimit as engines spell it, such as "nofile". The caller frees it. */
char *config_rlimit_name(json_object *rlimit);
