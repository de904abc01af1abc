/* Kills the processes of a cgroup subtree and removes it. */
#pragma once

#include "common/cgroup.h"

/* Fails with -EPERM unless the cgroup is named after one of our runs or containers. */
int cgroup_sweep(const struct cgroup_layout *layout, const char *cgroup, struct error *err);

/* Removes a cgroup whose processes someone else is killing. -EBUSY if they outlast the deadline. */
int cgroup_remove_once_empty(const struct cgroup_layout *layout, const char *cgroup,
                             struct error *err);
