/* A user's command, or a shell, in the container that we measure. */
#pragma once

#include "plan/plan.h"

struct shell_request {
    const struct strings *command; /* empty for sh */
    bool bridge, nat;
};

/* Asks for a shell and, with `nat`, name servers. Before plan_finish(). */
void shell_add_to_plan(struct plan *plan, bool nat);

/* In the plan's one target. The exit code, as a shell gives it, or a negative errno. */
int shell_run(const struct plan *plan, const struct shell_request *request, struct error *err);
