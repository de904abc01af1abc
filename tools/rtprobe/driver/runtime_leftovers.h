/* Removes what a runtime keeps for a container outside its state root and our cgroups. */
#pragma once

#include "common/error.h"
#include "driver/known_runtimes.h"
#include "host/journal.h"

/*
 * Call it once the container has been deleted, or its creation has failed. `id` is the ID that the
 * runtime was given.
 */
int runtime_leftovers_remove(const struct known_runtime *known, const char *id, struct error *err);

/* The same, for every known runtime and each ID that starts with `prefix`, which names our run. */
int runtime_leftovers_sweep(const char *prefix, struct error *err);

/*
 * For a private daemon that has been killed, and so cannot say which IDs it gave out. Finds them in
 * the names of the sandboxes' cgroups below `parent`, which is ours and may be NULL, and removes
 * the overhead cgroups with those IDs. It kills nothing.
 */
int runtime_leftovers_remove_overhead(const char *parent, struct error *err);
/* Has the journal do that. Add it after the entry for `parent`, so that it is undone before. */
int runtime_leftovers_journal(struct journal *journal, const char *parent, struct error *err);
