#include "common/cgroup_counters.h"

#include "common/cgroup_members.h"

/* cpuacct.stat counts in units of 1/USER_HZ, and USER_HZ is 100 on x86-64 and arm64. */
#define NS_PER_TICK 10000000

struct source {
    const char *file; /* NULL to add up /proc/PID/io of each member instead */
    const char *label;
    uint64_t factor; /* multiplies the value; 0 for no scaling */
};

static const struct {
    const char *controller;
    struct source v1, v2;
} counters[COUNTER_COUNT] = {
    [COUNTER_CPU] = {"cpuacct", {"cpuacct.usage", ""}, {"cpu.stat", "usage_usec ", 1000}},
    [COUNTER_SYSTEM_CPU] = {"cpuacct",
                            {"cpuacct.stat", "system ", NS_PER_TICK},
                            {"cpu.stat", "system_usec ", 1000}},
    [COUNTER_THROTTLED] = {"cpu",
                           {"cpu.stat", "throttled_time "},
                           {"cpu.stat", "throttled_usec ", 1000}},
    [COUNTER_THROTTLES] = {"cpu", {"cpu.stat", "nr_throttled "}, {"cpu.stat", "nr_throttled "}},
    [COUNTER_MEMORY_PEAK] = {"memory", {"memory.max_usage_in_bytes", ""}, {"memory.peak", ""}},
    [COUNTER_FAULTS] = {"memory", {"memory.stat", "total_pgfault "}, {"memory.stat", "pgfault "}},
    [COUNTER_MAJOR_FAULTS] = {"memory",
                              {"memory.stat", "total_pgmajfault "},
                              {"memory.stat", "pgmajfault "}},
    [COUNTER_READ] = {"memory", {NULL, "read_bytes:"}, {"io.stat", "rbytes="}},
    [COUNTER_WRITTEN] = {"memory", {NULL, "write_bytes:"}, {"io.stat", "wbytes="}},
    [COUNTER_OOM_KILLS] = {"memory",
                           {"memory.oom_control", "oom_kill "},
                           {"memory.events", "oom_kill "}},
    [COUNTER_KERNEL_MEMORY] = {"memory",
                               {"memory.kmem.usage_in_bytes", ""},
                               {"memory.stat", "kernel "}},
};

/*
 * v1 charges buffered writes to no cgroup, so we add up the members' own counts. The count of a
 * process includes the children that it has reaped.
 */
static uint64_t sum_over_members(const struct cgroup_layout *layout, const char *controller,
                                 const char *cgroup, const char *label)
{
    AUTO_PIDS struct pids pids = {0};
    uint64_t sum = COUNTER_UNKNOWN;

    cgroup_list_pids(layout, controller, cgroup, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        uint64_t bytes = counter_of_process(pids.items[i], "io", label);

        if (bytes != COUNTER_UNKNOWN)
            sum = sum == COUNTER_UNKNOWN ? bytes : sum + bytes;
    }
    return sum;
}

uint64_t cgroup_counter(const struct cgroup_layout *layout, const char *cgroup,
                        enum counter counter)
{
    const char *controller = counters[counter].controller;
    const struct source *source =
        layout->mode == CGROUP_V2 ? &counters[counter].v2 : &counters[counter].v1;

    if (!cgroup)
        return COUNTER_UNKNOWN;
    if (!source->file)
        return sum_over_members(layout, controller, cgroup, source->label);
    AUTO_FREE char *path = cgroup_file_path(layout, controller, cgroup, source->file);
    uint64_t sum = counter_read(path, source->label);

    return sum == COUNTER_UNKNOWN || !source->factor ? sum : sum * source->factor;
}
