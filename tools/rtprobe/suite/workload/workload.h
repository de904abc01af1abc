/* The workloads, and the settings of the suite that runs them. */
#pragma once

#include "host/machine.h"
#include "suite/session.h"

struct workload_options {
    struct strings names;
    struct counts containers;
    uint64_t containers_per_worker, runs_per_container, threads;
    double cpu_limit;
    uint64_t memory_limit;
    struct strings placements;
    bool no_control;
    char *neighbour;
    uint64_t neighbours;
    struct strings storages;
    char *scratch_dir;

    uint64_t nops;
    uint64_t stream_size, stream_passes;
    char *stream_stores;
    uint64_t linpack_size, linpack_solves;
    uint64_t pi_digits;
    uint64_t syscall_time_ns;
    uint64_t sysbench_time_ns, sysbench_primes, sysbench_events;
    uint64_t sysbench_memory_total, sysbench_memory_block;
    char *sysbench_memory_operation;
    struct strings fileio_modes;
    uint64_t fileio_size, fileio_files, fileio_requests;
    uint64_t bonnie_size, bonnie_files;

    char *command, *prepare;
    struct strings metrics, copies, programs;
};

extern const struct option_def workload_options[];

/* A workload with the settings under which one container runs it. */
struct job {
    const struct workload *workload;
    const char *name;
    const struct workload_options *options;
    const struct run_settings *run;
    cpu_set_t cpus;
    const char *mode;       /* NULL for a workload that has no modes */
    const char *storage;    /* NULL for a workload that uses no files */
    double threads_per_cpu; /* the group's thread count divided by its CPU count; at least 1 */
};

/* Estimates of what one container needs, and of how long one run lasts with no other load. */
struct demand {
    double memory_bytes, disk_bytes, run_ns;
    double sandbox_ns; /* extra time to allow for a sandbox with very slow system calls */
};

struct metrics {
    struct metric *items; /* this struct owns their name and unit strings */
    size_t count;
};

/* Passed to `read` in place of a metric, to get the duration that the workload measured, in ns. */
#define READING_TIMED "timed"

struct workload {
    const char *name;
    const char *program;        /* built from workloads/ */
    const char *tool, *package; /* a host program that `program` runs, or NULL */
    bool uses_files;
    bool threaded;

    struct demand (*demand)(const struct job *job);
    void (*arguments)(const struct job *job, struct strings *arguments);
    /*
     * Finds a metric, by the last part of its name, in what a run printed. -ERANGE means that the
     * tool was too coarse to measure it; any other error fails the run.
     */
    int (*read)(const struct job *job, const char *name, const struct strings *output,
                double *value, struct error *err);

    /* These may be NULL. */
    const struct strings *(*modes)(const struct workload_options *options);
    int (*check)(const struct job *job, struct error *err);
    int (*prepare)(const struct job *job, const char *rootfs, struct error *err);
    /* Adds metrics that are not rows of `workload_metrics`. */
    void (*metrics)(const struct job *job, struct metrics *metrics);
    /*
     * Whether this job reports `name`, one of the workload's rows in `workload_metrics`. If this is
     * NULL, it reports all of them.
     */
    bool (*has_metric)(const struct job *job, const char *name);
    /* A note to put in the result, or NULL. The caller frees it. */
    char *(*caveat)(const struct job *job);
};

extern const struct workload noploop_workload, stream_workload, linpack_workload, pi_workload,
    syscall_workload, sysbench_cpu_workload, sysbench_memory_workload, sysbench_fileio_workload,
    bonnie_workload, custom_workload;

extern const struct metric workload_metrics[]; /* ends with a zeroed row */

/* The job that `name` stands for under these settings, in its first mode and storage. */
int job_for(const struct run_settings *run, const struct workload_options *options,
            const char *name, struct job *job, struct error *err);
uint64_t job_threads(const struct job *job);

/* The workload's own metrics, the main one first, and then "elapsed". */
void job_metrics(const struct job *job, struct metrics *metrics);
void metrics_add(struct metrics *metrics, const struct job *job, const char *name, const char *unit,
                 enum better better);
const char *metric_short_name(const struct metric *metric);
void metrics_clear(struct metrics *metrics);
#define AUTO_METRICS __attribute__((cleanup(metrics_clear)))

/*
 * Reads a number from the first line that matches an extended regular expression: from the first
 * capture group, or else from the whole match. pattern_check() only compiles the expression.
 */
int pattern_check(const char *pattern, struct error *err);
int pattern_read(const char *pattern, const struct strings *output, double *value,
                 struct error *err);
