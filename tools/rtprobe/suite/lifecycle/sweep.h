/* The sweeps of --vary: NAME=COUNT,COUNT adds that many items, and PATH=JSON,JSON sets a value. */
#pragma once

#include <string.h>

#include "suite/session.h"

struct sweep {
    char *name;
    const struct item_kind *kind; /* what is counted; NULL if `name` is a path in config.json */
    json_object *values;          /* counts in ascending order, or JSON values as they were given */
};

static inline bool is_sweep(const char *text)
{
    return strchr(text, '=');
}

/* Call sweep_clear() even after a failure. */
int sweep_parse(const char *text, struct sweep *sweep, struct error *err);
void sweep_clear(struct sweep *sweep);
#define AUTO_SWEEP __attribute__((cleanup(sweep_clear)))

/* Adds to the root filesystem what the sweep's containers need. */
int sweep_prepare(const struct sweep *sweep, const char *rootfs, struct error *err);

/* Adds the edits to config.json for one of the values. */
void sweep_add_edits(const struct sweep *sweep, size_t index, json_object *edits);
/* How many mounts that value adds to the host's mount table. */
uint64_t sweep_host_mounts(const struct sweep *sweep, size_t index);
/* Why the target cannot run the sweep, or NULL. */
const char *sweep_why_impossible(const struct sweep *sweep, const struct target *target);

/* Returns the params of one value's series. The caller owns them. */
json_object *sweep_params(const struct sweep *sweep, size_t index);
