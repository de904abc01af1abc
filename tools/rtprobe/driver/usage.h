/* What a container has used, by its cgroup, on v1 and v2 alike. */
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

/* An object of what was used between the two; a counter that is unknown has no key. The caller
 * frees it. */
json_object *usage_between(const struct usage *before, const struct usage *after);

/*
 * The memory that exists because these containers do: the proportional set size of their processes
 * and helpers, and the kernel's memory in their cgroups.
 */
int usage_footprint(struct container *const *containers, size_t count, uint64_t *bytes,
                    struct error *err);
