/*
 * The conditions of a measurement: the facts about a host, target or metric that must be equal
 * before samples from two results can be pooled or compared.
 */
#pragma once

#include "result/result.h"

/* These three return an object whose keys are in a fixed order. The caller frees it. */

json_object *conditions_of_host(json_object *host);
json_object *conditions_of_target(json_object *target);
/* The suite's settings that affect the metric. The number and order of rounds are not included. */
json_object *conditions_of_metric(const struct result *result, const char *metric);

/*
 * Lists each key whose values differ as "key: old -> new", joined by "; ". Returns "" if none does.
 * The caller frees the text.
 */
char *conditions_difference(json_object *old, json_object *new);

/* A cell of a stored plan, as "SUITE setting=1,10 other=x". The caller frees it. */
char *cell_title(json_object *cell);
