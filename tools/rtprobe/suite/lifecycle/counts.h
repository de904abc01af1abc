/* The series of --counts: system calls, page faults and instructions in each phase. */
#pragma once

#include "suite/scenario.h"

/* The rows for lifecycle_metrics[], in the order of enum counted_event. */
/* clang-format off */
#define COUNT_METRICS \
    {"lifecycle.*.syscalls", "", BETTER_LOWER, \
     "With --counts: system calls in the phase, except those that only schedule threads"}, \
    {"lifecycle.*.faults", "", BETTER_LOWER, "With --counts: page faults in the phase"}, \
    {"lifecycle.*.instructions", "", BETTER_LOWER, \
     "With --counts: instructions in the phase, where the CPU has counters"},
/* clang-format on */

/* The phases of one kind of scenario, and the events, that have a series which --filter keeps. */
struct wanted_counts {
    unsigned ops;    /* OP_BITs */
    unsigned events; /* a bit for each enum counted_event */
};

struct wanted_counts counts_wanted(const struct recorder *recorder, enum scenario_kind kind);

/*
 * Records the counts of a scenario that ran to its end with `counters`. Without counters, records
 * its series as skipped for `reason`.
 */
void counts_record(struct trial *trial, const struct scenario *scenario, const char *reason);
