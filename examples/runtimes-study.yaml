# Ramani, "Performance Evaluation of Various Container Runtimes and Process ID Based Escape
# Detection": start-up time through Docker, and sysbench in the container. For the paper's escape
# detection, see rtprobe pidcheck and rtprobe audit.
#
#   sudo rtprobe run examples/runtimes-study.yaml --scale 0.01
#
# The paper also measured Quark and Kata. Where they are installed, add docker:quark and
# containerd:kata.
description: Start-up, CPU, memory and file I/O of each runtime, through Docker and bare

# The paper has no runtimes without Docker. They show how much of the time Docker takes.
runtimes:
  - docker:runc
  - docker:youki
  - docker:runsc
  - runc
  - youki
  - runsc
private-daemon: true

suites:
  - lifecycle:
      warmup: 10
      runs: 100
  # The paper dropped the whole page cache before each run. `cold` evicts only the container's
  # files, and works only for the runtimes without Docker.
  - lifecycle:
      cold: true
      warmup: 10
      runs: 100
  - workload:
      workloads: [sysbench-cpu, sysbench-memory, sysbench-fileio]
      runs: 10
      warmup: 0
      sysbench-primes: 20000
      sysbench-events: 10000
      sysbench-memory-block: 1KiB
      sysbench-memory-total: 1GiB
      fileio-modes: rndrw
      fileio-size: 10GiB
      fileio-requests: 100000
