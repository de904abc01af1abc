/*
 * Watches the conditions that rounds run under, and adds a warning to the result for each one that
 * makes the figures doubtful. docs/measuring.md gives the thresholds.
 */
#pragma once

#include "host/load.h"
#include "suite/session.h"

struct surroundings {
    struct session *session;
    struct load_counters start;
    /*
     * A daemon's CPU time cannot be told from other work. So if a target has one, other work is
     * sampled in short pauses between rounds, when the daemon is idle.
     */
    bool has_daemon;
    double *pauses; /* the share of other work in each pause */
    size_t pause_count;
    uint64_t next_pause_ns;
    json_object *targets; /* the "targets" entries of the arms, by label */
};

void surroundings_begin(struct surroundings *surroundings, struct session *session,
                        const struct rounds *rounds);
/* Call between rounds. `context` is a `struct surroundings`. */
void surroundings_sample(void *context);
/* Stores the load and the warnings in the result, and frees what `surroundings` holds. */
void surroundings_end(struct surroundings *surroundings);

/* The two decisions. `targets` is an object of "targets" entries, by label. */
void warn_of_load(struct recorder *recorder, const struct load *load, int cpu_count);
void warn_of_unequal_cpus(struct recorder *recorder, json_object *targets);
