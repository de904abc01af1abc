#!/usr/bin/python3
"""The workloads beside their peers, and many containers at once."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from common import BUILD, QUICK, RTPROBE, Json, Targets, entry, main, rtprobe

ROUNDS = 1 if QUICK else 5
ONCE = ["--runs", "1", "--warmup", "0"]
THREADS = sorted({1, len(os.sched_getaffinity(0))})
CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()

# The peers' kernels, by the CPU flag that each needs.
LIKWID_KERNELS = {
    "cached": {"stream_avx512_fma": "avx512f", "stream_avx_fma": "fma", "stream_sse": "sse2"},
    "streaming": {"stream_mem_avx512": "avx512f", "stream_mem_avx_fma": "fma",
                  "stream_mem_sse": "sse2"},
}
OPENBLAS_KERNELS = {"SkylakeX": "avx512vl", "Haswell": "avx2", "Zen": "avx2", "Nehalem": "sse4_2"}


def figure_of(pattern: str, *command: object, **env: str) -> float:
    output = subprocess.run(list(map(str, command)), env=env or None, capture_output=True,
                            text=True, check=True, timeout=60).stdout
    return float(re.findall(pattern, output)[0])


def ours(metric: str, *args: object) -> float:
    result = rtprobe("workload", metric.split(".")[0], "--runtime", "host", *ONCE, *args)
    return float(entry(result["series"], f"workload.{metric}", "host")["median"])


def best_of(kernels: dict[str, str], measure: Callable[[str], float]) -> str:
    """Each candidate runs twice, so that one slow moment does not rule out the best."""
    runnable = [name for name, flag in kernels.items() if flag in CPU_FLAGS]
    return runnable[0] if QUICK else max(runnable * 2, key=measure)


def paired(own: Callable[[], float], peer: Callable[[], float]) -> tuple[float, float, float]:
    """The median ratio and both medians, over rounds that alternate who goes first."""
    pairs = [(own(), peer()) if turn % 2 else (peer(), own())[::-1] for turn in range(ROUNDS)]
    return (median(a / b for a, b in pairs), median(a for a, _ in pairs),
            median(b for _, b in pairs))


def likwid(array_mb: int, threads: int, kernel: str) -> float:
    return 1e6 * figure_of(r"MByte/s:\s+([\d.]+)", "likwid-bench", "-t", kernel, "-i", 10,
                           "-W", f"N:{3 * array_mb}MB:{threads}")


def stream(targets: Targets) -> None:
    array_mb = 4 if QUICK else 256
    for stores, kernels in LIKWID_KERNELS.items():
        for threads in THREADS[:1] if QUICK else THREADS:
            peer = partial(likwid, array_mb, threads)
            kernel = best_of(kernels, peer)
            ratio, own, theirs = paired(
                partial(ours, "stream.triad", "--stream-size", array_mb * 10**6, "--threads",
                        threads, "--stream-stores", stores, "--stream-passes", 5),
                partial(peer, kernel))
            targets.check(f"stream triad, {stores} stores, {threads} thread(s)",
                          f"{ratio:.3f} of likwid-bench {kernel} "
                          f"({own / 1e9:.1f} and {theirs / 1e9:.1f} GB/s)", "0.95", ratio >= 0.95)


def openblas(order: int, threads: int, kernel: str) -> float:
    return figure_of(rf"(?i){kernel} (\S+)", BUILD / "bench" / "dgesv", order, 4,
                     OPENBLAS_CORETYPE=kernel, OPENBLAS_NUM_THREADS=str(threads))


def linpack(targets: Targets) -> None:
    order = 200 if QUICK else 2000
    for threads in THREADS:
        peer = partial(openblas, order, threads)
        kernel = best_of(OPENBLAS_KERNELS, peer)
        ratio, own, theirs = paired(
            partial(ours, "linpack.rate", "--linpack-size", order, "--threads", threads),
            partial(peer, kernel))
        targets.check(f"linpack, {threads} thread(s)", f"{ratio:.3f} of OpenBLAS on {kernel} "
                      f"({own / 1e9:.1f} and {theirs / 1e9:.1f} Gflop/s)", "0.95", ratio >= 0.95)


def sysbench(targets: Targets) -> None:
    events = 20 if QUICK else 1000
    ratio, own, theirs = paired(
        partial(ours, "sysbench-cpu.rate", "--sysbench-events", events),
        partial(figure_of, r"events per second:\s+([\d.]+)", "sysbench", "cpu", "run", "--time=0",
                f"--events={events}", "--cpu-max-prime=20000"))
    targets.check("sysbench-cpu on host", f"{ratio:.3f} of sysbench by hand "
                  f"({own:.0f} and {theirs:.0f} events/s)", "0.97 to 1.03", abs(ratio - 1) <= 0.03)


def watched(*args: object) -> tuple[Json, list[tuple[int, int]], int]:
    """The result, samples of the clock and of rtprobe's own CPU time, and what it left behind."""
    samples = []
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work, tempfile.TemporaryFile() as output:
        cgroup = f"rtprobe-bench-{Path(work).name}"
        env = os.environ | {"RTPROBE_WORK_DIR": work, "RTPROBE_STATE_DIR": work,
                            "RTPROBE_CGROUP_PARENT": f"/{cgroup}"}
        processes = len(list(Path("/proc").glob("[0-9]*")))
        with subprocess.Popen([str(RTPROBE), *map(str, args), *ONCE, "--json"], stdout=output,
                              env=env) as process:
            while process.poll() is None:
                used_ns = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0])
                samples.append((time.monotonic_ns(), used_ns))
                time.sleep(0.02)
        left = len(os.listdir(work)) + len(list(Path("/proc").glob("[0-9]*"))) - processes
        root = Path("/sys/fs/cgroup")
        for parent in {path.resolve() for path in [*root.glob(cgroup), *root.glob(f"*/{cgroup}")]}:
            if any(path.is_dir() for path in parent.iterdir()):
                left += 1
            else:
                parent.rmdir()
        output.seek(0)
        return json.load(output), samples, left


def check_complete(targets: Targets, name: str, done: int, count: int, result: Json,
                   left: int) -> None:
    errors = len(result.get("errors", []))
    targets.check(name, f"{done} of {count} measured, {errors} errors, {left} things left",
                  "all, none, none", (done, errors, left) == (count, 0, 0))


def concurrent(targets: Targets) -> None:
    count = 2 if QUICK else 40
    for runtime in "runc", "crun", "youki", "runsc":
        result, samples, left = watched("workload", "noploop", "--containers", count, "--nops",
                                        "3e9" if QUICK else "6e9", "--runtime", runtime)
        runs = [run for run in result["workload_runs"] if run["status"] == "ok"]
        check_complete(targets, f"at work on {runtime}", len(runs), count, result, left)

        begin_ns = runs[0]["barrier_ns"]
        end_ns = begin_ns + max(run["begin_ns"] + run["values"]["elapsed"] for run in runs)
        inside = [sample for sample in samples if begin_ns <= sample[0] <= end_ns] or samples
        share = (inside[-1][1] - inside[0][1]) / max(inside[-1][0] - inside[0][0], 1)
        targets.check("rtprobe's own CPU meanwhile", f"{share:.2%}", "under 1%", share < 0.01)
        targets.show("from the first release to the last",
                     f"{max(run['begin_ns'] for run in runs) / 1e3:.0f} us")


def held(targets: Targets) -> None:
    count = 3 if QUICK else 250
    for runtime in "runc", "crun", "builtin":
        result, _, left = watched("scale", "--containers", count, "--parallel", 4,
                                  "--runtime", runtime)
        find = partial(entry, result["series"], target=runtime)
        check_complete(targets, f"held on {runtime}", len(find("scale.destroy.latency")["samples"]),
                       count, result, left)
        targets.show("starts, and memory of each", f"{find('scale.start.rate')['median']:.0f}/s, "
                     f"{find('scale.memory')['median'] / 1024:.0f} KiB")


if __name__ == "__main__":
    main([stream, linpack, sysbench, concurrent, held])
