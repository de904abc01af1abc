/* The names and types in an OCI config.json for Linux, as of runtime-spec 1.3. */
#pragma once

#include "util/json.h"

/* Returns the description of the whole file, whose parts are called nodes. The caller frees it. */
json_object *oci_schema(void);

/* Whether the node is an object with keys of the user's choice, such as `annotations`. */
bool oci_schema_is_map(json_object *node);
bool oci_schema_is_text(json_object *node);

/*
 * Finds the node of an object's member, and suggests the nearest name if there is none. Here and
 * below, `path` is the node's path for messages, and is "" for the whole file.
 */
int oci_schema_member(json_object *node, const char *path, const char *key, json_object **member,
                      struct error *err);

/* Checks the names and types in `value`, at every depth. */
int oci_schema_check(json_object *node, const char *path, json_object *value, struct error *err);

/* Returns "PATH.KEY", or "KEY" if `path` is "". The caller frees it. */
char *oci_path_join(const char *path, const char *key);
