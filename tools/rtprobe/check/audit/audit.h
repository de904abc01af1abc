/* What a running container could do to the host, from what the kernel has granted it. */
#pragma once

#include <sys/stat.h>

#include "check/audit/lsm.h"
#include "check/audit/sensitive_paths.h"
#include "check/policy.h"

#define MAX_VIEWS 256 /* of one container; each holds a descriptor */

/* PID 1 of /proc and the caller, as for pidcheck. */
struct audit_host {
    uint64_t namespaces[2][NSI_KIND_SLOTS];
    uint64_t capabilities; /* those that it can hand out */
    struct lsm_host lsm;
    struct sensitive_paths sensitive;
    struct strings tools; /* the breakout tools on its PATH */
};

/* A root and the mounts below it, as one or more threads see them. */
struct view {
    const struct nsi_task *task;
    int root_fd;
    struct statx root;
    struct nsi_mounts *mounts;
};

struct container_audit {
    const struct audit_host *host;
    const struct policy *policy;
    const struct inspection *inspection;
    struct inspected *inspected;
    struct nsi_snapshot *snapshot;
    const struct nsi_task **threads; /* live ones, by PID, with status and namespaces */
    size_t thread_count;
    struct view *views; /* init's comes first */
    size_t view_count;
};

/* Adds the findings of every family of rules to each container. */
void audit_run(struct inspection *inspection, const struct policy *policy);

/* The families; audit.c has their table. */
void audit_capabilities(struct container_audit *audit);
void audit_users(struct container_audit *audit);
void audit_lsm(struct container_audit *audit);
void audit_seccomp(struct container_audit *audit);
void audit_sensitive_mounts(struct container_audit *audit);
void audit_kernel_mounts(struct container_audit *audit);
void audit_devices(struct container_audit *audit);
void audit_descriptors(struct container_audit *audit);
void audit_namespaces(struct container_audit *audit);
void audit_limits(struct container_audit *audit);
void audit_processes(struct container_audit *audit);
void audit_installed(struct container_audit *audit);

/* Fills all from `snapshot` on. Clear it either way; false if there is nothing to judge. */
bool audit_load(struct container_audit *audit);
void audit_clear(struct container_audit *audit);
/* Adds a thread's root and, if that is a chroot, first the root of its mount namespace. */
void audit_add_views(struct container_audit *audit, const struct nsi_task *task);

bool host_has_namespace(const struct audit_host *host, const struct nsi_task *task,
                        enum nsi_kind kind);
/* The union of its five sets. */
uint64_t task_capabilities(const struct nsi_task *task);

/*
 * A finding about a thread's process. The same rule and `predicate` again add the process to the
 * first finding. `about` is as the subject of rule_report().
 */
struct finding *audit_report_task(struct container_audit *audit, enum rule_id rule,
                                  const char *subject, const struct nsi_task *task,
                                  const char *predicate);
/* Reports that `what` could not be seen for the errno `code`, unless it is simply gone. */
void audit_note_error(struct container_audit *audit, int code, const char *what);
/* The same for the result of root_open(), where a file or link in the way also means "not there".
 */
void audit_note_path_error(struct container_audit *audit, int fd, const char *what);
void audit_note_task_error(struct container_audit *audit, const struct nsi_task *task, int code,
                           const char *what);
/* A thread's process as the container numbers it, or 0. */
pid_t audit_container_pid(const struct container_audit *audit, const struct nsi_task *task);
/* The `linux` object of its stored configuration, or NULL. */
json_object *audit_linux_config(struct container_audit *audit);

/* Opens with O_PATH; links and ".." stay inside the root. `resolve` is more RESOLVE_ flags. */
int root_open(int root_fd, const char *path, uint64_t resolve);
/* Type, mode, inode and mount, without asking a network or FUSE server. "" is `dir_fd` itself. */
int file_identify(int dir_fd, const char *name, int flags, struct statx *file);
bool file_is_same(const struct statx *a, const struct statx *b);
/* The names in a directory. -E2BIG past `limit`; what was read until then is kept. */
int dir_list(int dir_fd, const char *name, size_t limit, struct strings *names);
/* Up to `size` - 1 bytes of a kernel's file, NUL-terminated. The length, or a negative errno. */
ssize_t kernel_file_read(int dir_fd, const char *name, char *text, size_t size);

/* Whether OCI device rules leave some block device readable or writable. */
bool device_rules_allow_disks(json_object *list);
