/*
 * Checks from the host that a container's processes are in its namespaces, cgroups and root
 * filesystem, and that no other process has entered it.
 */
#ifndef NSINSPECT_CHECK_H
#define NSINSPECT_CHECK_H

#include <nsinspect/snapshot.h>

/* Describes a container, from its runtime's records. Initialise it with NSI_CONTAINER_INIT. */
struct nsi_container {
    size_t size;
    int init_pidfd;            /* a pidfd of init, or -1 to use the next two fields */
    pid_t init_pid;            /* 0 if the container is sandboxed and has no known process */
    uint64_t init_start_ticks; /* guards against PID reuse; 0 accepts any start time */

    /*
     * The container's cgroup in each hierarchy, as the caller sees it in /proc/PID/cgroup. An entry
     * with NULL `controllers` applies to every hierarchy where init is at or below its path.
     */
    const struct nsi_cgroup *cgroups;
    size_t cgroup_count;

    unsigned created_kinds;          /* NSI_KIND_BIT()s of namespaces configured as new */
    uint64_t joined[NSI_KIND_SLOTS]; /* inode of each namespace configured as joined, or 0 */
    const char *rootfs;              /* the root filesystem's path on the host, or NULL */

    bool sandboxed; /* its processes run on another kernel, as in gVisor or Kata */
    /*
     * Set if this description may be forged. Such a container is then not accepted as the
     * explanation for a finding in a trusted container.
     */
    bool untrusted;
    bool context_only; /* not checked; listed because it may share namespaces with others */
    /*
     * The padding here is counted in `size`, and programs may leave anything in it. So the next
     * field to be added must be aligned as a pointer is.
     */
};

#define NSI_CONTAINER_INIT                                                                         \
    {                                                                                              \
        sizeof(struct nsi_container), -1, 0, 0, NULL, 0, 0, {0}, NULL, false, false, false         \
    }

/* Initialise it with NSI_CHECK_OPTIONS_INIT. */
struct nsi_check_options {
    size_t size;
    const char *proc_root; /* NULL for /proc */
    size_t max_threads;    /* as in struct nsi_query */

    /*
     * A runtime's `exec` briefly breaks the rules, so a finding is reported only if it persists. If
     * the process is under one second old, the finding must persist for `settle_ns`. If the process
     * is younger than `patience_ns`, the check also waits while a runtime seems to be setting it
     * up. If both are 0, the check scans once and does not wait.
     */
    uint64_t settle_ns;
    uint64_t patience_ns;

    struct nsi_failure *failure; /* as in struct nsi_query */
    /*
     * If not NULL, is called from the checking thread before each scan, and so at most 24 ms and
     * one scan apart. If it returns true, the check fails with -ECANCELED.
     */
    bool (*is_cancelled)(void *context);
    void *context;
};

#define NSI_CHECK_OPTIONS_INIT                                                                     \
    {                                                                                              \
        sizeof(struct nsi_check_options), NULL, 1, 50000000, 10000000000, NULL, NULL, NULL         \
    }

/* docs/pidcheck.md defines each rule. */
enum nsi_rule {
    NSI_RULE_PID_HOST_NAMESPACE,
    NSI_RULE_PID_OUTSIDE,
    NSI_RULE_PID_INTRUDER,
    NSI_RULE_PID_NESTED,
    NSI_RULE_NS_MISMATCH,
    NSI_RULE_ROOT_OUTSIDE,
    NSI_RULE_UNKNOWN_PERMISSION,
    NSI_RULE_UNKNOWN_HIDEPID,
    NSI_RULE_UNKNOWN_CGROUP,
    NSI_RULE_UNKNOWN_SANDBOX,
    NSI_RULE_UNKNOWN_STOPPED,
};

/* Returns the rule's id as a static string, such as "pid.outside"; NULL for an invalid rule. */
NSI_API const char *nsi_rule_name(enum nsi_rule rule);

/* From best to worst. NSI_UNKNOWN means that something could not be checked. */
enum nsi_verdict {
    NSI_CLEAN,
    NSI_WARNING,
    NSI_UNKNOWN,
    NSI_VIOLATION,
};

/* One broken rule. The check owns its findings. Later releases may add fields at the end. */
struct nsi_finding {
    size_t container; /* an index into the array given to nsi_check_run() */
    enum nsi_rule rule;
    enum nsi_verdict verdict;
    /*
     * The thread concerned, or NULL. Its NSI_READ_STAT fields are filled, and so are its
     * NSI_READ_STATUS fields unless it has exited.
     */
    const struct nsi_task *task;
    pid_t container_pid; /* its process's PID in the container; 0 if not visible there */
    int kind;            /* the enum nsi_kind that NSI_RULE_NS_MISMATCH is about, or -1 */
    /* A phrase to print after the task's name. It may quote paths, so escape it. */
    const char *evidence;
};

struct nsi_check;

/*
 * Checks each of the `count` containers that is not `context_only`. `options` may be NULL. The
 * host's namespaces are those of PID 1, and the caller's unless the caller is in a container.
 *
 * Returns after one scan of procfs if there are no findings. Otherwise it sleeps and scans again,
 * for up to about `patience_ns`. The caller frees `*check` with nsi_check_free(), and may free the
 * arguments as soon as the call returns.
 *
 * Fails as nsi_snapshot_take() does, with -EBADF if an `init_pidfd` is not a pidfd, or with
 * -ECANCELED. A stopped or unreadable container is not an error: its verdict is NSI_UNKNOWN.
 */
NSI_API int nsi_check_run(const struct nsi_container *const *containers, size_t count,
                          const struct nsi_check_options *options, struct nsi_check **check);
/* Frees the check with its findings and its snapshot. Accepts NULL. */
NSI_API void nsi_check_free(struct nsi_check *check);

/* Returns a finding, or NULL if `index` is past the last. Findings are sorted by container. */
NSI_API const struct nsi_finding *nsi_check_finding(const struct nsi_check *check, size_t index);
/*
 * Returns the worst verdict among the findings of the container at that index, or NSI_CLEAN if it
 * has none. Returns NSI_UNKNOWN if the container is `context_only` or the index is out of range.
 */
NSI_API enum nsi_verdict nsi_check_verdict(const struct nsi_check *check, size_t container);

/*
 * Returns true if the last scan saw a finding that was too new to confirm. Such a finding is not
 * reported; run another check to decide it.
 */
NSI_API bool nsi_check_is_unsettled(const struct nsi_check *check);

/*
 * Returns the snapshot of the last scan, which lists every thread. The check owns it. Tasks that
 * belong to a checked container have NSI_READ_STAT, NSI_READ_CGROUPS and all of their namespaces
 * filled.
 */
NSI_API struct nsi_snapshot *nsi_check_snapshot(const struct nsi_check *check);
/*
 * Returns the index of the container that `task` is a member of. Returns -1 if it is in none, or if
 * it does not come from nsi_check_snapshot(check).
 */
NSI_API ssize_t nsi_check_owner(const struct nsi_check *check, const struct nsi_task *task);

#endif
