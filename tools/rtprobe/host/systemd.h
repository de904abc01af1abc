/* Starts and stops transient units, over D-Bus. Use a connection from one thread only. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

struct systemd;

/* Whether systemd is this host's init. */
bool systemd_is_running(void);

/* Connects to the system's service manager or, with `user`, to the calling user's. */
int systemd_connect(bool user, struct systemd **systemd, struct error *err);
void systemd_close(struct systemd *systemd);

/* The cgroup that holds all of the manager's units. It is "" for the system's manager. */
const char *systemd_cgroup(const struct systemd *systemd);

/*
 * Starts a slice and the slices above it, with every controller that a container's scope gets.
 * `cpus` is a list such as "0,2-3", or NULL for all. Both functions return once the unit is active.
 */
int systemd_start_slice(struct systemd *systemd, const char *name, const char *cpus,
                        struct error *err);
/* Moves the calling process into a new scope, which systemd removes once it is empty. */
int systemd_enter_scope(struct systemd *systemd, const char *name, struct error *err);

/* Stops the units whose names match a shell pattern, and makes systemd forget the failed ones. */
int systemd_remove_units(struct systemd *systemd, const char *pattern, struct error *err);
