/* Refuses edits to config.json that would harm the host, the clean-up or the payload. */
#pragma once

#include "driver/driver.h"

/* Checks `spec->edits` against the spec's bundle, or the standard one, before anything runs. */
int config_check_edits(const struct container_spec *spec, struct error *err);

/*
 * Checks that a finished configuration leaves the host's hostname, sysctls and mounts alone. A
 * suite may have removed a namespace that an edit relies on. Fails with -EOPNOTSUPP.
 */
int config_check_isolation(json_object *config, struct error *err);

/*
 * Checks that nothing but cgroupsPath, which rtprobe replaces, could make a runtime act on another
 * cgroup or take another process into the container's.
 */
int config_check_cgroup(json_object *config, struct error *err);
