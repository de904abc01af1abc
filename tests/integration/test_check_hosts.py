"""pidcheck, audit and ns with the paths, daemons and neighbours that users' hosts have."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from auditing import audit, broken, start
from engines import Docker
from harness import Json, Probe, wait_for, wrap_runtime
from staging import Stage

TASKS = "io.containerd.runtime.v2.task"


def verdicts(result: Json) -> list[tuple[str, str]]:
    return [(each.get("name", each["id"]), each["verdict"]) for each in result["containers"]]


@pytest.fixture
def run_dir(probe: Probe) -> Iterator[Path]:
    """An empty /run, since engines of earlier tests leave their directories."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "private", "/run"], check=True)
    yield Path("/run")
    subprocess.run(["umount", "--lazy", "/run"], check=True)


def test_docker_while_another_container_starts(probe: Probe, tmp_path: Path) -> None:
    """The new task names the runtime's state directory by a second path, through /var/run."""
    held = tmp_path / "held"
    slow = wrap_runtime(tmp_path / "slow", "runc",
                        create=f"touch {held}; while [ -e {held} ]; do sleep 0.01; done")
    with Docker({"slow": str(slow)}) as docker, ThreadPoolExecutor() as pool:
        docker.run("web")
        starting = pool.submit(docker.run, "other", "--runtime=slow")
        try:
            wait_for(held.exists)
            assert {json.loads(path.read_text())["root"] for path in Path(
                "/run/containerd", TASKS).glob("moby/*/options.json")} == {
                    "/var/run/docker/runtime-runc"}
            for args in ["pidcheck"], ["pidcheck", "web"], ["audit"], ["audit", "web"]:
                assert verdicts(probe.json(*args)) == [("web", "clean")]
            probe.run("ns", "web")
        finally:
            held.unlink(missing_ok=True)
        starting.result()


def test_a_state_directory_with_several_paths(probe: Probe, stage: Stage, run_dir: Path) -> None:
    container = stage.run()
    (run_dir / "runc").symlink_to(stage.state / "runc")
    (run_dir / "crun").mkdir()
    subprocess.run(["mount", "--bind", stage.state / "runc", run_dir / "crun"], check=True)
    for args in [], [container.id], [*stage.roots, "--root", run_dir / "crun"]:
        assert verdicts(probe.json("pidcheck", *args)) == [(container.id, "clean")]


@pytest.mark.parametrize("root", ["snap.docker/runtime-runc/moby", "k0s/containerd/runc/k8s.io"])
def test_state_of_other_packagings(probe: Probe, stage: Stage, run_dir: Path, root: str) -> None:
    name = os.urandom(32).hex()
    stage.run(name=name, cgroup=f"{stage.cgroup}/{name}")
    shutil.copytree(stage.state / "runc", run_dir / root)
    assert verdicts(probe.json("pidcheck")) == [(name, "clean")]


@pytest.mark.parametrize("state", ["k3s/containerd", "docker/containerd/daemon"])
def test_tasks_of_another_containerd(probe: Probe, stage: Stage, run_dir: Path, state: str) -> None:
    """One task's runtime has an unusual state directory, and the other runs in a VM."""
    container = stage.run(name="native")
    tasks = run_dir / state / TASKS / "runc"  # the namespace is the last part of the runtime's root
    for name in "native", "vm":
        (tasks / name).mkdir(parents=True)
    (tasks / "native/options.json").write_text(json.dumps({"root": str(stage.state)}))
    (tasks / "vm/shim-binary-path").write_text("/opt/kata/bin/containerd-shim-kata-v2")
    assert verdicts(probe.json("pidcheck", code=3)) == [(container.id, "clean"), ("vm", "unknown")]


def test_containers_that_end_or_have_not_started(probe: Probe, stage: Stage) -> None:
    """On one CPU the audit takes them in order, and waits a while for the first to start."""
    ending = start(stage, name="b-ending")
    start(stage, name="c-healthy")
    created = start(stage, name="a-created", start=False)
    one_cpu = {min(os.sched_getaffinity(0))}
    with probe.start("audit", *stage.roots, "--json",
                     preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)) as process:
        wait_for(lambda: process.poll() is not None
                 or "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text())
        os.kill(ending.pid, signal.SIGKILL)
        result = json.loads(process.communicate()[0])
    assert process.returncode == 0
    assert set(verdicts(result)) - {("b-ending", "clean")} == {("c-healthy", "clean")}
    assert broken(audit(probe, created, code=3)) == {"unknown.stopped"}
    created.call("start", created.id)
    assert not broken(audit(probe, created))
