#!/usr/bin/python3
"""Runs many lifecycles, with a seeded fault or signal in every tenth.

Nothing may be left behind, no finished sample lost, and no wrong one reported. The runtimes are
wrapped in witness.c, which injects the faults and keeps its own record of each call. That record,
and not rtprobe's word, says which phases finished and how long they can have taken.
"""

import argparse
import json
import os
import random
import secrets
import select
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from common import BUILD, QUICK, RTPROBE, Json, Targets, main, scratch, wrapper

OPTIONS = argparse.ArgumentParser(add_help=False)
OPTIONS.add_argument("--lifecycles", type=int, default=80 if QUICK else 10_000)
OPTIONS.add_argument("--seed", type=int, default=1)
OPTIONS.add_argument("--timeout", default="1s", help="rtprobe's; raise it on a busy machine")

RUNTIMES = {"runc": "runc", "crun": "crun", "youki": "youki",
            "builtin": str(BUILD / "tools/rtmini/rtmini")}
VERBS = ["create", "start", "kill", "delete"]
METRICS = [*VERBS, "total", "total.cpu"]
# The weight of each fault. A hang costs a whole timeout, so it is rare.
FAULTS = {"fail": 14, "crash": 14, "idle": 8, "hang": 2, "slow": 8, "daemon": 8, "suspend": 14,
          "signal": 32}
FAILING = {"fail", "crash", "idle", "hang"}
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXFSZ,
           signal.SIGUSR1, signal.SIGKILL]
EVERY = 10
LONGEST_RUN = 200
LATEST_SIGNAL_S = 0.03
CPU_ROUNDING_NS = 100_000
CGROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Fault:
    kind: str
    verb: str

    def ends_the_run(self) -> bool:
        """A kill or start that does nothing ends in a timeout, after which rtprobe gives up."""
        return self.kind in ("signal", "hang") or (self.kind == "idle"
                                                   and self.verb in ("start", "kill"))


@dataclass
class Call:
    """A completed call. rtprobe's sample must lie between `least_ns` and `most_ns`."""

    least_ns: int
    most_ns: int
    cpu_ns: int


@dataclass
class Run:
    """One rtprobe process. Lifecycle 0 is the one that it does not measure under --gap 0."""

    runtime: str
    length: int
    faults: dict[int, Fault]
    signal: int
    signal_delay_s: float
    # What happened.
    started: int = 0
    calls: dict[tuple[int, str], Call] = field(default_factory=dict)
    code: int = 0
    stdout: str = ""
    stderr: str = ""
    left: list[str] = field(default_factory=list)

    def has(self, kind: str) -> bool:
        return any(fault.kind == kind for fault in self.faults.values())


def plan_runs(lifecycles: int, seed: int) -> list[Run]:
    chance = random.Random(seed)
    runs: list[Run] = []
    lengths = dict.fromkeys(RUNTIMES, 0)
    while sum(lengths.values()) < lifecycles:
        run = Run(min(lengths, key=lengths.__getitem__), 0, {}, chance.choice(SIGNALS),
                  chance.uniform(0, LATEST_SIGNAL_S))
        while run.length < LONGEST_RUN and sum(lengths.values()) + run.length < lifecycles:
            run.length += EVERY
            kind, = chance.choices(list(FAULTS), list(FAULTS.values()))
            run.faults[run.length] = Fault(kind, chance.choice(VERBS))
            if run.faults[run.length].ends_the_run():
                break
        lengths[run.runtime] += run.length
        runs.append(run)
    return runs


def hierarchies() -> list[Path]:
    tops = [CGROUPS, *CGROUPS.iterdir()]
    found = [top for top in tops if not top.is_symlink() and (top / "cgroup.procs").exists()]
    return found[:1] if found[0] == CGROUPS else found


def read_calls(log: Path, begin_ns: int, end_ns: int) -> dict[tuple[int, str], Call]:
    """rtprobe's interval holds the witness's, and ends before the next call begins."""
    rows = [line.split() for line in log.read_text().splitlines()]
    ends = [begin_ns] + [int(row[3]) for row in rows]
    begins = [int(row[2]) for row in rows] + [end_ns]
    return {(int(row[0]), row[1]): Call(ends[i + 1] - begins[i], begins[i + 1] - ends[i],
                                        int(row[4])) for i, row in enumerate(rows)}


def carry_out(run: Run, directory: Path, timeout: str) -> Run:
    work, state = directory / "work", directory / "state"
    for made in directory, work, state:
        made.mkdir()
    (directory / "plan").write_text("".join(
        f"{index} {fault.verb} {fault.kind}\n" for index, fault in run.faults.items()))
    for name in "count", "log":
        (directory / name).touch()
    os.mkfifo(directory / "cue")
    cgroup = f"rtprobe-soak-{secrets.token_hex(4)}"
    env = os.environ | {"RTPROBE_WORK_DIR": str(work), "RTPROBE_STATE_DIR": str(state),
                        "RTPROBE_CGROUP_PARENT": f"/{cgroup}", "TMPDIR": str(directory)}
    runtime = wrapper(directory, "witnessed",
                      [str(BUILD / "bench/witness"), str(directory), RUNTIMES[run.runtime]])
    # A signal must find the run still going. A suspended round takes two lifecycles.
    rounds = run.length + (LONGEST_RUN if run.has("signal") else 0) - sum(
        fault.kind == "suspend" for index, fault in run.faults.items() if index < run.length)

    cue = os.open(directory / "cue", os.O_RDWR)
    begin_ns = time.monotonic_ns()
    with subprocess.Popen(
            [RTPROBE, "lifecycle", "--runtime", runtime, "--runs", str(rounds), "--warmup", "0",
             "--gap", "0", "--timeout", timeout, "--json",
             "--filter", ",".join(f"lifecycle.{metric}" for metric in METRICS)],
            env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            text=True) as process:
        assert process.stdout
        if run.has("signal") and cue in select.select([cue, process.stdout], [], [])[0]:
            time.sleep(run.signal_delay_s)
            process.send_signal(run.signal)
        run.stdout, run.stderr = process.communicate()
    os.close(cue)
    run.code = process.returncode
    if run.code == -signal.SIGKILL:
        subprocess.run([RTPROBE, "clean"], env=env, capture_output=True, check=False)
        run.stdout = "".join(backup.read_text() for backup in directory.glob("rtprobe-*.json"))
    run.calls = read_calls(directory / "log", begin_ns, time.monotonic_ns())
    run.started = (directory / "count").stat().st_size - 1

    run.left = [str(path) for path in (*work.iterdir(), *state.iterdir())]
    for top in hierarchies():
        try:
            (top / cgroup).rmdir()
        except FileNotFoundError:
            pass
        except OSError:
            run.left.append(str(top / cgroup))
    return run


def finished_verbs(run: Run, index: int) -> list[str]:
    """The phases of a lifecycle that the real runtime completed, up to the first that failed."""
    verbs = []
    for verb in VERBS:
        if (index, verb) not in run.calls:
            break
        verbs.append(verb)
    return verbs


def samples_by_round(result: Json) -> dict[int, dict[str, float]]:
    rounds: dict[int, dict[str, float]] = {}
    for series in result["series"]:
        for number, sample in zip(series["rounds"], series["samples"]):
            name = series["metric"].removeprefix("lifecycle.")
            values = rounds.setdefault(number, {})
            values[f"a second {name}" if name in values else name] = sample
    return rounds


def wrong_samples(calls: dict[str, Call], samples: dict[str, float]) -> list[str]:
    """`calls` holds the phases of one lifecycle that finished."""
    bounds = {verb: (call.least_ns, call.most_ns) for verb, call in calls.items()}
    if len(calls) == len(VERBS):
        total = int(sum(samples.get(verb, 0) for verb in VERBS))
        bounds["total"] = total, total
        bounds["total.cpu"] = (sum(call.cpu_ns - CPU_ROUNDING_NS for call in calls.values()),
                               sum(call.most_ns for call in calls.values()) * (os.cpu_count() or 1))
    return [f"{name} is {value}, and should be " +
            (f"{bounds[name][0]} to {bounds[name][1]}" if name in bounds else "absent")
            for name, value in samples.items()
            if name not in bounds or not bounds[name][0] <= value <= bounds[name][1]]


def judge(run: Run, tally: Counter[str]) -> dict[str, list[str]]:
    """What was wrong with a run, by kind."""
    found: dict[str, list[str]] = {"left": run.left, "lost": [], "wrong": [], "ending": []}
    failures = sum(fault.kind in FAILING for fault in run.faults.values())
    if run.started < run.length:
        found["ending"].append(f"it stopped after {run.started} lifecycles: {run.stderr[-300:]}")
    # After SIGKILL, only the samples of rtprobe's last backup remain. They must still be right.
    killed = run.has("signal") and run.signal == signal.SIGKILL
    if not killed and run.code != (3 if failures or run.has("signal") else 0):
        found["ending"].append(f"it exited with {run.code}: {run.stderr[-300:]}")

    result = json.loads(run.stdout) if run.stdout else {"series": []}
    rounds, number = samples_by_round(result), 0
    for index in range(1, run.started + 1):
        fault = run.faults.get(index)
        if fault and fault.kind == "suspend":
            continue  # its samples must be gone, and the next lifecycle takes its round
        calls = {verb: run.calls[index, verb] for verb in finished_verbs(run, index)}
        samples = rounds.pop(number, {})
        number += 1
        tally["samples"] += len(samples)
        found["wrong"] += [f"lifecycle {index}: {text}" for text in wrong_samples(calls, samples)]
        if killed and not samples and not rounds:
            tally["killed"] += 1
        # A signal may come before rtprobe has seen the end of the last lifecycle.
        elif index < run.started or not run.has("signal"):
            due = METRICS if len(calls) == len(VERBS) else list(calls)
            found["lost"] += [f"lifecycle {index}: {name}" for name in due if name not in samples]
    found["wrong"] += [f"round {extra} had no lifecycle" for extra in rounds]

    counted = sum(series["failures"] for series in result["series"]
                  if series["metric"] == "lifecycle.total")
    if counted != failures and not killed:
        found["ending"].append(f"{counted} failures, for {failures} faults: {run.stderr[-300:]}")
    return found


def census() -> set[str]:
    """The processes, mounts, cgroups and files that scripts/contained lets a run leave."""
    # The script shares a hierarchy that has real-time budgets with the rest of the machine.
    tops = [top for top in hierarchies() if not (top / "cpu.rt_runtime_us").exists()]
    cgroups = [path for top in tops for path in top.iterdir() if path.is_dir()]
    files = [path for top in ("/run", "/var/tmp", "/dev/shm") for path in Path(top).rglob("*")]
    return {*map(str, [*cgroups, *files, *Path("/proc").glob("[0-9]*")]),
            *Path("/proc/self/mounts").read_text().splitlines()}


def faults(targets: Targets) -> None:
    options = OPTIONS.parse_known_args()[0]
    # rtprobe ignores the signals that it inherits as ignored, as from nohup or a shell's "&".
    for each in SIGNALS:
        if signal.getsignal(each) == signal.SIG_IGN:
            signal.signal(each, lambda *_: None)
    directory, before, begin = scratch(), census(), time.monotonic()
    runs = plan_runs(options.lifecycles, options.seed)
    tally: Counter[str] = Counter()
    with ThreadPoolExecutor(2) as workers:
        for number, run in enumerate(workers.map(
                lambda index: carry_out(runs[index], directory / str(index), options.timeout),
                range(len(runs)))):
            for kind, texts in judge(run, tally).items():
                tally[kind] += len(texts)
                for text in texts[:3]:
                    print(f"run {number} ({run.runtime}, {run.faults}, {run.signal!r}): "
                          f"{kind}: {text}", flush=True)
    for path in sorted(census() - before):
        tally["left"] += 1
        print(f"left: {path}")

    kinds = Counter(fault.kind for run in runs for fault in run.faults.values())
    targets.show("lifecycles", f"{sum(run.started for run in runs)} in {len(runs)} runs and "
                               f"{time.monotonic() - begin:.0f} s")
    targets.show("faults", ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))
    targets.show("samples checked", str(tally["samples"]))
    targets.show("lifecycles between the last backup and a SIGKILL", str(tally["killed"]))
    for kind, name in (("left", "things left behind"), ("lost", "finished samples lost"),
                       ("wrong", "wrong samples"),
                       ("ending", "wrong endings, exit codes and counts of failures")):
        targets.check(name, str(tally[kind]), "0", tally[kind] == 0)


if __name__ == "__main__":
    main([faults], OPTIONS)
