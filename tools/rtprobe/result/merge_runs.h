/* The "runs" of a merged result: for each source all that is not merged, so that nothing is lost.
 */
#pragma once

#include "result/result.h"

/* One entry, or those of a source that is a merged result itself. Equal "id"s are one run. The
 * caller frees it. */
json_object *merge_list_runs(const struct result *source, const char *name);

/* What all runs that have it agree on, such as the command, holds for the whole too. */
void merge_lift_common_keys(json_object *document);
