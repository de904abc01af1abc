/* The checks of rtprobe doctor. */
#pragma once

#include "suite/session.h"

/*
 * Checks the host, runs a container on each target, and looks for the optional tools. Returns an
 * array of {"subject", "status", "detail"}, which the caller frees. The status is "ok", "limited"
 * or "failed".
 */
json_object *diagnose(struct session *session);
