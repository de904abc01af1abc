# Repeats the benchmarks of the ccontainer project: a container made directly with clone(), against
# Docker and the host. The target `builtin` is rtprobe's container of that kind.
#
#   sudo rtprobe run examples/minimal-container-study.yaml --scale 0.01
description: sysbench in a minimal container, in Docker and on the host

runtimes: [host, builtin, docker:runc]
private-daemon: true
runs: 10
warmup: 0

suites:
  - workload:
      workloads: sysbench-cpu
      sysbench-primes: 20000
      sysbench-time: 10s
      threads: [1, 4]
  - workload:
      workloads: sysbench-fileio
      fileio-modes: [rndwr, rndrd]
      fileio-size: 512MiB
      fileio-files: 1
      # ccontainer wrote more slowly than the host, for an unknown reason. Comparing the root
      # filesystem with a bind mount from the host shows whether the filesystem is the cause.
      storage: [rootfs, bind]
      sysbench-time: 30s
  - workload:
      workloads: sysbench-memory
      sysbench-memory-block: 4KiB
      sysbench-memory-total: 2GiB
