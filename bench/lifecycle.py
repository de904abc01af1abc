#!/usr/bin/python3
"""Can `rtprobe lifecycle` be trusted?"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import BUILD, QUICK, RTPROBE, Targets, entry, main, rtprobe, wrapper


def times(full: int) -> int:
    return 2 if QUICK else full


def same(targets: Targets) -> None:
    """Counts false verdicts on one runtime under two labels. Four runs at once supply noise."""
    def is_fooled(seed: int) -> bool:
        result = rtprobe("lifecycle", "--runtime", "a=crun", "--runtime", "b=crun",
                         "--runs", times(10), "--warmup", 1, "--seed", seed)
        return any(row["verdict"] in ("better", "worse") for row in result["comparisons"])

    with ThreadPoolExecutor(4) as pool:
        fooled = list(pool.map(is_fooled, range(times(100))))
    targets.check("runs with a false verdict", f"{sum(fooled)} of {len(fooled)}",
                  "at most 9 of 100", sum(fooled) <= 9)


def delay(targets: Targets) -> None:
    """Compares a wrapper that spins 2 ms in start with one that does not. (A sleep overshoots.)"""
    found, sizes_ms = 0, []
    with tempfile.TemporaryDirectory() as directory:
        plain, slow = (
            wrapper(Path(directory), name, [str(BUILD / "bench/delay"), "spin", "2", verb, "crun"])
            for name, verb in (("plain", "never"), ("slow", "start")))
        for seed in range(times(20)):
            result = rtprobe("lifecycle", "--runtime", plain, "--runtime", slow, "--seed", seed,
                             "--runs", times(24), "--warmup", 1,
                             "--filter", "*.create,*.start,*.ready,*.kill,*.delete,*.total")
            before, after = (entry(result["series"], "lifecycle.start", name)["samples"]
                             for name in ("plain", "slow"))
            sizes_ms.append(statistics.median(b - a for a, b in zip(before, after)) / 1e6)
            verdict = entry(result["comparisons"], "lifecycle.start", "slow")["verdict"]
            found += verdict == "worse" and abs(sizes_ms[-1] - 2) <= 0.5
    targets.check("2 ms in start found, and sized within 25%",
                  f"{found} of {len(sizes_ms)}; {min(sizes_ms):.2f} to {max(sizes_ms):.2f} ms",
                  "at least 18 of 20", found >= 0.9 * len(sizes_ms))


def overhead(targets: Targets) -> None:
    """The same no-op timed by both tools: the difference is the overhead of the slower tool."""
    ours_us, theirs_us = [], []
    for _ in range(times(15)):
        result = rtprobe("lifecycle", "--runtime", "host", "--gap", 0, "--runs", 200,
                         "--warmup", 20, "--filter", "lifecycle.run")
        ours_us.append(entry(result["series"], "lifecycle.run", "host")["median"] / 1e3)
        with tempfile.NamedTemporaryFile() as report:
            subprocess.run(["hyperfine", "-N", "--warmup=20", "--runs=200", "--export-json",
                            report.name, BUILD / "workloads/payload"],
                           capture_output=True, check=True)
            theirs_us.append(json.load(report)["results"][0]["median"] * 1e6)
    ratio = statistics.median(ours / theirs for ours, theirs in zip(ours_us, theirs_us))
    targets.check("a no-op's time, over that of hyperfine -N",
                  f"{ratio:.2f}; {statistics.median(ours_us):.0f} against "
                  f"{statistics.median(theirs_us):.0f} us", "at most 1", ratio <= 1)


def census() -> set[str]:
    cgroups = Path("/sys/fs/cgroup")
    directories = [Path("/var/tmp"), Path("/run"), cgroups, *filter(Path.is_dir, cgroups.iterdir())]
    return ({str(path) for directory in directories for path in directory.iterdir()}
            | set(filter(str.isdigit, os.listdir("/proc")))
            | set(Path("/proc/self/mountinfo").read_text().splitlines()))


def endurance(targets: Targets) -> None:
    """A thousand lifecycles in a row."""
    before, resident_kib, runs = census(), [], 50 if QUICK else 1000
    command = [str(RTPROBE), "lifecycle", "--runtime=crun", f"--runs={runs}", "--gap=0",
               "--filter=lifecycle.total", "--json"]
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(command, stdout=output) as process:
            while process.poll() is None:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                resident_kib.append(pages * os.sysconf("SC_PAGESIZE") // 1024)
                time.sleep(0.05)
        output.seek(0)
        done = len(entry(json.load(output)["series"], "lifecycle.total", "crun")["samples"])

    left = sorted(census() - before)
    early, late = (resident_kib[len(resident_kib) * tenth // 10] for tenth in (1, 9))
    targets.check(f"left after {done} lifecycles", ", ".join(left) or "nothing", "nothing",
                  not left and done == runs)
    targets.check("our memory after a tenth and after nine tenths", f"{early} and {late} KiB",
                  "flat but for the samples", late - early <= 256)


def gap(targets: Targets) -> None:
    """How long the gap must be for a sample not to depend on the one before."""
    samples: dict[str, list[float]] = {f"{ms}ms": [] for ms in (0, 10, 30, 100, 300)}
    for _ in range(times(5)):
        for name, values in samples.items():
            result = rtprobe("lifecycle", "--runtime", "crun", "--gap", name, "--runs", times(10),
                             "--warmup", 1, "--filter", "lifecycle.total")
            values += entry(result["series"], "lifecycle.total", "crun")["samples"]
    for name, values in samples.items():
        targets.show(f"crun's total at --gap {name}", f"{statistics.median(values) / 1e6:.1f} ms")


if __name__ == "__main__":
    main([same, delay, overhead, endurance, gap])
