"""Runtimes change the owner of their standard streams, so none may get a file of the host's.

/dev/null here is a node that scripts/contained has made.
"""

import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Probe, require, require_root, wait_for, wrap_runtime

ONCE = ["--runs", 1, "--warmup", 0, "--timeout", 120]
OWNER = 1234  # not root, to whom runc gives the streams
AS_A_USER = ["--set", "process.user.uid=4321"]


@pytest.fixture(autouse=True)
def dev_null_keeps_its_owner() -> Iterator[None]:
    require_root()
    before = os.stat("/dev/null")
    yield
    after = os.stat("/dev/null")
    os.chown("/dev/null", before.st_uid, before.st_gid)
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)


@pytest.mark.parametrize("args", [
    ["lifecycle", *ONCE], ["doctor"], ["shell", "--", "true"],
    ["scale", "--containers", 1, "--parallel", 1, *ONCE],
    ["workload", "noploop", "--containers", 1, *ONCE],
], ids=lambda args: str(args[0]))
def test_no_call_gets_a_file_of_the_host(probe: Probe, tmp_path: Path, args: list[object]) -> None:
    require("busybox")
    log, spy = tmp_path / "log", tmp_path / "spy"
    real = wrap_runtime(tmp_path / "real", "builtin")
    spy.write_text('#!/bin/sh\nstreams=$(readlink /proc/$$/fd/0 /proc/$$/fd/1 /proc/$$/fd/2)\n'
                   f'echo "$streams" >>{log}\nexec {real} "$@"\n')
    spy.chmod(0o755)
    probe.run(args[0], "--runtime", spy, *args[1:], stdout=subprocess.DEVNULL, code=None)
    streams = log.read_text().splitlines()
    assert len(streams) > 6
    assert [name for name in streams if not name.startswith(("pipe:", "/memfd:"))] == []


@pytest.mark.once
@pytest.mark.parametrize("target", ["runsc", "crun", "containerd:crun", "cri:crun", "docker:crun",
                                    "docker:runsc", "podman:crun", "podman:runsc"])
def test_a_lifecycle_leaves_dev_null_alone(probe: Probe, target: str) -> None:
    engine, _, runtime = target.rpartition(":")
    require(runtime, {"": "sh", "cri": "containerd", "docker": "dockerd"}.get(engine, engine))
    probe.run("lifecycle", "--runtime", target, *["--private-daemon"] * bool(engine), *ONCE,
              *AS_A_USER * (runtime == "crun"), "--filter", "lifecycle.exec")


@pytest.mark.parametrize("runtime", ["runc", "crun", "runsc"])
def test_shell_leaves_a_terminal_and_a_fifo_alone(probe: Probe, tmp_path: Path,
                                                  runtime: str) -> None:
    require("busybox", runtime)
    master, terminal = os.openpty()
    os.mkfifo(tmp_path / "fifo")
    fifo = os.open(tmp_path / "fifo", os.O_RDWR)
    for fd in terminal, fifo:
        os.fchown(fd, OWNER, OWNER)
    os.write(master, b"typed\n")  # and no end of input, which rtprobe must not wait for
    with probe.start("shell", "--runtime", runtime, "--", "sh", "-c", "read line; echo $line",
                     stdin=terminal, stdout=fifo, stderr=subprocess.DEVNULL) as process:
        assert process.wait(60) == 0
    assert os.read(fifo, 100) == b"typed\n"
    assert os.fstat(terminal).st_uid == os.fstat(fifo).st_uid == OWNER
    for fd in master, terminal, fifo:
        os.close(fd)


def test_shell_gives_up_on_a_stalled_fifo_after_ctrl_c(probe: Probe, tmp_path: Path) -> None:
    require("busybox")
    os.mkfifo(tmp_path / "fifo")
    with open(tmp_path / "fifo", "rb+", buffering=0) as fifo, probe.start(
            "shell", "--runtime", "builtin", "--", "yes", stdout=fifo) as process:
        wait_for(lambda: fifo.read(1))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) in (3, 130)
