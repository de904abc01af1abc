/* The processes of a cgroup subtree. */
#pragma once

#include <sys/types.h>

#include "common/cgroup.h"

struct member {
    pid_t pid;
    int pidfd;
};

/* A new array. Each pidfd is of a process that was in the subtree after the pidfd was opened. */
size_t cgroup_members(const struct cgroup_layout *layout, const char *cgroup,
                      struct member **members);

/* Thaws and kills those that are there now, and reaps our children. One may fork first. */
void cgroup_kill_members(const struct cgroup_layout *layout, const char *cgroup);
