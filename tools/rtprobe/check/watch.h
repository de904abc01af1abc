/* `pidcheck --watch`: reports each finding when it first appears. */
#pragma once

#include "check/policy.h"

struct watch_settings {
    struct inspection_request request;
    bool json;
    bool strict;
    uint64_t rescan_ns;   /* 0 for the default */
    uint64_t duration_ns; /* 0 to run until a signal */
    const struct policy *policy;
};

/* Writes findings to stdout until stopped. Returns the exit code for the worst verdict seen. */
enum exit_code watch_run(const struct watch_settings *settings);
