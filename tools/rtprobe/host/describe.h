#pragma once

#include "host/workspace.h"

/* This machine's entry in a result. The caller frees it. Its name is $RTPROBE_HOST_NAME, or the
 * host name. */
json_object *host_describe(const struct workspace *workspace);
