"""Conditions that would make a figure or a verdict wrong while the run still succeeds."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import (RTPROBE, Json, Probe, make_cgroup_dir, remove_cgroups, require, series,
                     wait_for, warnings, wrap_runtime)
from schemas import faults
from test_conditions import make_bundle

ONCE = ["--runs", 1, "--warmup", 0]
TOTAL = [*ONCE, "--gap", 0, "--filter", "lifecycle.total*"]
NOPLOOP = ["workload", "noploop", "--nops", "1e6", *ONCE]
GREEDY = "dd if=/dev/zero of=/dev/null bs=99M count=1; true"
MIB = 1 << 20
# Each limit's files, in the order of v2 and v1.
MEMORY = "memory.max", "memory.limit_in_bytes"
SWAP = "memory.swap.max", "memory.memsw.limit_in_bytes"


def parent_file(probe: Probe, *names: str) -> Path:
    """The first of these files that the cgroup above the run has."""
    for directory in probe.cgroups():
        make_cgroup_dir(directory)
    found = [top / name for name in names for top in probe.cgroups() if (top / name).exists()]
    if not found:
        pytest.skip(f"this host's cgroups have no {names[0]}")
    return found[0]


def limit_memory_above(probe: Probe, size: int) -> None:
    parent_file(probe, *MEMORY).write_text(str(size))
    if Path("/proc/swaps").read_text().count("\n") > 1:
        swap = parent_file(probe, *SWAP)
        swap.write_text("0" if swap.name == SWAP[0] else str(size))


def restrict_to_one_cpu(probe: Probe) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    parent_file(probe, "cpuset.cpus").write_text(str(min(os.sched_getaffinity(0))))


def editing(path: Path, change: str, **actions: str) -> Path:
    """A runtime that applies a jq filter to config.json before it creates the container."""
    require("jq")
    edit = f'jq {shlex.quote(change)} "$5/config.json" >"$5/new"; mv "$5/new" "$5/config.json"'
    return wrap_runtime(path, "builtin", create=edit, **actions)


def unknown_because(result: Json) -> str:
    """The reason for the one verdict, which must be unknown and have left no sample."""
    record, = result["limits"]
    assert record["verdict"] == "unknown" and result["series"] == []
    assert {entry["reason"] for entry in result["skipped"]} == {record["detail"]}
    return str(record["detail"])


@pytest.mark.parametrize("target", ["builtin", "runc", "host"])
def test_a_smaller_memory_limit_above(probe: Probe, target: str) -> None:
    require(*{target} & {"runc"})
    limit_memory_above(probe, 64 * MIB)
    result = probe.json("limits", "--tests", "memory", "--runtime", target, *ONCE, code=3)
    assert f"memory limit of 64.0 MiB on cgroup {probe.cgroup} " in unknown_because(result)


def test_a_larger_memory_limit_above_that_is_mostly_used(probe: Probe, tmp_path: Path) -> None:
    """Files in a tmpfs take up the room, and unlike a process they cannot be the victim."""
    limit_memory_above(probe, 96 * MIB)
    arguments = ["limits", "--tests", "memory", "--memory-limit", "64M", *ONCE, "--runtime"]
    assert probe.json(*arguments, "builtin")["limits"][0]["verdict"] == "enforced"

    ballast = Path("/dev/shm", probe.cgroup[1:])
    filling = wrap_runtime(tmp_path / "filling", "builtin",
                           create=f"head -c {64 * MIB} /dev/zero >{ballast}")
    try:
        reason = unknown_because(probe.json(*arguments, filling, code=3))
    finally:
        ballast.unlink()
    assert "before its own limit of 64.0 MiB, by the memory limit of 96.0 MiB" in reason


def test_a_full_cgroup_does_not_hide_a_smaller_limit_below_it(probe: Probe) -> None:
    outer = parent_file(probe, *MEMORY)
    outer.write_text(str(160 * MIB))
    if (outer.parent / "cgroup.subtree_control").exists():
        (outer.parent / "cgroup.subtree_control").write_text("+memory")
    for directory in probe.cgroups():
        make_cgroup_dir(directory / "job")
        make_cgroup_dir(directory / "other")
    (outer.parent / "job" / outer.name).write_text(str(64 * MIB))
    ballast = Path("/dev/shm", probe.cgroup[1:])
    try:
        subprocess.run(f"echo $$ >{outer.parent}/other/cgroup.procs; "
                       f"head -c {120 * MIB} /dev/zero >{ballast}", shell=True, check=True)
        result = probe.json("limits", "--tests", "memory", "--runtime", "builtin", *ONCE, code=3,
                            env=probe.env | {"RTPROBE_CGROUP_PARENT": f"{probe.cgroup}/job"})
    finally:
        ballast.unlink()
        for name in "job", "other":
            remove_cgroups(f"{probe.cgroup}/{name}")
    assert f"64.0 MiB on cgroup {probe.cgroup}/job would stop it" in unknown_because(result)


def test_a_smaller_pids_limit_above(probe: Probe) -> None:
    parent_file(probe, "pids.max").write_text("40")
    arguments = ["limits", "--tests", "pids", "--runtime", "builtin", *ONCE, "--pids-limit"]
    reason = unknown_because(probe.json(*arguments, 64, code=3))
    assert f"pids limit of 40 on cgroup {probe.cgroup} " in reason
    assert probe.json(*arguments, 16)["limits"][0]["verdict"] == "enforced"


def test_fork_fails_for_another_reason(probe: Probe, tmp_path: Path) -> None:
    parent_file(probe, "pids.peak")
    nproc = editing(tmp_path / "nproc", '.process.user.uid = 54321 | .process.rlimits = '
                    '[{type: "RLIMIT_NPROC", soft: 10, hard: 10}]')
    result = probe.json("limits", "--tests", "pids", "--runtime", nproc, *ONCE, code=3)
    assert "at 10 processes, before its own limit of 64" in unknown_because(result)


def test_a_cpu_quota_above_that_is_no_larger(probe: Probe) -> None:
    quota = parent_file(probe, "cpu.max", "cpu.cfs_quota_us")
    quota.write_text("70000")
    result = probe.json("limits", "--tests", "update", "--runtime", "builtin", *ONCE, code=3)
    assert f"cpu limit of 70% on cgroup {probe.cgroup} " in unknown_because(result)


def test_a_cpuset_above(probe: Probe) -> None:
    restrict_to_one_cpu(probe)
    result = probe.json("limits", "--tests", "cpu", "--cpu-quota", "15ms", "--runtime", "builtin",
                        *ONCE, code=3)
    assert "has 1 CPU, too few for the quota of 150%" in unknown_because(result)
    for arguments in ["lifecycle", *TOTAL], NOPLOOP:
        message, = warnings(probe.json(*arguments, "--runtime", "builtin"), "fewer-cpus")
        assert "only 1 of" in message


def test_no_minimum_is_blamed_on_a_limit_from_above(probe: Probe) -> None:
    require("runc")
    parent_file(probe, "pids.max").write_text("2")
    result = probe.json("limits", "--tests", "min-pids", "--runtime", "runc", *ONCE, code=3)
    assert f"pids limit of 2 on cgroup {probe.cgroup}" in result["skipped"][0]["reason"]


def shell_workload(text: str) -> list[object]:
    require("busybox")
    return ["workload", "own", "--command", shlex.join(["busybox", "sh", "-c", text]), *ONCE,
            "--runtime", "builtin"]


def test_a_workload_that_lost_a_process_gives_no_sample(probe: Probe) -> None:
    limit_memory_above(probe, 48 * MIB)
    result = probe.json(*shell_workload(GREEDY), code=3)

    assert series(result, "workload.own.elapsed")["samples"] == []
    assert f"OOM-killed under the memory limit of 48.0 MiB on cgroup {probe.cgroup}" in (
        result["errors"][0]["message"])
    assert warnings(result, "memory-limit") and not faults("result", result)


def test_a_workloads_own_limit_is_no_limit_from_above(probe: Probe) -> None:
    result = probe.json(*shell_workload(GREEDY), "--memory-limit", "16M", code=3)
    assert "under its limit of 16" in result["errors"][0]["message"]
    assert not warnings(result, "memory-limit")


@pytest.mark.parametrize(("kind", "flags"), [("cpu", ["--cpu-limit", "0.5"]),
                                             ("memory", ["--memory-limit", "64M"])])
def test_a_workload_without_its_limit_gives_no_sample(probe: Probe, tmp_path: Path, kind: str,
                                                      flags: list[str]) -> None:
    lax = editing(tmp_path / "lax", f"del(.linux.resources.{kind})")
    result = probe.json(*NOPLOOP, *flags, "--runtime", "builtin", "--runtime", lax, code=3)

    assert series(result, "workload.noploop.rate", "builtin")["samples"]
    assert series(result, "workload.noploop.rate", "lax")["samples"] == []
    assert f"does not show the {kind} limit" in result["errors"][0]["message"]


@pytest.mark.parametrize("arguments", [
    NOPLOOP, ["network", "--pair", "macvlan", "--filter", "network.first_packet", *ONCE]],
    ids=["workload", "network"])
def test_a_container_on_other_cpus_gives_no_sample(probe: Probe, tmp_path: Path,
                                                   arguments: list[object]) -> None:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    # Within its cpuset a container can only have fewer CPUs, so this one also leaves the cpuset.
    root = next(top.parent for top in probe.cgroups() if top.parent.name in ("cpuset", "cgroup"))
    straying = wrap_runtime(tmp_path / "straying", "builtin", start=(
        f'for id; do :; done; pid=$(cat {probe.work}/*/"$id"/pid); echo $pid >{root}/tasks; '
        f'taskset -pc {cpus[1]} $pid >/dev/null'))
    if root.name == "cgroup":
        pytest.skip("on cgroup v2 a process cannot leave its cpuset alone")
    result = probe.json(*arguments, "--runtime", straying, "--cpus", cpus[0], code=3)

    assert not any(entry["samples"] for entry in result["series"] if entry["target"] == "straying")
    assert f"but runs on {cpus[1]}" in result["errors"][0]["message"]


def test_a_runtime_that_leaves_out_work_is_named(probe: Probe, tmp_path: Path) -> None:
    lazy = editing(tmp_path / "lazy", 'del(.linux.seccomp, .linux.resources.pids) | '
                   '.linux.namespaces -= [{type: "network"}]')
    result = probe.json("lifecycle", "--runtime", "builtin", "--runtime", lazy, *TOTAL,
                        "--set", "linux.resources.pids.limit=50")

    message, = warnings(result, "less-work")
    assert message.startswith("lazy left out") and not faults("result", result)
    assert [target.get("lacked") for target in result["targets"]] == [
        None, ["seccomp filter", "net namespace", "pids limit"]]


@pytest.mark.parametrize("runtime", ["builtin", "runc", "crun", "youki", "runsc", "host"])
def test_real_runtimes_leave_out_nothing(probe: Probe, runtime: str) -> None:
    require(*{runtime} - {"builtin", "host"})
    result = probe.json("lifecycle", "--runtime", runtime, *TOTAL, "--vary", "seccomp,net,limits")
    assert not warnings(result, "less-work") and not warnings(result, "fewer-cpus")


@pytest.mark.parametrize("own_program", [False, True])
def test_a_container_that_moves_after_create_is_not_counted(probe: Probe, tmp_path: Path,
                                                            own_program: bool) -> None:
    program = ["--bundle", make_bundle(tmp_path / "bundle", "sleep 60"), "--ending", "kill"]
    for top in probe.cgroups():
        make_cgroup_dir(top)
        make_cgroup_dir(top / "elsewhere")
    moves = "".join(f"echo $pid >{top}/elsewhere/cgroup.procs; " for top in probe.cgroups())
    late = wrap_runtime(tmp_path / "late", "runc", start=(
        f'for id; do :; done; pid=$(cat {probe.work}/*/"$id"/pid); {moves} :'))
    result = probe.json("lifecycle", "--runtime", late, *TOTAL, *program * own_program)
    for top in probe.cgroups():
        (top / "elsewhere").rmdir()

    assert [entry["metric"] for entry in result["series"]] == ["lifecycle.total"]
    assert all("moved to another cgroup" in entry["reason"] for entry in result["skipped"])


def test_disk_figures_on_a_tmpfs_say_so(probe: Probe) -> None:
    require("sysbench")
    result = probe.json("workload", "sysbench-fileio", "--fileio-size", "1M", "--fileio-modes",
                        "seqrd", "--storage", "bind", "--scratch-dir", "/dev/shm", *ONCE,
                        "--runtime", "builtin")
    assert any("not those of a disk" in note["message"] for note in result["notes"])


SUITES: dict[str, tuple[list[object], str]] = {
    "lifecycle": (["--filter", "lifecycle.total"], "lifecycle.total"),
    "workload": (["noploop", "--nops", "1e6"], "workload.noploop.rate"),
    "scale": (["--containers", 1, "--parallel", 1, "--hold", 0], "scale.start.rate"),
    "limits": (["--tests", "pids"], "limits.pids.reached"),
    "network": (["--pair", "macvlan", "--filter", "network.first_packet"], "network.first_packet"),
}


@pytest.mark.parametrize("suite", SUITES)
def test_every_suite_repeats_a_suspended_round(probe: Probe, tmp_path: Path, suite: str) -> None:
    arguments, metric = SUITES[suite]
    pauser = wrap_runtime(tmp_path / "pauser", "builtin", start=(
        f"if mkdir {tmp_path}/once 2>/dev/null; then kill -STOP $PPID; kill -CONT $PPID; fi"))
    result = probe.json(suite, *arguments, "--runtime", pauser, *ONCE)

    assert len(warnings(result, "suspended")) == 1 and result["errors"] == []
    assert series(result, metric, "pauser")["rounds"] == [0]


def test_a_round_in_which_rtprobe_was_frozen_is_repeated(probe: Probe, tmp_path: Path) -> None:
    state = parent_file(probe, "freezer.state", "cgroup.freeze")
    frozen, thawed = ("FROZEN", "THAWED") if state.name == "freezer.state" else ("1", "0")
    own = state.parent / "own"
    make_cgroup_dir(own)
    freezing = wrap_runtime(tmp_path / "freezing", "builtin", create=(
        f"if mkdir {tmp_path}/once 2>/dev/null; then echo $PPID >{own}/cgroup.procs; sleep 0.1; "
        f"echo {frozen} >{own / state.name}; sleep 2; echo {thawed} >{own / state.name}; fi"))
    try:
        result = probe.json("lifecycle", "--runtime", freezing, *TOTAL)
    finally:
        (own / state.name).write_text(thawed)
        wait_for(lambda: not (own / "cgroup.procs").read_text())
        own.rmdir()

    assert warnings(result, "suspended")
    assert series(result, "lifecycle.total")["rounds"] == [0]


def test_a_phase_does_not_end_before_the_runtime_exits(probe: Probe, tmp_path: Path) -> None:
    """The container's exit wakes rtprobe, which is then held up until the runtime has gone too."""
    require("crun", "strace")
    lingering = tmp_path / "lingering"
    lingering.write_text('#!/bin/sh\ncrun "$@" || exit\n'
                         'case " $* " in *" kill "*) sleep 0.1; esac\n')
    lingering.chmod(0o755)
    done = subprocess.run(
        ["strace", "--output=/dev/null", "--inject=epoll_wait,?epoll_pwait:delay_exit=200ms",
         RTPROBE, "lifecycle", "--runtime", lingering, "--runs=1", "--warmup=0", "--json",
         "--filter=lifecycle.kill"], env=probe.env | {"ASAN_OPTIONS": "detect_leaks=0"},
        stdout=subprocess.PIPE, check=True)
    assert series(json.loads(done.stdout), "lifecycle.kill")["min"] > 100e6
