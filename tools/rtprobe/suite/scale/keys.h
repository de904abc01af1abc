/* The JSON keys that the scale suite writes and its section of the report reads. */
#pragma once

#define SCALE_PARAM_CONTAINERS "containers"
#define SCALE_PARAM_OP "op"
#define SCALE_PARAM_RATE "rate"

#define SCALE_LOAD_P99 "scale.load.p99"
#define SCALE_LOAD_LATENCY "scale.load.latency"
#define SCALE_LOAD_ACHIEVED "scale.load.achieved"
#define SCALE_LOAD_HOST_CPU "scale.load.host_cpu"

/* The top-level array, with an element for each target, rate and round. */
#define SCALE_LOADS "scale_loads"

/* Keys of an element of that array. */
#define SCALE_DUE "due"
#define SCALE_FAILED "failed"
#define SCALE_DROPPED "dropped"
#define SCALE_SUSTAINED "sustained"
#define SCALE_HOST_CPU "host_cpu_ns"
#define SCALE_OWN_CPU "rtprobe_cpu_ns"
