/* What a container has used, by its cgroup, on v1 and v2 alike. */
#pragma once

#include "driver/driver.h"

enum counter {
    COUNTER_CPU,
    COUNTER_SYSTEM_CPU,
    COUNTER_THROTTLED,
    COUNTER_THROTTLES,
    COUNTER_MEMORY_PEAK,
    COUNTER_FAULTS,
    COUNTER_MAJOR_FAULTS,
    COUNTER_READ,
    COUNTER_WRITTEN,
    COUNTER_OOM_KILLS,
    COUNTER_KERNEL_MEMORY,
    COUNTER_COUNT,
};

#define USAGE_UNKNOWN UINT64_MAX

struct usage {
    uint64_t counters[COUNTER_COUNT]; /* times in ns */
};

/* The container's own cgroup, or NULL. */
const char *usage_cgroup(const struct container *container);

uint64_t usage_counter(const struct container *container, enum counter counter);
struct usage usage_read(const struct container *container);

/* An object of what was used between the two; a counter that is unknown has no key. The caller
 * frees it. */
json_object *usage_between(const struct usage *before, const struct usage *after);

/*
 * Adds up the numbers that follow `label` in a cgroup file, where it starts a line or a word.
 * "" stands for a file of one number.
 */
bool usage_sum_after(const char *text, const char *label, uint64_t *sum);

/*
 * The memory that exists because these containers do: the proportional set size of their processes
 * and helpers, and the kernel's memory in their cgroups.
 */
int usage_footprint(struct container *const *containers, size_t count, uint64_t *bytes,
                    struct error *err);
