#include "suite/network/network.h"
#include "cmd/measure.h"

const struct command network_command = {
    .name = "network",
    .summary = "Measure bandwidth and latency on each kind of network",
    .examples = "rtprobe network --runtime runc --runtime runsc\n"
                "rtprobe network --pair overlay --pair host:bridge --stress --output results\n"
                "rtprobe network --runtime runc --half server --interface eth0 --output server\n",
    .suite = &network_suite,
    .run = measure_command,
};
