/*
 * What one process of a container got. The facts come from procfs on the host. Those that only the
 * process itself can read, and all those behind a guest kernel, come from the report of
 * workloads/witness.c.
 */
#pragma once

#include <nsinspect.h>
#include <sys/resource.h>

#include "util/json.h"

/* Everything here is borrowed. */
struct observed {
    const struct nsi_task *task;     /* with NSI_READ_STATUS; with a guest kernel, as it reports */
    const struct nsi_mounts *mounts; /* may be NULL */
    int task_fd, root_fd;            /* its directory in procfs, and its root; -1 if unseen */
    json_object *report;             /* NULL unless the process is the witness */
    /*
     * The process runs a user's program, which may have used its privileges since it started. So
     * only what it could not have given itself counts as weaker.
     */
    bool runs_own_program;

    const struct nsi_task *init;                       /* for an exec'd process; else NULL */
    const uint64_t (*host_namespaces)[NSI_KIND_SLOTS]; /* of PID 1 and one more host process */
    const struct nsi_task *in_cgroups; /* the process, with NSI_READ_CGROUPS; may be NULL */
    /* The container's directory for a controller, which the caller frees; NULL if it has none. */
    char *(*cgroup_dir)(const void *context, const char *controller);
    const void *context;
};

/* Reads a file of the process's directory in procfs. The caller frees the text. */
int observed_read(const struct observed *seen, const char *name, char **text);

struct observed_file {
    mode_t mode;
    uint32_t uid, gid; /* as the container numbers them */
    dev_t filesystem;
    uint64_t inode;                /* 0 with a guest kernel */
    dev_t device;                  /* of a device node */
    double changed_s;              /* its ctime; 0 with a guest kernel */
    const struct nsi_mount *mount; /* the one that holds it; may be NULL */
};

/* Examines a path in the container, following links. -ENOENT if there is no such file. */
int observed_file(const struct observed *seen, const char *path, struct observed_file *file);
/* The top mount whose mount point is exactly `path`, or NULL. This makes no system call. */
const struct nsi_mount *observed_mount_at(const struct observed *seen, const char *path);

/* Converts an id of `task` to the container's number for it. `map` is "uid_map" or "gid_map". */
uint32_t observed_id(const struct observed *seen, const char *map, uint32_t id);
/* Reads `map` as config.json gives mappings. The caller frees the array. */
int observed_mappings(const struct observed *seen, const char *map, json_object **mappings);

int observed_rlimits(const struct observed *seen, struct rlimit limits[RLIM_NLIMITS]);

/* The inode of one of the process's namespaces, or 0 if it cannot be read. */
uint64_t observed_namespace(const struct observed *seen, enum nsi_kind kind);
bool observed_shares_hosts(const struct observed *seen, enum nsi_kind kind);

/* Whether `inode` is the kernel's initial namespace of its kind, or one of `host_namespaces`. */
bool namespace_is_hosts(const uint64_t (*host_namespaces)[NSI_KIND_SLOTS], enum nsi_kind kind,
                        uint64_t inode);
/* Reads the namespaces of PID 1, and of the process that called the runtime. */
void namespaces_read_hosts(pid_t caller, uint64_t (*host_namespaces)[NSI_KIND_SLOTS]);

/* When a task started, in seconds by the wall clock. This may be up to a clock tick too early. */
double observed_start_s(const struct nsi_task *task);
