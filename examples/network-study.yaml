# Cochak et al., "RunC and Kata runtime using Docker: a network perspective comparison": four pairs
# of networks, with and without stress-ng in the server's container, in 15 rounds. Each round sets
# the networks up again. It takes about 50 minutes.
#
#   sudo rtprobe run examples/network-study.yaml --scale 0.01 --filter 'network.bandwidth*'
#
# iperf3 and sockperf run for whole seconds at any scale, so without the filter one round takes
# 3 minutes. For Kata itself, add containerd:kata to the runtimes.
version: 1
description: Bandwidth and latency on each kind of network
runtimes: [runc, crun, youki, runsc]
runs: 15
warmup: 0
suites:
  - network:
      pair: ["bridge:bridge", "host:bridge", "macvlan:macvlan", "overlay:overlay"]
      stress: true
