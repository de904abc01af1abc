#!/usr/bin/python3
"""Compares `builtin` with crun, and `kernel.exec` with a bare loop of vfork, exec and wait."""

import os
import statistics
import subprocess

from common import BUILD, QUICK, Targets, entry, main, rtprobe


def lifecycle(targets: Targets) -> None:
    gaps: list[tuple[str, list[str], float]] = [("default gap", [], 0.4),
                                                ("--gap 0", ["--gap", "0"], 0.5)]
    for name, gap, most in gaps:
        result = rtprobe("lifecycle", "--runtime", "crun", "--runtime", "builtin", *gap,
                         "--filter", "lifecycle.total", "--runs", 6 if QUICK else 100,
                         "--warmup", 1 if QUICK else 5)
        crun_ms, builtin_ms = (entry(result["series"], "lifecycle.total", target)["median"] / 1e6
                               for target in ("crun", "builtin"))
        comparison = entry(result["comparisons"], "lifecycle.total", "builtin")
        low, high = comparison["ci95"]
        targets.check(f"lifecycle.total, builtin over crun, {name}",
                      f"{comparison['ratio']:.2f} [{low:.2f}, {high:.2f}], "
                      f"{builtin_ms:.2f} against {crun_ms:.2f} ms",
                      f"at most {most}", comparison["ratio"] <= most)


def spawn(targets: Targets) -> None:
    """Both run on one CPU. Otherwise the scheduler's choice of CPU would decide the ratio."""
    cpu = min(os.sched_getaffinity(0))
    runs = 50 if QUICK else 1000

    def ours() -> float:
        result = rtprobe("kernel", "--filter", "kernel.exec", "--runs", runs, "--cpus", cpu)
        return float(entry(result["series"], "kernel.exec", "host")["median"])

    def bare() -> float:
        output = subprocess.check_output(
            ["taskset", "-c", str(cpu), str(BUILD / "bench" / "spawn_loop"), str(runs),
             str(BUILD / "workloads" / "noop")])
        return statistics.median(map(int, output.split()))

    pairs = [(ours(), bare()) if turn % 2 else (bare(), ours())[::-1]
             for turn in range(2 if QUICK else 20)]
    ratio = statistics.median(ours_ns / bare_ns for ours_ns, bare_ns in pairs)
    ours_us, bare_us = (statistics.median(side) / 1e3 for side in zip(*pairs))
    targets.check("kernel.exec over a bare vfork, exec and wait loop",
                  f"{ratio:.3f}, {ours_us:.1f} against {bare_us:.1f} us",
                  "within 10%", abs(ratio - 1) <= 0.1)


if __name__ == "__main__":
    main([lifecycle, spawn])
