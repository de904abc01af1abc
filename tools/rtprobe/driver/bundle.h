/* The OCI configuration that every bare runtime gets, close to Docker's. */
#pragma once

#include "driver/driver.h"

/* Appends the variables of the spec's process. */
void bundle_environment(const struct container_spec *spec, struct strings *environment);

/*
 * The caller frees each result. `limits` are those that the runtime must set, which may be fewer
 * than the spec's.
 */
json_object *bundle_config(const struct container_spec *spec, const struct workspace *workspace,
                           const struct limits *limits);
/* If `argv` is NULL, the arguments are those that the spec's edits give, if any. */
json_object *bundle_process(const struct container_spec *spec, const char *const *argv);
json_object *bundle_seccomp(void);

/*
 * Results record this number, so that `compare` and `merge` do not take a change of ours for a
 * change of the runtime. Raise it when the standard config.json changes what a runtime must do.
 */
#define BUNDLE_REVISION 2

/* Sets the given limits in a `linux.resources` object. */
void bundle_set_limits(json_object *resources, const struct limits *limits);

/* runsc puts its sandbox in the cgroup that this annotation names, whatever cgroupsPath says. */
#define RUNSC_CGROUP_ANNOTATION "dev.gvisor.spec.cgroup-parent"

/*
 * Sets cgroupsPath, or removes it if `cgroup` is NULL, and removes RUNSC_CGROUP_ANNOTATION. Never
 * pass a cgroup that is shared: crun and youki kill every process in it.
 */
void bundle_set_cgroup(json_object *config, const char *cgroup);

/* The entry of `linux.namespaces` with this type, or NULL. Borrowed. */
json_object *bundle_find_namespace(json_object *config, const char *type);

/* Whether `struct limits` has a field for this path of config.json, so that any driver can set it.
 */
bool bundle_is_limit(const char *path);
/* Fills the fields of `limits` that are still 0 with the limits that the edits set. */
void bundle_read_limits(json_object *edits, struct limits *limits);

/* Makes the directories that the edits mount on, and those that they mask in ROOTFS_MASKS. */
int bundle_add_mount_points(json_object *edits, const char *rootfs, struct error *err);
