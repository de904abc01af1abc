"""Runs rtprobe with private directories and a private cgroup, so that leftovers can be found."""

import json
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RTPROBE_BUILD", SOURCE / "build")).resolve()
RTPROBE = BUILD / "rtprobe"
CGROUP_ROOT = Path("/sys/fs/cgroup")
RUNTIMES = ["runc", "crun", "youki", "runsc"]

Json = dict[str, Any]
T = TypeVar("T")


def require(*programs: str) -> None:
    """Skips for a missing program; in CI, where all are installed, that is a failure."""
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def require_root() -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")


def cgroup_hierarchies() -> list[Path]:
    if (CGROUP_ROOT / "cgroup.controllers").exists():
        return [CGROUP_ROOT]
    return [path for path in CGROUP_ROOT.iterdir() if not path.is_symlink()]


def make_cgroup_dir(directory: Path) -> None:
    """Also copies the parent's cpuset, since on v1 no process can join an empty one."""
    if directory.is_dir():
        return
    directory.mkdir()
    for name in "cpuset.cpus", "cpuset.mems":
        if (directory / name).exists() and not (directory / "cgroup.controllers").exists():
            (directory / name).write_text((directory.parent / name).read_text())


def remove_cgroups(cgroup: str) -> bool:
    """Removes a cgroup and those below it from every hierarchy. False if one is still in use."""
    try:
        for hierarchy in cgroup_hierarchies():
            for path, _, _ in os.walk(hierarchy / cgroup.lstrip("/"), topdown=False):
                os.rmdir(path)
    except OSError:
        return False
    return True


def series(result: Json, metric: str, target: str | None = None, **params: object) -> Json:
    """The one series of that metric and target whose params include those given."""
    found = [
        entry for entry in result["series"]
        if entry["metric"] == metric and target in (None, entry["target"])
        and params.items() <= entry["params"].items()
    ]
    assert len(found) == 1, f"{len(found)} series of {metric} for {target} with {params}"
    return found[0]


def warnings(result: Json, code: str) -> list[str]:
    return [warning["message"] for warning in result["warnings"] if warning["code"] == code]


def wait_for(probe: Callable[[], T | None], what: str = "the condition", timeout: float = 60) -> T:
    """Calls `probe` until it returns a true value, and returns that value."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what}")
        time.sleep(0.005)
    return result


def wrap_runtime(path: Path, runtime: str, **actions: str) -> Path:
    """Writes a script that runs `actions[verb]` in the shell, and then the real runtime."""
    real = BUILD / "tools/rtmini/rtmini" if runtime == "builtin" else shutil.which(runtime)
    cases = "".join(f'*" {verb} "*) {action} ;;\n' for verb, action in actions.items())
    path.write_text(f'#!/bin/sh\nreal={real}\ncase "$*" in\n{cases}esac\nexec "$real" "$@"\n')
    path.chmod(0o755)
    return path


class Probe:
    """rtprobe, with its own work directory, state directory and parent cgroup."""

    def __init__(self, directory: Path) -> None:
        self.work = directory / "work"
        self.state = directory / "state"
        self.cgroup = f"/rtprobe-test-{secrets.token_hex(4)}"
        self.work.mkdir()
        self.state.mkdir()
        self.rescued = directory / "tmp"  # where a result goes that cannot be delivered
        self.rescued.mkdir()
        self.rescued.chmod(0o1777)
        self.env = os.environ | {
            "RTPROBE_WORK_DIR": str(self.work),
            "RTPROBE_STATE_DIR": str(self.state),
            "RTPROBE_CGROUP_PARENT": self.cgroup,
            "TMPDIR": str(self.rescued),
        }

    def start(self, *args: object, **options: Any) -> "subprocess.Popen[str]":
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "env": self.env, "text": True}
        return subprocess.Popen([str(RTPROBE), *map(str, args)], **(defaults | options))

    def run(self, *args: object, code: int | None = 0, timeout: float = 300,
            **options: Any) -> "subprocess.CompletedProcess[str]":
        """Runs to the end and checks the exit code, unless `code` is None."""
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr
        assert code in (None, process.returncode), f"exit {process.returncode}\n{stderr}{stdout}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, command: str, *args: object, **options: Any) -> Json:
        return json.loads(self.run(command, "--json", *args, **options).stdout)

    def cgroups(self) -> list[Path]:
        return [hierarchy / self.cgroup[1:] for hierarchy in cgroup_hierarchies()]

    def leftovers(self) -> list[str]:
        """Leftover files, mounts and cgroups. A leftover process shows as its cgroup."""
        files = [*self.work.iterdir(), *self.state.iterdir()]
        cgroups = [path for top in self.cgroups() for path in top.glob("*") if path.is_dir()]
        mounts = [line for line in Path("/proc/self/mountinfo").read_text().splitlines()
                  if str(self.work) in line or str(self.state) in line]
        return [*map(str, files + cgroups), *mounts]

    def close(self) -> None:
        left = self.leftovers()
        if left:
            self.run("clean", code=None)
        for parent in self.cgroups():
            if parent.is_dir():
                parent.rmdir()
        assert not left, "rtprobe left these behind"
