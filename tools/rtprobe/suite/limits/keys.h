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
