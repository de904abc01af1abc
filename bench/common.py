"""What the benchmarks share. Each prints its figures beside their targets; a miss is exit 1."""

import argparse
import atexit
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("RTPROBE_BUILD", SOURCE / "build")).resolve()
RTPROBE = BUILD / "rtprobe"
QUICK = "--quick" in sys.argv

Json = dict[str, Any]


def contain() -> None:
    """Starts this script again in PID and mount namespaces of its own."""
    if not os.environ.get("RTPROBE_CONTAINED"):
        wrapper = str(SOURCE / "scripts" / "contained")
        os.execv(wrapper, [wrapper, sys.executable, *sys.argv])


def rtprobe(command: str, *args: object) -> Json:
    """The JSON result of a command that must succeed."""
    done = subprocess.run([str(RTPROBE), command, "--json", *map(str, args)],
                          capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"rtprobe {command} exited with {done.returncode}:\n{done.stderr}")
    result: Json = json.loads(done.stdout)
    return result


def entry(entries: list[Json], metric: str, target: str, **params: object) -> Json:
    """The one series or comparison of that metric and target whose params include those given."""
    (found,) = (item for item in entries
                if (item["metric"], item["target"]) == (metric, target)
                and params.items() <= item["params"].items())
    return found


def scratch() -> Path:
    """A new directory, which is removed when the benchmark ends."""
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    return Path(directory)


def wrapper(directory: Path, name: str, words: list[str]) -> str:
    """Writes a wrapper runtime: a script that runs `words` with its own arguments appended."""
    path = directory / name
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)
    return str(path)


class Targets:
    """The figures of one benchmark."""

    def __init__(self) -> None:
        self.missed = 0

    def check(self, name: str, figure: str, target: str, met: bool) -> None:
        self.missed += not met
        print(f"{'met   ' if met else 'MISSED'} {name}: {figure} (target: {target})", flush=True)

    def show(self, name: str, figure: str) -> None:
        print(f"       {name}: {figure}", flush=True)

    def finish(self) -> NoReturn:
        sys.exit(1 if self.missed else 0)


def main(parts: list[Callable[[Targets], None]], *options: argparse.ArgumentParser) -> NoReturn:
    """Runs the parts that the command line names, or else all. `options` are the script's own."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__, parents=options)
    parser.add_argument("--quick", action="store_true", help="only show that the script works")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    named = parser.parse_args().parts
    if unknown := set(named) - set(by_name):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    contain()
    targets = Targets()
    for name in named or by_name:
        by_name[name](targets)
    targets.finish()
