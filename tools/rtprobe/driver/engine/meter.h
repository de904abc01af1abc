/*
 * Reads the CPU time and memory of an engine: its daemons, its shims, the runtime and our
 * containers. The cgroups outlive a container, so a reading means something only as the difference
 * from an earlier one, and only while one container at a time is worked on.
 */
#pragma once

#include "common/cgroup_members.h"
#include "driver/usage.h"

struct meter {
    const struct cgroup_layout *layout;
    struct strings daemon_cgroups; /* they also hold the shims and the runtime's calls */
    char *container_cgroup;        /* the parent of our containers' cgroups */
    struct member *daemons;        /* the processes in `daemon_cgroups` before any container */
    size_t daemon_count;
    _Atomic uint64_t excluded_ns; /* the daemons' CPU time for our calls that verify a phase */
    bool confirmed;               /* a container and its shim have been seen in these cgroups */
    bool shim_with_containers;    /* the shim was in `container_cgroup` */
    struct error unknown_why;     /* `code` is 0 while readings are right */
};

/* Makes every later reading fail with this reason, unless there is one already. */
__attribute__((format(printf, 2, 3))) void meter_disable(struct meter *meter, const char *format,
                                                         ...);

/*
 * Counts the cgroup of the daemon `pid`. Disables the meter unless every process in that cgroup is
 * `ancestor` or descends from it.
 */
void meter_add_daemon(struct meter *meter, pid_t pid, pid_t ancestor);
bool meter_has_daemon_named(const struct meter *meter, const char *name);

/* Disables the meter unless it counts this container's process and its parent, the shim. */
void meter_confirm(struct meter *meter, pid_t pid);

/* The CPU time of the daemons' own threads. Any thread may call this. */
uint64_t meter_daemon_cpu_ns(const struct meter *meter);

/* Fails with -EOPNOTSUPP and the reason. */
int meter_read(const struct meter *meter, const struct container *container,
               struct usage_parts *parts, struct error *err);

void meter_clear(struct meter *meter);
