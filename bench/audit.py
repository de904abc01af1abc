#!/usr/bin/python3
"""`audit` beside `docker inspect`, and false alarms while Docker and Podman are busy."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from common import QUICK, RTPROBE, SOURCE, Targets, main, rtprobe

sys.path.insert(0, str(SOURCE / "tests" / "integration"))
from engines import IMAGE, Daemon, Docker, Podman  # noqa: E402

PARSER = argparse.ArgumentParser(add_help=False)
PARSER.add_argument("--containers", type=int, default=3 if QUICK else 100,
                    help="how many containers `speed` audits")
PARSER.add_argument("--audits", type=int, default=8 if QUICK else 1000,
                    help="how many host-wide audits `false_alarms` runs")
PARSER.add_argument("--loaded-filters", action="store_true",
                    help="give that flag to the audits of `false_alarms`")
OPTIONS = PARSER.parse_known_args()[0]

STEADY = ["docker-web", "podman-web"]
SHORT_COMMANDS = [["true"], ["sh", "-c", "true"], ["sleep", "0.2"]]


def elapsed_ms(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def speed(targets: Targets) -> None:
    count, rounds = OPTIONS.containers, 2 if QUICK else 21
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
                  "at most 1x", ours <= theirs)


def fault_of(args: list[str], usual_rules: set[str]) -> str | None:
    """Runs one check, and says what is wrong with its result, if anything.

    All must be clean, each of STEADY must be listed once, and no container may get a warning that
    those two did not get while the host was idle.
    """
    done = subprocess.run([RTPROBE, *args, "--json"], capture_output=True, text=True, check=False)
    found = json.loads(done.stdout)["containers"] if done.stdout else []
    alarms = [f"{each.get('name', each['id'])}: {finding['rule']}: {finding['message']}"
              for each in found for finding in each["findings"]
              if finding["rule"] not in usual_rules
              and (finding["severity"] != "info" or finding.get("unknown"))]
    names = [each.get("name") for each in found]
    if (done.returncode or done.stderr or alarms or any(names.count(name) != 1 for name in STEADY)
            or len({each["id"] for each in found}) < len(found)):
        return "\n".join([f"rtprobe {' '.join(args)}: exit {done.returncode}, listed {names}",
                          *alarms, done.stderr])
    return None


def run_short(engine: Daemon, turn: int) -> None:
    """Podman's packaged runtime is crun where that is installed, and Docker's is runc."""
    options = ([f"--cgroup-parent={engine.cgroup}", f"--runtime={('crun', 'runc')[turn % 2]}"]
               if isinstance(engine, Podman) else [])
    engine.cli("run", "--rm", "--network=none", *options, IMAGE, *SHORT_COMMANDS[turn % 3])


def exec_short(engine: Daemon, name: str, turn: int) -> None:
    engine.cli("exec", name, *SHORT_COMMANDS[turn % 3])


def false_alarms(targets: Targets) -> None:
    """Audits the whole host, and now and then checks it in the other ways, too."""
    audit = ["audit", *["--loaded-filters"] * OPTIONS.loaded_filters]
    other_forms = itertools.cycle([["pidcheck"], ["pidcheck", *STEADY], [*audit, *STEADY]])
    checks = [args for turn in range(OPTIONS.audits)
              for args in ([audit] if turn % 3 else [audit, next(other_forms)])]
    finished = threading.Event()

    def repeat(step: Callable[[int], None]) -> int:
        turns = 0
        while not finished.is_set():
            step(turns)
            turns += 1
        return turns

    with Docker() as docker, Podman() as podman, ThreadPoolExecutor(8) as pool:
        docker.run(STEADY[0])
        podman.run(STEADY[1], "--runtime=crun")
        usual_rules = {finding["rule"] for each in rtprobe(*audit)["containers"]
                       for finding in each["findings"]}
        runs = [pool.submit(repeat, partial(run_short, engine)) for engine in [docker, podman] * 2]
        execs = [pool.submit(repeat, partial(exec_short, engine, name))
                 for engine, name in zip([docker, podman], STEADY)]
        try:
            faults = [fault for args in checks if (fault := fault_of(args, usual_rules))]
        finally:
            finished.set()
        ended, execed = (sum(each.result() for each in loops) for loops in (runs, execs))
    for fault in faults[:20]:
        print(fault, file=sys.stderr)
    targets.check("checks with an alarm or an error",
                  f"{len(faults)} of {OPTIONS.audits} host-wide audits and "
                  f"{len(checks) - OPTIONS.audits} other checks, while {ended} containers started "
                  f"and ended and {execed} commands were exec'd",
                  "0", not faults and ended > 0 and execed > 0)


if __name__ == "__main__":
    main([speed, false_alarms], PARSER)
