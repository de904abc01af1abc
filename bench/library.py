#!/usr/bin/python3
"""libnsinspect and `rtprobe ns`, beside lsns and beside the bare system calls that they need."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import uuid

from check import PROCESSES_PER_SET, add_sets, medians_ms
from common import BUILD, QUICK, RTPROBE, SOURCE, Targets, main, rtprobe

sys.path.insert(0, str(SOURCE / "tests" / "integration"))
from staging import Stage  # noqa: E402

BARE = BUILD / "bench" / "bare_procfs"
OPTIONS = argparse.ArgumentParser(add_help=False)
OPTIONS.add_argument("--sets", type=int, default=20 if QUICK else 250,
                     help=f"for ns: sets of namespaces, each with {PROCESSES_PER_SET} processes")
OPTIONS.add_argument("--rounds", type=int, default=2 if QUICK else 21)
ARGS = OPTIONS.parse_known_args()[0]


def identify(targets: Targets) -> None:
    """Trusting "/" and the stage's cgroup makes the look-up the same as on a host."""
    name, uid = os.urandom(32).hex(), str(uuid.uuid4()).replace("-", "_")
    docker = f"system.slice/docker-{name}.scope"
    pod = (f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid}.slice/"
           f"cri-containerd-{name}.scope")
    with Stage() as stage:
        for what, cgroup, trusted in (("Docker", docker, stage.cgroup),
                                      ("Kubernetes", pod, stage.cgroup),
                                      ("below an unfamiliar parent", docker, "/")):
            pid = stage.spawn_sleep(cgroup=stage.make_cgroup(cgroup))
            command = [str(BARE), "identify", str(10 * ARGS.rounds), str(pid), "/", trusted]
            lines = subprocess.check_output(command).splitlines()
            bare, ours = (statistics.median(float(line.split()[column]) for line in lines)
                          for column in (0, 1))
            targets.check(f"identify, {what}", f"{ours / 1000:.2f} us, a bare read "
                          f"{bare / 1000:.2f} us, {ours / bare:.2f}x", "1.5x", ours <= 1.5 * bare)


def peak_kib(*command: object) -> int:
    done = subprocess.run(["busybox", "time", "-f", "%M", *map(str, command)], text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return int(done.stderr.split()[-1])


def disagreements() -> tuple[int, int]:
    listing = subprocess.check_output(["lsns", "-Jl", "-o", "NS,TYPE,NPROCS,PID,PNS,ONS"])
    theirs = {tuple(row.values()) for row in json.loads(listing)["namespaces"]}
    ours = {(row["ns"], row["type"], row["nprocs"], row["pid"], row["parent"] or 0,
             row["owner"] or 0) for row in rtprobe("ns")["namespaces"]}
    return len(theirs - ours), len(theirs)


def ns(targets: Targets) -> None:
    sets, rounds = ARGS.sets, ARGS.rounds
    with Stage() as stage:
        add_sets(stage, sets // 10)
        (small_ms,) = medians_ms([[RTPROBE, "ns"]], 3 * rounds)
        small_kib = peak_kib(RTPROBE, "ns")
        add_sets(stage, sets - sets // 10)
        has_pidfds = subprocess.run([BARE, "pidfds"], check=False).returncode == 0
        ours, quick, lsns, links, *pidfds = medians_ms(
            [[RTPROBE, "ns"], [RTPROBE, "ns", "--quick"], ["lsns"], [BARE, "links"],
             *[[BARE, "pidfds"]] * has_pidfds], rounds)
        targets.check(f"ns, {sets * PROCESSES_PER_SET} processes in {sets} sets",
                      f"{ours:.1f} ms, lsns {lsns:.0f} ms, {lsns / ours:.1f}x", "20x",
                      lsns >= 20 * ours)
        targets.show("ns --quick", f"{quick:.1f} ms, {lsns / quick:.1f}x")
        targets.show("the floor, a bare scan of each process's links",
                     f"{links:.1f} ms, {lsns / links:.1f}x; ns takes {ours / links:.2f}x as long")
        for each in pidfds:
            targets.show("the same from pidfds", f"{each:.1f} ms, {each / links:.2f}x as long")
        wrong, total = disagreements()
        targets.check("ns against lsns", f"{wrong} of {total} differ", "0", wrong == 0)
        growth = (ours / small_ms, peak_kib(RTPROBE, "ns") / small_kib)
        targets.check("ns, ten times the processes",
                      f"{growth[0]:.1f}x the time, {growth[1]:.1f}x the memory", "12x",
                      max(growth) <= 12)


if __name__ == "__main__":
    main([identify, ns], OPTIONS)
