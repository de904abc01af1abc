"""Runs each measuring command on each target, as root and as a user. cases.py has the checks."""

import shlex
import shutil

import pytest

from cases import (MIB, Case, check_clean, check_explain, check_lifecycle, check_limits,
                   check_network, check_scale, check_shell, check_workload)
from conftest import Guest
from guest import Login

TARGETS = {
    "root": ["builtin", "runc", "crun", "youki",
             "docker:runc", "podman:crun", "containerd:runc", "cri:runc"],
    "user": ["builtin", "runc", "crun", "podman:crun"],
}


def cases(*in_ci: str, logins: tuple[str, ...] = ("root", "user")) -> pytest.MarkDecorator:
    """Runs a test for each login and target. CI runs those named, as LOGIN-TARGET."""
    return pytest.mark.parametrize("case", indirect=True, argvalues=[
        pytest.param((login, target), id=f"{login}-{target}",
                     marks=[pytest.mark.ci] if f"{login}-{target}" in in_ci else [])
        for login in logins for target in TARGETS[login]])


@pytest.fixture
def case(guest: Guest, logins: dict[str, Login], request: pytest.FixtureRequest) -> Case:
    made = Case(logins[request.param[0]], request.param[1])
    if made.target in ("builtin", "youki") and guest.name == "linux-5.10":
        pytest.skip("needs Linux 5.12")
    if made.target == "youki" and not shutil.which("youki"):
        pytest.skip("youki is not installed")
    if made.engine == "cri":
        made.login.provide_sandbox_image()
    return made


@cases("root-runc", "root-docker:runc", "root-containerd:runc", "root-cri:runc", "user-crun",
       "user-podman:crun")
def test_lifecycle(guest: Guest, case: Case) -> None:
    result = check_lifecycle(case)
    assert result["hosts"][0]["cgroup"] == "v2"
    if case.engine in ("docker", "podman"):
        assert result["targets"][0]["cgroup_driver"] == "systemd"
    if guest.name == "linux-5.10" and not case.engine:
        assert "Linux 5.19" in case.skipped.pop("lifecycle.total.memory")
    assert not case.skipped


@cases("root-crun")
def test_workload(guest: Guest, case: Case) -> None:
    runs = check_workload(case, "--cpu-limit 0.1 --memory-limit 64M")["workload_runs"]
    for profile in (run["profile"] for run in runs):
        assert profile["cpu_ns"] > 0 and profile["oom_kills"] == 0
        if guest.name != "linux-5.10":
            assert 0 < profile["memory_peak_bytes"] <= 64 * MIB


@cases("root-crun")
def test_scale(guest: Guest, case: Case) -> None:
    check_scale(case)
    if guest.name == "linux-5.10":
        assert "Linux 5.18" in case.skipped.pop("scale.memory")
    assert not case.skipped


@cases("root-docker:runc", "root-podman:crun", "user-crun")
def test_limits(case: Case) -> None:
    verdicts = {limit: entry["verdict"] for limit, entry in check_limits(case).items()}
    limits = ["cpu", "memory"] + ([] if case.has_pods else ["pids"])  # CRI cannot limit processes
    assert verdicts == dict.fromkeys(limits, "enforced")


@pytest.mark.parametrize(("update", "verdict"), [
    (":", "enforced"),
    ("echo 30000 | tee /sys/fs/cgroup/rtprobe*/*/*.scope/container/cpu.max; exit", "ignored")],
    ids=["both", "inner"])
def test_an_update_must_reach_the_scope_too(root: Login, update: str, verdict: str) -> None:
    """crun sets a quota on its scope, and again on the cgroup below, which holds the container."""
    script = f'#!/bin/sh\ncase "$*" in *"update "*) {update} ;; esac\nexec crun "$@"'
    root.sh(f"echo {shlex.quote(script)} >runtime; chmod +x runtime")
    case = Case(root, f"podman:{root.sh('realpath runtime')}")
    assert check_limits(case, "update")["update"]["verdict"] == verdict


@cases("root-crun", logins=("root",))
def test_network(case: Case) -> None:
    if case.engine == "cri":
        pytest.skip("CRI pods cannot join rtprobe's networks")
    check_network(case)
    assert not case.skipped


@cases("root-crun", logins=("root",))
def test_explain(case: Case) -> None:
    phases = check_explain(case)["explain"][0]["phases"]
    assert sum(phase["waterfall"]["category_ns"]["cgroup"] for phase in phases) > 0


@cases("root-podman:crun", "user-builtin")
def test_shell(case: Case) -> None:
    check_shell(case)


@cases("root-docker:runc", "user-crun")
def test_clean(case: Case) -> None:
    check_clean(case)


@pytest.mark.parametrize("command", ["network", "explain"])
def test_a_user_is_told_what_needs_root(user: Login, command: str) -> None:
    assert "root" in user.run(f"rtprobe {command} --runtime crun", code=3).stderr


@pytest.mark.parametrize("target", ["docker:crun", "podman:runc", "containerd:crun", "cri:crun"])
def test_private_daemon(root: Login, target: str) -> None:
    """It runs beside the packaged daemons, with the runtime that they do not use by default."""
    case = Case(root, target)
    result = case.measure("lifecycle --private-daemon --filter lifecycle.total")
    assert result["targets"][0]["private_daemon"] and case.median(result, "lifecycle.total") > 0
