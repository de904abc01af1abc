/* Reads the CPU time, memory and I/O that a container has used from its cgroups. */
#pragma once

#include "driver/driver.h"

struct usage {
    uint64_t counters[COUNTER_COUNT]; /* times in ns */
};

/* A counter of the container alone, or COUNTER_UNKNOWN. */
uint64_t usage_counter(const struct container *container, enum counter counter);

/* A counter of the container and its runtime together. Fails with -EOPNOTSUPP and the reason. */
int usage_billed(const struct container *container, enum counter counter, uint64_t *sum,
                 struct error *err);

struct usage usage_read(const struct container *container);

/* Returns `after` minus `before` for each known counter, as a JSON object that the caller frees. */
json_object *usage_between(const struct usage *before, const struct usage *after);

/*
 * The memory that exists because these containers do: the proportional set size of their processes
 * and helpers, and the kernel's memory in their cgroups.
 */
int usage_footprint(struct container *const *containers, size_t count, uint64_t *bytes,
                    struct error *err);
