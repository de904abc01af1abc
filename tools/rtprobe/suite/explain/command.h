/* Traces a command of the user's own, such as `docker run`. */
#pragma once

#include "suite/explain/tracing.h"

/*
 * Runs `argv` once as the phase PHASE_COMMAND. Sets `exit_status` as a shell would: 128 and the
 * signal's number for a command that was killed, and 126 or 127 for one that could not be started.
 */
int command_measure(struct tracing *tracing, struct trial *trial, const struct strings *argv,
                    int *exit_status, struct error *err);
