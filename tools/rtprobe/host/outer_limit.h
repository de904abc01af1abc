/*
 * Finds the limits on the cgroups above a container. They hold it back just as its own limits do,
 * so a figure or a verdict may be due to them and not to the runtime.
 */
#pragma once

#include <limits.h>

#include "common/cgroup.h"

#define OUTER_LIMIT_TEXT_SIZE (PATH_MAX + 64)

/* Amounts are in bytes, in processes, or for a CPU quota in CPUs. */
struct outer_limit {
    double limit; /* the smallest; INFINITY if no cgroup above has one */
    double room;  /* the least that a limit leaves, after what others in its cgroup hold */
    char text[OUTER_LIMIT_TEXT_SIZE];      /* "the memory limit of 64.0 MiB on cgroup /ci", or "" */
    char room_text[OUTER_LIMIT_TEXT_SIZE]; /* the same for the limit that leaves `room` */
};

/*
 * Of the ancestors of `cgroup`, finds the one with the smallest limit and the one that leaves the
 * least room. They may differ, since a large cgroup is often full of page cache. `cgroup` may be
 * NULL, or gone. Ancestors outside our cgroup namespace cannot be seen.
 */
struct outer_limit outer_limit_find(const struct cgroup_layout *layout, const char *cgroup,
                                    enum cgroup_limit kind);

/* The limit on `cgroup` itself, in the same units. INFINITY if it has none. */
double own_limit_read(const struct cgroup_layout *layout, const char *cgroup,
                      enum cgroup_limit kind);
