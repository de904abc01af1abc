/* One look at the host: who belongs to which container, and what the rules make of it. */
#pragma once

#include "procfs.h"

#define NO_OWNER ((ssize_t)-1)

/* A container as this look finds it. */
struct container_state {
    struct nsi_container record;
    size_t index;
    const struct nsi_task *init; /* a live thread of it; NULL if stopped or out of sight */
    uint64_t pid_namespace;      /* 0 if it cannot be read */
    struct nsi_cgroup *cgroups;  /* those of the record that are its own */
    size_t cgroup_count;
    bool has_controllers; /* one of them is in a v1 hierarchy that limits something */
    const struct nsi_task **members;
    size_t member_count;
};

struct check_scan {
    struct nsi_check_options options;
    struct nsi_snapshot *snapshot;
    struct nsi_snapshot *holders; /* all that holds a namespace; taken only if needed */
    struct container_state *containers;
    size_t container_count;
    ssize_t *owners;                 /* by task index */
    const struct nsi_task *hosts[2]; /* PID 1 and the caller; either may be NULL */
    struct nsi_finding *findings;
    size_t finding_count;
    int failure; /* the first error that spoils the look */
};

/* Fills `hosts`, `owners` and the subjects. */
void nsip_find_members(struct check_scan *scan);

void nsip_check_pids(struct check_scan *scan, const struct container_state *container);
void nsip_check_namespaces(struct check_scan *scan, const struct container_state *container);
void nsip_check_roots(struct check_scan *scan, const struct container_state *container);

/* Adds a finding, unless that process has one of that rule and kind. `task` may be NULL. */
__attribute__((format(printf, 6, 7))) void
nsip_report(struct check_scan *scan, const struct container_state *container, enum nsi_rule rule,
            const struct nsi_task *task, int kind, const char *format, ...);

/* Keeps a fatal `r` as the look's failure. Returns whether `r` is a success. */
bool nsip_succeeded(struct check_scan *scan, int r);

/* Whether the thread still runs; loads its NSI_READ_STAT. */
bool nsip_is_live(struct check_scan *scan, const struct nsi_task *task);

bool nsip_is_host_namespace(const struct check_scan *scan, enum nsi_kind kind, uint64_t inode);

/* How many levels PID namespace `inner` is below `outer`: 0 if the same, -1 if not within it. */
int nsip_levels_below(const struct check_scan *scan, uint64_t inner, uint64_t outer);

/* The first of the subject's cgroups that the task has left, as the task's line; else NULL. */
const struct nsi_cgroup *nsip_outside_cgroup(const struct container_state *container,
                                             const struct nsi_task *task);

/* Whether the task is a member of the subject, or of a container nested in it. */
bool nsip_is_inside(struct check_scan *scan, const struct container_state *container,
                    const struct nsi_task *task);

const struct nsi_task *nsip_parent_of(struct check_scan *scan, const struct nsi_task *task);

/* Either way, the look must be cleared. */
int nsip_check_scan_take(struct check_scan *scan, const struct nsi_container *const *containers,
                         size_t count, const struct nsi_check_options *options);
void nsip_check_scan_clear(struct check_scan *scan);
