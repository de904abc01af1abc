/*
 * The profile of one traced phase: its critical path, summed by category and by cost, and laid out
 * as a waterfall. All strings are interned in the timeline's `names`.
 */
#pragma once

#include "trace/timeline.h"

enum cost_kind {
    COST_COMPUTE,
    COST_CALL,
    COST_FAULT,
    COST_KERNEL_WAIT, /* a wait in the kernel, inside a system call or page fault */
    COST_SLEEP,
    COST_SHORT_SLEEP, /* a sleep of under half a millisecond */
    COST_CPU_WAIT,
    COST_UNEXPLAINED,
};

/* Identifies a cost across rounds. The strings are interned, so compare their pointers. */
struct cost_key {
    enum cost_kind kind;
    enum category category;
    const char *process;
    const char *what;         /* a call's name, or "page fault"; "" if `kind` says enough */
    const char *cause, *site; /* of a COST_KERNEL_WAIT; each may be NULL */
};

/* The sum of all steps of one kind in one program, such as all of its mount calls. */
struct cost {
    struct cost_key key;
    uint64_t total_ns, count, bytes;
    /*
     * The detail that accounts for the largest part of the time, `detail_ns`: a path, the call that
     * slept, or the call that followed the computing. May be NULL.
     */
    const char *detail;
    uint64_t detail_ns;
};

/* One program's row in the waterfall. Its times, like a slice's, count from the phase's start. */
struct lane {
    const char *name;
    pid_t pid;
    uint64_t begin_ns, end_ns;
    uint64_t path_ns; /* the program's time on the critical path */
};

/* One bar in a lane: a step of the critical path, or several short steps merged. */
struct slice {
    uint64_t begin_ns, end_ns;
    size_t lane;
    enum category category;
    const char *what, *detail; /* `detail` may be NULL */
};

struct profile {
    uint64_t wall_ns;
    uint64_t category_ns[CATEGORY_COUNT]; /* they add up to `wall_ns` */
    struct cost *costs;                   /* their totals also add up to `wall_ns` */
    size_t cost_count;
    struct lane *lanes;
    size_t lane_count;
    struct slice *slices;
    size_t slice_count;
};

/*
 * Profiles the phase from `begin_ns` to `end_ns`. Consecutive steps that are shorter than
 * 1/`resolution` of the phase are merged into one slice. That does not affect the sums.
 */
void profile_make(struct profile *profile, const struct timeline *timeline, uint64_t begin_ns,
                  uint64_t end_ns, uint64_t resolution);
void profile_clear(struct profile *profile);

bool cost_key_equal(const struct cost_key *a, const struct cost_key *b);

/* Returns a sentence such as "runc sleeps 100 ms once in force_delete". The caller frees it. */
char *cost_describe(const struct cost *cost, const char *phase);
