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

enum usage_part {
    PART_DAEMON,
    PART_SHIM, /* its CPU time includes the runtime's calls */
    PART_CONTAINER,
    PART_SYSTEMD, /* the service manager itself, which is not in the total */
    PART_COUNT,
};

/* What everything that works for a container has used. A part may be COUNTER_UNKNOWN. */
struct usage_parts {
    uint64_t total_cpu_ns;
    uint64_t cpu_ns[PART_COUNT];
    uint64_t memory_bytes[PART_COUNT];
    bool shim_with_container; /* the CPU times of these two parts cannot be told apart */
};

/* The CPU times count from an arbitrary moment. Fails with -EOPNOTSUPP and the reason. */
int usage_read_parts(const struct container *container, struct usage_parts *parts,
                     struct error *err);

/* The CPU times between two readings, with the memory of the later one. */
struct usage_parts usage_parts_between(const struct usage_parts *before,
                                       const struct usage_parts *after);

struct usage usage_read(const struct container *container);

/* Returns `after` minus `before` for each known counter, as a JSON object that the caller frees. */
json_object *usage_between(const struct usage *before, const struct usage *after);

/*
 * The memory that exists because these containers do: the proportional set size of their processes
 * and helpers, and the kernel's memory in their cgroups.
 */
int usage_footprint(struct container *const *containers, size_t count, uint64_t *bytes,
                    struct error *err);
