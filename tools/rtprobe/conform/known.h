/* The file of known differences, which lets a runtime's CI fail only on new ones. */
#pragma once

#include "util/json.h"

/* Reads the file into a JSON array, which the caller frees. A NULL `path` gives an empty one. */
int known_read(const char *path, json_object **entries, struct error *err);

/*
 * Sets `known` to the reason on each check that an entry matches. Lists in `resolved` the entries
 * that match only checks which are now honoured.
 */
void known_apply(json_object *entries, json_object *answer);
