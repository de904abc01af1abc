#!/usr/bin/python3
"""The checks under Docker: `audit` beside `docker inspect`, and false alarms on a busy host."""

import itertools
import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from common import QUICK, RTPROBE, SOURCE, Targets, main, rtprobe

sys.path.insert(0, str(SOURCE / "tests" / "integration"))
from engines import IMAGE, Docker  # noqa: E402


def elapsed_ms(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def speed(targets: Targets) -> None:
    count, rounds = (3, 2) if QUICK else (100, 21)
    names = [f"c{number}" for number in range(count)]
    with Docker() as docker:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(docker.run, names))
        clean = sum(found["verdict"] == "clean" for found in rtprobe("audit", *names)["containers"])
        commands = [[str(RTPROBE), "audit", "--json", *names],
                    [*docker.client(), "inspect", *names]]
        samples = [[elapsed_ms(command) for command in commands] for _ in range(rounds)]
    ours, theirs = (statistics.median([pair[side] for pair in samples]) for side in (0, 1))
    targets.check("default containers that pass", f"{clean} of {count}", "all", clean == count)
    targets.check(f"audit of {count} containers",
                  f"{ours:.0f} ms, docker inspect {theirs:.0f} ms, {ours / theirs:.2f}x",
                  "under 2x", ours < 2 * theirs)


def fault_of(args: list[str]) -> str | None:
    """Runs one check. Returns its output unless all is clean and `web` is listed exactly once."""
    done = subprocess.run([RTPROBE, *args, "--json"], capture_output=True, text=True, check=False)
    if done.returncode == 0 and not done.stderr:
        found = json.loads(done.stdout)["containers"]
        if ([each.get("name") for each in found].count("web") == 1
                and len({each["id"] for each in found}) == len(found)):
            return None
    return f"rtprobe {' '.join(args)}: exit {done.returncode}\n{done.stderr}{done.stdout}"


def false_alarms(targets: Targets) -> None:
    """Checks a healthy container, by name and host-wide, while others start and end."""
    count = 8 if QUICK else 1000
    forms = [["pidcheck", "web"], ["pidcheck"], ["audit", "web"], ["audit"]]
    finished = threading.Event()

    def start_and_end(command: list[str]) -> int:
        ended = 0
        while not finished.is_set():
            docker.cli("run", "--rm", "--network=none", IMAGE, *command)
            ended += 1
        return ended

    with Docker() as docker, ThreadPoolExecutor() as pool:
        docker.run("web")
        others = [pool.submit(start_and_end, command)
                  for command in (["true"], ["sh", "-c", "true"], ["sleep", "0.2"])]
        try:
            faults = [fault for args in itertools.islice(itertools.cycle(forms), count)
                      if (fault := fault_of(args))]
        finally:
            finished.set()
        ended = sum(other.result() for other in others)
    for fault in faults[:5]:
        print(fault, file=sys.stderr)
    targets.check("checks with an alarm or an error",
                  f"{len(faults)} of {count}, while {ended} other containers started and ended",
                  "0", not faults and ended > 0)


if __name__ == "__main__":
    main([speed, false_alarms])
