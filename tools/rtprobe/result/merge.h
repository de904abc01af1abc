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

/*
 * Returns the merged result, not yet analysed, and clears the merger. The caller frees the result.
 */
struct result *merger_finish(struct merger *merger);
void merger_clear(struct merger *merger);
#define AUTO_MERGER __attribute__((cleanup(merger_clear)))
