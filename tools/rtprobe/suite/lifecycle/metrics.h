/* Defines the lifecycle suite's metrics, and computes their samples from a scenario. */
#pragma once

#include "suite/scenario.h"
#include "suite/session.h"

extern const struct metric lifecycle_metrics[];

/*
 * Whether --vary reports the feature's cost in this metric, as METRIC.price. True for wall times.
 */
bool lifecycle_has_price(const struct metric *metric);
/* Whether a sweep reports METRIC.per_item. True for wall times and CPU times. */
bool lifecycle_has_item_cost(const struct metric *metric);

/* Returns the OP_BITs of this scenario's phases that have a metric which --filter keeps. */
unsigned lifecycle_wanted_ops(const struct recorder *recorder, enum scenario_kind kind);

/*
 * Records the samples of a scenario's `ops`. The scenario may have `failed` part-way. A metric that
 * cannot be measured is recorded as skipped, with the reason in ruled_out[op] if there is one.
 */
void lifecycle_record(struct trial *trial, const struct scenario *scenario, bool failed,
                      unsigned ops, const char *const ruled_out[OP_COUNT]);
