/*
 * --vary: the containers that each round runs. A feature gives two, with it and without it, and a
 * sweep gives one for each value.
 */
#pragma once

#include "suite/own_program.h"

extern const char *const vary_features[]; /* ends with NULL */

/* A container's settings with one feature on, or with it off, or with one value of a sweep. */
struct variant {
    struct container_spec spec; /* owns its `edits` */
    unsigned ops;               /* the OP_BITs of the phases to measure */
    uint64_t host_mounts; /* how many mounts to add to the mount table that the runtime inherits */
    const char *impossible; /* why this variant cannot run here, or NULL */
    struct mount_spec *mounts;
    struct strings destinations;
};

/* In these functions, `vary` holds the items of the option. Call vary_check() before the others. */
int vary_check(const struct strings *vary, const struct program_options *program,
               const struct run_settings *run, struct error *err);
int vary_prepare(const struct strings *vary, const char *rootfs, struct error *err);
/* Sweeps also measure exec, and features do not. */
bool vary_covers_exec(const struct strings *vary);
/* Whether the filters keep a phase that is varied. */
bool vary_is_wanted(const struct strings *vary, const struct recorder *recorder);
/* How many containers a target runs in one round. */
size_t vary_containers(const struct strings *vary);

/* Without --vary there is one variant, which changes nothing. */
size_t variant_count(const struct strings *vary);
/* Returns the params of the variant's series, or NULL. The caller owns them. */
json_object *variant_init(struct variant *variant, const struct target *target,
                          const struct strings *vary, size_t index, uint64_t mount_count);
void variant_clear(struct variant *variant);

/* Call these before and after each container. They add and remove the `host_mounts`. */
int variant_enter(const struct variant *variant, struct workspace *workspace, struct error *err);
void variant_leave(const struct variant *variant, const struct workspace *workspace);

/* Returns the params of a feature's series. The caller owns them. */
json_object *vary_params(const char *feature, bool on);
