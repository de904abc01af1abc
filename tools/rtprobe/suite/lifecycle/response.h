/* The metrics of --ready: the time until the container first responds, and its two parts. */
#pragma once

#include "suite/lifecycle/keys.h"
#include "suite/scenario.h"

/* The rows of the suite's table of metrics. */
/* clang-format off */
#define RESPONSE_METRICS \
    {LIFECYCLE_RESPONSE, "ns", BETTER_LOWER, \
     "With --ready: from calling create until the container passes the check"}, \
    {LIFECYCLE_RESPONSE_LAUNCH, "ns", BETTER_LOWER, \
     "The part of first_response before the container's program is executed"}, \
    {LIFECYCLE_RESPONSE_PROGRAM, "ns", BETTER_LOWER, \
     "The part of first_response after the container's program is executed"}
/* clang-format on */

/* Whether --filter keeps any of these metrics. */
bool response_is_wanted(const struct recorder *recorder);

/* Records them from a basic scenario. `ruled_out` says why it was not run, or is NULL. */
void response_record(struct trial *trial, const struct scenario *scenario, bool failed,
                     const char *ruled_out);
