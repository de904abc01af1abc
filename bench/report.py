#!/usr/bin/python3
"""How long `rtprobe report` takes on large made-up results."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import QUICK, RTPROBE, Targets, main

LABELS = ["runc", "crun", "youki", "runsc"]
PHASES = ["create", "start", "kill", "delete", "total"]


def write_result(path: Path, hosts: int, rounds: int) -> None:
    noise = random.Random(1)
    names = [f"node-{number}" for number in range(hosts)]
    path.write_text(json.dumps({
        "format": "rtprobe-result", "version": 1, "seed": 1,
        "hosts": [{"name": name} for name in names],
        "targets": [{"label": label, "host": name} for name in names for label in LABELS],
        "series": [
            {"metric": f"lifecycle.{phase}", "target": label, "host": name, "params": {},
             "unit": "ns", "better": "lower", "failures": 0, "rounds": list(range(rounds)),
             "samples": [round(factor * noise.lognormvariate(16, 0.2)) for _ in range(rounds)]}
            for name in names for phase in PHASES for factor, label in enumerate(LABELS, 1)],
    }))


def report_seconds(hosts: int, rounds: int) -> tuple[float, int]:
    """The median time to write the page with its charts, and the page's size in bytes."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_result(directory / "result.json", hosts, rounds)
        seconds = []
        for _ in range(1 if QUICK else 5):
            start = time.perf_counter()
            subprocess.run([RTPROBE, "report", directory, "--output", directory],
                           check=True, capture_output=True)
            seconds.append(time.perf_counter() - start)
        page = (directory / "index.html").read_bytes()
        if b"<svg" not in page:
            sys.exit("the page has no charts; install gnuplot-nox")
        return statistics.median(seconds), len(page)


def samples(targets: Targets) -> None:
    count = 20_000 if QUICK else 1_000_000
    seconds, size = report_seconds(1, count // len(LABELS) // len(PHASES))
    targets.check(f"report of {count:,} samples",
                  f"{seconds:.2f} s, a page of {size // 1024} KiB", "under 5 s", seconds < 5)


def hosts(targets: Targets) -> None:
    count = 40 if QUICK else 1000
    few, _ = report_seconds(count // 4, 10)
    many, size = report_seconds(count, 10)
    targets.check(f"report of {count:,} hosts against {count // 4}",
                  f"{many:.2f} s against {few:.2f} s, a page of {size // 1024} KiB",
                  "linear: at most 5 times as long", many <= 5 * few)


if __name__ == "__main__":
    main([samples, hosts])
