"""CPU time and memory through engines, against a reading that uses no cgroup: see metered.py."""

import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

import metered
from engines import Containerd
from harness import BUILD, Json, Probe, cgroup_hierarchies, make_cgroup_dir, require, series

ONCE = ("--runs", 1, "--warmup", 0, "--timeout", 120)
BASIC = ("--filter", "lifecycle.total*,lifecycle.start*")
PROGRAMS = {"docker": "dockerd", "podman": "podman", "containerd": "containerd",
            "cri": "containerd"}


def metered_runtime(directory: Path, runtime: str = "crun") -> Path:
    require(*{runtime} - {"builtin"})
    real = BUILD / "tools/rtmini/rtmini" if runtime == "builtin" else shutil.which(runtime)
    path = directory / "metered"
    path.write_text(f'#!/bin/sh\nexec {sys.executable} -IS {metered.__file__} {directory}/log '
                    f'{real} "$@"\n')
    path.chmod(0o755)
    return path


def reading(directory: Path, key: str, verb: str | None = None) -> int:
    calls = map(json.loads, (directory / "log").read_text().splitlines())
    return sum(call[key] for call in calls if verb in (None, call["verb"]))


def value(result: Json, metric: str) -> float:
    return float(series(result, f"lifecycle.{metric}")["median"])


def reasons(result: Json) -> dict[str, str]:
    return {entry["metric"].removeprefix("lifecycle."): entry["reason"]
            for entry in result["skipped"]}


def assert_agrees(result: Json, directory: Path) -> None:
    """The reading lacks the shim, which uses little beside the wrapper's load."""
    runtime_ns, container_ns = (reading(directory, key) for key in ("runtime_ns", "container_ns"))
    assert value(result, "total.cpu") - value(result, "total.cpu.daemon") == pytest.approx(
        runtime_ns + container_ns, rel=0.15)
    assert value(result, "start.cpu") > 2 * metered.LOAD_NS
    assert 0 < value(result, "total.cpu.daemon") < metered.LOAD_NS
    assert value(result, "start.memory.container") == pytest.approx(
        reading(directory, "container_bytes", "start"), rel=0.05)
    assert 0 < value(result, "start.memory.shim") < value(result, "start.memory.daemon")
    assert "outlive" in reasons(result)["total.memory"]
    if result["targets"][0]["engine"] == "podman":
        assert "one parent cgroup" in reasons(result)["total.cpu.container"]
    else:
        assert value(result, "total.cpu.container") == pytest.approx(container_ns, rel=0.05)
        assert value(result, "total.cpu.runtime") == pytest.approx(runtime_ns, rel=0.2)


@pytest.mark.parametrize("engine", ["docker", "podman", "containerd"])
def test_a_private_daemon(probe: Probe, tmp_path: Path, engine: str) -> None:
    require(PROGRAMS[engine])
    result = probe.json("lifecycle", "--runtime", f"{engine}:{metered_runtime(tmp_path)}",
                        "--private-daemon", *ONCE, *BASIC)
    assert_agrees(result, tmp_path)


@pytest.fixture(scope="module")
def handler_dir(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Where the CRI handler `metered` has its script and its log."""
    return tmp_path_factory.mktemp("handler")


@pytest.fixture(scope="module")
def containerd(handler_dir: Path) -> Iterator[Containerd]:
    """A containerd in a cgroup of its own, as under its systemd unit."""
    with Containerd({"metered": str(metered_runtime(handler_dir))}) as daemon:
        for hierarchy in cgroup_hierarchies():
            if (hierarchy / "cgroup.procs").exists():
                unit = hierarchy / daemon.cgroup[1:] / "containerd.service"
                for directory in unit.parent, unit:
                    make_cgroup_dir(directory)
                (unit / "cgroup.procs").write_text(str(daemon.processes[0].pid))
        yield daemon


def test_a_users_daemon(probe: Probe, tmp_path: Path, containerd: Containerd) -> None:
    probe.env |= containerd.env
    before_ns = metered.cpu_ns_of(containerd.processes[0].pid)
    result = probe.json("lifecycle", "--runtime", f"containerd:{metered_runtime(tmp_path)}", *ONCE,
                        *BASIC)

    assert_agrees(result, tmp_path)
    pid = containerd.processes[0].pid
    assert value(result, "total.cpu.daemon") < metered.cpu_ns_of(pid) - before_ns
    assert value(result, "start.memory.daemon") == pytest.approx(metered.private_bytes(pid),
                                                                 rel=0.5)


@pytest.mark.once
def test_a_pod(probe: Probe, containerd: Containerd, handler_dir: Path) -> None:
    """The pause container and the pod's own container each get the wrapper's load."""
    probe.env |= containerd.env
    result = probe.json("lifecycle", "--runtime", "cri:metered", *ONCE, *BASIC)
    runtime_ns, container_ns = (reading(handler_dir, key) for key in ("runtime_ns", "container_ns"))

    assert value(result, "total.cpu.runtime") == pytest.approx(runtime_ns, rel=0.2)
    assert value(result, "total.cpu.container") == pytest.approx(container_ns, rel=0.05)
    assert value(result, "start.memory.container") == pytest.approx(
        reading(handler_dir, "container_bytes", "start") / 2, rel=0.05)


def test_the_phases_of_a_pod_add_up(probe: Probe, containerd: Containerd) -> None:
    probe.env |= containerd.env
    result = probe.json("lifecycle", "--runtime", "cri:runc", *ONCE, "--filter",
                        "*.sandbox_*,*.create.*,*.start.*,*.kill.*,*.delete.*,*.total.*")

    phases = "sandbox_create", "create", "start", "kill", "delete", "sandbox_delete"
    for part in "cpu", "cpu.daemon", "cpu.runtime", "cpu.container":
        assert value(result, f"total.{part}") == sum(value(result, f"{phase}.{part}")
                                                     for phase in phases) > 0


def test_the_terminal_shows_who_used_what(probe: Probe, containerd: Containerd) -> None:
    probe.env |= containerd.env
    text = probe.run("lifecycle", "--runtime", "containerd:runc", *ONCE, *BASIC).stdout
    assert re.search(r"daemon +shim and runtime +container\nlifecycle.total\n"
                     r" +containerd:runc( +[\d.]+ [mu]?s){3}\n", text), text
    assert re.search(r"lifecycle.start\n +containerd:runc( +[\d.]+ [KM]iB){3}\n", text), text


def test_run_alone_does_not_show_the_cgroups(probe: Probe, containerd: Containerd) -> None:
    probe.env |= containerd.env
    result = probe.json("lifecycle", "--runtime", "containerd:runc", *ONCE, "--filter",
                        "lifecycle.run,lifecycle.run.cpu.daemon")
    assert "`run` alone" in reasons(result)["run.cpu.daemon"]


def test_a_daemon_with_other_containers_is_not_counted(probe: Probe,
                                                       containerd: Containerd) -> None:
    probe.env |= containerd.env
    containerd.run("neighbour")
    try:
        result = probe.json("lifecycle", "--runtime", "containerd:runc", *ONCE, *BASIC)
    finally:
        containerd.remove_containers()

    assert "also counts other processes" in reasons(result)["total.cpu"]
    assert {entry["metric"] for entry in result["series"]} == {"lifecycle.total", "lifecycle.start"}
