/* Lets a run's processes go ahead of other work on the machine, so that they seldom wait for a CPU.
 */
#pragma once

#include "host/workspace.h"

/*
 * Gives the run's cgroup the highest CPU weight, and makes this thread real-time. Neither changes
 * anything outside the run. If one is refused, the other still holds, and the error says which.
 */
int priority_raise(struct workspace *workspace, struct error *err);
void priority_restore(struct workspace *workspace);
