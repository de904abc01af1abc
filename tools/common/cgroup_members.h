/* Lists, freezes and kills the processes of a cgroup subtree. */
#pragma once

#include "common/cgroup.h"
#include "common/process.h"

/*
 * Adds the PIDs in the hierarchy of `controller`. A process outside our PID namespace is listed as
 * 0.
 */
void cgroup_list_pids(const struct cgroup_layout *layout, const char *controller,
                      const char *cgroup, struct pids *pids);

struct member {
    pid_t pid;
    int pidfd;
};

/*
 * Opens a pidfd for each member, and returns their number. Each process was still a member after
 * its pidfd was opened. The caller closes the pidfds and frees the array.
 */
size_t cgroup_members(const struct cgroup_layout *layout, const char *cgroup,
                      struct member **members);

/*
 * Thaws, kills and reaps the present members. A member may fork before it is killed, so call this
 * in a loop.
 */
void cgroup_kill_members(const struct cgroup_layout *layout, const char *cgroup);

/* Asks the kernel to freeze or thaw the cgroup, and does not wait. */
int cgroup_request_freeze(const struct cgroup_layout *layout, const char *cgroup, bool frozen,
                          struct error *err);
bool cgroup_freeze_requested(const struct cgroup_layout *layout, const char *cgroup);
/* Whether every member has stopped. */
bool cgroup_is_frozen(const struct cgroup_layout *layout, const char *cgroup);
