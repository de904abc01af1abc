#pragma once

#include "host/workspace.h"

/*
 * Makes the cgroup that holds all of a run: under $RTPROBE_CGROUP_PARENT, or else at the root or,
 * rootless, in what was delegated to us. Without root, having none is no failure.
 */
int run_cgroup_make(struct workspace *workspace, struct error *err);
