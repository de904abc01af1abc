/*
 * A policy file lists the findings to accept, and further paths and programs for `audit` to report.
 * `pidcheck` and `audit` read the same file.
 */
#pragma once

#include "check/inspection.h"

/* One entry of `allow`. The lists hold shell patterns. */
struct allowance {
    struct strings rules, containers, images;
    struct strings subjects; /* if empty, any subject matches */
    char *reason;
};

/* A zeroed policy allows nothing and adds nothing. */
struct policy {
    struct allowance *allowances;
    size_t allowance_count;
    struct strings paths, programs;
};

/* The caller clears the policy whether or not this succeeds. A NULL `path` leaves it empty. */
int policy_read(const char *path, struct policy *policy, struct error *err);
void policy_clear(struct policy *policy);
#define AUTO_POLICY __attribute__((cleanup(policy_clear)))

/* Sets `allowed` on each finding that the policy allows. */
void policy_apply(const struct policy *policy, struct inspection *inspection);
