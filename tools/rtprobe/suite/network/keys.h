/* The JSON keys and values that the network suite writes and its section of the report reads. */
#pragma once

#define NETWORK_PARAM_STRESS "stress"

/* Metrics. */
#define NETWORK_BANDWIDTH "network.bandwidth"
#define NETWORK_BANDWIDTH_SLOWDOWN "network.bandwidth.slowdown"
#define NETWORK_SETUP "network.setup"
