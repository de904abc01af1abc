/* Turns an image's own command, user, environment and directory into edits of config.json. */
#pragma once

#include "util/json.h"

/*
 * `image_config` is the "config" object of an image's configuration, or NULL if it has none. User
 * and group names are looked up in `rootfs`. Fails with -EBADMSG.
 */
int image_command_edits(json_object *image_config, const char *rootfs, json_object *edits,
                        struct error *err);

/* For an image that only an engine can read: removes our values, so that the engine's apply. */
void image_command_leave_to_engine(json_object *edits);
