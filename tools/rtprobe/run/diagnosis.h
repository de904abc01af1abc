/* What works on this host, and why not. */
#pragma once

#include "suite/session.h"

/*
 * Tries the host, each of the session's targets with a real container, and the optional tools.
 * A new array of {"subject", "status", "detail"}; the status is "ok", "limited" or "failed".
 */
json_object *diagnose(struct session *session);
