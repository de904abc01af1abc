/* Opens a session for a plan, runs the plan's cells in it, and closes it. */
#pragma once

#include "plan/plan.h"
#include "suite/session.h"

/*
 * Catches Ctrl-C, makes the workspace, lets the suites prepare, and opens the targets. The caller
 * keeps `result` and `plan`, and must call session_close() even after a failure. -EBADMSG means
 * that the user's image is invalid.
 */
int session_open(struct session *session, const struct plan *plan, struct result *result,
                 struct error *err);

/* Returns 0 or -ECANCELED. If the suite fails, the failure is printed and stored in the result. */
int session_run_cell(struct session *session, const struct plan *plan, const struct cell *cell);

/* Lists the targets that a session would open, as the user would type them. */
void session_list_targets(const struct plan *plan, struct strings *texts);

/* Removes everything that the run made on the host. */
void session_close(struct session *session);
