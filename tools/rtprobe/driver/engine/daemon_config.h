/* The configuration files and command lines of private daemons. */
#pragma once

#include "driver/engine/daemon.h"

/* Writes the files, and describes the one or two processes in the order of their start. */
int daemon_configure(const struct daemon *daemon, const struct daemon_spec *spec,
                     struct kept_process processes[SUBREAPER_MAX_PROCESSES], struct error *err);

/* Ends a `podman` command line with the runtime's flags and the service at `process->socket`. */
int daemon_add_podman_service(struct kept_process *process, const struct strings *flags,
                              struct error *err);
