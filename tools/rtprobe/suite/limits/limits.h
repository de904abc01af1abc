/* Each test puts one limit on a container that pushes against it. */
#pragma once

#include "suite/session.h"
#include "suite/worker.h"

struct limits_options {
    struct strings tests;
    uint64_t quota_ns, period_ns, window_ns;
    double raise_from, raise_to;
    uint64_t memory_bytes, pids;
};

enum {
    METRIC_CPU_SHARE,
    METRIC_UPDATE_BEFORE,
    METRIC_UPDATE_AFTER,
    METRIC_UPDATE_CALL,
    METRIC_UPDATE_SETTLE,
    METRIC_MEMORY_REACHED,
    METRIC_PIDS_REACHED,
};
extern const struct metric limits_metrics[];

/* In rising order of weight: one round that shows a limit ignored outweighs all others. */
enum limit_verdict {
    LIMIT_UNTESTED,
    LIMIT_UNKNOWN,
    LIMIT_ENFORCED,
    LIMIT_IGNORED,
};

struct judgement {
    enum limit_verdict verdict;
    char detail[256];
};

__attribute__((format(printf, 3, 4))) void
judge(struct judgement *judgement, enum limit_verdict verdict, const char *format, ...);

/* After judge(). An ignored limit gives the most and costs the least, which would rank first. */
void record_unless_ignored(struct trial *trial, const struct judgement *judgement,
                           const struct metric *metric, double value);

struct limit_test {
    const char *name;
    bool needs_update;
    /* The limit, and the arguments of workloads/strain.c that push against it. */
    void (*describe)(const struct limits_options *options, struct limits *limits,
                     struct strings *arguments);
    /* The worker is ready. */
    int (*measure)(struct trial *trial, const struct limits_options *options, struct worker *worker,
                   struct judgement *judgement, struct error *err);
};

extern const struct limit_test cpu_limit_test, update_limit_test, memory_limit_test,
    pids_limit_test;

struct cpu_sample {
    uint64_t at_ns, used_ns;
};

/*
 * The middle of the first stretch of `span_ns` in which the CPU share is at least `share`; 0 if
 * there is none.
 */
uint64_t cpu_samples_crossing_ns(const struct cpu_sample *samples, size_t count, uint64_t span_ns,
                                 double share);
