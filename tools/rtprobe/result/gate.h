/* Applies the sequential test to a result, and keeps the outcome under its key "gate". */
#pragma once

#include "result/result.h"

#define GATE_KEY "gate"
/*
 * For --fail-if-worse. With fewer rounds than this, even a real difference may not reach
 * statistical significance when several targets are compared.
 */
#define GATE_MIN_ROUNDS 10

/* The question that --detect asks. */
struct gate {
    double detect;       /* a fraction; 0 if the run has no gate */
    size_t parts;        /* how many calls of rounds_run() share the chance of a false alarm */
    size_t first_series; /* the result's series before this index are from an earlier part */
};

const char *gate_verdict_name(enum gate_verdict verdict);
/* The "verdict" of the gate or of one of its "metrics". Undecided if it is missing or unknown. */
enum gate_verdict gate_verdict_of(json_object *entry);

/* The worst verdict on any target's metric so far, or GATE_NONE if nothing can be compared. */
enum gate_verdict gate_decide(const struct result *result, const struct gate *gate);

/* Adds each comparison to the gate's "metrics", once the rounds are over. */
void gate_record(struct result *result, const struct gate *gate);

/* Appends the "metrics" of one result's gate to another's, and calls `adjust` on each copy. */
void gate_copy(struct result *to, const struct result *from,
               void (*adjust)(json_object *entry, void *context), void *context);

/*
 * Sets and returns the verdict of the whole run. It cannot pass if the run is not `complete`, or if
 * one of its targets was compared with no other.
 */
enum gate_verdict gate_conclude(struct result *result, double detect, uint64_t budget_ns,
                                bool complete);

/*
 * Gives each comparison that the gate has decided on the gate's own figures. The usual interval and
 * p-value are invalid once the samples have chosen the number of rounds.
 */
void gate_override_comparisons(struct result *result);

/* One end of an entry's "ci95": 0 for the lower. An end that is unknown is 0 or infinite. */
double gate_bound(json_object *entry, size_t end);
