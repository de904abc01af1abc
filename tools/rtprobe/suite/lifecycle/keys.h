/* The JSON keys that the lifecycle suite writes and its section of the report reads. */
#pragma once

#define LIFECYCLE_PARAM_VARY "vary"       /* the feature or sweep of --vary */
#define LIFECYCLE_PARAM_SETTING "setting" /* "on", "off" or one of a sweep's values */
#define LIFECYCLE_PARAM_AGAINST "against" /* METRIC.price subtracts the time at this value */
#define LIFECYCLE_PARAM_RANGE "range"     /* the part of a sweep that a cost per item is from */
#define LIFECYCLE_RANGE_LOWER "lower"
#define LIFECYCLE_RANGE_UPPER "upper"

/* The metrics of --ready. */
#define LIFECYCLE_RESPONSE "lifecycle.first_response"
#define LIFECYCLE_RESPONSE_LAUNCH LIFECYCLE_RESPONSE ".launch"
#define LIFECYCLE_RESPONSE_PROGRAM LIFECYCLE_RESPONSE ".program"
/* A key of the first of those series: for each sample, the most by which it may be late. */
#define LIFECYCLE_RESPONSE_LAG "lag_ns"
