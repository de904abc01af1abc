/* A suite decides what to measure. It names no runtime, and prints nothing. */
#pragma once

#include "result/metric.h"
#include "suite/session.h"

struct suite {
    const char *name;
    const char *summary;
    const struct option_def *options;
    size_t options_size;
    /* The list option that a command's operands go to (`workload NAME...`), or NULL. */
    const char *operand_option;
    /* Ends with a zeroed row. A name with "*" matches metrics that are named at run time. */
    const struct metric *metrics;
    bool needs_no_target; /* measures the machine itself, under the label "host" */

    /* All but `run` may be NULL. */

    /*
     * Checks the settings against each other, before any set-up. If this fails, rtprobe exits with
     * status 2.
     */
    int (*check)(const struct run_settings *run, const void *options, struct error *err);
    /* With --detect, changes the defaults of options that the user has not given. */
    void (*adapt_to_gate)(void *options);
    /* Roughly how long one round of one target takes. */
    uint64_t (*round_estimate_ns)(const void *options);
    /* Adds programs to the root filesystem, before the targets are opened. */
    int (*prepare)(struct session *session, const void *options, struct error *err);
    /* Fails only if nothing can be measured; a target's failure goes into the result. */
    int (*run)(struct session *session, const void *options, struct error *err);
};

extern const struct suite *const suites[]; /* ends with NULL */

const struct suite *suite_find(const char *name);
