/* What must agree for the samples of two results to be of the same thing. */
#pragma once

#include "result/result.h"

/* Each is a new object, whose keys stand in a fixed order. */

json_object *conditions_of_host(json_object *host);
json_object *conditions_of_target(json_object *target);
/* The settings that bear on the metric. How often, how long and in what order do not. */
json_object *conditions_of_metric(const struct result *result, const char *metric);

/* "kernel: 6.1 -> 6.8" for each key whose values differ, joined by "; ". "" if none. The caller
 * frees it. */
char *conditions_difference(json_object *old, json_object *new);

/* A cell of a stored plan, as "SUITE setting=1,10 other=x". The caller frees it. */
char *cell_title(json_object *cell);
