/* Describes this machine for a result. */
#pragma once

#include "host/workspace.h"

/* The caller frees it. Its name is $RTPROBE_HOST_NAME, or else the host name. */
json_object *host_describe(const struct workspace *workspace);
