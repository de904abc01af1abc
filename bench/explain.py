#!/usr/bin/python3
"""How much explain explains, what tracing costs, and whether it finds known causes."""

import functools
import math
import statistics
from collections import defaultdict

from common import BUILD, QUICK, Json, Targets, entry, main, rtprobe, scratch, wrapper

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
        ("youki's kill", "youki", "kill", "subject", "/proc/self/exe to memfd"),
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


def median_totals_ns(traced: bool) -> dict[str, float]:
    common = [*settings(3), *flags(RUNTIMES)]
    if traced:
        result = rtprobe("explain", *common, "--phases", ",".join(LIFE))
        return {name: statistics.median(traced_totals_ns(result, name)) for name in RUNTIMES}
    result = rtprobe("lifecycle", *common, "--filter", "lifecycle.total")
    return {name: entry(result["series"], "lifecycle.total", name)["median"] for name in RUNTIMES}


def median_interval(values: list[float]) -> tuple[float, float]:
    """The order statistics that hold the median with about 95% confidence."""
    ordered = sorted(values)
    outside = max(0, math.floor((len(values) - 1.96 * math.sqrt(len(values))) / 2))
    return ordered[outside], ordered[-1 - outside]


def overhead(targets: Targets) -> None:
    """Tracing affects the whole machine, so traced and plain runs alternate instead of mixing."""
    pairs = [{traced: median_totals_ns(traced) for traced in (bool(turn % 2), not turn % 2)}
             for turn in range(1 if QUICK else 40)]
    for runtime in RUNTIMES:
        added = [pair[True][runtime] / pair[False][runtime] - 1 for pair in pairs]
        plain_ms = statistics.median(pair[False][runtime] for pair in pairs) / MS
        low, high = median_interval(added)
        targets.check(f"{runtime}, a traced lifecycle",
                      f"{statistics.median(added):+.1%} ({low:+.1%} to {high:+.1%}) "
                      f"of {plain_ms:.1f} ms", "at most +10%", statistics.median(added) <= 0.1)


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


def floor(targets: Targets) -> None:
    result = rtprobe("lifecycle", *settings(30), *flags(["crun", "builtin"]),
                     "--filter", "lifecycle.total")
    ratio = entry(result["comparisons"], "lifecycle.total", "builtin")["ratio"]
    targets.check("builtin's lifecycle.total", f"{ratio:.2f} of crun's", "at most 0.4",
                  ratio <= 0.4)


if __name__ == "__main__":
    main([explained, findings, overhead, strace_overhead, wrappers, floor])
