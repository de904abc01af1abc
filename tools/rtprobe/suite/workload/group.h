/*
 * A group is the containers that run a workload at the same time. They start together, and all
 * keep working until the last has finished, so that the load stays constant.
 */
#pragma once

#include "driver/usage.h"
#include "suite/worker.h"
#include "suite/workload/workload.h"

#define SCRATCH "/scratch"

/*
 * One combination of settings to measure. Neighbours are extra containers that only add load, and
 * give no samples.
 */
struct group_spec {
    struct job job, neighbour;
    size_t count, neighbour_count;
    enum placement placement;
    const char *scratch_dir; /* on the host, for bind mounts */
};

struct group_specs {
    struct group_spec *items;
    size_t count;
};

struct run {
    uint64_t begin_ns, end_ns;
    double *values;       /* one for each metric; NAN where there is none */
    double timed_ns;      /* how long the workload says it ran; NAN if it does not say */
    json_object *profile; /* what its cgroup counted; NULL without a cgroup */
};

struct group_member {
    struct worker worker;
    const struct job *job;
    char *cpus; /* NULL for all the CPUs of --cpus */
    char *dir;  /* the host directory that holds its files, or NULL */
    struct run *runs;
    size_t run_count;
    struct error failure; /* `code` is 0 if the runs are valid */
    bool oom_killed;

    bool measuring;       /* a measured run is under way */
    struct usage before;  /* the counters when that run began */
    uint64_t deadline_ns; /* when the reply that we are waiting for is due */
};

struct worker_group {
    const struct group_spec *spec;
    const struct metrics *metrics;
    struct group_member *members; /* the measured containers, and then the neighbours */
    size_t count;
    uint64_t barrier_ns; /* when the containers were told to begin the measured runs */
    uint64_t timeout_ns; /* the time limit of each set-up and each run */
    char **unresolved;   /* for each metric: why the tool gave no figure, or NULL */
    struct error destroy_failure;
};

static inline void group_specs_clear(struct group_specs *specs)
{
    free(specs->items);
}
#define AUTO_GROUP_SPECS __attribute__((cleanup(group_specs_clear)))

/* Appends a spec for each combination of mode, storage, placement, count and neighbour. */
int group_specs_for(const struct run_settings *run, const struct workload_options *options,
                    const char *name, struct group_specs *specs, struct error *err);

/* Fails unless this machine has the CPUs, memory, disk and descriptors for the group. */
int group_spec_check(const struct group_spec *spec, struct error *err);

/* The params of its series. The caller frees them. */
json_object *group_spec_params(const struct group_spec *spec);

/* Fills `sets` with the CPUs of each container, neighbours last. */
int group_spec_place(const struct group_spec *spec, cpu_set_t *sets, struct error *err);

/*
 * Starts the containers, runs the work and destroys them. If a single container fails, its error is
 * stored in its `group_member` and the call still succeeds. The call fails only if the whole group
 * is affected; -EOPNOTSUPP means that the target cannot make such containers. Call group_clear()
 * either way.
 */
int group_run(struct worker_group *group, struct target *target, struct error *err);
void group_clear(struct worker_group *group);

/* The part of group_run() between starting and destroying the containers. */
int group_work(struct worker_group *group, struct error *err);

/*
 * Records the samples and the entries of "workload_runs". `sequence` is the 0-based index of this
 * container among those that each worker runs in turn. Fails if no container gave a sample.
 */
int group_record(const struct worker_group *group, struct trial *trial, uint64_t sequence,
                 struct error *err);

/* Jain's fairness index: 1 if all shares are equal, and 1 / count if only one share is above 0. */
double jain_index(const double *shares, size_t count);
