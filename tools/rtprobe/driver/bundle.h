/* The OCI configuration that every bare runtime gets, close to Docker's. */
#pragma once

#include "driver/driver.h"

void bundle_environment(const struct container_spec *spec, struct strings *environment);

/* Each is new. `limits` are those to ask of the runtime, which may be fewer than the spec's. */
json_object *bundle_config(const struct container *container, const struct workspace *workspace,
                           const struct limits *limits);
json_object *bundle_process(const struct container_spec *spec, const char *const *argv);
json_object *bundle_seccomp(void);

/* Sets the given limits in a `linux.resources` object. */
void bundle_set_limits(json_object *resources, const struct limits *limits);

/* Names our cgroup, or none if we may make none. A cgroup that is shared must never be named. */
void bundle_set_cgroup(json_object *config, const char *cgroup);
