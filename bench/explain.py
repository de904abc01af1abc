#!/usr/bin/python3
"""How much explain explains, what tracing costs, and whether it finds known causes and functions.

The part `releases` needs builds of runc, which RUNC_1_1_14, RUNC_1_1_15 and RUNC_1_2_9 name.
CRUN_WITH_SYMBOLS may name a crun that is not stripped, for the part `names`.
"""

import functools
import json
import math
import os
import statistics
import subprocess
from collections import defaultdict

from common import (BUILD, QUICK, RTPROBE, SOURCE, Json, Targets, entry, main, rtprobe, scratch,
                    wrapper)

RUNTIMES = ["runc", "crun", "youki", "builtin"]
LIFE = ["create", "start", "kill", "delete"]
DELAY_MS = 20
MS = 1e6


def settings(runs: int) -> list[object]:
    return ["--runs", 1, "--warmup", 0, "--gap", 0] if QUICK else ["--runs", runs, "--warmup", 1]


def flags(targets: list[str]) -> list[str]:
    return [f"--runtime={target}" for target in targets]


def phases_of(result: Json, target: str) -> dict[str, Json]:
    (found,) = (item for item in result["explain"] if item["target"] == target)
    return {phase["phase"]: phase for phase in found["phases"]}


@functools.cache
def all_traced() -> Json:
    return rtprobe("explain", *settings(7), *flags([*RUNTIMES, "runsc"]))


def explained(targets: Targets) -> None:
    for runtime in [*RUNTIMES, "runsc"]:
        share, phase = min((item["explained"], name)
                           for name, item in phases_of(all_traced(), runtime).items())
        name, figure = f"{runtime}, least explained phase", f"{share:.1%} of {phase}"
        if runtime in RUNTIMES:
            targets.check(name, figure, "at least 90%", share >= 0.9)
        else:
            targets.show(name, figure)


def findings(targets: Targets) -> None:
    """Each known cause must be among the three largest costs of its phase."""
    wanted = [
        ("runc's forced delete", "runc", "force_delete", "category", "sleep"),
        ("runc joining a cgroup", "runc", "create", "site", "cgroup"),
        ("crun joining a cgroup", "crun", "create", "site", "cgroup"),
        ("youki's kill", "youki", "kill", "subject", "to memfd"),
        ("seccomp in runc", "runc", "create", "function", "seccomp_"),
        ("seccomp in crun", "crun", "create", "function", "seccomp_"),
    ]
    for name, runtime, phase, key, part in wanted:
        found = [cost["text"] for cost in phases_of(all_traced(), runtime)[phase]["costs"][:3]
                 if part in cost.get(key, "")]
        targets.check(name, found[0] if found else "not found", "found", bool(found))


def traced_totals_ns(result: Json, runtime: str) -> list[float]:
    """A round's categories add up to its phases, and the phases to the whole lifecycle."""
    totals: dict[int, float] = defaultdict(float)
    for series in result["series"]:
        if series["target"] == runtime:
            for number, sample in zip(series["rounds"], series["samples"]):
                totals[number] += sample
    return list(totals.values())


def median_totals_ns(how: str) -> dict[str, float]:
    """`how` is "plain", "explain", or "perf" for lifecycle while perf samples at explain's rate."""
    common = [*settings(5), *flags(RUNTIMES)]
    if how == "explain":
        result = rtprobe("explain", *common, "--phases", ",".join(LIFE))
        return {name: statistics.median(traced_totals_ns(result, name)) for name in RUNTIMES}
    perf = ["perf", "record", "-q", "-g", "-a", "-e", "cpu-clock", "-F", "500", "-B", "-N",
            "--no-bpf-event", "-o", str(scratch() / "perf.data")] if how == "perf" else []
    result = json.loads(subprocess.check_output(
        [*perf, str(RTPROBE), "lifecycle", "--json", "--filter", "lifecycle.total",
         *map(str, common)]))
    return {name: entry(result["series"], "lifecycle.total", name)["median"] for name in RUNTIMES}


def median_interval(values: list[float]) -> tuple[float, float]:
    """The order statistics that hold the median with about 95% confidence."""
    ordered = sorted(values)
    outside = max(0, math.floor((len(values) - 1.96 * math.sqrt(len(values))) / 2))
    return ordered[outside], ordered[-1 - outside]


def overhead(targets: Targets) -> None:
    """Tracing affects the whole machine, so the three kinds of run take turns instead of mixing."""
    ways = ["plain", "explain", "perf"]
    turns = [{how: median_totals_ns(how) for how in ways[turn % 3:] + ways[:turn % 3]}
             for turn in range(1 if QUICK else 36)]

    def slowdown(how: str, runtime: str) -> tuple[float, str]:
        added = [turn[how][runtime] / turn["plain"][runtime] - 1 for turn in turns]
        low, high = median_interval(added)
        median = statistics.median(added)
        return median, f"{median:+.1%} ({low:+.1%} to {high:+.1%})"

    for runtime in RUNTIMES:
        added, text = slowdown("explain", runtime)
        plain_ms = statistics.median(turn["plain"][runtime] for turn in turns) / MS
        name = f"{runtime}, a traced lifecycle"
        figure = f"{text} of {plain_ms:.1f} ms; perf record -g {slowdown('perf', runtime)[1]}"
        targets.check(name, figure, "at most +10%", added <= 0.1)


def strace_overhead(targets: Targets) -> None:
    # Detached (-D), or create would not return while the container that it traces lives.
    strace = ["strace", "-D", "-f", "-qq", "-o", "/dev/null"]
    directory = scratch()
    for runtime in ["runc", "crun"]:
        pair = [wrapper(directory, f"plain-{runtime}", [runtime]),
                wrapper(directory, f"strace-{runtime}", [*strace, runtime])]
        result = rtprobe("lifecycle", *settings(7), *flags(pair), "--filter", "lifecycle.total")
        ratio = entry(result["comparisons"], "lifecycle.total", f"strace-{runtime}")["ratio"]
        targets.show(f"{runtime} under strace -f", f"{ratio - 1:+.0%}")


def wrappers(targets: Targets) -> None:
    directory = scratch()

    def delayed(name: str, how: str, verb: str) -> str:
        return wrapper(directory, name, [str(BUILD / "bench" / "delay"), how, str(DELAY_MS), verb,
                                         "crun"])

    result = rtprobe("explain", *settings(15), "--phases", ",".join(LIFE), *flags(
        [delayed("control", "sleep", "never"), delayed("sleeper", "sleep", "start"),
         delayed("spinner", "spin", "delete")]))

    def added_ms(category: str, target: str, phase: str) -> float:
        own, control = (entry(result["series"], f"explain.{category}", label, phase=phase)["median"]
                        for label in (target, "control"))
        return float(own - control) / MS

    for target, category, phase in [("sleeper", "sleep", "start"),
                                    ("spinner", "compute", "delete")]:
        found = added_ms(category, target, phase)
        elsewhere = max(abs(added_ms(category, target, other)) for other in LIFE if other != phase)
        targets.check(f"{target}, {category} in {phase}",
                      f"{found:+.1f} ms, and at most {elsewhere:.1f} in another phase",
                      f"{DELAY_MS} ms within 10%",
                      max(abs(found - DELAY_MS), elsewhere) <= DELAY_MS / 10)


def function_ms(phase: Json, name: str) -> float:
    return float(sum(cost["total_ns"] for cost in phase["costs"]
                     if cost["category"] == "compute" and name in cost.get("function", ""))) / MS


def functions(targets: Targets) -> None:
    directory = scratch()
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", directory / "delay",
                    SOURCE / "bench/delay.go"], check=True)
    for language, delay, long, short, unawaited in [
            ("C", BUILD / "bench/delay", "spin_long", "spin_short", "spin_unawaited"),
            ("Go", directory / "delay", "spinLong", "spinShort", "spinUnawaited")]:
        slow = wrapper(directory, language, [str(delay), "functions", "10", "start", "crun"])
        result = rtprobe("explain", *settings(15), "--phases", "start", "--runtime", slow)
        phase = phases_of(result, language)["start"]
        for name, wanted_ms in (long, 10), (short, 5):
            found_ms = function_ms(phase, name)
            targets.check(f"{language}, {name}", f"{found_ms:.2f} ms", f"{wanted_ms} ms within 15%",
                          abs(found_ms / wanted_ms - 1) <= 0.15)
        blamed_ms = function_ms(phase, unawaited)
        targets.check(f"{language}, the thread that nobody waits for", f"{blamed_ms:.2f} ms",
                      "not blamed", blamed_ms == 0)


def releases(targets: Targets) -> None:
    paths = {version: os.environ.get("RUNC_" + version.replace(".", "_"))
             for version in ("1.1.14", "1.1.15", "1.2.9")}
    if not all(paths.values()):
        targets.show("releases", "skipped: set RUNC_1_1_14, RUNC_1_1_15 and RUNC_1_2_9")
        return
    result = rtprobe("explain", *settings(10), *flags([f"old={paths['1.1.14']}",
                                                       f"new={paths['1.1.15']}"]))
    difference = result["explain"][1]["difference"]
    first = difference["costs"][0]
    targets.check("runc 1.1.15 against 1.1.14, the first difference",
                  f"{first['difference_ns'] / MS:+.1f} ms of "
                  f"{difference['difference_ns'] / MS:+.1f}: {first['text']}",
                  "the copy into a memfd", "memfd" in first["text"])

    variables = json.dumps([f"VARIABLE_{number}=value" for number in range(5000)],
                           separators=(",", ":"))
    result = rtprobe("explain", *settings(7), "--phases", "exec", "--runtime", paths["1.2.9"],
                     "--set", f"process.env={variables}")
    text = result["explain"][0]["largest"][0]["text"]
    targets.check("runc 1.2.9 with 5,000 variables", text, "setenv", "setenv" in text.lower())


def names(targets: Targets) -> None:
    crun = os.environ.get("CRUN_WITH_SYMBOLS", "crun")
    result = rtprobe("explain", *settings(7), *flags(["runc", f"crun={crun}", "youki"]))
    for record in result["explain"]:
        symbols = record["symbols"]
        targets.check(f"{record['target']}, sampled time with a function's name",
                      f"{symbols['named']:.1%} ({symbols['compute_named']:.1%} of computing; the "
                      f"innermost function in {symbols['innermost_named']:.1%})",
                      "at least 90%", symbols["named"] >= 0.9)


def quota(targets: Targets) -> None:
    """The usual period of 100 ms lets the first 10 ms of work run freely, so also try 10 ms."""
    for period_us in 100_000, 10_000:
        result = rtprobe("explain", *settings(20), "--phases", "create,start", *flags(RUNTIMES[:3]),
                         "--set", "linux.resources.cpu="
                         + json.dumps({"quota": period_us // 10, "period": period_us}))
        for runtime in RUNTIMES[:3]:
            throttled_ns = sum(sum(series["samples"]) for series in result["series"]
                               if series["target"] == runtime
                               and series["metric"] == "explain.throttled")
            share = throttled_ns / sum(traced_totals_ns(result, runtime))
            targets.check(f"{runtime}, create and start with 10% of every {period_us // 1000} ms",
                          f"{share:.0%} throttled", "over half", share > 0.5)


def floor(targets: Targets) -> None:
    result = rtprobe("lifecycle", *settings(30), *flags(["crun", "builtin"]),
                     "--filter", "lifecycle.total")
    ratio = entry(result["comparisons"], "lifecycle.total", "builtin")["ratio"]
    targets.check("builtin's lifecycle.total", f"{ratio:.2f} of crun's", "at most 0.4",
                  ratio <= 0.4)


if __name__ == "__main__":
    main([explained, findings, overhead, strace_overhead, wrappers, functions, releases, names,
          quota, floor])
