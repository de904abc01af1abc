/*
 * The cgroups that we make for one container or private daemon. The runtime's calls run in
 * PARENT/runtime, and the runtime is told to put the container in PARENT/ID. So PARENT counts the
 * runtime, its helpers and the container together, and removing PARENT kills all of them.
 */
#pragma once

#include <nsinspect.h>

#include "host/workspace.h"

#define SCOPE_PREFIX "oci" /* a container's scope is PREFIX-ID.scope */

struct container_cgroups {
    const struct cgroup_layout *layout;
    char *parent; /* all three paths are NULL if the run has no cgroup */
    char *runtime;
    char *container;
    struct systemd *systemd; /* if PARENT is a slice; otherwise NULL */
    /* The descriptors through which a new child joins its cgroup. */
    bool has_weight; /* the run has a raised CPU weight, which the runtime must share */
    int dir_fd;      /* v2 */
    int task_fds[CGROUP_MAX_HIERARCHIES]; /* v1 */
    size_t task_count;
};

/* Makes PARENT/runtime. Call container_cgroups_close() whether or not it succeeds. */
int container_cgroups_open(struct container_cgroups *cgroups, const struct workspace *workspace,
                           const char *id, struct error *err);

/*
 * The same for systemd's cgroup driver, after slices_enter(). PARENT and the runtime's cgroup are
 * slices, and `container` is "SLICE:PREFIX:ID", which asks a runtime for a scope in PARENT.
 */
int container_cgroups_open_slices(struct container_cgroups *cgroups,
                                  const struct workspace *workspace, const char *id,
                                  const char *cpus, struct error *err);

/* Restricts PARENT to a list of CPUs. Returns false if we have no cpuset controller. */
bool container_cgroups_pin(struct container_cgroups *cgroups, const char *cpus);

/* For a target with no runtime: makes PARENT/ID, and starts later children there. */
int container_cgroups_make_own(struct container_cgroups *cgroups, struct error *err);

/* Makes the child start in PARENT/runtime, or in PARENT/ID after container_cgroups_make_own(). */
void container_cgroups_place(const struct container_cgroups *cgroups, struct nsi_spawn *spawn);

/* Whether any process has used CPU time in PARENT but outside PARENT/runtime. */
bool container_cgroups_were_used(const struct container_cgroups *cgroups);

/* Kills the remaining processes and removes the cgroups. */
int container_cgroups_close(struct container_cgroups *cgroups, struct error *err);
