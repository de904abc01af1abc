/*
 * Finds the limits on the cgroups above a container. They hold it back just as its own limits do,
 * so a figure or a verdict may be due to them and not to the runtime.
 */
#pragma once

#include <limits.h>

#include "common/cgroup.h"

/* Amounts are in bytes, in processes, or for a CPU quota in CPUs. */
struct outer_limit {
    double limit;             /* INFINITY if no cgroup above has one */
    double room;              /* the limit, less what that cgroup holds apart from the container */
    char text[PATH_MAX + 64]; /* "the memory limit of 64.0 MiB on cgroup /ci"; "" if none */
};

/*
 * Of the ancestors of `cgroup`, finds the one that leaves it the least room. `cgroup` may be NULL,
 * or gone. Ancestors outside our cgroup namespace cannot be seen.
 */
struct outer_limit outer_limit_find(const struct cgroup_layout *layout, const char *cgroup,
                                    enum cgroup_limit kind);

/* The limit on `cgroup` itself, in the same units. INFINITY if it has none. */
double own_limit_read(const struct cgroup_layout *layout, const char *cgroup,
                      enum cgroup_limit kind);
