/* One phase of one life, summed up along its critical path. Its texts are in the names. */
#pragma once

#include "trace/timeline.h"

enum cost_kind {
    COST_COMPUTE,
    COST_CALL,
    COST_FAULT,
    COST_HOLD, /* a wait inside a call or fault */
    COST_SLEEP,
    COST_NAP, /* a sleep of under half a millisecond */
    COST_CPU_WAIT,
    COST_UNEXPLAINED,
};

/* The same in every round. Equal texts are equal pointers. */
struct cost_key {
    enum cost_kind kind;
    enum category category;
    const char *process;
    const char *what;         /* "mount", "page fault"; "" where the kind says it all */
    const char *cause, *site; /* of a hold; each may be NULL */
};

struct cost {
    struct cost_key key;
    uint64_t total_ns, count, bytes;
    /* Where most of it went: a path; a sleep's call; the call that computing led up to. Or NULL. */
    const char *subject;
    uint64_t subject_ns;
};

/* Here and in a slice, times count from the start of the phase. */
struct lane {
    const char *name;
    pid_t pid;
    uint64_t begin_ns, end_ns;
    uint64_t path_ns;
};

struct slice {
    uint64_t begin_ns, end_ns;
    size_t lane;
    enum category category;
    const char *what, *subject; /* the subject may be NULL */
};

struct profile {
    uint64_t wall_ns;
    uint64_t category_ns[CATEGORY_COUNT]; /* they add up to `wall_ns` */
    struct cost *costs;                   /* so do these */
    size_t cost_count;
    struct lane *lanes;
    size_t lane_count;
    struct slice *slices;
    size_t slice_count;
};

/* Steps shorter than a `resolution`th of the phase are drawn together, as the longest of them. */
void profile_make(struct profile *profile, const struct timeline *timeline, uint64_t begin_ns,
                  uint64_t end_ns, uint64_t resolution);
void profile_clear(struct profile *profile);

bool cost_key_equal(const struct cost_key *a, const struct cost_key *b);

/* "runc sleeps 100 ms once in force_delete (epoll_pwait)". The caller frees it. */
char *cost_describe(const struct cost *cost, const char *phase);
