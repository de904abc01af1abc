#pragma once

#include "common/cgroup.h"

/* Kills all that is in a cgroup subtree that a run of ours made, and removes the subtree. */
int cgroup_sweep(const struct cgroup_layout *layout, const char *cgroup, struct error *err);
