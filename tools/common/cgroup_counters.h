/* What the processes of a cgroup subtree have used, on v1 and v2 alike. */
#pragma once

#include "common/cgroup.h"
#include "common/counter.h"

/* Times are in nanoseconds, and sizes in bytes. */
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

/* Returns COUNTER_UNKNOWN if the cgroup is NULL or gone, or the host does not keep the counter. */
uint64_t cgroup_counter(const struct cgroup_layout *layout, const char *cgroup,
                        enum counter counter);
