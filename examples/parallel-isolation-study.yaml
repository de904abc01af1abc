# Bhaia et al., "Understanding Container Isolation" (CoPTS): how much each container slows down when
# up to 40 do the same work at once. The paper's machine had 96 vCPUs and 192 GiB.
#
#   sudo rtprobe run examples/parallel-isolation-study.yaml --scale 0.01
#
# The target `host` is added automatically. It shows how much of the slowdown the hardware causes.
description: Six benchmarks in 1 to 40 containers at once

runtimes: [runc, crun, runsc]
runs: 10
warmup: 0

containers: 1,10,20,30,40
keep-two-counts: true # so that a small --scale still runs several containers at once
cpu-limit: 2
memory-limit: 4G

# One entry for each benchmark, so that an interrupted run loses at most one.
suites:
  - workload:
      workloads: linpack
      linpack-size: 600
      linpack-solves: 1000
  - workload:
      workloads: noploop
      nops: 6e9
  - workload:
      workloads: stream
      stream-size: 512MiB
      stream-passes: 10
  - workload:
      workloads: sysbench-cpu
      sysbench-primes: 2e7
      sysbench-events: 1
  - workload:
      workloads: sysbench-memory
      sysbench-memory-block: 1K
      sysbench-memory-total: 100G
  - workload: # in place of y-cruncher, which is not open source
      workloads: pi
      pi-digits: 1e8
