/* The JSON keys and values that the workload suite writes and its section of the report reads. */
#pragma once

#define WORKLOAD_PARAM_CONTAINERS "containers"
#define WORKLOAD_PARAM_NEIGHBOUR "neighbour"

/* A key of a series object. */
#define WORKLOAD_FACTS "facts"

/* The top-level array, with a record for each run of each container. */
#define WORKLOAD_RECORDS "workload_runs"

/* Keys of an element of that array. */
#define WORKLOAD_NAME "workload"
#define WORKLOAD_WORKER "worker"
#define WORKLOAD_CONTAINER "container"
#define WORKLOAD_RUN "run"
#define WORKLOAD_CPUS "cpus"
#define WORKLOAD_STATUS "status"
#define WORKLOAD_ERROR "error"
#define WORKLOAD_VALUES "values"
#define WORKLOAD_PROFILE "profile"
