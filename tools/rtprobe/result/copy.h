/*
 * Copies parts of one result into another: for `merge`, and for joining the results of a plan's
 * cells.
 */
#pragma once

#include "result/result.h"

/* Appends the samples to the series `key` of `to`, adding `first_round` to each round. */
struct series *result_copy_series(struct result *to, const struct series_key *key,
                                  const struct series *from, uint32_t first_round);

/* Whether a top-level key holds a suite's own data ("records"): a non-empty array of objects. */
bool result_key_holds_records(const char *name, json_object *value);

/*
 * Appends the skips, errors, notes and suites' own arrays of `from` to those of `to`. A skip, error
 * or note that `to` already has is left out. `adjust` is first called on a shallow copy of each
 * entry, and may replace its members.
 */
void result_copy_entries(struct result *to, const struct result *from,
                         void (*adjust)(json_object *entry, void *context), void *context);

/* Adds to the object `to` each member of `from` that it lacks. `from` may be NULL. Returns `to`. */
json_object *json_add_missing(json_object *to, json_object *from);
