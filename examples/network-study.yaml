# The study of runC and Kata Containers by Cochak et al.: four pairs of networks, with and without
# stress-ng in the server's container, 15 rounds on a fresh set-up each. It takes about 50 minutes.
#
#   sudo rtprobe run examples/network-study.yaml --scale 0.01 --filter 'network.bandwidth*'
#
# iperf3 and sockperf run for whole seconds at any scale, so without the filter one round takes
# 3 minutes. For Kata itself, add containerd:io.containerd.kata.v2 to the runtimes.
version: 1
description: Bandwidth and latency on each kind of network
runtimes: [runc, crun, youki, runsc]
runs: 15
warmup: 0
suites:
  - network:
      pair: ["bridge:bridge", "host:bridge", "macvlan:macvlan", "overlay:overlay"]
      stress: true
