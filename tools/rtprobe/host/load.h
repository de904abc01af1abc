/* Measures what else the machine does during a run: other work, steal time, stalls, throttling. */
#pragma once

#include <sched.h>

#include "host/workspace.h"

/* Time since boot, added up over some CPUs. */
struct cpu_times {
    uint64_t work_ns;  /* in processes and kernel threads; interrupts are left out */
    uint64_t steal_ns; /* runnable, while the hypervisor ran something else */
};

/* Parses the text of /proc/stat. A malformed line is ignored. */
struct cpu_times cpu_times_parse(const char *text, const cpu_set_t *cpus);

enum pressure {
    PRESSURE_CPU,
    PRESSURE_MEMORY,
    PRESSURE_IO,
    PRESSURE_COUNT,
};
extern const char *const pressure_names[PRESSURE_COUNT];

/* Running totals. One that this machine does not keep is COUNTER_UNKNOWN. */
struct load_counters {
    uint64_t at_ns;
    struct cpu_times cpus;
    uint64_t own_ns;      /* rtprobe's CPU time */
    uint64_t children_ns; /* the CPU time of the descendants that it has reaped */
    uint64_t cgroup_ns;   /* the CPU time of the run's cgroup */
    uint64_t stalled_us[PRESSURE_COUNT];
    uint64_t quota_throttles;   /* the periods in which a CPU quota above the run was used up */
    uint64_t memory_limit_hits; /* how often a memory limit above the run was reached */
    uint64_t thermal_throttles; /* how often a CPU slowed down because of its temperature */
};

struct load_counters load_counters_read(const struct workspace *workspace, const cpu_set_t *cpus);

/* The load between two readings. A figure that is not known is NAN. */
struct load {
    double seconds;
    double other_work; /* the share of the CPUs' time that went to processes outside the run */
    double steal;      /* the share of the CPU time asked for that the hypervisor withheld */
    double pressure[PRESSURE_COUNT]; /* the share of the time in which some task was stalled */
    double quota_throttles, thermal_throttles, memory_limit_hits;
};

struct load load_between(const struct load_counters *before, const struct load_counters *after,
                         int cpu_count);
