#!/usr/bin/python3
"""How often is `lifecycle --detect` right, on an idle machine and on a busy one?"""

import argparse
import contextlib
import itertools
import json
import math
import os
import secrets
import shutil
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from common import BUILD, QUICK, RTPROBE, Json, Targets, entry, main, rtprobe, scratch, wrapper

SIZE = 0.03
BUDGETS_S = {"idle": 60, "busy": 180}
PLANTS = ["none", "spin", "sleep"]
CGROUPS = Path("/sys/fs/cgroup")

PARSER = argparse.ArgumentParser(add_help=False)
PARSER.add_argument("--runs", type=int, default=1 if QUICK else 20,
                    help="how often to run the gate in each case (20)")
PARSER.add_argument("--condition", action="append", choices=BUDGETS_S,
                    help="busy means a busy loop on each CPU; repeatable (both)")
PARSER.add_argument("--runtime", action="append", help="repeatable (runc and crun)")
PARSER.add_argument("--plant", action="append", choices=PLANTS, help="repeatable (all)")
PARSER.add_argument("--hyperfine-runs", type=int, default=1 if QUICK else 20,
                    help="how often to run hyperfine in each case; 0 halves the time (20)")
PARSER.add_argument("--releases", nargs=2, metavar=("RUNC_1_1_14", "RUNC_1_1_15"),
                    help="the two binaries, for the part `releases`")
OPTIONS = PARSER.parse_known_args()[0]
RUNTIMES: list[str] = OPTIONS.runtime or ["runc", "crun"]
CONDITIONS: list[str] = OPTIONS.condition or list(BUDGETS_S)


@contextlib.contextmanager
def machine(condition: str) -> Iterator[None]:
    """Each loop has a session of its own, as a neighbour's would, and so its own share of CPU."""
    loops = [subprocess.Popen(["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"],
                              start_new_session=True)
             for cpu in os.sched_getaffinity(0) if condition == "busy"]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def planted(runtime: str, how: str, amount: float) -> str:
    """The runtime with something added to `start`. The baseline gets the same wrapper."""
    verb = "never" if how == "none" else "start"
    return wrapper(scratch(), Path(runtime).name,
                   [str(BUILD / "bench/delay"), how, f"{amount:.3f}", verb, runtime])


def gate(old: str, new: str, *flags: object) -> Json:
    """The result, whatever the verdict."""
    done = subprocess.run([str(RTPROBE), "lifecycle", "--json", "--runtime", f"old={old}",
                           "--runtime", f"new={new}", *map(str, flags)],
                          capture_output=True, text=True, check=False)
    result: Json = json.loads(done.stdout or "{}")
    if not result.get("gate", {}).get("complete"):
        raise SystemExit(f"rtprobe lifecycle exited with {done.returncode}:\n{done.stderr}")
    return result


def many_rounds(runtime: str) -> Json:
    """A gate that is asked for too small a size to stop early."""
    return gate(runtime, runtime, "--detect", "0.01%", "--runs", 6 if QUICK else 60)


@contextlib.contextmanager
def lifecycle_script(runtime: str) -> Iterator[Path]:
    """For hyperfine: a script that takes rtprobe's own bundle from create to delete."""
    directory, name = scratch(), f"bench-gate-{secrets.token_hex(4)}"
    copier = directory / Path(runtime).name
    copier.write_text(f"""#!/bin/sh
for word; do
    if [ "$last" = --bundle ] && [ ! -e {directory}/config.json ]; then
        cp "$word/config.json" {directory} && cp -a "$(/usr/bin/python3 -c \
            'import json; print(json.load(open("{directory}/config.json"))["root"]["path"])')" \
            {directory}/rootfs
    fi
    last=$word
done
exec {runtime} "$@"
""")
    copier.chmod(0o755)
    rtprobe("lifecycle", "--runtime", copier, "--runs", 1, "--warmup", 0,
            "--filter", "lifecycle.total")
    config = json.loads((directory / "config.json").read_text())
    config["root"]["path"], config["linux"]["cgroupsPath"] = "rootfs", f"/{name}"
    (directory / "config.json").write_text(json.dumps(config))

    script = directory / "lifecycle"
    script.write_text(f"""#!/bin/sh -e
runtime="$1 --root /run/{name}"
$runtime create --bundle {directory} {name}
$runtime start {name}
$runtime kill {name} KILL
for _ in 1 2 3 4 5 6 7 8 9 10; do # delete fails until the process has died
    $runtime delete {name} && exit
done
$runtime delete --force {name}
""")
    script.chmod(0o755)
    # crun refuses hybrid cgroups. As rtprobe does, hide the v2 hierarchy in our mount namespace.
    hybrid = (CGROUPS / "unified/cgroup.procs").exists()
    if hybrid:
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", CGROUPS / "unified"], check=True)
    try:
        yield script
    finally:
        subprocess.run([runtime, "--root", f"/run/{name}", "delete", "--force", name],
                       capture_output=True, check=False)
        if hybrid:
            subprocess.run(["umount", CGROUPS / "unified"], check=True)


def hyperfine(runs: int, *commands: str) -> list[list[float]]:
    """The seconds of each run of each command."""
    report = scratch() / "report.json"
    subprocess.run(["hyperfine", "-N", "--warmup=2", f"--runs={runs}", "--export-json", report,
                    *commands], capture_output=True, check=True)
    return [result["times"] for result in json.loads(report.read_text())["results"]]


def is_slower(old: list[float], new: list[float]) -> bool:
    """Welch's t-test, one-sided, at the gate's rate of false alarms: 2.5%."""
    spreads = [statistics.variance(side) / len(side) for side in (old, new)]
    freedom = sum(spreads) ** 2 * (len(old) - 1) / sum(spread ** 2 for spread in spreads)
    z = statistics.NormalDist().inv_cdf(0.975)
    critical = z + (z ** 3 + z) / (4 * freedom)  # Cornish and Fisher's expansion of Student's t
    return statistics.mean(new) - statistics.mean(old) > critical * math.sqrt(sum(spreads))


def against_hyperfine(runtime: str, old: str, new: str, seconds: float) -> int:
    """In how many runs of that length hyperfine finds the new one slower."""
    with lifecycle_script(runtime) as script:
        commands = f"{script} {old}", f"{script} {new}"
        runs = max(5, round(seconds / 2 / statistics.mean(hyperfine(5, commands[0])[0])))
        return sum(is_slower(*hyperfine(runs, *commands)) for _ in range(OPTIONS.hyperfine_runs))


def one_case(targets: Targets, runtime: str, condition: str, plant: str, plant_ms: float) -> None:
    old, new = planted(runtime, "none", plant_ms), planted(runtime, plant, plant_ms)
    runs, budget_s = OPTIONS.runs, 3 if QUICK else BUDGETS_S[condition]
    found: Counter[str] = Counter()
    seconds, ratios = [], []
    for _ in range(runs):
        begin = time.monotonic()
        outcome = gate(old, new, "--detect", f"{SIZE:%}", "--budget", budget_s)["gate"]
        seconds.append(time.monotonic() - begin)
        found[outcome["verdict"]] += 1
        ratios.append(entry(outcome["metrics"], "lifecycle.total", "new")["ratio"])

    name = f"{Path(runtime).name}, {condition}, " + (
        "equal builds" if plant == "none" else f"{plant_ms:.2f} ms of {plant}")
    figure = (f"{found['regression']} regression, {found['pass']} pass, {found['undecided']} "
              f"undecided; mean {statistics.mean(seconds):.0f} s, longest {max(seconds):.0f} s; "
              f"total {statistics.median(ratios) - 1:+.1%}")
    if plant == "none":
        targets.check(name, figure, "of 20, at most 1 regression and at least 16 pass",
                      found["regression"] <= runs / 20 and found["pass"] >= 0.8 * runs)
    else:
        targets.check(name, figure, f"18 regressions of 20, within {BUDGETS_S[condition]} s",
                      found["regression"] >= 0.9 * runs)
    if OPTIONS.hyperfine_runs:
        slower = against_hyperfine(runtime, old, new, statistics.mean(seconds))
        targets.show("hyperfine and a t-test, given that mean time",
                     f"{slower} slower of {OPTIONS.hyperfine_runs}")


def verdicts(targets: Targets) -> None:
    """Plants 3% of the total that the gate measures under the same condition."""
    for condition in CONDITIONS:
        for runtime in RUNTIMES:
            with machine(condition):
                series = many_rounds(planted(runtime, "none", 0))["series"]
                plant_ms = SIZE * entry(series, "lifecycle.total", "old")["median"] / 1e6
                for plant in OPTIONS.plant or PLANTS:
                    one_case(targets, runtime, condition, plant, plant_ms)


def spread(result: Json, metric: str) -> str:
    """The standard deviation of the rounds' ratios."""
    old, new = (entry(result["series"], metric, label)["samples"] for label in ("old", "new"))
    return f"{statistics.stdev(math.log(b / a) for a, b in zip(old, new)):.1%}"


def noise(targets: Targets) -> None:
    """How much each signal varies from round to round, in ordinary rounds and in the gate's."""
    for condition in CONDITIONS:
        for runtime in RUNTIMES:
            with machine(condition):
                usual = rtprobe("lifecycle", "--runtime", f"old={runtime}", "--runtime",
                                f"new={runtime}", "--runs", 3 if QUICK else 30, "--counts",
                                "--filter", "lifecycle.total*")
                gated = many_rounds(runtime)
            for name, result, suffixes in (
                    ("ordinary rounds", usual, ["", ".cpu", ".memory", ".syscalls", ".faults"]),
                    ("the gate's rounds", gated, ["", ".cpu", ".memory"])):
                targets.show(f"{Path(runtime).name}, {condition}, {name}", ", ".join(
                    f"total{suffix} {spread(result, f'lifecycle.total{suffix}')}"
                    for suffix in suffixes))


def counts(targets: Targets) -> None:
    for runtime in RUNTIMES:
        with machine("busy"):
            result = rtprobe("lifecycle", "--runtime", f"old={planted(runtime, 'none', 100)}",
                             "--runtime", f"new={planted(runtime, 'call', 100)}", "--counts",
                             "--runs", 3 if QUICK else 30, "--warmup", 1,
                             "--filter", "lifecycle.start.syscalls,lifecycle.total.syscalls")
        for metric in "lifecycle.start.syscalls", "lifecycle.total.syscalls":
            old, new = (entry(result["series"], metric, name)["median"] for name in ("old", "new"))
            targets.check(f"{Path(runtime).name}, busy, 100 planted calls in {metric}",
                          f"{new - old:g} more than {old:g}", "100, within 10",
                          abs(new - old - 100) <= 10)


def releases(targets: Targets) -> None:
    """runc 1.1.15 copies its own binary into memory for each container, and 1.1.14 does not."""
    if not OPTIONS.releases or not all(map(shutil.which, OPTIONS.releases)):
        targets.show("runc 1.1.14 against 1.1.15", "skipped; --releases names the two binaries")
        return
    old, new = OPTIONS.releases
    command = [str(RTPROBE), "lifecycle", "--runtime", f"1.1.14={old}",
               "--runtime", f"1.1.15={new}"]
    for name, flags in ("the summary", ["--runs=10"] * QUICK), ("the gate", ["--detect=3%"]):
        output = subprocess.run(command + flags, stdout=subprocess.PIPE, text=True, check=False)
        # The table before the summary has columns named CPU and memory, so skip it.
        first = list(itertools.dropwhile(lambda line: not line.startswith(("Proven", "Gate:")),
                                         output.stdout.splitlines()))[:6]
        words = " ".join(first).lower()
        targets.check(f"the first 6 lines of {name}", "".join(f"\n    {line}" for line in first),
                      "memory and CPU", "memory" in words and "cpu" in words)


if __name__ == "__main__":
    main([verdicts, noise, counts, releases], PARSER)
