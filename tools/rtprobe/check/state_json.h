/*
 * Parses the JSON files in which runtimes describe a container. Most of such a file is the seccomp
 * profile, which is the same for most containers. So each distinct text is parsed only once.
 *
 * The profile in a result is shared with other results and other threads. Never change it, take a
 * reference to it or serialise it while other threads run: json-c has no locks.
 */
#pragma once

#include "util/json.h"

#define MAX_STATE_MIB 16

/* Like file_read(), but accepts only a regular file, because any user may have made it. */
int state_read_file(const char *path, size_t limit_mib, char **text, size_t *length,
                    struct error *err);
/* Parses such a file of at most MAX_STATE_MIB, and shares nothing. */
int state_read_json(const char *path, json_object **value, struct error *err);

/* Like state_read_json(), for a config.json. linux.seccomp is shared. */
int state_read_config(const char *path, json_object **value, struct error *err);
/*
 * Like state_read_json(), for a state file. In runc's, config.seccomp is shared and has the form of
 * config.json, and parts that nothing reads, such as config.devices, may be null.
 */
int state_read_record(const char *path, json_object **value, struct error *err);

/* json_object_get() and json_object_put() for a value that may hold a shared profile. */
json_object *state_json_get(json_object *value);
void state_json_release(json_object **value);
#define AUTO_STATE_JSON __attribute__((cleanup(state_json_release)))

/* Converts runc's record of a seccomp profile to the form of config.json. The caller frees it. */
json_object *runc_profile_to_oci(json_object *recorded);
