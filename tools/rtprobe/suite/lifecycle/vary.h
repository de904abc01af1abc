/* --vary: measures what a feature costs, by running with and without it in each round. */
#pragma once

#include "suite/session.h"

extern const char *const vary_features[]; /* ends with NULL */

/* A container's settings with one feature on, or with it off. */
struct variant {
    struct container_spec spec;
    uint64_t host_mounts; /* how many mounts to add to the mount table that the runtime inherits */
    const char *impossible; /* why this variant cannot run here, or NULL */
    struct mount_spec *mounts;
    struct strings destinations;
};

void variant_init(struct variant *variant, const struct target *target, const char *feature,
                  bool on, uint64_t mount_count);
void variant_clear(struct variant *variant);

/* Call these before and after each container. They add and remove the `host_mounts`. */
int variant_enter(const struct variant *variant, struct workspace *workspace, struct error *err);
void variant_leave(const struct variant *variant, const struct workspace *workspace);

/* Returns the params of a variant's series. The caller owns them. */
json_object *vary_params(const char *feature, bool on);

/*
 * Adds METRIC.price for each wall-time metric. Each sample is one round's time with the feature on,
 * minus its time with the feature off.
 */
void vary_add_prices(struct session *session, const struct target *target, const char *feature);
