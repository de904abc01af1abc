/*
 * The "runs" array of a merged result. For each source, it keeps the top-level keys that cannot be
 * merged, such as the seed and the command.
 */
#pragma once

#include "result/result.h"

/*
 * Returns an array with the source's entry for "runs", or with all its entries if the source is
 * itself a merged result. Entries with equal "id" are the same run. The caller frees the array.
 */
json_object *merge_list_runs(const struct result *source, const char *name);

/*
 * Copies a key to the top level of `document` if all runs that have the key agree on its value.
 * "command", "plan", "seed" and "settings" are copied only if every run has them.
 */
void merge_lift_common_keys(json_object *document);
