# Espe et al., TouchStone: operations, sysbench, scalability and limits, through CRI.
#
#   sudo rtprobe run examples/touchstone-study.yaml --scale 0.01
#
# The paper ran runc and runsc under containerd and CRI-O. This plan starts its own daemons.
# runsc is measured bare, since under an engine it needs gVisor's shim. With that shim and CRI-O
# 1.37 installed, add cri:runsc, crio:runc and crio:runsc.
description: TouchStone's four suites, over CRI and bare

runtimes: [cri:runc, cri:crun, runc, runsc]
private-daemon: true
runs: 10
warmup: 1
keep-two-counts: true # so that a small --scale still compares two numbers of containers

suites:
  - lifecycle:
      runs: 20
  - workload:
      workloads: sysbench-cpu
      runs: 20
  - workload:
      workloads: [sysbench-memory, sysbench-fileio]
      fileio-modes: [rndrd, seqrd, rndwr, seqrewr, seqwr]
  - scale:
      containers: 5,10,50
      parallel: 1
  - limits:
      tests: [cpu, update]
      cpu-quota: 1000us
      cpu-period: 10000us
      raise-from: 50%
      raise-to: 100%
