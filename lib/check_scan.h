/* The state of one scan of a check: each container's members, and the findings of the rules. */
#pragma once

#include "procfs.h"

#define NO_OWNER ((ssize_t)-1)
#define CONTAINERS_PER_THREAD 8

/* A container, as found by one scan. */
struct container_state {
    struct nsi_container record;
    size_t index;
    const struct nsi_task *init; /* a live thread of init; NULL if stopped or hidden */
    uint64_t pid_namespace;      /* 0 if it cannot be read */
    struct nsi_cgroup *cgroups;  /* the recorded cgroups, except root cgroups */
    size_t cgroup_count;
    uint64_t name_bits;   /* name_bit() of the last part of each path in `cgroups` */
    bool has_controllers; /* one of `cgroups` is in a v1 hierarchy with a controller */
    const struct nsi_task **members;
    size_t member_count;
    /* These are found on several threads, and spare the rules most of their work on one thread. */
    unsigned shared_kinds;
    bool roots_are_inside;
};

struct check_scan {
    struct nsi_check_options options;
    struct nsi_snapshot *snapshot;
    /* A second snapshot, of what keeps namespaces alive; taken only if needed. */
    struct nsi_snapshot *holders;
    struct container_state *containers;
    size_t container_count;
    ssize_t *owners;                 /* each task's container index, or NO_OWNER */
    const struct nsi_task *hosts[2]; /* PID 1 and the caller; either may be NULL */
    struct nsi_finding *findings;
    size_t finding_count;
    int failure; /* the first fatal error, or 0 */
};

/* Fills `hosts` and `owners`, and each container's init, cgroups and members. */
void nsip_find_members(struct check_scan *scan);

/* These two change nothing in the scan, so they may run for several containers at once. */

/* The kinds of namespace that init shares with a process that is no member of the container. */
unsigned nsip_find_shared_kinds(const struct check_scan *scan,
                                const struct container_state *container);
/* True if nsip_check_roots() would find nothing. False if it might, or would need to search. */
bool nsip_roots_are_plainly_inside(struct check_scan *scan,
                                   const struct container_state *container);

void nsip_check_pids(struct check_scan *scan, const struct container_state *container);
void nsip_check_namespaces(struct check_scan *scan, const struct container_state *container);
void nsip_check_roots(struct check_scan *scan, const struct container_state *container);

/*
 * Adds a finding, unless the task's process already has a finding with that rule and namespace
 * `kind`. `task` may be NULL, and `kind` may be -1.
 */
__attribute__((format(printf, 6, 7))) void
nsip_report(struct check_scan *scan, const struct container_state *container, enum nsi_rule rule,
            const struct nsi_task *task, int kind, const char *format, ...);

/* Returns `r >= 0`. If `r` is a fatal error, also records it in `scan->failure`. */
bool nsip_succeeded(struct check_scan *scan, int r);

/* Whether the task is a user thread that is not exiting. Loads its NSI_READ_STAT fields. */
bool nsip_is_live(struct check_scan *scan, const struct nsi_task *task);

bool nsip_is_host_namespace(const struct check_scan *scan, enum nsi_kind kind, uint64_t inode);

/* How many levels PID namespace `inner` is below `outer`: 0 if the same, -1 if not within it. */
int nsip_levels_below(const struct check_scan *scan, uint64_t inner, uint64_t outer);

const struct nsi_cgroup *nsip_cgroup_of(const struct nsi_task *task, const char *controllers);
/*
 * Returns the task's cgroup in the first hierarchy where that cgroup is not within the container's
 * cgroup. Returns NULL if there is no such hierarchy.
 */
const struct nsi_cgroup *nsip_outside_cgroup(const struct container_state *container,
                                             const struct nsi_task *task);

/* Whether the task is a member of the container, or of a container nested in it. */
bool nsip_is_inside(struct check_scan *scan, const struct container_state *container,
                    const struct nsi_task *task);

/* Runs one scan. The caller clears `scan` whether or not this succeeds. */
int nsip_check_scan_take(struct check_scan *scan, const struct nsi_container *const *containers,
                         size_t count, const struct nsi_check_options *options);
void nsip_check_scan_clear(struct check_scan *scan);
