#!/usr/bin/python3
"""A plan through a real Kubernetes Job, and merge and report on a thousand made-up nodes."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import QUICK, RTPROBE, SOURCE, Targets, main, rtprobe

sys.path.insert(0, str(SOURCE / "tests/integration"))

from kube import IMAGE, NODE, Cluster  # noqa: E402
from results import MadeResult  # noqa: E402

SLOWDOWN = 1.5


def job(targets: Targets) -> None:
    rounds, labels = 2 if QUICK else 20, ["runc", "crun", "cri:runc", "cri:crun"]
    with Cluster() as cluster:
        plan = cluster.directory / "plan.yaml"
        plan.write_text(json.dumps({"runtimes": labels, "runs": rounds, "warmup": 1,
                                    "filters": ["lifecycle.total"], "suites": ["lifecycle"]}))
        os.environ.update(cluster.env)
        begin = time.monotonic()
        result = rtprobe("cluster", plan, "--image", IMAGE, "--yes")
        seconds = time.monotonic() - begin
        left = cluster.leftovers()

    totals = [entry for entry in result["series"]
              if (entry["metric"], entry["host"]) == ("lifecycle.total", NODE)]
    count, wanted = sum(len(entry["samples"]) for entry in totals), rounds * len(labels)
    targets.check("samples back from a real Job", f"{count} of {wanted}, in {seconds:.1f} s", "all",
                  count == wanted)
    targets.check("left in the cluster and on the node", str(len(left)), "0", not left)
    for entry in totals:
        targets.show(f"lifecycle.total of {entry['target']}", f"{entry['median'] / 1e6:.1f} ms")


def write_node(directory: Path, index: int, slow: bool) -> Path:
    """Makes up the result of one node. Nodes differ by 4%, and their rounds by 10%."""
    host = f"node{index}"
    made = MadeResult("runc", "crun", hosts=(host,))
    made.random = random.Random(index)
    factor = made.random.lognormvariate(0, 0.04) * (SLOWDOWN if slow else 1)
    for target, cost in ("runc", 1.0), ("crun", 0.5):
        made.add_lifecycle(target, cost * factor, host=host, rounds=30, noise=0.1)
    return made.save(directory / f"{host}.json")


def seconds_of(output: Path, *args: str | Path) -> float:
    with output.open("w") as stdout:
        begin = time.monotonic()
        subprocess.run([RTPROBE, *args], stdout=stdout, stderr=subprocess.DEVNULL, check=True)
        return time.monotonic() - begin


def nodes(targets: Targets) -> None:
    count, planted = 40 if QUICK else 1000, 7
    best: dict[tuple[str, int], float] = {}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        paths = [write_node(directory, index, index == planted) for index in range(count)]
        merged, page = directory / "merged.json", directory / "page"
        for size in [count // 4, count] * (1 if QUICK else 3):
            took = {"merge": seconds_of(merged, "merge", "--json", *paths[:size]),
                    "report": seconds_of(directory / "said", "report", merged, "--output", page)}
            for command, seconds in took.items():
                best[command, size] = min(seconds, best.get((command, size), seconds))
        named = [line.split()[2] for line in (page / "report.md").read_text().splitlines()
                 if " is oddly " in line]

    for command in "merge", "report":
        whole, ratio = best[command, count], best[command, count] / best[command, count // 4]
        targets.check(f"{command} of {count} nodes against {count // 4}",
                      f"{whole:.2f} s, {ratio:.1f}x", "linear: under 6x", ratio < 6)
    targets.check(f"nodes named, with one {SLOWDOWN}x slower", ", ".join(named) or "none",
                  f"node{planted} alone", named == [f"node{planted}"])


if __name__ == "__main__":
    main([job, nodes])
