/*
 * Making, limiting and removing cgroups, on v1 and v2 alike. A cgroup is named by its path from
 * the root of the hierarchy ("/a/b"); on v1 it is the directory of that path in every hierarchy.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_MAX_HIERARCHIES 24

enum cgroup_mode {
    CGROUP_V2,
    CGROUP_V1,
    CGROUP_HYBRID, /* v1, with an unused v2 hierarchy at CGROUP_ROOT/unified */
};

struct cgroup_layout {
    enum cgroup_mode mode;
    const char *root; /* CGROUP_ROOT, or a fixture tree in a test */
    size_t count;
    /* Directories under CGROUP_ROOT: "cpu,cpuacct", "memory", ...; on v2, one empty name. */
    char hierarchies[CGROUP_MAX_HIERARCHIES][48];
};

int cgroup_layout_detect(struct cgroup_layout *layout, struct error *err);
const char *cgroup_mode_name(enum cgroup_mode mode);

/*
 * Returns the path of `file` in the cgroup, or of the cgroup's directory if `file` is "". v2
 * ignores `controller`. The caller frees it.
 */
char *cgroup_file_path(const struct cgroup_layout *layout, const char *controller,
                       const char *cgroup, const char *file);

/* Adds the directories of the child cgroups of `dir`. Adds nothing if `dir` is gone. */
void cgroup_list_children(const char *dir, struct strings *children);

/* Makes the cgroup and its missing parents, ready to hold processes. */
int cgroup_make(const struct cgroup_layout *layout, const char *cgroup, struct error *err);

/* On v2, lets the children of `cgroup` use each controller that it has and the kernel allows. */
void cgroup_delegate(const struct cgroup_layout *layout, const char *cgroup);

/* Removes the cgroup and its descendants, if it exists. -EBUSY while they have members. */
int cgroup_remove(const struct cgroup_layout *layout, const char *cgroup, struct error *err);

int cgroup_write(const struct cgroup_layout *layout, const char *controller, const char *cgroup,
                 const char *file, const char *text, struct error *err);

/* A field that is 0 or NULL leaves that limit unchanged, and -1 removes the limit. */
struct limits {
    int64_t cpu_quota_us;
    int64_t cpu_period_us;
    int64_t memory_bytes;
    int64_t memory_and_swap_bytes;
    int64_t pids;
    const char *cpus; /* a cpuset list: "0,2-3" */
};

int cgroup_set_limits(const struct cgroup_layout *layout, const char *cgroup,
                      const struct limits *limits, struct error *err);

enum cgroup_limit {
    CGROUP_LIMIT_MEMORY, /* in bytes */
    CGROUP_LIMIT_CPU,    /* the quota, in microseconds for each period */
    CGROUP_LIMIT_PIDS,
};

#define CGROUP_UNLIMITED UINT64_MAX

const char *cgroup_limit_controller(enum cgroup_limit limit);

/* Reads a limit from a v1 or v2 directory. Returns -ENOENT if the controller is not enabled. */
int cgroup_read_limit(const char *dir, enum cgroup_limit limit, uint64_t *value, struct error *err);

/* The period of the CPU quota in a v1 or v2 directory, in microseconds; 0 if it is unreadable. */
uint64_t cgroup_read_cpu_period(const char *dir);

/* Whether exactly this limit is set on the cgroup itself. `cgroup` may be NULL. */
bool cgroup_has_limit(const struct cgroup_layout *layout, const char *cgroup,
                      enum cgroup_limit limit, int64_t value);
