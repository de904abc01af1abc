"""CRI-O, and the shims of Kata and gVisor, which no package registry has.

Each fake is a real containerd with runc, behind a proxy that adds what the real one was seen to do.
"""

import json
import os
import subprocess
import threading
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pytest

from engines import IMAGE, Containerd, decode, mounted
from harness import CGROUP_ROOT, RTPROBE, Json, Probe, require, series, wait_for, wrap_runtime
from proxy import Forward, Message, Proxy, Refusal, field, pairs, replace
from staging import marked_sleep

ONCE = ["--runs=1", "--warmup=0", "--gap=0"]
KATA = "io.containerd.kata.v2"
GVISOR = "io.containerd.runsc.v1"
OVERHEAD = (CGROUP_ROOT / "pids" if (CGROUP_ROOT / "pids").exists() else CGROUP_ROOT) / \
    "kata_overhead"


@pytest.fixture(scope="module")
def daemon() -> Iterator[Containerd]:
    with Containerd() as made:
        yield made


class Crio(Proxy):
    """CRI-O 1.36, with the signature policy of its packages."""

    def __init__(self, daemon: Containerd, directory: Path) -> None:
        super().__init__(daemon, daemon.directory / "crio.sock")
        self.store = directory / "storage"
        self.running: set[bytes] = set()
        self.grace_periods = 0
        self.handler = {"RuntimePath": "runc", "RuntimeType": "oci"}
        self.pod_uid_labels: list[str] = []

    def RuntimeService_Version(self, request: Message, forward: Forward) -> Message:
        return forward(request) | {2: ["cri-o"], 3: ["1.36.3"]}

    def RuntimeService_Status(self, request: Message, forward: Forward) -> Message:
        config = {"sandboxImage": IMAGE,
                  "crio": {"CgroupManagerName": "cgroupfs",
                           "Runtimes": {"runc": self.handler}}}
        return forward(request) | {2: [{1: "config", 2: json.dumps(config)}], 3: [{1: "runc"}]}

    def ImageService_ImageFsInfo(self, request: Message, forward: Forward) -> Message:
        return {1: [{2: {1: f"{self.store}/vfs-images"}}]}

    def RuntimeService_RunPodSandbox(self, request: Message, forward: Forward) -> Message:
        labels = pairs(decode(field(request, 1)), 6)
        self.pod_uid_labels.append(
            labels.get("io.kubernetes.pod.uid", field(request, 1, 1, 2).decode()))
        return forward(request)

    def RuntimeService_PodSandboxStatus(self, request: Message, forward: Forward) -> Message:
        reply = forward(request)
        annotations = {"io.kubernetes.cri-o.RuntimeHandler": field(reply, 1, 9).decode()}
        info = {1: "info", 2: json.dumps({"runtimeSpec": {"annotations": annotations}})}
        return replace(reply, [1, 9]) | {2: [info] if field(request, 2) else []}

    def RuntimeService_CreateContainer(self, request: Message, forward: Forward) -> Message:
        name = field(request, 2, 2, 18).decode()
        if not name:
            raise Refusal("user specified image not specified, cannot verify image signature")
        if not self.daemon.cri("ImageService/ImageStatus", {1: {1: name}}):
            archive = self.store.parent / "image.tar"
            subprocess.run(["skopeo", "--insecure-policy", "copy", "--quiet",
                            f"containers-storage:[vfs@{self.store}+{self.store}.run]{name}",
                            f"docker-archive:{archive}:{name}"], check=True)
            self.daemon.cli("-n", "k8s.io", "images", "import", archive)
            wait_for(lambda: self.daemon.cri("ImageService/ImageStatus", {1: {1: name}}))
        return forward(request)

    def RuntimeService_StartContainer(self, request: Message, forward: Forward) -> Message:
        self.running.add(field(request, 1))
        return forward(request)

    def RuntimeService_StopContainer(self, request: Message, forward: Forward) -> Message:
        self.running.discard(field(request, 1))
        return forward(request)

    def RuntimeService_RemoveContainer(self, request: Message, forward: Forward) -> Message:
        self.grace_periods += field(request, 1) in self.running
        return forward(request)


def test_crio_needs_no_registry_and_waits_out_no_grace_period(probe: Probe, daemon: Containerd,
                                                              tmp_path: Path) -> None:
    require("skopeo")
    before = daemon.contents()
    with Crio(daemon, tmp_path) as crio:
        result = probe.json("lifecycle", "--runtime=crio:runc", *ONCE,
                            "--filter=lifecycle.total,lifecycle.force_delete",
                            env=probe.env | {"CONTAINER_LISTEN": str(crio.socket),
                                             "RTPROBE_POD_UID": "of-the-job"})
    assert series(result, "lifecycle.force_delete")["samples"] and crio.grace_periods == 0
    target = result["targets"][0]
    assert target["confirmed_runtime"] == "runc" and "runc version" in target["version"]
    assert crio.pod_uid_labels and "of-the-job" not in crio.pod_uid_labels
    assert daemon.contents() == before


def test_doctor_runs_a_container_on_crio(probe: Probe, daemon: Containerd, tmp_path: Path) -> None:
    require("skopeo")
    with Crio(daemon, tmp_path) as crio:
        said = probe.run("doctor", "--runtime=crio:runc",
                         env=probe.env | {"CONTAINER_LISTEN": str(crio.socket)}).stdout
    assert "ran a test container" in " ".join(said.split())


def test_crio_is_not_confused_with_containerd(probe: Probe, daemon: Containerd) -> None:
    said = probe.run("lifecycle", "--runtime=crio:runc", code=3,
                     env=probe.env | {"CONTAINER_LISTEN": str(daemon.socket)}).stderr
    assert "is containerd" in said and "and not CRI-O" in said


def test_runsc_without_its_shim_is_refused_under_crio(probe: Probe, daemon: Containerd,
                                                      tmp_path: Path) -> None:
    """The real CRI-O reports such a container as running for ever."""
    env = probe.env | {"CONTAINER_LISTEN": str(daemon.directory / "crio.sock")}
    with Crio(daemon, tmp_path) as crio:
        crio.handler["RuntimePath"] = "/usr/bin/runsc"
        refusal = probe.run("lifecycle", "--runtime=crio:runc", code=3, env=env).stderr
        advice = probe.run("lifecycle", "--runtime=crio:runsc", code=3, env=env).stderr
        crio.handler = {"RuntimePath": "/usr/bin/containerd-shim-runsc-v1", "RuntimeType": "vm"}
        too_old = probe.run("lifecycle", "--runtime=crio:runc", code=3, env=env).stderr
    assert "misses the exit" in refusal and "needs CRI-O 1.37 or later" in too_old
    assert 'containerd-shim-runsc-v1" and runtime_type = "vm"' in advice and "grouping" in advice


def copy_daemon_files(probe: Probe, tmp_path: Path, program: str, target: str) -> None:
    """In place of a private daemon, runs a script that copies its configuration to `tmp_path`."""
    (tmp_path / program).write_text(
        f'#!/bin/sh\ncp "$(dirname "${{1#--config=}}")"/* {tmp_path}\n')
    (tmp_path / program).chmod(0o755)
    probe.run("doctor", "--private-daemon", f"--runtime={target}", code=3,
              env=probe.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})


@pytest.mark.parametrize("target, file", [("cri:runsc", "containerd.toml"),
                                          (f"docker:{GVISOR}", "daemon.json")])
def test_a_private_daemon_gives_gvisors_shim_its_flags(probe: Probe, tmp_path: Path, target: str,
                                                       file: str) -> None:
    require("dockerd")
    (tmp_path / "containerd-shim-runsc-v1").touch(0o755)
    copy_daemon_files(probe, tmp_path, "containerd", target)
    assert all(word in (tmp_path / file).read_text() for word in (GVISOR, "shim.toml"))
    assert tomllib.loads((tmp_path / "shim.toml").read_text()) == \
        {"runsc_config": {"network": "none"}}


def private_crio_config(probe: Probe, tmp_path: Path, target: str) -> Json:
    require("conmon")
    copy_daemon_files(probe, tmp_path, "crio", target)
    config: Json = tomllib.loads((tmp_path / "crio.toml").read_text())["crio"]
    return config


def test_a_private_crio_uses_gvisors_shim(probe: Probe, tmp_path: Path) -> None:
    (tmp_path / "containerd-shim-runsc-v1").touch(0o755)
    handler = private_crio_config(probe, tmp_path, "crio:runsc")["runtime"]["runtimes"]["runsc"]
    assert handler["runtime_type"] == "vm"
    assert handler["runtime_path"] == str(tmp_path / "containerd-shim-runsc-v1")
    assert tomllib.loads((tmp_path / Path(handler["runtime_config_path"]).name).read_text()) == \
        {"grouping": True, "runsc_config": {"network": "none", "overlay2": "none"}}


def test_a_private_crio_keeps_to_its_own_directories(probe: Probe, tmp_path: Path) -> None:
    config = private_crio_config(probe, tmp_path, "crio:runc --debug")
    assert config["root"].startswith(str(probe.work))
    assert config["image"]["pause_image"].startswith("localhost/rtprobe-")
    assert config["runtime"]["runtimes"]["runc"]["runtime_path"].endswith("/run-runc")
    assert (tmp_path / "run-runc").read_text().replace("'", "").endswith('/runc --debug "$@"\n')
    assert config["runtime"]["irqbalance_config_restore_file"] == "disable"


class Shim(Proxy):
    """Gives each container to runc's shim, and reports the shim that was asked for."""

    def __init__(self, daemon: Containerd) -> None:
        super().__init__(daemon, daemon.directory / "shim.sock")
        self.runtimes: dict[bytes, bytes] = {}

    def check(self, spec: dict[str, dict[str, str]], runtime: Message) -> None:
        pass

    def Containers_Create(self, request: Message, forward: Forward) -> Message:
        self.runtimes[field(request, 1, 1)] = field(request, 1, 4)
        self.check(json.loads(field(request, 1, 5, 2)), decode(field(request, 1, 4)))
        return forward(replace(request, [1, 4], {1: "io.containerd.runc.v2"}))

    def Containers_Get(self, request: Message, forward: Forward) -> Message:
        return replace(forward(request), [1, 4], self.runtimes[field(request, 1)])


class Gvisor(Shim):
    config: dict[str, object] = {}

    def check(self, spec: dict[str, dict[str, str]], runtime: Message) -> None:
        if spec.get("annotations", {}).get("io.kubernetes.cri.container-type") != "sandbox":
            raise Refusal("the real shim hangs here")
        assert field(runtime, 2, 1) == b"runtimeoptions.v1.Options"
        self.config = tomllib.loads(Path(field(runtime, 2, 2, 2).decode()).read_text())


def test_gvisors_shim_gets_its_annotation_and_flags(probe: Probe, daemon: Containerd,
                                                    tmp_path: Path) -> None:
    (tmp_path / "containerd-shim-runsc-v1").touch(0o755)
    with Gvisor(daemon) as shim:
        result = probe.json("lifecycle", "--runtime=containerd:runsc --platform=ptrace --debug",
                            *ONCE, "--filter=lifecycle.total",
                            env=probe.env | {"CONTAINERD_ADDRESS": str(shim.socket),
                                             "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result["targets"][0]["confirmed_runtime"] == GVISOR
    assert result["targets"][0]["own_kernel"]
    assert shim.config["runsc_config"] == {"network": "none", "platform": "ptrace", "debug": "true"}
    assert str(shim.config["root"]).startswith(str(probe.state))


def test_an_exit_code_that_gvisors_shim_may_have_lost(probe: Probe, daemon: Containerd) -> None:
    with Shim(daemon) as shim:
        said = [probe.run("shell", f"--runtime=containerd:{GVISOR}", "--", "sh", "-c",
                          f"exit {code}", code=code,
                          env=probe.env | {"CONTAINERD_ADDRESS": str(shim.socket)}).stderr
                for code in (7, 128)]
    assert said[0] == "" and "128 may not be the program's" in said[1]


class BusyGvisor(Shim):
    """Misses containerd's deadline for the first `unknown` questions about a task's state."""

    unknown = 0
    started = False

    def Tasks_Get(self, request: Message, forward: Forward) -> Message:
        self.unknown -= 1
        return {1: [{}]} if self.unknown >= 0 else forward(request)

    def Tasks_Start(self, request: Message, forward: Forward) -> Message:
        self.started = True
        return forward(request)

    def Tasks_Wait(self, request: Message, forward: Forward) -> Message:
        if not self.started:
            raise Refusal("the real shim hangs here")
        return forward(request)


@pytest.mark.parametrize("unknown, code", [(2, 0), (1000, 3)])
def test_a_shim_that_is_slow_to_report_its_state(probe: Probe, daemon: Containerd, unknown: int,
                                                 code: int) -> None:
    before = daemon.contents()
    with BusyGvisor(daemon) as shim:
        shim.unknown = unknown
        said = probe.run("lifecycle", f"--runtime=containerd:{GVISOR}", *ONCE, code=code,
                         env=probe.env | {"CONTAINERD_ADDRESS": str(shim.socket)}).stderr
    assert "hangs" not in said and ("too slow to answer" in said) == bool(code)
    assert daemon.contents() == before


class Kata(Shim):
    """Kata 3's Go runtime. With `stalls`, create fails once the VM has started."""

    stalls = False
    boot_s = 0.0

    def __init__(self, daemon: Containerd) -> None:
        super().__init__(daemon)
        self.paused: set[bytes] = set()
        self.ruined: set[bytes] = set()
        self.input_closed = threading.Event()

    def Tasks_Create(self, request: Message, forward: Forward) -> Message:
        time.sleep(self.boot_s)
        if self.stalls:
            Path("/run/vc/vm", field(request, 1).decode()).mkdir(parents=True)
            (OVERHEAD / field(request, 1).decode()).mkdir()
            raise Refusal("timed out connecting to vsock")
        return forward(request)

    def Tasks_CloseIO(self, request: Message, forward: Forward) -> Message:
        self.input_closed.set()
        return forward(request)

    def Tasks_Start(self, request: Message, forward: Forward) -> Message:
        if self.input_closed.wait(0.3):
            raise Refusal("the real shim deadlocks here")
        return forward(request)

    def Tasks_Pause(self, request: Message, forward: Forward) -> Message:
        self.paused.add(field(request, 1))
        return forward(request)

    def Tasks_Resume(self, request: Message, forward: Forward) -> Message:
        if field(request, 1) not in self.paused:
            self.ruined.add(field(request, 1))
        return forward(request)

    def Tasks_Delete(self, request: Message, forward: Forward) -> Message:
        if field(request, 1) in self.ruined:
            raise Refusal("the task is in the state UNKNOWN")
        return forward(request)


def test_a_kata_container_that_has_exited_is_removed(probe: Probe, daemon: Containerd) -> None:
    before = daemon.contents()
    with Kata(daemon) as kata:
        done = probe.run("shell", f"--runtime=containerd:{KATA}", "--", "echo", "inside",
                         env=probe.env | {"CONTAINERD_ADDRESS": str(kata.socket)})
    assert (done.stdout, done.stderr) == ("inside\n", "")
    assert daemon.contents() == before


@pytest.mark.parametrize("text", ["", "line\n"])
def test_kata_gets_the_end_of_input_only_if_there_was_input(probe: Probe, daemon: Containerd,
                                                            text: str) -> None:
    """The real shim stops reading the program's output at CloseIO."""
    with Kata(daemon) as kata, probe.start(
            "shell", f"--runtime=containerd:{KATA}", "--", "sh", "-c", "timeout 2 cat; echo $?",
            stdin=subprocess.PIPE, env=probe.env | {"CONTAINERD_ADDRESS": str(kata.socket)}) as run:
        output, said = run.communicate(text)
    assert kata.input_closed.is_set() == ("may drop" in said) == bool(text)
    assert output == ("line\n0\n" if text else "143\n") and run.returncode == 0


def test_docker_gets_the_end_of_input_only_after_the_start(probe: Probe, tmp_path: Path) -> None:
    """Docker passes it on as CloseIO. The runtime is slow, so that an early one would be seen."""
    require("strace")
    slow = wrap_runtime(tmp_path / "slow", "runc", create="sleep 0.3")
    trace = tmp_path / "trace"
    subprocess.run(
        ["strace", "--follow-forks", "--detach-on=execve", "--trace=shutdown,recvfrom,sendto",
         "--string-limit=100", f"--output={trace}", RTPROBE, "shell", "--private-daemon",
         f"--runtime=docker:{slow}", "--", "cat"],
        env=probe.env | {"ASAN_OPTIONS": "detect_leaks=0"}, stdin=subprocess.DEVNULL, check=True)
    calls = trace.read_text()
    answered = calls.index("HTTP/1.1 204", calls.index("/start "))
    assert calls.index("SHUT_WR", calls.index("/attach")) > answered


@pytest.fixture
def overhead_cgroup() -> Iterator[None]:
    OVERHEAD.mkdir()
    yield
    OVERHEAD.rmdir()  # fails if a container's cgroup is still in it


@pytest.mark.usefixtures("overhead_cgroup")
@pytest.mark.parametrize("boot_s, cause", [(0, "vsock"), (6, "waiting up to")])
def test_what_a_failed_kata_create_leaves_is_removed(probe: Probe, daemon: Containerd,
                                                     boot_s: float, cause: str) -> None:
    """A create that outlasts --timeout goes on making things, so rtprobe must wait for its end."""
    with mounted(Path("/run/vc"), "-t", "tmpfs", "kata"), Kata(daemon) as kata:
        kata.stalls, kata.boot_s = True, boot_s
        Path("/run/vc/vm/someone-elses").mkdir(parents=True)
        said = probe.run("shell", f"--runtime=containerd:{KATA}", "--timeout=3", "--", "true",
                         code=None, env=probe.env | {"CONTAINERD_ADDRESS": str(kata.socket)}).stderr
        assert cause in said and os.listdir("/run/vc/vm") == ["someone-elses"]


@pytest.mark.usefixtures("overhead_cgroup")
@pytest.mark.parametrize("is_killed", [False, True], ids=["failed", "killed"])
def test_a_private_daemon_leaves_no_overhead_cgroup(probe: Probe, tmp_path: Path,
                                                    is_killed: bool) -> None:
    """Kata names two cgroups after the pod, whose ID the daemon chose."""
    require("containerd", "runc", "jq")
    end = f"echo $$ >{OVERHEAD}/$id/cgroup.procs; exec sleep 60" if is_killed else "exit 1"
    runtime = wrap_runtime(tmp_path / "vm", "runc", create=f"""
        for id; do :; done
        parent=$(dirname "$(jq -r .linux.cgroupsPath config.json)")
        mkdir {OVERHEAD.parent}$parent/kata_$id {OVERHEAD}/$id
        touch {tmp_path}/made
        {end}""")
    (OVERHEAD / "someone-elses").mkdir()
    try:
        with probe.start("shell", "--private-daemon", f"--runtime=cri:{runtime}", "--",
                         "true") as process:
            wait_for((tmp_path / "made").exists)
            if is_killed:
                process.kill()
            process.communicate()
        probe.run("clean")
        assert [each.name for each in OVERHEAD.iterdir() if each.is_dir()] == ["someone-elses"]
    finally:
        (OVERHEAD / "someone-elses").rmdir()


def test_a_private_daemon_suits_kata(probe: Probe, tmp_path: Path) -> None:
    """Kata needs shared mounts, and its shim moves itself out of the daemon's cgroup."""
    require("containerd", "runc")
    sleep = marked_sleep()
    runtime = wrap_runtime(tmp_path / "escaping", "runc", create=f"""
        findmnt -no PROPAGATION /run >{tmp_path}/propagation
        setsid {" ".join(sleep)} </dev/null >/dev/null 2>&1 &
        for file in /sys/fs/cgroup/cgroup.procs /sys/fs/cgroup/*/cgroup.procs; do
            [ ! -e $file ] || echo $! >$file
        done""")
    probe.json("lifecycle", "--private-daemon", f"--runtime=containerd:{runtime}", *ONCE,
               "--filter=lifecycle.total")
    assert (tmp_path / "propagation").read_text().split()[-1] == "shared"
    assert " ".join(sleep) not in subprocess.check_output(["ps", "-eo", "args"], text=True)
