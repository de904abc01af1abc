/* The OCI configuration that every bare runtime gets, close to Docker's. */
#pragma once

#include "driver/driver.h"

/* Appends the spec's variables, and PATH and HOME unless it sets them. */
void bundle_environment(const struct container_spec *spec, struct strings *environment);

/*
 * The caller frees each result. `limits` are those that the runtime must set, which may be fewer
 * than the spec's.
 */
json_object *bundle_config(const struct container_spec *spec, const struct workspace *workspace,
                           const struct limits *limits);
json_object *bundle_process(const struct container_spec *spec, const char *const *argv);
json_object *bundle_seccomp(void);

/* Sets the given limits in a `linux.resources` object. */
void bundle_set_limits(json_object *resources, const struct limits *limits);

/* Sets cgroupsPath, or removes it if `cgroup` is NULL. Never pass a cgroup that is shared. */
void bundle_set_cgroup(json_object *config, const char *cgroup);
