/* Writes the shell script that shows a difference without rtprobe. */
#pragma once

#include "conform/example.h"

/* The points in a container's life at which settings are compared, in order. */
enum stage {
    STAGE_INIT,
    STAGE_PLAIN_EXEC, /* exec ID COMMAND */
    STAGE_EXEC,       /* exec --process FILE ID, or the engine's exec */
    STAGE_UPDATED,
    STAGE_COUNT,
};

struct reproduction {
    const struct example_host *host;
    const struct target *target;
    const struct oci_setting *setting;
    enum stage stage;
    json_object *update; /* for STAGE_UPDATED, the linux.resources that `update` was given */
};

/* Adds `config` and `reproduce` to a check. */
void reproduce_add(json_object *check, const struct reproduction *of);
