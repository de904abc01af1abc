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
    /* A call's name or "page fault"; "" if `kind` is the whole description. */
    const char *what;
    const char *cause, *site; /* for COST_KERNEL_WAIT, as in struct kernel_wait; each may be NULL */
};

/* The sum of all steps of one kind in one program, such as all of its mount calls. */
struct cost {
    struct cost_key key;
    uint64_t total_ns, count, bytes;
    /*
     * What the largest part of this cost was spent on: a path, the call that slept, or the call
     * that followed the time in user space. May be NULL. `detail_ns` is the time of that part.
     */
    const char *detail;
    uint64_t detail_ns;
};

/* One program's row in the waterfall chart. Its times are offsets from the start of the phase. */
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
 * Profiles the phase from `begin_ns` to `end_ns`. Consecutive steps that are each shorter than
 * 1/`resolution` of the phase are merged into one slice. That does not affect the sums.
 */
void profile_make(struct profile *profile, const struct timeline *timeline, uint64_t begin_ns,
                  uint64_t end_ns, uint64_t resolution);
void profile_clear(struct profile *profile);

bool cost_key_equal(const struct cost_key *a, const struct cost_key *b);

/* Returns a sentence such as "runc sleeps 100 ms once in force_delete". The caller frees it. */
char *cost_describe(const struct cost *cost, const char *phase);
