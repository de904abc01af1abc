/* Converts a target's profiles to its record in the result. docs/explain.md describes the JSON. */
#pragma once

#include "suite/explain/shares.h"

/* The caller owns each returned object. */

json_object *fixture_to_json(const struct fixture *fixture, const char *host);

/* The keys that say what a cost is; not its text or its figures. */
json_object *cost_identity_to_json(const struct cost *cost);

/* `shares` are those of one phase. */
json_object *flame_to_json(const struct shares *shares);
/* How much of the sampled time has names, and which files lack symbols. NULL if none was sampled.
 */
json_object *symbols_to_json(const struct shares *shares);

/* The costs in which `fixture` differs from `baseline`, or NULL if they have no round in common. */
json_object *difference_to_json(const struct fixture *fixture, const struct fixture *baseline);
