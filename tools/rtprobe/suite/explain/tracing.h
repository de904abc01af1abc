/* Traces one trial of the explain suite, and keeps the profiles of its phases. */
#pragma once

#include "suite/own_program.h"
#include "trace/capture.h"
#include "trace/profile.h"

/* A phase is an enum op, or else the user's own command. */
#define PHASE_COMMAND OP_COUNT
#define PHASE_COUNT (OP_COUNT + 1)

struct traced_round {
    uint32_t round;
    struct profile profile;
};

struct traced_phase {
    struct traced_round *rounds; /* under load, several entries have the same round */
    size_t count;
};

struct traced_target {
    struct traced_phase phases[PHASE_COUNT];
    uint64_t lost_events, lost_stacks;
};

/* How many containers start together, and how many others are running meanwhile. */
struct load_level {
    uint64_t parallel, alive;
};

/* One target with one program and one load. An arm's `data` points to this. */
struct fixture {
    struct traced_target traced;
    struct target *target;
    struct own_program *program; /* NULL for the user's command */
    struct load_level load;      /* zeroed without --parallel and --alive */
    json_object *params;         /* may be NULL */
    bool has_quota;              /* a CPU quota has held back one of its containers */
    uint64_t throttles_above; /* in the cgroups above its containers, plus 1; 0 until it is read */
};

struct tracing {
    struct names names;
    struct capture *capture;
    struct symbol_sources symbols; /* `catalog` is NULL if no stacks are sampled */
    bool has_stacks;               /* the latest trace has them from beginning to end */
    bool found_busy_threads;       /* they made the latest trace overflow, and are now ignored */
    uint64_t resolution;
};

extern const struct metric explain_metrics[]; /* one for each category */

const char *phase_name(unsigned phase);

/* Whether to leave the phase out of a sum over phases: `run` repeats the work of `create`. */
bool phase_is_repeat(const struct traced_target *traced, unsigned phase);

/* Call tracing_close() whether or not this succeeds. */
int tracing_open(struct tracing *tracing, struct session *session, struct capture_settings settings,
                 struct error *err);
void tracing_close(struct tracing *tracing);

/*
 * Ends the recording that capture_begin() started. `outcome` is the result of the traced work, and
 * is returned if it is a failure. Builds the timeline and returns 1 if the trial is to be recorded.
 * Returns 0 for a warm-up or a suspended round.
 */
int tracing_end(struct tracing *tracing, struct trial *trial, int outcome,
                struct timeline *timeline, struct error *err);

/*
 * Whether to run the traced work again after its `attempts`-th trace, which failed with `outcome`.
 * That is worth it if the threads that filled the buffers are no longer traced.
 */
bool tracing_should_repeat(const struct tracing *tracing, int outcome, unsigned attempts);

void tracing_record(struct tracing *tracing, struct trial *trial, const struct timeline *timeline,
                    unsigned phase, struct phase_bounds bounds);

/* Sets `has_quota` in the fixture `observer`, if the container has been throttled, or a cgroup
 * above it has been since the last call. */
void fixture_check_quota(void *observer, const struct container *container);

/* Forgets the profiles of `round`, which must be the latest. */
void traced_target_discard(struct traced_target *traced, uint32_t round);
void traced_target_clear(struct traced_target *traced);
