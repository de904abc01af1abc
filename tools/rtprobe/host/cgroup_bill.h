/* The cgroups whose counters add up to everything that one container and its runtime use. */
#pragma once

#include "common/cgroup_counters.h"

struct cgroup_bill {
    /* The cgroup that we made. It holds the runtime, and normally the container. NULL if none. */
    char *ours;
    /* The container's own cgroup, if an engine or a runtime put it outside `ours`. Else NULL. */
    char *outside;
    /* The CPU time of `outside`, saved after its processes have exited. 0 until then. */
    uint64_t final_cpu_ns;
    const char *unknown_why; /* why these two cgroups miss some of the usage; NULL if they do not */
};

/*
 * Adds up a counter over these cgroups. If the sum would be wrong, fails with -EOPNOTSUPP and the
 * reason.
 */
int cgroup_bill_read(const struct cgroup_bill *bill, const struct cgroup_layout *layout,
                     enum counter counter, uint64_t *sum, struct error *err);

/* Call between the container's exit and its deletion, which removes `outside` and its counters. */
void cgroup_bill_save_cpu(struct cgroup_bill *bill, const struct cgroup_layout *layout);

void cgroup_bill_clear(struct cgroup_bill *bill);
