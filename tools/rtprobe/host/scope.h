/*
 * The cgroups of one container. Its runtime's calls run in PATH/runtime and the container in
 * PATH/ID, so PATH accounts for all of it, helpers included, and one sweep kills all of it.
 */
#pragma once

#include <nsinspect.h>

#include "host/workspace.h"

struct scope {
    const struct cgroup_layout *layout;
    char *path; /* NULL without a cgroup */
    char *container_path;
    int runtime_fd;                       /* v2 */
    int task_fds[CGROUP_MAX_HIERARCHIES]; /* v1 */
    size_t task_count;
};

int scope_open(struct scope *scope, const struct workspace *workspace, const char *id,
               struct error *err);

/* Confines all of it to a cpuset. False where this host gives us none. */
bool scope_pin(struct scope *scope, const char *cpus);

/* For a target with no runtime: makes PATH/ID, and has children start there from now on. */
int scope_make_container(struct scope *scope, struct error *err);

/* Has the child start in PATH/runtime. */
void scope_place(const struct scope *scope, struct nsi_spawn *spawn);

/* Each fails with -EOPNOTSUPP, and the reason, where this host cannot tell. */
int scope_cpu_ns(const struct scope *scope, uint64_t *cpu_ns, struct error *err);
int scope_peak_memory(const struct scope *scope, uint64_t *bytes, struct error *err);

/* Kills what is left and removes the cgroups. */
int scope_close(struct scope *scope, struct error *err);
