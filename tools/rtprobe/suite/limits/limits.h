/* The tests of the limits suite. Each puts one kind of limit on a container. */
#pragma once

#include "suite/own_program.h"
#include "suite/worker.h"

struct limits_options {
    struct strings tests;
    uint64_t quota_ns, period_ns, window_ns;
    double raise_from, raise_to;
    uint64_t memory_bytes, pids;
    uint64_t attempts;
    struct program_options program;
    char *ready;
};

enum {
    METRIC_CPU_SHARE,
    METRIC_UPDATE_BEFORE,
    METRIC_UPDATE_AFTER,
    METRIC_UPDATE_CALL,
    METRIC_UPDATE_SETTLE,
    METRIC_MEMORY_REACHED,
    METRIC_PIDS_REACHED,
    METRIC_MEMORY_MINIMUM,
    METRIC_PIDS_MINIMUM,
};
extern const struct metric limits_metrics[];

/*
 * A verdict later in this list overrides an earlier one. So if any round finds the limit ignored,
 * that is the final verdict.
 */
enum limit_verdict {
    LIMIT_UNTESTED,
    LIMIT_UNKNOWN,
    LIMIT_ENFORCED,
    LIMIT_IGNORED,
};

struct outcome {
    enum limit_verdict verdict;
    char detail[512];
};

/* Sets the verdict, unless the outcome already has one that overrides it. */
__attribute__((format(printf, 3, 4))) void
outcome_set(struct outcome *outcome, enum limit_verdict verdict, const char *format, ...);

/*
 * Call after outcome_set(). If the limit was ignored, this counts a failure instead of a sample,
 * since an unlimited container would have the best figures.
 */
void record_unless_ignored(struct trial *trial, const struct outcome *outcome,
                           const struct metric *metric, double value);

/*
 * For a test whose result is not due to the container's own limit. Makes the verdict unknown, and
 * returns -EOPNOTSUPP, which skips the test's metrics for the same reason.
 */
__attribute__((format(printf, 3, 4))) int
outcome_unprovable(struct outcome *outcome, struct error *err, const char *format, ...);

/* Returns 0, or the worker's failure. */
static inline int worker_result(const struct worker *worker, struct error *err)
{
    *err = worker->item.failure;
    return worker_failed(worker) ? error_code(err) : 0;
}

/* The number that workloads/strain.c last reported from inside, or COUNTER_UNKNOWN. */
static inline uint64_t worker_reported(const struct worker *worker, const char *fact)
{
    const char *text = json_text_or_empty(worker->facts, fact);

    return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : COUNTER_UNKNOWN;
}

struct limit_test {
    const char *name;
    size_t first_metric, metric_count; /* its rows of limits_metrics[] */
    bool needs_update;
    /* Fills in the limit, and the arguments that make workloads/strain.c try to exceed it. */
    void (*describe)(const struct limits_options *options, struct limits *limits,
                     struct strings *arguments);
    /* Called once the worker is ready. */
    int (*measure)(struct trial *trial, const struct limits_options *options, struct worker *worker,
                   struct outcome *outcome, struct error *err);
    /* For a test that starts its own containers, in place of `describe` and `measure`. */
    int (*search)(struct trial *trial, const struct limits_options *options,
                  struct own_program *program, struct error *err);
};

extern const struct limit_test cpu_limit_test, update_limit_test, memory_limit_test,
    pids_limit_test, min_memory_test, min_pids_test;

struct cpu_sample {
    uint64_t at_ns, used_ns;
};

/*
 * Finds the first interval of `span_ns` in which the CPU share is at least `share`, and returns
 * its midpoint. Returns 0 if there is none.
 */
uint64_t cpu_samples_crossing_ns(const struct cpu_sample *samples, size_t count, uint64_t span_ns,
                                 double share);
