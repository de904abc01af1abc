/*
 * Edits to an OCI config.json, from --set, --patch and --vary. A list of edits is a JSON array,
 * and may be NULL where it is only read. Each edit replaces, removes or appends to one value.
 */
#pragma once

#include "util/json.h"

/* Adds the edit "PATH=JSON" or "PATH+=JSON", after checking its names and types. */
int config_edits_parse(json_object *edits, const char *text, struct error *err);

/* Adds the edits of a JSON merge patch (RFC 7386), after checking its names and types. */
int config_edits_add_patch(json_object *edits, json_object *patch, struct error *err);

/* Adds an edit of our own, whose `path` must be valid. Takes `value`; NULL removes the setting. */
void config_edits_add(json_object *edits, const char *path, bool appends, json_object *value);

/* Adds the edits of `more`, which stay shared with it. */
void config_edits_extend(json_object *edits, json_object *more);

/* Fails only on an index beyond an array's end. The later edits are then not made. */
int config_edits_apply(json_object *edits, json_object *config, struct error *err);
/* Makes only the edits within `path`, to the object found there. Threads may share `edits`. */
void config_edits_apply_below(json_object *edits, const char *path, json_object *object);

/* The edits as --set would give them, separated by spaces. The caller frees the text. */
char *config_edits_format(json_object *edits);

/* Whether an edit changes the setting at `path`, a part of it, or an object that holds it. */
bool config_edits_touch(json_object *edits, const char *path);

/* The items that the edits append to the array at `path`. The caller frees the array. */
json_object *config_edits_appended(json_object *edits, const char *path);

const char *config_edit_path(json_object *edit);
bool config_edit_appends(json_object *edit);
json_object *config_edit_value(json_object *edit);
/* Adds the path of each setting that the edit names. An object names each of its members. */
void config_edit_list_paths(json_object *edit, struct strings *paths);

/* Whether `path` is `outer` or a part of it. */
bool config_path_within(const char *path, const char *outer);
/* The value at a path of object keys, such as "linux.resources", or NULL. Borrowed. */
json_object *config_at(json_object *config, const char *path);
