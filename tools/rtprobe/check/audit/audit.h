/*
 * `rtprobe audit`: finds what a running container could do to the host, from what the kernel has
 * granted to its threads.
 */
#pragma once

#include <sys/stat.h>

#include "check/audit/lsm.h"
#include "check/audit/sensitive_paths.h"
#include "check/policy.h"

#define MAX_VIEWS 256 /* per container; each struct view holds a descriptor */

/* The limits that have been read so far from cgroups above the containers' own. */
struct ancestor_limits {
    pthread_mutex_t lock;
    struct limit_reading *items;
    size_t count;
};

void ancestor_limits_clear(struct ancestor_limits *known);

/* Facts about the host, read once for all containers. */
struct audit_host {
    uint64_t namespaces[2][NSI_KIND_SLOTS]; /* of PID 1 and of rtprobe */
    uint64_t capabilities;                  /* PID 1's bounding set */
    struct lsm_host lsm;
    struct sensitive_paths sensitive;
    struct ancestor_limits *ancestor_limits;
    struct strings tools; /* the programs of rule process.breakout that are on the PATH */
};

/* A root directory and the mounts below it, as one or more threads see them. */
struct view {
    const struct nsi_task *task;
    int root_fd;
    struct statx root;
    struct nsi_mounts *mounts;
};

/* The state for auditing one container. */
struct container_audit {
    const struct audit_host *host;
    const struct policy *policy;
    const struct inspection *inspection;
    struct inspected *inspected;
    struct nsi_snapshot *snapshot;
    const struct nsi_task **threads; /* live threads, by PID, with status and namespaces */
    size_t thread_count;
    struct view *views; /* views[0] is the root of the container's init */
    size_t view_count;
    const struct nsi_task *opened; /* the first thread that audit_open_task() opened, or NULL */
    int opened_fd;
};

/* Applies all audit rules, except image.*, to each container of the inspection. */
void audit_run(struct inspection *inspection, const struct policy *policy);

/* Each of these applies one group of rules. audit.c lists them in the order of the output. */
void audit_capabilities(struct container_audit *audit);
void audit_users(struct container_audit *audit);
void audit_lsm(struct container_audit *audit);
void audit_seccomp(struct container_audit *audit);
void audit_sensitive_mounts(struct container_audit *audit);
void audit_kernel_mounts(struct container_audit *audit);
void audit_writable_mounts(struct container_audit *audit);
void audit_ports(struct container_audit *audit);
void audit_devices(struct container_audit *audit);
void audit_descriptors(struct container_audit *audit);
void audit_namespaces(struct container_audit *audit);
void audit_limits(struct container_audit *audit);
void audit_granted(struct container_audit *audit);
void audit_processes(struct container_audit *audit);
void audit_installed(struct container_audit *audit);

/*
 * Fills `snapshot`, `threads` and `views`. Returns false if there are no threads to audit. Call
 * audit_clear() in either case.
 */
bool audit_load(struct container_audit *audit);
void audit_clear(struct container_audit *audit);
/* Like nsi_task_open() for one of `threads`, but quicker for init, which many rules open. */
int audit_open_task(struct container_audit *audit, const struct nsi_task *task);
/*
 * Adds a view of the thread's root directory. If the thread is in a chroot, first adds a view of
 * the real root of its mount namespace.
 */
void audit_add_views(struct container_audit *audit, const struct nsi_task *task);

bool host_has_namespace(const struct audit_host *host, const struct nsi_task *task,
                        enum nsi_kind kind);
/* Whether any of the task's four user ids is 0 on the host. */
bool task_is_hosts_root(const struct nsi_task *task);
/* The union of the task's five capability sets. */
uint64_t task_capabilities(const struct nsi_task *task);

/*
 * Reports that a thread's process breaks a rule. `predicate` is the part of the message that
 * follows the process's name. If a finding with the same rule and predicate exists, the process is
 * added to that finding instead. `subject` is as in finding_add().
 */
struct finding *audit_report_task(struct container_audit *audit, enum rule_id rule,
                                  const char *subject, const struct nsi_task *task,
                                  const char *predicate);
/*
 * If `code` is a negative errno, reports unknown.audit to say that `what` could not be read. Errors
 * that mean the file or process is gone are ignored. Users' policies match on `what`, as the
 * finding's `subject`, so never reword it.
 */
void audit_note_error(struct container_audit *audit, int code, const char *what);
/* Like audit_note_error(), for a result of root_open(). Also ignores ENOTDIR and ELOOP. */
void audit_note_path_error(struct container_audit *audit, int fd, const char *what);
/* Like audit_note_error(), for reading a thread. Also ignores EACCES if the thread has exited. */
void audit_note_task_error(struct container_audit *audit, const struct nsi_task *task, int code,
                           const char *what);
/* The PID of the thread's process inside the container, or 0. */
pid_t audit_container_pid(const struct container_audit *audit, const struct nsi_task *task);
/* The `linux` object of the container's config.json, or NULL. */
json_object *audit_linux_config(struct container_audit *audit);

/*
 * Opens `path` with O_PATH. Symbolic links and ".." cannot lead out of `root_fd`. `resolve` holds
 * further RESOLVE_* flags for openat2().
 */
int root_open(int root_fd, const char *path, uint64_t resolve);
/* statx() that does not wait for a network or FUSE server. The name "" means `dir_fd` itself. */
int file_identify(int dir_fd, const char *name, int flags, struct statx *file);
bool file_is_same(const struct statx *a, const struct statx *b);
/* Lists a directory. After `limit` names it returns -E2BIG, and keeps the names read so far. */
int dir_list(int dir_fd, const char *name, size_t limit, struct strings *names);
/*
 * Reads up to `size` - 1 bytes of a procfs, sysfs or cgroup file, and adds a NUL. Returns the
 * length or a negative errno.
 */
ssize_t kernel_file_read(int dir_fd, const char *name, char *text, size_t size);

/* Whether OCI device rules leave some block device readable or writable. */
bool device_rules_allow_disks(json_object *list);
