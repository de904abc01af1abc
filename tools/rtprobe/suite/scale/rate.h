/* scale --rate: starts containers, or runs execs, on a fixed schedule, however long they take. */
#pragma once

#include "suite/own_program.h"

struct rate_options {
    struct counts rates;
    char *op;
    uint64_t duration_ns, backlog;
};

/* The rows of the suite's table of metrics, in the order of enum rate_metric. */
/* clang-format off */
#define RATE_METRICS \
    {SCALE_LOAD_P99, "ns", BETTER_LOWER, \
     "With --rate: the 99th percentile of the latencies within a round"}, \
    {SCALE_LOAD_LATENCY, "ns", BETTER_LOWER, \
     "With --rate: from when an operation was due until it was complete"}, \
    {SCALE_LOAD_ACHIEVED, "1/s", BETTER_HIGHER, "With --rate: operations completed"}, \
    {SCALE_LOAD_HOST_CPU, "ns", BETTER_LOWER, \
     "With --rate: the whole host's CPU time for each operation, without rtprobe's own"}
/* clang-format on */

enum rate_metric {
    RATE_P99,
    RATE_LATENCY,
    RATE_ACHIEVED,
    RATE_HOST_CPU,
    RATE_METRIC_COUNT,
};

int rate_check(const struct rate_options *options, struct error *err);
uint64_t rate_round_estimate_ns(const struct rate_options *options);
int rate_run(struct session *session, const struct rate_options *options,
             struct own_program *programs, size_t program_count, struct error *err);
