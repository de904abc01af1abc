"""A runtime that ignores cgroupsPath, as one that hands its containers to systemd does.

CPU time and memory must be right or skipped. The fixture checks that nothing is left.
"""

import sys
from pathlib import Path

import pytest

from harness import Json, Probe, require, series, wait_for, wrap_runtime

ONCE = ("--runs", 1, "--warmup", 0, "--timeout", 120)
OWN = "runtime-$id.scope"
BURN_NS = 300_000_000
BURN = f"""
import os, pathlib, sys, time
for cgroup in sys.argv[1:]:
    if os.path.isdir(cgroup):
        pathlib.Path(cgroup, "cgroup.procs").write_text(str(os.getpid()))
end = time.process_time_ns() + {BURN_NS}
while time.process_time_ns() < end:
    pass
"""
# The container's id is the last argument, and the bundle follows --bundle.
ARGUMENTS = 'for id; do [ "$previous" = --bundle ] && bundle=$id; previous=$id; done'


def moving_runtime(probe: Probe, directory: Path, runtime: str, name: str, **actions: str) -> Path:
    """The real runtime, told to use the cgroup `name` beside the run's own."""
    if runtime != "builtin":
        require(runtime)
    setting = rf'\"cgroupsPath\":\"{probe.cgroup}/{name}\"'
    move = rf'{ARGUMENTS}; sed -i "s|\"cgroupsPath\": *\"[^\"]*\"|{setting}|" "$bundle/config.json"'
    return wrap_runtime(directory / "moving", runtime, create=move, run=move, **actions)


def skip_reason(result: Json, metric: str) -> str:
    assert not [entry for entry in result["series"] if entry["metric"] == metric]
    return str(next(entry["reason"] for entry in result["skipped"] if entry["metric"] == metric))


@pytest.mark.parametrize("runtime", ["builtin", "runc"])
def test_cpu_time_in_the_containers_real_cgroup_is_counted(probe: Probe, tmp_path: Path,
                                                           runtime: str) -> None:
    (tmp_path / "burn.py").write_text(BURN)
    cgroups = " ".join(f"{top}/{OWN}" for top in probe.cgroups())
    moving = moving_runtime(probe, tmp_path, runtime, OWN,
                            start=f"{ARGUMENTS}; {sys.executable} {tmp_path}/burn.py {cgroups}")
    result = probe.json("lifecycle", "--runtime", moving, *ONCE)

    assert series(result, "lifecycle.start.cpu")["samples"][0] >= BURN_NS
    assert 0 < series(result, "lifecycle.delete.cpu")["samples"][0] < BURN_NS
    assert "two cgroups cannot be added" in skip_reason(result, "lifecycle.total.memory")
    assert "`run`" in skip_reason(result, "lifecycle.run.cpu")
    assert series(result, "lifecycle.pause")["samples"]


def test_idle_memory_does_not_depend_on_the_cgroup(probe: Probe, tmp_path: Path) -> None:
    moving = moving_runtime(probe, tmp_path, "runc", OWN)
    result = probe.json("scale", "--runtime", moving, "--runtime", "runc", *ONCE,
                        "--containers", 2, "--parallel", 1, "--filter", "scale.memory")

    moved, usual = (series(result, "scale.memory", label)["median"] for label in ("moving", "runc"))
    assert moved == pytest.approx(usual, rel=0.5)


def test_a_cgroup_that_may_be_shared_is_not_counted(probe: Probe, tmp_path: Path) -> None:
    moving = moving_runtime(probe, tmp_path, "builtin", "shared")
    result = probe.json("lifecycle", "--runtime", moving, *ONCE)

    assert series(result, "lifecycle.total")["samples"]
    for metric in "lifecycle.total.cpu", "lifecycle.total.memory":
        assert "may count other processes" in skip_reason(result, metric)


def test_the_real_cgroup_is_removed_if_delete_does_nothing(probe: Probe, tmp_path: Path) -> None:
    moving = moving_runtime(probe, tmp_path, "builtin", OWN, delete="exit 0")
    probe.run("lifecycle", "--runtime", moving, *ONCE, "--filter", "lifecycle.total", code=3)
    assert probe.leftovers() == []


def test_clean_removes_the_real_cgroup_after_sigkill(probe: Probe, tmp_path: Path) -> None:
    started = tmp_path / "started"
    moving = moving_runtime(probe, tmp_path, "builtin", OWN, start=f"touch {started}; sleep 600")
    with probe.start("lifecycle", "--runtime", moving, *ONCE, "--filter", "lifecycle.total") as run:
        wait_for(started.exists, "the start")
        run.kill()

    assert any(path.endswith(".scope") for path in probe.leftovers())
    probe.run("clean")
    assert probe.leftovers() == []
