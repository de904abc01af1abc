/* Containers that start one workload together, and all work until the last has finished. */
#pragma once

#include "suite/worker.h"
#include "suite/workload/workload.h"

#define SCRATCH "/scratch"

/* What one arm runs. */
struct group_spec {
    struct job job, neighbour;
    size_t count, neighbour_count;
    enum placement placement;
    const char *scratch_dir; /* on the host, for bind mounts */
};

struct run {
    uint64_t begin_ns, end_ns;
    double *values;       /* one for each metric; NAN where there is none */
    double timed_ns;      /* the time that the workload says it took; NAN if it does not say */
    json_object *profile; /* NULL without a cgroup */
};

struct group_member {
    struct worker worker;
    const struct job *job;
    char *cpus; /* NULL for the plan's */
    char *dir;  /* on the host, if its files are there */
    struct run *runs;
    size_t run_count;
    struct error failure; /* `code` is 0 if the runs hold */
    bool oom_killed;
};

struct worker_group {
    const struct group_spec *spec;
    const struct metrics *metrics;
    struct group_member *members; /* the measured ones, and then the neighbours */
    size_t count;
    uint64_t barrier_ns;
    char **unresolved; /* for each metric: why the tool gave no figure, or NULL */
    struct error destroy_failure;
};

/* The CPUs of each container, neighbours last. */
int group_spec_place(const struct group_spec *spec, cpu_set_t *sets, struct error *err);

/*
 * From start to destruction. A container's failure stays in its member; this fails if nothing can
 * be trusted, and with -EOPNOTSUPP if the target cannot make such containers. Call group_clear()
 * either way.
 */
int group_run(struct worker_group *group, struct target *target, struct error *err);
void group_clear(struct worker_group *group);

/* Lets started containers work. Each step of each has `timeout_ns`. */
int group_work(struct worker_group *group, uint64_t timeout_ns, struct error *err);
