"""Doubtful conditions that a test can bring about, whatever the machine's own load."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import Probe, make_cgroup_dir, require, require_root, series, warnings, wrap_runtime
from schemas import faults

QUICK = ["--warmup", 0, "--gap", 0, "--filter", "lifecycle.total"]
# The gaps make the run long enough for its load to be judged.
SPACED = ["--runs", 3, "--warmup", 0, "--gap", "250ms", "--filter", "lifecycle.total"]


def suspending(tmp_path: Path, verb: str, call: int) -> Path:
    """A runtime that stops rtprobe, its parent, for a moment in one call of `verb`."""
    calls = tmp_path / "calls"
    return wrap_runtime(tmp_path / "pauser", "builtin", **{verb: (
        f'echo >>{calls}; if [ "$(wc -l <{calls})" = {call} ]; '
        'then kill -STOP $PPID; sleep 0.1; kill -CONT $PPID; fi')})


def test_a_suspended_round_is_run_again(probe: Probe, tmp_path: Path) -> None:
    runtime = suspending(tmp_path, "create", 2)
    result = probe.json("lifecycle", "--runtime", runtime, "--runs", 3, "--warmup", 0,
                        "--filter", "lifecycle.total")

    assert len((tmp_path / "calls").read_text()) == 4
    assert series(result, "lifecycle.total")["rounds"] == [0, 1, 2]
    message, = warnings(result, "suspended")
    assert "round 2 of lifecycle" in message
    assert result["machine_load"][0]["cpus"] == len(os.sched_getaffinity(0))
    assert not faults("result", result)


@pytest.mark.traces
def test_explain_forgets_a_suspended_round(probe: Probe, tmp_path: Path) -> None:
    require_root()
    runtime = suspending(tmp_path, "create", 1)
    result = probe.json("explain", "--runtime", runtime, "--runtime", "builtin", "--runs", 2,
                        "--warmup", 0, "--phases", "create")

    assert warnings(result, "suspended")
    assert [target["phases"][0]["rounds"] for target in result["explain"]] == [2, 2]


def test_containers_on_different_cpus(probe: Probe, tmp_path: Path) -> None:
    require("taskset")
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    plain = wrap_runtime(tmp_path / "plain", "builtin")
    pinned = wrap_runtime(tmp_path / "pinned", "builtin", start=(
        f'for id; do :; done; taskset -pc {cpus[0]} "$(cat {probe.work}/*/"$id"/pid)" >/dev/null'))
    arguments = ["lifecycle", "--runtime", plain, "--runs", 1, *QUICK, "--runtime"]

    message, = warnings(probe.json(*arguments, pinned), "unequal-affinity")
    assert f"pinned: {cpus[0]})" in message
    assert not warnings(probe.json(*arguments, "builtin"), "unequal-affinity")


def test_a_busy_loop_on_the_measured_cpu(probe: Probe) -> None:
    require("taskset")
    cpu = str(min(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"]) as loop:
        try:
            result = probe.json("lifecycle", "--runtime", "builtin", "--cpus", cpu, *SPACED)
        finally:
            loop.kill()
    assert warnings(result, "busy"), result["machine_load"]


def test_a_quota_above_the_run(probe: Probe, tmp_path: Path) -> None:
    require_root()
    for directory in probe.cgroups():
        make_cgroup_dir(directory)
    quotas = [(directory / name, text) for directory in probe.cgroups()
              for name, text in (("cpu.max", "1000 50000"), ("cpu.cfs_quota_us", "2000"))
              if (directory / name).exists()]
    if not quotas:
        pytest.skip("the cpu controller is not enabled")
    path, quota = quotas[0]
    path.write_text(quota)
    # On v1, rtprobe does not move a runtime in the cpu hierarchy, so this one moves itself.
    join = ":" if path.name == "cpu.max" else f"echo $$ >{path.parent}/cgroup.procs"
    computing = wrap_runtime(tmp_path / "computing", "builtin",
                             create=f"{join}; i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done")

    result = probe.json("lifecycle", "--runtime", computing, *SPACED)
    counted = re.search(r"nr_throttled (\d+)", (path.parent / "cpu.stat").read_text())
    if not counted or int(counted[1]) < 4:
        pytest.skip("other work left the run less than its quota")
    assert warnings(result, "throttled"), result["machine_load"]
