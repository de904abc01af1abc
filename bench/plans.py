#!/usr/bin/python3
"""How often `compare` is right on separate runs, and how `merge` scales with the hosts."""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import BUILD, QUICK, RTPROBE, Json, Targets, main, rtprobe, scratch, wrapper

SLOWDOWN = 1.25


def write(path: Path, result: Json) -> Path:
    path.write_text(json.dumps(result))
    return path


def slowed(result: Json) -> Json:
    """The same run with every duration 25% longer. It keeps its own drift and noise."""
    return result | {"series": [
        entry | {"samples": [round(sample * SLOWDOWN) for sample in entry["samples"]]}
        if entry["unit"] == "ns" else entry for entry in result["series"]]}


def is_regression(old: Path, new: Path, *flags: str) -> bool:
    code = subprocess.run([RTPROBE, "compare", old, new, *flags], stdout=subprocess.DEVNULL,
                          check=False).returncode
    if code not in (0, 1):
        sys.exit(f"rtprobe compare exited with {code}")
    return code == 1


def compare(targets: Targets) -> None:
    directory = scratch()
    pairs, rounds = (1, 6) if QUICK else (20, 20)
    runtime = "runc" if shutil.which("runc") else "builtin"
    false_alarms = found = found_in_total = 0

    # Each run is the new one of one pair and the old one of the next, which halves the time.
    runs = (rtprobe("lifecycle", "--runtime", runtime, "--runs", rounds, "--warmup", 1, "--gap", 0)
            for _ in range(pairs + 1))
    old = write(directory / "old.json", next(runs))
    for result in runs:
        new = write(directory / "new.json", result)
        slow = write(directory / "slow.json", slowed(result))
        false_alarms += is_regression(old, new)
        found += is_regression(old, slow)
        found_in_total += is_regression(old, slow, "--filter", "lifecycle.total")
        new.replace(old)

    targets.check(f"false regressions between separate runs of {runtime}",
                  f"{false_alarms} of {pairs}", "at most 3 of 20", false_alarms <= 0.15 * pairs)
    targets.check("25% slowdowns found", f"{found} of {pairs}", "at least 17 of 20",
                  found >= 0.85 * pairs)
    targets.show("found by lifecycle.total alone", f"{found_in_total} of {pairs}")


def slower_runtime(targets: Targets) -> None:
    """A runtime that really is slower: its start sleeps for a quarter of its total."""
    directory, pairs = scratch(), 1 if QUICK else 20

    def measure(name: str, delay_ms: int) -> Json:
        runtime = wrapper(directory, name, [str(BUILD / "bench" / "delay"), "sleep",
                                            str(delay_ms), "start", "runc"])
        return rtprobe("lifecycle", "--runtime", f"runc={runtime}", "--runs", 20, "--warmup", 1,
                       "--gap", 0, "--filter", "lifecycle.total")

    found = 0
    for _ in range(pairs):
        old = measure("plain", 0)
        new = measure("slow", round(old["series"][0]["median"] * (SLOWDOWN - 1) / 1e6))
        found += is_regression(write(directory / "old.json", old),
                               write(directory / "new.json", new))
    targets.check("a runtime slowed by 25% found", f"{found} of {pairs}", "at least 17 of 20",
                  found >= 0.85 * pairs)


def node_result(index: int) -> Json:
    host, noise = f"node{index}", random.Random(index)
    labels = ["runc", "crun"]
    return {
        "format": "rtprobe-result", "version": 1, "hosts": [{"name": host}],
        "targets": [{"label": label, "host": host} for label in labels],
        "series": [{"metric": f"lifecycle.{phase}", "target": label, "host": host, "params": {},
                    "unit": "ns", "better": "lower", "rounds": list(range(30)),
                    "samples": [noise.randrange(10**7, 2 * 10**7) for _ in range(30)]}
                   for phase in ["create", "start", "kill", "delete", "total"] for label in labels],
    }


def merge_seconds(paths: list[Path]) -> float:
    begin = time.monotonic()
    subprocess.run([RTPROBE, "merge", "--json", *paths], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - begin


def merge(targets: Targets) -> None:
    directory = scratch()
    count = 40 if QUICK else 1000
    paths = [write(directory / f"node{index}.json", node_result(index)) for index in range(count)]
    times = [(merge_seconds(paths[:count // 4]), merge_seconds(paths)) for _ in range(3)]
    quarter, whole = min(pair[0] for pair in times), min(pair[1] for pair in times)
    targets.check(f"merge of {count} hosts against {count // 4}",
                  f"{whole:.2f} s, {whole / quarter:.1f}x", "linear: under 6x", whole < 6 * quarter)


if __name__ == "__main__":
    main([compare, slower_runtime, merge])
