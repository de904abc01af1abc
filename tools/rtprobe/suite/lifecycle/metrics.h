/* The lifecycle's metrics, and how a life becomes samples of them. */
#pragma once

#include "suite/scenario.h"
#include "suite/session.h"

extern const struct metric lifecycle_metrics[];

/* Whether --vary gives this row of lifecycle_metrics a price: true for the wall times. */
bool lifecycle_has_price(const struct metric *metric);

/* The OP_BITs of the phases that the plan's filters need from a life of this kind. */
unsigned lifecycle_wanted_ops(const struct recorder *recorder, enum scenario_kind kind);

/*
 * Records a life, whole or `failed`. What it could not hold is skipped: for the reason in
 * `ruled_out` at the phase's op, or else for the target's own.
 */
void lifecycle_record(struct trial *trial, const struct scenario *scenario, bool failed,
                      const char *const ruled_out[OP_COUNT]);
