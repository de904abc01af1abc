"""scripts/test-target passes on targets that CI can install, and fails on one that leaks."""

import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, require, require_root, wrap_runtime
from test_evidence import editing

pytestmark = pytest.mark.once


def table(*arguments: object, code: int = 0) -> dict[str, list[str]]:
    require_root()
    require("busybox", "iperf3", "sockperf", "gnuplot")
    done = subprocess.run([SOURCE / "scripts/test-target", *map(str, arguments)], text=True,
                          capture_output=True, timeout=900, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines() if line[:2] == "| "]
    return {row[0]: row[1:] for row in rows[1:]}


def test_every_command_passes_on_runc() -> None:
    require("runc")
    rows = table("runc")
    assert len(rows) == 12 and {row[0] for row in rows.values()} == {"passed"}
    assert rows["limits"][1] == "cpu enforced; update enforced; memory enforced; pids enforced"


def test_a_runtime_with_its_own_kernel_passes() -> None:
    require("runsc")
    rows = table("runsc", "-k", "lifecycle or scale or shell or clean or pidcheck")
    assert rows["pidcheck, audit, ns"][1].startswith("unknown")


def test_an_engine_passes() -> None:
    require("containerd", "crun")
    rows = table("cri:crun", "--private-daemon", "-k", "doctor or lifecycle or conform or shell")
    assert "containerd" in rows["doctor"][1] and "crun version" in rows["doctor"][1]


def test_an_ignored_limit_fails_unless_it_is_declared(tmp_path: Path) -> None:
    require("runc")
    runtime = editing(tmp_path / "lax", "del(.linux.resources.pids)")
    assert "--ignores" in table(runtime, "-k", "limits", code=1)["limits"][1]
    assert "pids ignored" in table(runtime, "-k", "limits", "--ignores=pids")["limits"][1]


def test_a_leftover_fails(tmp_path: Path) -> None:
    require("runc")
    leak = Path("/run/rtprobe-leak")
    runtime = wrap_runtime(tmp_path / "leaky", "runc", create=f"touch {leak}")
    try:
        rows = table(runtime, "-k", "shell", "--settle=0", code=1)
    finally:
        leak.unlink(missing_ok=True)
    assert rows["shell"][0] == "FAILED" and f"left behind: file {leak}" in rows["shell"][1]
