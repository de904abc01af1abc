/* Runs a user's bundle through overlays, so that its files are never changed. */
#pragma once

#include "driver/driver.h"

/*
 * Reads the bundle's configuration and the full path of its root filesystem. The caller frees both.
 */
int user_bundle_read(const char *dir, json_object **config, char **root, struct error *err);

/*
 * Mounts overlays of the bundle and of its root below the container's directory. Sets `*config` to
 * a configuration that uses the overlays, and `*dir` to the bundle to pass to the runtime. The
 * caller frees both.
 */
int user_bundle_stage(const struct container *container, struct workspace *workspace,
                      const struct limits *limits, json_object **config, char **dir,
                      struct error *err);
