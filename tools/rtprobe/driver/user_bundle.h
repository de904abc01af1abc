/* A user's own bundle, run without changing a byte of it. */
#pragma once

#include "driver/driver.h"

/* Its configuration, and the full path of its root filesystem. Both are new. */
int user_bundle_read(const char *dir, json_object **config, char **root, struct error *err);

/*
 * Mounts overlays of the bundle and of its root below the container's directory, and gives a
 * configuration that uses those and our cgroup. `*directory` is the bundle to name to the runtime.
 */
int user_bundle_stage(const struct container *container, struct workspace *workspace,
                      const struct limits *limits, json_object **config, char **dir,
                      struct error *err);
