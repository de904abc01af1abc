/*
 * The slices of a run, for systemd's cgroup driver. A dash in a slice's name marks a level, so the
 * run "rtprobe-HEX" has rtprobe_HEX.slice, and below it rtprobe_HEX-PART.slice for each container
 * or engine. systemd removes a container's scope, and its counters, as soon as it is empty. The
 * slice above it stays until we remove it.
 */
#pragma once

#include "host/workspace.h"

/* Connects to the system's systemd as root, and otherwise to the user's. Does so only once. */
int slices_connect(struct workspace *workspace, struct error *err);

/*
 * The same, and makes sure that we may start processes in the slices. A run without root moves
 * itself below the user's systemd for that, which also gives it a cgroup if it had none.
 */
int slices_enter(struct workspace *workspace, struct error *err);

/*
 * Starts the slice for `part`, and in it one for the runtime's calls, which may use `cpus` (NULL
 * for all). Sets the two cgroups even on failure. The caller frees them.
 */
int slice_start(const struct workspace *workspace, const char *part, const char *cpus,
                char **cgroup, char **runtime_cgroup, struct error *err);

/* Kills the processes in one of our slices, given by its cgroup, and removes the units in it. */
int slice_remove(struct systemd *systemd, const struct cgroup_layout *layout, const char *cgroup,
                 struct error *err);
