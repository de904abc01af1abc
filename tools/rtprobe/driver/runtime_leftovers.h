/* Removes what a runtime keeps for a container outside its state root and our cgroups. */
#pragma once

#include "common/error.h"
#include "driver/known_runtimes.h"

/*
 * Call it once the container has been deleted, or its creation has failed. `id` is the ID that the
 * runtime was given.
 */
int runtime_leftovers_remove(const struct known_runtime *known, const char *id, struct error *err);

/* The same, for every known runtime and each ID that starts with `prefix`, which names our run. */
int runtime_leftovers_sweep(const char *prefix, struct error *err);
