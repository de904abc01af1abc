/*
 * Shared by the files of the kernel suite. A step times one kernel operation, and each file adds
 * one family of steps.
 */
#pragma once

#include "suite/session.h"

/* The metrics of one step must be consecutive. */
enum kernel_metric {
    KERNEL_CLOCK_RESOLUTION,
    KERNEL_CLOCK_COST,
    KERNEL_EXEC,
    KERNEL_FORK,
    KERNEL_VFORK,
    KERNEL_CLONE3,
    KERNEL_CLONE,
    KERNEL_CLONE_RUNNING,
    KERNEL_CLONE_EXEC,
    KERNEL_CLONE_FIRST_INSTRUCTION,
    KERNEL_TEARDOWN,
    KERNEL_TEARDOWN_DEFERRED,
    KERNEL_UNSHARE,
    KERNEL_SETNS,
    KERNEL_MOUNT,
    KERNEL_PIVOT_ROOT,
    KERNEL_SECCOMP_COMPILE,
    KERNEL_SECCOMP_LOAD,
    KERNEL_CAPABILITIES,
    KERNEL_CGROUP_MAKE,
    KERNEL_CGROUP_JOIN,
    KERNEL_CGROUP_REMOVE,
    KERNEL_METRIC_COUNT,
};

#define STEP_MAX_METRICS 5
#define UNUSED __attribute__((unused))

struct kernel {
    struct session *session;
    const char *noop;
    uint64_t gap_ns;
    struct rounds rounds;
};

/* One kernel operation with one set of params. */
struct step {
    /* Runs the operation, and stores one value for each of the step's metrics. */
    int (*time)(const struct kernel *kernel, const struct step *step, uint64_t *values_ns,
                struct error *err);
    enum kernel_metric metric; /* the first of the step's metrics */
    size_t further_metrics;
    unsigned variant; /* an argument for `time`, such as CLONE_NEW* flags */
    bool by_pidfd;
    uint64_t idle_ns;   /* `time` sleeps this long just before it starts the clock */
    uint64_t settle_ns; /* the pause afterwards, while the kernel cleans up */
};

/* Skips the step if --filter excludes all its metrics. Takes ownership of `params` (or NULL). */
void kernel_add_step(struct kernel *kernel, struct step step, json_object *params);
json_object *kernel_param(const char *key, const char *value);

/* Turns a negative errno into the error "cannot WHAT: REASON". Returns 0 for any other result. */
int kernel_check(int result, const char *what, struct error *err);

/* An idle process in new namespaces. It exits when `socket_fd` closes, so it dies with rtprobe. */
struct holder {
    pid_t pid;
    int pidfd;
    int socket_fd;
};

int holder_fork(unsigned namespaces, struct holder *holder);
void holder_reap(struct holder *holder);

/*
 * After `allowed_ns`, kills every child created since this call. watchdog_stop() returns true if
 * that happened.
 */
void watchdog_start(uint64_t allowed_ns);
bool watchdog_stop(void);

void kernel_add_processes(struct kernel *kernel);
void kernel_add_namespaces(struct kernel *kernel);
void kernel_add_confinement(struct kernel *kernel);
void kernel_add_cgroups(struct kernel *kernel);
