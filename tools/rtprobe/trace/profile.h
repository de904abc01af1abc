/*
 * The profile of one traced phase: its critical path, summed by category and by cost, and laid out
 * as a waterfall. All strings are interned in the timeline's `names`.
 */
#pragma once

#include "trace/path.h"
#include "trace/stack.h"

enum cost_kind {
    COST_COMPUTE,
    COST_CALL,
    COST_FAULT,
    COST_KERNEL_WAIT, /* a wait in the kernel, inside a system call or page fault */
    COST_SLEEP,
    COST_SHORT_SLEEP, /* a sleep of under half a millisecond */
    COST_CPU_WAIT,
    COST_THROTTLED,
    COST_OTHER_WORK, /* a wait for a CPU that an unrelated process has; no cost of the runtime */
    COST_UNEXPLAINED,
};

/* Identifies a cost across rounds. The strings are interned, so compare their pointers. */
struct cost_key {
    enum cost_kind kind;
    enum category category;
    const char *process;
    /* A call's name or "page fault"; "" if `kind` is the whole description. */
    const char *what;
    /* For COST_KERNEL_WAIT, as in struct kernel_wait. Each may be NULL. */
    const char *cause, *site, *lock;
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
    /*
     * The function in user space that the cost is billed to, and for a call or a fault the kernel's
     * function that took most of the time. A single phase has too few samples to tell, so only a
     * summary of several rounds sets these.
     */
    const char *function, *kernel_function;
    bool is_remainder; /* the computing that is left beside costs that have a function */
};

/* A stack on the critical path. */
struct cost_stack {
    size_t cost; /* an index into the profile's `costs` */
    /* 1 for a sample of a running thread; for a wait, its time in nanoseconds. */
    uint64_t weight;
    struct stack stack;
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
    struct cost_stack *stacks;
    size_t stack_count;
    struct lane *lanes;
    size_t lane_count;
    struct slice *slices;
    size_t slice_count;
};

/*
 * Consecutive steps that are each shorter than 1/`resolution` of the phase are merged into one
 * slice. That does not affect the sums. If `sources` is NULL, the profile gets no stacks.
 */
void profile_make(struct profile *profile, const struct timeline *timeline,
                  const struct phase_bounds *phase, const struct symbol_sources *sources,
                  uint64_t resolution);
void profile_clear(struct profile *profile);

bool cost_key_equal(const struct cost_key *a, const struct cost_key *b);
/* Whether a thread is on a CPU during costs of this kind. */
bool cost_kind_runs(enum cost_kind kind);

/* Returns a sentence such as "runc sleeps 100 ms once in force_delete". The caller frees it. */
char *cost_describe(const struct cost *cost, const char *phase);
/* Returns a phrase with no time, process or phase, such as "mount calls". The caller frees it. */
char *cost_title(const struct cost *cost);
