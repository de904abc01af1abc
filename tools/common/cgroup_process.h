/* The cgroups that a process is in: the one parser of /proc/PID/cgroup in the tools. */
#pragma once

#include <sys/types.h>

#include "common/cgroup.h"

/*
 * The paths are as the kernel reports them. Some containers mount only a subtree of a hierarchy.
 * There these paths start with the subtree's path, whereas the paths that cgroup.h takes do not.
 */
struct process_cgroups {
    char *text; /* owns the strings below */
    struct cgroup_line {
        char *controllers; /* "cpu,cpuacct", "name=systemd", or "" for v2 */
        const char *path;
    } * lines;
    size_t count;
};

void process_cgroups_clear(struct process_cgroups *cgroups);
#define AUTO_PROCESS_CGROUPS __attribute__((cleanup(process_cgroups_clear)))

/* Takes ownership of `text`, and skips malformed lines. */
struct process_cgroups process_cgroups_parse(char *text);

/* A `pid` of 0 means the caller. */
int process_cgroups_read(pid_t pid, struct process_cgroups *cgroups, struct error *err);

/*
 * Returns the path in the hierarchy of `controller`, or in the v2 hierarchy if `controller` is "".
 * NULL if there is none.
 */
const char *process_cgroups_path(const struct process_cgroups *cgroups, const char *controller);

/* Whether the process is in or below `cgroup` in each hierarchy that counts CPU time or memory. */
bool process_cgroups_counted_in(const struct process_cgroups *cgroups,
                                const struct cgroup_layout *layout, const char *cgroup);

/* Whether the process is in or below `cgroup` in any hierarchy. */
bool process_cgroups_any_in(const struct process_cgroups *cgroups, const char *cgroup);

/*
 * The cgroup that counts both the CPU time and the memory of the process, as cgroup.h names it.
 * Returns NULL unless its path contains `id`, a container's unique id, since any other cgroup may
 * be shared. The caller frees the result.
 */
char *process_cgroups_find_own(const struct process_cgroups *cgroups,
                               const struct cgroup_layout *layout, const char *id);

/* A path from /proc/PID/cgroup as cgroup.h names it, or NULL if not mounted. The caller frees it.
 */
char *process_cgroups_mounted_path(const struct cgroup_layout *layout, const char *controller,
                                   const char *kernel_path);

/* Whether a comma-separated list of controllers or mount options has `name`. */
bool cgroup_list_has(const char *list, const char *name);
