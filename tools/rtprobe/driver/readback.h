/*
 * Reads back from the kernel what a running container got. A runtime that leaves out part of its
 * work, or lets the container have more, would otherwise get the better figures.
 */
#pragma once

#include <sched.h>

#include "driver/driver.h"

/* The key in a target's `info` for what its containers were asked to have and did not get. */
#define TARGET_LACKED "lacked"

/*
 * Call once the container's program runs. `cpus` is the affinity that the program reported, or NULL
 * to read that of the container's process.
 *
 * Fails if the container is not on the CPUs that were asked for. Adds missing namespaces, seccomp
 * and limits to TARGET_LACKED. If the process has left the cgroups that are counted for it, marks
 * their counters as unknown.
 */
int readback_check(struct container *container, const cpu_set_t *cpus, struct error *err);

/*
 * The last of those checks alone, for a program of the user's. Such a program may choose its own
 * CPUs, and gives no sign that the runtime has finished setting it up.
 */
void readback_check_cgroups(struct container *container);

/* Fails if the container's cgroup lacks a CPU, memory or pids limit that was asked for. */
int readback_require_limits(const struct container *container, struct error *err);
