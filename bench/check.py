#!/usr/bin/python3
"""`rtprobe pidcheck` beside its peers."""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from common import QUICK, RTPROBE, SOURCE, Targets, main

sys.path.insert(0, str(SOURCE / "tests" / "integration"))
from engines import Docker  # noqa: E402
from harness import wait_for  # noqa: E402
from staging import ACTOR, Container, Stage, move  # noqa: E402

PROCESSES_PER_SET = 20


def medians_ms(commands: Sequence[Sequence[object]], rounds: int) -> list[float]:
    """Each round runs every command once."""
    samples: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, times in zip(commands, samples):
            start = time.perf_counter()
            subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
            times.append((time.perf_counter() - start) * 1000)
    return [statistics.median(times[1:]) for times in samples]


def add_sets(stage: Stage, count: int) -> None:
    """Starts processes that are in new namespaces of six kinds."""
    started = [stage.spawn("unshare", "-Urpfmniu", ACTOR, *["fork"] * (PROCESSES_PER_SET - 2))
               for _ in range(count)]
    for process in started:
        assert process.stdout and process.stdout.readline().startswith("ready")


# The four checks of Ramani's study (see docs/pidcheck.md), with the tools that it used.
STUDY = r"""
for id in $(docker ps --quiet); do
    pid=$(docker inspect --format '{{.State.Pid}}' "$id")
    docker exec "$id" sh -c 'for p in /proc/[0-9]*; do busybox readlink $p/ns/pid; done' |
        sort -u | wc -l
    walk() {
        for child in $(pgrep -P "$1"); do
            [ "$(readlink /proc/$child/ns/pid)" = "$(readlink /proc/$1/ns/pid)" ] || echo escaped
            walk "$child"
        done
    }
    walk "$pid"
    own=$(readlink /proc/$pid/ns/pid)
    listed=$(docker exec "$id" busybox ls /proc)
    for p in /proc/[0-9]*; do
        [ "$(readlink $p/ns/pid)" = "$own" ] || continue
        grep -qx "$(awk '/^NSpid/ {print $NF}' $p/status)" <<<"$listed" || echo hidden
    done
done
"""


def pidcheck(targets: Targets) -> None:
    with Stage() as stage, Docker() as docker:
        add_sets(stage, 1 if QUICK else 5)  # about the processes of an idle server
        docker.run("web")
        name = docker.cli("inspect", "--format", "{{.Id}}", "web")
        ours, runc, study = medians_ms([
            [RTPROBE, "pidcheck", "web"],
            ["runc", "--root", "/run/docker/runtime-runc/moby", "ps", name],
            ["env", *(f"{key}={value}" for key, value in docker.env.items()), "bash", "-c", STUDY],
        ], 2 if QUICK else 60)
    targets.check("pidcheck against runc ps", f"{ours:.2f} ms, {runc:.2f} ms", "faster",
                  ours < runc)
    targets.check("pidcheck against the study's method", f"{study:.0f} ms, {study / ours:.0f}x",
                  "50x", study >= 50 * ours)


def alarms(targets: Targets) -> None:
    checks, bad = 20 if QUICK else 1000, 0
    with Stage() as stage:
        for runtime in ("runc", "crun"):
            container = stage.run(runtime, args=["sh", "-c", "while :; do (/bin/true &); done"])
            stage.spawn("sh", "-c", 'while :; do "$@"; done', "sh", *container.runtime, "exec",
                        container.id, "true")
        for _ in range(checks):
            done = subprocess.run([str(RTPROBE), "pidcheck", "--strict", *stage.roots], text=True,
                                  capture_output=True, check=False)
            if done.returncode or done.stderr:
                bad += 1
                print(done.stdout, done.stderr, file=sys.stderr)
    targets.check(f"{checks} checks under fork, exit and exec", f"{bad} alarms or errors", "0",
                  bad == 0)


@contextmanager
def watching(stage: Stage) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(RTPROBE), "pidcheck", "--watch", "--json", *stage.roots], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        try:
            assert watcher.stderr and "watching" in watcher.stderr.readline()
            yield watcher
        finally:
            watcher.send_signal(signal.SIGINT)


def prepare(stage: Stage, container: Container, rule: str) -> Callable[[], object]:
    """Prepares a violation of that rule, and returns the step that completes it."""
    if rule == "pid.host-namespace":
        return lambda: stage.run(without=["pid"], start=False)
    enter: list[object] = ["nsenter", "--target", container.pid]
    if rule == "pid.intruder":
        return lambda: stage.spawn(*enter, "--pid", "sleep", "1000")
    if rule == "pid.nested":
        return lambda: container.exec("unshare", "-pf", "sleep", "1000")
    flags = {"pid.outside": ["-m", "-n", "-i", "-u"], "ns.mismatch": ["-m", "-i", "-u"],
             "root.outside": ["-m", "-n", "-i", "-u", "--wd=/etc"]}[rule]
    pid = stage.spawn_sleep(*enter, *flags)
    return lambda: move(pid, container.cgroup)


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def watch(targets: Targets) -> None:
    """Times run from before the step, so they include the runtime's or nsenter's own start."""
    with Stage() as stage, watching(stage) as watcher:
        add_sets(stage, 1 if QUICK else 5)
        assert watcher.stdout
        for rule in ("pid.host-namespace", "pid.outside", "pid.intruder", "pid.nested",
                     "ns.mismatch", "root.outside"):
            slowest_ms = 0.0
            for _ in range(1 if QUICK else 3):
                container = stage.run(capabilities=["SYS_ADMIN"])
                step = prepare(stage, container, rule)
                time.sleep(0.3)
                start = time.perf_counter()
                step()
                culprit = stage.containers[-1]
                for line in map(json.loads, watcher.stdout):
                    if (line["rule"], line["container"]["id"]) == (rule, culprit.id):
                        break
                slowest_ms = max(slowest_ms, (time.perf_counter() - start) * 1000)
                culprit.call("kill", "--all", culprit.id, "KILL")
                wait_for(lambda: not os.path.exists(f"/proc/{culprit.pid}/cwd"), "its end")
            targets.check(f"watch, {rule}", f"{slowest_ms:.0f} ms at worst", "200 ms",
                          slowest_ms <= 200)
        stage.run()
        time.sleep(0.5)
        seconds, before = 0.5 if QUICK else 21, cpu_seconds(watcher.pid)
        time.sleep(seconds)
        share = (cpu_seconds(watcher.pid) - before) / seconds
        targets.check("watch, idle", f"{share:.3%} of a CPU", "1%", share < 0.01)


if __name__ == "__main__":
    main([pidcheck, alarms, watch])
