"""Runtimes with a kernel of their own: their limits, and what the checks say of their processes.

runsc is real. The fakes of Kata and Quark do what the real ones were seen to do.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from engines import mounted
from harness import CGROUP_ROOT, Json, Probe, require, series, wait_for, wrap_runtime
from staging import Stage, namespace_of
from test_evidence import editing

ALL_RULES = {"sandbox.host-root", "sandbox.capabilities", "sandbox.seccomp-off",
             "sandbox.namespace"}


def rules_of(container: Json) -> set[str]:
    return {finding["rule"] for finding in container["findings"]}


def only(probe: Probe, *arguments: object, code: int = 3) -> Json:
    container: Json
    [container] = probe.json(*arguments, code=code)["containers"]
    return container


@pytest.mark.parametrize("command", ["pidcheck", "audit"])
def test_gvisor_is_confined_on_the_host(probe: Probe, stage: Stage, command: str) -> None:
    require("runsc")
    sandbox = stage.run("runsc")
    container = only(probe, command, *stage.roots)
    assert container["verdict"] == "unknown"
    assert rules_of(container) - {"sandbox.namespace"} == {"unknown.sandbox"}
    # With its ptrace platform, runsc stays in the host's PID namespace.
    shares_pids = namespace_of(sandbox.pid, "pid") == namespace_of(1, "pid")
    assert [each["namespace"] for each in container["findings"][1:]] == ["pid"] * shares_pids
    assert "its processes on the host were checked" in container["findings"][0]["message"]


def test_gvisor_on_the_hosts_network_is_reported(probe: Probe, stage: Stage,
                                                 monkeypatch: pytest.MonkeyPatch) -> None:
    require("runsc")
    monkeypatch.setattr(stage, "_runtime", lambda name, _: [
        name, "--root", str(stage.state / name), "--network=host"])
    sandbox = stage.run("runsc", without=["network"])
    container = only(probe, "audit", *stage.roots, "--fail-on=warning", code=1)
    [finding] = [each for each in container["findings"] if each.get("namespace") == "net"]
    assert finding["rule"] == "sandbox.namespace" and sandbox.pid in finding["pids"]


@pytest.fixture
def kata_state(probe: Probe) -> Iterator[Path]:
    with mounted(Path("/run/vc"), "-t", "tmpfs", "kata"):
        Path("/run/vc/sbs").mkdir()
        yield Path("/run/vc/sbs")


def start_vm(stage: Stage, state: Path, name: str) -> tuple[int, int]:
    """Returns the PIDs of the hypervisor and of virtiofsd, which are as privileged as Kata's."""
    cgroups = [stage.make_cgroup(f"kata_{name}"), stage.make_cgroup(f"overhead/{name}")]
    pids = []
    for program, cgroup in zip(["qemu-system-x86", "virtiofsd"], cgroups):
        path = shutil.copy(shutil.which("sleep") or "", stage.directory / program)
        pids.append(stage.spawn("unshare", "--mount", "--net", path, "1d", cgroup=cgroup).pid)
        wait_for(lambda: Path(f"/proc/{pids[-1]}/comm").read_text() == program + "\n")
    (state / name / name).mkdir(parents=True)
    (state / name / name / "persist.json").write_text('{"State": "running", "BundlePath": ""}')
    (state / name / "persist.json").write_text(json.dumps({
        "SandboxCgroupPath": cgroups[0], "OverheadCgroupPath": cgroups[1],
        "HypervisorState": {"Pid": pids[0]}}))
    return pids[0], pids[1]


def test_kata_is_a_sandbox_by_name_and_by_pid(probe: Probe, stage: Stage, kata_state: Path) -> None:
    hypervisor, helper = start_vm(stage, kata_state, "vm")
    for command, word in [("pidcheck", "vm"), ("pidcheck", hypervisor), ("audit", helper)]:
        container = only(probe, command, word)
        assert (container["id"], container["pid"]) == ("vm", hypervisor)
        assert container["verdict"] == "unknown"
        assert rules_of(container) == ALL_RULES | {"unknown.sandbox"}
    findings = [each for each in container["findings"] if each["rule"] in ALL_RULES]
    assert all(each["pids"] == [hypervisor, helper] for each in findings)
    assert {each.get("namespace") for each in findings} == {None, "pid", "ipc"}
    listed = probe.json("ns", "vm", "--type=net")["namespaces"]
    assert namespace_of(hypervisor, "net") in [each["ns"] for each in listed]


def test_a_stopped_kata_task_is_not_running(probe: Probe, kata_state: Path) -> None:
    with mounted(Path("/run/k3s"), "-t", "tmpfs", "tasks"):
        bundle = Path("/run/k3s/containerd/io.containerd.runtime.v2.task/default/over")
        bundle.mkdir(parents=True)
        (bundle / "shim-binary-path").write_text("/opt/kata/bin/containerd-shim-kata-v2")
        (bundle / "shim.pid").write_text("1")
        assert probe.json("pidcheck", "--allow-empty")["containers"] == []


def test_quark_is_a_sandbox(probe: Probe, stage: Stage) -> None:
    """It stays in the host's PID namespace, and has no cgroup."""
    pid = stage.spawn_sleep("unshare", "--mount")
    (stage.state / "q").mkdir()
    (stage.state / "q/meta.json").write_text(json.dumps(
        {"ID": "q", "BundleDir": "/nowhere", "Status": "Running", "Sandbox": {"Pid": pid}}))
    container = only(probe, "pidcheck", *stage.roots, pid)
    assert (container["runtime"], container["verdict"]) == ("quark", "unknown")
    assert "sandbox.seccomp-off" in rules_of(container)


def fake_quark(directory: Path, cases: str = "", runtime: object = "runc") -> Path:
    """`cases` are the branches of a bash `case` on the subcommand."""
    path = directory / "runtime"
    path.write_text(f"""#!/bin/bash
        case $3 in
        --version) exec echo qvisor 0.6.0 ;;
        {cases}
        esac
        exec {runtime} "$@"
        """)
    path.chmod(0o755)
    return path


def test_quark_gets_long_ids_and_is_spared_what_it_cannot_do(probe: Probe, tmp_path: Path) -> None:
    require("runc")
    runtime = fake_quark(tmp_path, """
        exec | run | update) exit 255 ;;
        create) id=${!#}; ((${#id} == 64)) && mkdir -p "/var/lib/quark/$id" || exit 101 ;;
        state) runc "$@" | sed s/paused/pause/; exit ;;
        delete) runc "$@"; mkdir "$2/${!#}"; exit 0 ;;""")
    with mounted(Path("/var/lib"), "-t", "tmpfs", "quark"):
        result = probe.json("lifecycle", f"--runtime={runtime}", "--runs=1", "--warmup=0")
        assert not list(Path("/var/lib/quark").iterdir())
    assert all(series(result, f"lifecycle.{phase}")["samples"]
               for phase in ("total", "pause", "resume"))
    reasons = {each["metric"]: each["reason"] for each in result["skipped"]}
    assert all("Quark" in reasons[f"lifecycle.{phase}"]
               for phase in ("exec", "force_delete", "run"))


# Puts the limits on a cgroup below the container's, as a guest's are hidden from the host, and
# shows them inside. Beside it, a busy process stands for the hypervisor.
VM = """
import json, os, subprocess, sys
from pathlib import Path
bundle = Path(sys.argv[sys.argv.index("--bundle") + 1])
config = json.loads((bundle / "config.json").read_text())
outer = config["linux"]["cgroupsPath"]
config["linux"]["cgroupsPath"] += "/guest"
shown = bundle / "shown"
shown.mkdir()
quota = config["linux"]["resources"].get("cpu", {}).get("quota", "max")
(shown / "cpu.max").write_text(f"{quota} 100000\\n")
if os.environ.get("BROKEN"):
    config["linux"]["resources"].pop("cpu", None)
else:
    (shown / "memory.events").write_text("oom 1\\n")
config["mounts"] = [each for each in config["mounts"] if each["type"] != "cgroup"] + [
    {"destination": "/sys/fs/cgroup", "type": "bind", "source": str(shown), "options": ["bind"]}]
(bundle / "config.json").write_text(json.dumps(config))
busy = subprocess.Popen(["sh", "-c", "while :; do :; done"], stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
cgroup = Path(f"%s{outer}/hypervisor")
cgroup.mkdir(parents=True)
(cgroup / "cgroup.procs").write_text(str(busy.pid))
"""


@pytest.fixture
def vm(tmp_path: Path) -> Path:
    require("runc")
    hierarchy = CGROUP_ROOT / "cpuacct" if (CGROUP_ROOT / "cpuacct").exists() else CGROUP_ROOT
    (tmp_path / "vm.py").write_text(VM % hierarchy)
    runtime = wrap_runtime(tmp_path / "vm", "runc", create=f'python3 {tmp_path}/vm.py "$@"')
    runtime.write_text(runtime.read_text().replace(
        'case "$*" in\n', 'case "$*" in\n*--version) exec echo kata-runtime 3 ;;\n'))
    return runtime


def test_a_virtual_machines_limits_are_judged_inside(probe: Probe, vm: Path) -> None:
    result = probe.json("limits", f"--runtime={vm}", "--tests=cpu,memory", "--runs=1",
                        "--window=1s", "--cpu-quota=2ms", "--cpu-period=100ms",
                        "--memory-limit=32M")
    assert [each["verdict"] for each in result["limits"]] == ["enforced", "enforced"]
    assert series(result, "limits.cpu.share")["median"] < 0.04


def test_a_guest_that_only_shows_its_quota_is_found_out(probe: Probe, vm: Path) -> None:
    """On cgroup v1 nothing shows its OOM kill, and that doubt must not hide the finding."""
    result = probe.json("limits", f"--runtime={vm}", "--tests=cpu,memory", "--runs=1",
                        "--window=2s", "--cpu-quota=1ms", "--cpu-period=200ms",
                        "--memory-limit=32M", env=probe.env | {"BROKEN": "1"}, code=1)
    assert result["limits"][0]["verdict"] == "ignored"


def test_a_namespace_that_the_runtime_keeps_in_its_state_root(probe: Probe, tmp_path: Path) -> None:
    """Since 2026, runsc mounts a network namespace there for its gofers, and never unmounts it."""
    require("runc")
    runtime = wrap_runtime(tmp_path / "pinning", "runc", create="""
        [ -e "$2/null-netns" ] || touch "$2/null-netns"
        unshare --net="$2/null-netns" true || exit""")
    result = probe.json("lifecycle", f"--runtime={runtime}", "--runs=2", "--filter=lifecycle.total")
    assert len(series(result, "lifecycle.total")["samples"]) == 2 and not probe.leftovers()


@pytest.mark.parametrize("command", ["workload noploop --nops=1e8 --no-control --containers=2",
                                     "limits --tests=cpu --window=200ms"])
def test_quark_is_not_asked_to_kill_a_busy_program(probe: Probe, tmp_path: Path,
                                                   command: str) -> None:
    require("runc")
    runtime = fake_quark(tmp_path, "kill) echo the real one hangs >&2; exit 1 ;;")
    result = probe.json(*command.split(), f"--runtime={runtime}", "--runs=1", "--warmup=0",
                        code=None)
    assert result["errors"] == [] and any(entry["samples"] for entry in result["series"])


@pytest.mark.parametrize(("name", "is_killed"),
                         [("quark", False), ("kata", False), ("other", True)])
def test_docker_is_not_asked_to_kill_a_busy_sandbox(probe: Probe, tmp_path: Path, name: str,
                                                    is_killed: bool) -> None:
    """The shim also sends a kill after the exit, which is harmless."""
    require("runc", "dockerd")
    killed = tmp_path / "killed"
    killed.touch()
    runtime = wrap_runtime(tmp_path / name, "runc",
                           kill=f'runc --root "$2" list | grep running >>{killed}')
    result = probe.json("workload", "noploop", "--nops=1e8", "--no-control", "--private-daemon",
                        f"--runtime=docker:{runtime}", "--runs=1", "--warmup=0")
    assert any(entry["samples"] for entry in result["series"])
    assert bool(killed.read_text()) == is_killed


def test_quark_under_docker_is_spared_exec(probe: Probe, tmp_path: Path) -> None:
    require("runc", "dockerd")
    runtime = wrap_runtime(tmp_path / "quark", "runc", exec="exit 255")
    result = probe.json("lifecycle", "--private-daemon", f"--runtime=docker:{runtime}", "--runs=1",
                        "--warmup=0")
    assert series(result, "lifecycle.total")["samples"]
    reasons = {each["metric"]: each["reason"] for each in result["skipped"]}
    assert "Quark" in reasons["lifecycle.exec"]


def test_quark_without_cgroups_ignores_limits_and_has_no_update(probe: Probe,
                                                                tmp_path: Path) -> None:
    require("runc")
    lax = editing(tmp_path / "lax", "del(.linux.resources)")
    runtime = fake_quark(tmp_path, runtime=lax)
    result = probe.json("limits", f"--runtime={runtime}", "--tests=update,memory", "--runs=1",
                        "--memory-limit=32M", code=1)
    assert {each["limit"]: each["verdict"] for each in result["limits"]}["memory"] == "ignored"
    assert "no update command" in result["skipped"][0]["reason"]


def test_scale_memory_includes_the_hypervisor_and_its_helpers(probe: Probe, tmp_path: Path) -> None:
    """The stand-in for them is a grandchild of the shim, outside the container's cgroup."""
    require("containerd", "runc")
    hog = "import time; filled = b'x' * (64 << 20); print(flush=True); time.sleep(99)"
    runtime = wrap_runtime(tmp_path / "krun", "runc", create=f"""
        mkfifo {tmp_path}/filled
        ({sys.executable} -c "{hog}" >{tmp_path}/filled; true) </dev/null >/dev/null 2>&1 &
        read -r _ <{tmp_path}/filled; rm {tmp_path}/filled""")
    result = probe.json("scale", "--private-daemon", f"--runtime=containerd:{runtime}",
                        "--containers=1", "--parallel=1", "--runs=1", "--warmup=0")
    assert series(result, "scale.memory", "containerd:krun")["median"] > 64 << 20


def test_quark_is_spared_sockperf_and_conform(probe: Probe, tmp_path: Path) -> None:
    require("runc", "iperf3", "sockperf")
    runtime = fake_quark(tmp_path)
    result = probe.json("network", f"--runtime={runtime}", "--pair=host", "--runs=1",
                        "--filter=network.bandwidth,network.latency")
    assert series(result, "network.bandwidth", "runtime")["samples"]
    assert [(each["metric"], "Quark" in each["reason"]) for each in result["skipped"]] == \
        [("network.latency", True)]
    assert "kernel panics" in probe.run("conform", f"--runtime={runtime}", code=3).stderr


def test_the_mounts_of_a_quark_that_crashed_are_removed(probe: Probe, tmp_path: Path) -> None:
    """Quark binds the host's directories recursively, and their own mounts must stay."""
    source = tmp_path / "source"
    source.mkdir()
    runtime = fake_quark(tmp_path, f"""create) mkdir -p "/var/lib/quark/${{!#}}/volume"
        mount --rbind {source} "/var/lib/quark/${{!#}}/volume"; exit 101 ;;""")
    with (mounted(Path("/var/lib"), "-t", "tmpfs", "quark"),
          mounted(source, "--make-shared", "-t", "tmpfs", "outer")):
        (source / "inner").mkdir()
        with mounted(source / "inner", "-t", "tmpfs", "inner"):
            (source / "inner/file").touch()
            said = probe.run("shell", f"--runtime={runtime}", "--", "true", code=3).stderr
            assert (source / "inner/file").exists()
        assert "cannot undo" not in said and not list(Path("/var/lib/quark").iterdir())
