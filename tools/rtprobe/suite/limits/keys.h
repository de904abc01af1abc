/* The JSON keys and values that the limits suite writes and its section of the report reads. */
#pragma once

/* The top-level array, with a record for each limit and target. */
#define LIMITS_RECORDS "limits"

/* Keys of an element of that array. */
#define LIMITS_LIMIT "limit"
#define LIMITS_VERDICT "verdict"
#define LIMITS_DETAIL "detail"

/* Values of LIMITS_VERDICT and LIMITS_LIMIT. */
#define LIMITS_ENFORCED "enforced"
#define LIMITS_IGNORED "ignored"
#define LIMITS_UPDATE "update"

/* The tests that search for the smallest limit, and their metrics. */
#define LIMITS_MIN_MEMORY "min-memory"
#define LIMITS_MIN_PIDS "min-pids"
#define LIMITS_MEMORY_MINIMUM "limits.memory.minimum"
#define LIMITS_PIDS_MINIMUM "limits.pids.minimum"
/* A key of those two series: the error under the largest limit that was too small. */
#define LIMITS_FAILURE_BELOW "failure_below"
