/* --vary: the price of one setting, from containers with it and without it in the same rounds. */
#pragma once

#include "suite/session.h"

extern const char *const vary_features[]; /* ends with NULL */

/* One side of one feature. */
struct variant {
    struct container_spec spec;
    uint64_t host_mounts;   /* to add to the mount table that the runtime starts from */
    const char *impossible; /* why this side cannot run here, or NULL */
    struct mount_spec *mounts;
    struct strings destinations;
};

void variant_init(struct variant *variant, const struct target *target, const char *feature,
                  bool on, uint64_t mount_count);
void variant_clear(struct variant *variant);

/* Around each container. */
int variant_enter(const struct variant *variant, struct workspace *workspace, struct error *err);
void variant_leave(const struct variant *variant, const struct workspace *workspace);

json_object *vary_params(const char *feature, bool on);

/* Adds METRIC.price, on less off in each round, for the wall times of this target and feature. */
void vary_add_prices(struct session *session, const struct target *target, const char *feature);
