/*
 * Runs measurements in rounds. Each round measures every arm (a target with one set of params)
 * once, in a seeded random order.
 */
#pragma once

#include "result/gate.h"
#include "rounds/recorder.h"
#include "util/random.h"

#define WARMUP_AUTOMATIC UINT64_MAX

/* The user's choices about the rounds. They override the suite's defaults in `struct rounds`. */
struct schedule {
    uint64_t runs;            /* 0 for as many rounds as fit the time budget */
    uint64_t warmup;          /* WARMUP_AUTOMATIC for the suite's default */
    struct random random;     /* shuffles the arms in each round */
    uint64_t (*now_ns)(void); /* the clock that times a round against the budget */
    /* Optional. Returns a number that grows whenever the run has been suspended. */
    uint64_t (*suspensions)(void);
    /* Optional. Called with `watcher` before each measured round. */
    void (*before_round)(void *watcher);
    void *watcher;
    /*
     * With a gate, the rounds end once it has a verdict, or before one that would pass the
     * deadline. `runs` is then only an upper limit.
     */
    struct gate gate;
    uint64_t gate_deadline_ns;
};

/* One of the things that are compared: a target with one set of params. */
struct arm {
    struct target *target;
    json_object *params; /* owned by the rounds */
    void *data;          /* belongs to the suite; not freed here */
    unsigned failures_in_a_row;
    bool dropped;
};

/* One measurement of one arm in one round. */
struct trial {
    struct recorder *recorder;
    struct arm *arm;
    uint32_t round;
    bool warmup;                     /* a warm-up trial, whose samples are discarded */
    const struct schedule *schedule; /* may be NULL */
    uint64_t suspensions;            /* the schedule's count when the round began */
};

struct rounds {
    const char *title; /* for the progress bar */
    /*
     * Measures one trial. An error that it returns is printed and stored in the result. It must
     * return -ECANCELED unchanged. An arm is dropped after a timeout, or after three failures in a
     * row.
     */
    int (*measure)(struct trial *trial, void *context, struct error *err);
    void *context;
    /*
     * Optional. A round in which the run was suspended is taken out of the result, and run again.
     * This drops what the suite itself has kept of that round.
     */
    void (*discard)(struct arm *arm, uint32_t round);
    /*
     * The suite's defaults. The time of the last warm-up round sets how many rounds fit the budget.
     */
    unsigned warmup;
    uint64_t budget_ns;
    unsigned min_runs, max_runs;
    /* For a suite that runs several sets of rounds: how many come before and after this one. */
    size_t parts_before, parts_after;
    struct arm *arms;
    size_t arm_count;
};

/* Takes ownership of `params`, which may be NULL. */
void rounds_add_arm(struct rounds *rounds, struct target *target, json_object *params, void *data);

/*
 * Runs the rounds and frees the arms. Returns 0, or -ECANCELED on a stop request; the samples taken
 * until then are kept.
 */
int rounds_run(struct rounds *rounds, struct schedule *schedule, struct recorder *recorder,
               struct error *err);

/*
 * These do nothing for a metric that the filters exclude. `params` may be NULL; it is borrowed, and
 * added to the arm's params. trial_record_with() returns the series, or NULL if the sample is not
 * kept.
 */
struct series *trial_record_with(struct trial *trial, const struct metric *metric,
                                 json_object *params, double value);
void trial_record(struct trial *trial, const struct metric *metric, double value);
void trial_count_failure(struct trial *trial, const struct metric *metric);
void trial_skip(struct trial *trial, const struct metric *metric, const char *reason);

/* Adds a note for the reader of the result. A repeated note is stored once. */
__attribute__((format(printf, 2, 3))) void trial_note(struct trial *trial, const char *format, ...);

/*
 * Whether the run was suspended during this round. A timeout or a verdict then says nothing about
 * the target, so a suite must not remember it.
 */
bool trial_was_suspended(const struct trial *trial);

/* Reports a failure that does not end the trial, such as that of one container among forty. */
void trial_report(struct trial *trial, const struct error *err);
