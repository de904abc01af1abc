#!/usr/bin/python3
"""Compares `builtin` with crun and the kernel's own costs, and `kernel.exec` with a bare loop."""

import os
import statistics
import subprocess

from common import BUILD, QUICK, RTPROBE, Json, Targets, entry, main, rtprobe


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


def kernel_costs_ns(result: Json, mount_types: list[str]) -> dict[str, float]:
    """What `rtprobe kernel` measured for each thing that the default container needs."""
    def cost_ns(metric: str, **params: str) -> float:
        return float(entry(result["series"], f"kernel.{metric}", "host", **params)["median"])

    def with_namespaces_ns(metric: str) -> float:
        plain_ns = cost_ns(metric, namespace="none")
        return plain_ns + sum(cost_ns(metric, namespace=kind) - plain_ns
                              for kind in ("cgroup", "ipc", "mnt", "net", "pid", "uts"))

    return {
        "four commands": 4 * cost_ns("exec"),
        "clone and exec": with_namespaces_ns("clone"),
        "mounts": sum(cost_ns("mount", type=kind) for kind in mount_types) + cost_ns("pivot_root"),
        "confinement": cost_ns("seccomp.load") + cost_ns("capabilities"),
        "cgroup": cost_ns("cgroup.make", pace="idle") + cost_ns("cgroup.remove", pace="idle")
        + cost_ns("cgroup.join", how="self", pace="idle"),
        "teardown": with_namespaces_ns("teardown"),
    }


def kernel(targets: Targets) -> None:
    table = subprocess.check_output([str(RTPROBE), "shell", "--runtime", "builtin", "--", "cat",
                                     "/proc/self/mountinfo"], text=True, stdin=subprocess.DEVNULL)
    mounts = [(line.split()[3], line.split(" - ")[1].split()[0]) for line in table.splitlines()]
    mount_types = [kind if root == "/" and kind in ("tmpfs", "proc", "devpts") else "bind"
                   for root, kind in mounts]
    turns = []
    for _ in range(1 if QUICK else 5):
        costs_ns = kernel_costs_ns(rtprobe("kernel", "--runs", 1 if QUICK else 10), mount_types)
        for gap in "100ms", "0":
            result = rtprobe("lifecycle", "--runtime", "builtin", "--filter", "lifecycle.total",
                             "--gap", gap, "--runs", 3 if QUICK else 40)
            costs_ns[gap] = entry(result["series"], "lifecycle.total", "builtin")["median"]
        turns.append(costs_ns)
    ms = {name: statistics.median(turn[name] for turn in turns) / 1e6 for name in turns[0]}
    totals_ms = {"default gap": ms.pop("100ms"), "--gap 0": ms.pop("0")}
    targets.show("the kernel's own costs", f"{sum(ms.values()):.2f} ms: "
                 + ", ".join(f"{name} {cost_ms:.2f}" for name, cost_ms in ms.items()))
    for name, total_ms in totals_ms.items():
        ratio = total_ms / sum(ms.values())
        targets.check(f"builtin's lifecycle.total over those, {name}",
                      f"{ratio:.2f}, {total_ms:.2f} ms", "at most 2", ratio <= 2)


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
    main([lifecycle, kernel, spawn])
