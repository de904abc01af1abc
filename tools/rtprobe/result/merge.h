/* Merges many results into one, in time linear in their size. docs/compare.md gives the rules. */
#pragma once

#include "result/result.h"

/* Start with a zeroed struct. */
struct merger {
    struct result *result;
    /* host, target or series -> each set of conditions seen -> its number */
    json_object *variants;
    json_object *listed;      /* the hosts and targets that are already in the result */
    json_object *next_rounds; /* host -> the first round that no run has used */
    json_object *seen;        /* run ID -> the name of the source that held it */
};

/*
 * Adds `source`, which the caller may free afterwards. `name` identifies the source in messages and
 * in "runs". On failure the merger is unchanged.
 */
int merger_add(struct merger *merger, const struct result *source, const char *name,
               struct error *err);

/* Clears the merger and returns the merged result, not yet analysed. The caller frees it. */
struct result *merger_finish(struct merger *merger);
void merger_clear(struct merger *merger);
#define AUTO_MERGER __attribute__((cleanup(merger_clear)))

/* Only merge.c uses the functions below. */

/*
 * Returns an array with the source's entry for "runs", or with all its entries if the source is
 * itself a merged result. Entries with equal "id" are the same run. The caller frees the array.
 */
json_object *merge_list_runs(const struct result *source, const char *name);

/*
 * Copies each key of the entries in "runs" to the top level of `document` if all runs that have the
 * key agree on its value. "command", "plan", "seed" and "settings" are copied only if every run has
 * them.
 */
void merge_lift_common_keys(json_object *document);
