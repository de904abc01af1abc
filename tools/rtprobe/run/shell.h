/* Runs the user's command, or a shell, in the same kind of container that rtprobe measures. */
#pragma once

#include "plan/plan.h"

struct shell_request {
    const struct strings *command; /* empty for sh */
    bool bridge, nat;
};

/*
 * Makes the plan add a shell to the root filesystem and, with `nat`, resolv.conf too. Call it
 * before plan_finish().
 */
void shell_add_to_plan(struct plan *plan, bool nat);

/*
 * Runs the command on the plan's only target. Returns a shell-style exit code, or a negative errno.
 */
int shell_run(const struct plan *plan, const struct shell_request *request, struct error *err);
