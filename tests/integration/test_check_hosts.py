"""pidcheck, audit and ns with the paths, daemons and neighbours that users' hosts have."""

import ctypes
import errno
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from auditing import audit, bind, broken, of_rule, start
from engines import IMAGE, Docker, Podman
from harness import CGROUP_ROOT, RTPROBE, Json, Probe, cgroup_hierarchies, wait_for, wrap_runtime
from staging import NOBODY, NOBODY_ID, Container, Stage, find_process, marked_sleep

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


def test_a_closed_directory_is_reported_once(stage: Stage, run_dir: Path) -> None:
    (run_dir / "docker").mkdir(mode=0o700)
    done = subprocess.run([*NOBODY, shutil.copy(RTPROBE, stage.directory), "pidcheck", "--json"],
                          capture_output=True, check=False)
    assert done.returncode == 3
    assert json.loads(done.stdout)["unreadable"] == ["cannot read /run/docker: Permission denied"]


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


def listen(stage: Stage, path: object, *prefix: object) -> None:
    """Starts a host process that listens on a Unix socket."""
    script = ("import socket, sys; server = socket.socket(socket.AF_UNIX); "
              "server.bind(sys.argv[1]); server.listen(); print(flush=True); sys.stdin.read()")
    process = stage.spawn(*prefix, sys.executable, "-c", script, path)
    assert process.stdout and process.stdout.readline()


def exposed(found: Json) -> set[str]:
    return {finding["subject"] for finding in of_rule(found, "mount.sensitive")}


def test_sockets_of_roots_daemons(probe: Probe, stage: Stage) -> None:
    sockets = stage.directory / "sockets"
    sockets.mkdir()
    sockets.chmod(0o777)
    listen(stage, sockets / "plain")
    listen(stage, sockets / "private-network", "unshare", "--net")
    listen(stage, "relative", "env", f"--chdir={sockets}")
    listen(stage, sockets / "users", *NOBODY)
    os.chown(sockets / "plain", NOBODY_ID, NOBODY_ID)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(sockets / "stale"))
    assert exposed(audit(probe, start(stage, bind(sockets)), code=1)) == {
        str(sockets / name) for name in ("plain", "private-network", "relative")}
    found = audit(probe, start(stage, bind(sockets / "plain", "/tmp/x")), code=1)
    assert "listens as root" in of_rule(found, "mount.sensitive")[0]["message"]
    assert not broken(audit(probe, start(stage, bind(sockets / "users", "/tmp/x"))))


def test_sockets_of_systemd_and_dbus(probe: Probe, stage: Stage, run_dir: Path) -> None:
    names = ["systemd/private", "dbus/system_bus_socket", "user/5/systemd/private", "user/5/bus"]
    for name in [*names, "systemd/journal/stdout"]:
        (run_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (run_dir / name).parent.chmod(0o777)
        listen(stage, run_dir / name, *NOBODY * (name in names))
    assert exposed(audit(probe, start(stage, bind(run_dir)), code=1)) == {
        str(run_dir / name) for name in names}


def set_limit(cgroup: str, controller: str, value: int) -> None:
    v2 = cgroup_hierarchies() == [CGROUP_ROOT]
    file = {"memory": "memory.max" if v2 else "memory.limit_in_bytes", "pids": "pids.max",
            "cpu": "cpu.max" if v2 else "cpu.cfs_quota_us"}[controller]
    (CGROUP_ROOT / ("" if v2 else controller) / cgroup.lstrip("/") / file).write_text(str(value))


def limits_missed(probe: Probe, container: Container) -> set[str]:
    return {rule.removeprefix("limit.") for rule in broken(audit(probe, container))}


def no_limits(config: Json) -> None:
    for controller in "memory", "cpu", "pids":
        del config["linux"]["resources"][controller]


@pytest.mark.parametrize("pods", ["kubepods/besteffort", "kubepods.slice/kubepods-burstable.slice"])
def test_only_a_pods_own_limits_count(probe: Probe, stage: Stage, pods: str) -> None:
    pod = f"{stage.cgroup}/{pods}/pod1"
    container = start(stage, no_limits, cgroup=f"{pod}/app")
    for cgroup in [*Path(pod).parents[:3], pod]:
        assert limits_missed(probe, container) == {"memory", "cpu", "pids"}
        for controller, value in ("memory", 256 << 20), ("cpu", 100000), ("pids", 100):
            set_limit(str(cgroup), controller, value)
    assert not limits_missed(probe, container)


def test_limits_above_the_hosts_size(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    set_limit(container.cgroup, "memory", 1 << 50)
    set_limit(container.cgroup, "cpu", 100000 * (os.sysconf("SC_NPROCESSORS_CONF") + 1))
    set_limit(container.cgroup, "pids", 1 << 22)
    assert limits_missed(probe, container) == {"memory", "cpu", "pids"}


def test_systemds_default_for_tasks_is_no_limit(probe: Probe, stage: Stage) -> None:
    kernel = Path("/proc/sys/kernel")
    most = min(int((kernel / name).read_text()) for name in ("pid_max", "threads-max"))
    user = f"{stage.cgroup}/user-5.slice"
    unasked = start(stage, lambda config: config["linux"]["resources"].pop("pids"),
                    cgroup=f"{user}/docker-a.scope")
    asked = start(stage, cgroup=f"{user}/docker-b.scope")
    set_limit(user, "pids", most * 33 // 100)
    set_limit(stage.make_cgroup("init.scope"), "pids", 100)  # as with DefaultTasksMax=100
    assert not limits_missed(probe, asked)
    for tasks, missed in (most * 15 // 100, {"pids"}), (100, {"pids"}), (50, set()):
        set_limit(unasked.cgroup, "pids", tasks)
        assert limits_missed(probe, unasked) == missed


def refuse_pid_translation() -> None:
    """Makes the ioctl NS_GET_PID_IN_PIDNS fail, as it does before Linux 6.11."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    allow, fail, equals = 0x7fff0000, 0x50000 | errno.ENOTTY, 4
    context = ctypes.c_void_p(seccomp.seccomp_init(allow))
    request = struct.pack("IIQQ", 1, equals, 0x8004b708, 0)
    ioctl = seccomp.seccomp_syscall_resolve_name(b"ioctl")
    assert seccomp.seccomp_rule_add_array(context, fail, ioctl, 1, request) == 0
    assert seccomp.seccomp_load(context) == 0


@pytest.mark.parametrize("old_kernel", [False, True], ids=["this-kernel", "before-6.11"])
def test_ones_own_container_beside_roots(stage: Stage, old_kernel: bool) -> None:
    child = marked_sleep()
    roots = stage.run(args=["sh", "-c", f"{' '.join(child)} & wait"])
    find_process(*child)
    own = stage.run(rootless=True)
    command = [*NOBODY, "env", f"XDG_RUNTIME_DIR={stage.state}",
               shutil.copy(RTPROBE, stage.directory), "pidcheck", "--json", own.id]

    def check() -> list[tuple[str, str]]:
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False,
                              preexec_fn=refuse_pid_translation if old_kernel else None)
        return verdicts(json.loads(done.stdout))

    assert check() == [(own.id, "clean")]
    intruder = stage.spawn_sleep("nsenter", "--target", own.pid, "--pid")
    assert check() == [(own.id, "unknown")]
    os.kill(intruder, signal.SIGKILL)
    wait_for(lambda: not Path(f"/proc/{intruder}").exists())
    roots.exec_sleep()  # its parent is on the host, so only the kernel can tell where it is
    old_kernel |= [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] < [6, 11]
    assert check() == [(own.id, "unknown" if old_kernel else "clean")]


def test_a_podman_pod(probe: Probe, run_dir: Path) -> None:
    with Podman() as podman:
        pod = podman.cli("pod", "create", "--name=shop", "--network=none", f"--infra-image={IMAGE}",
                         "--infra-command=/bin/sleep 3600", f"--cgroup-parent={podman.cgroup}")
        try:
            podman.cli("run", "--detach", "--pod=shop", "--name=db", IMAGE)
            podman.run("other")
            members = [(f"{pod[:12]}-infra", "clean"), ("db", "clean")]
            for args in ["pidcheck", "shop"], ["pidcheck", pod[:12]], ["audit", "shop", "db"]:
                assert sorted(verdicts(probe.json(*args))) == sorted(members)
            assert sorted(verdicts(probe.json("pidcheck"))) == sorted(
                [*members, ("other", "clean")])
            listed = probe.run("ns", "shop").stdout
            assert "db" in listed and "-infra" in listed and "other" not in listed
        finally:
            podman.cli("pod", "rm", "--force", "--time=0", "shop")


def test_sarif_as_github_reads_it(probe: Probe, stage: Stage) -> None:
    start(stage, bind("/etc", "/a"), bind("/etc", "/b"), bind("/dev", "/c"), name="web")
    policy = stage.directory / "policy.yml"
    policy.write_text("allow: {rule: mount.sensitive, container: web, subject: /dev, reason: x}")

    def hashes(*args: object) -> list[str]:
        done = probe.run("audit", *stage.roots, "--sarif", "-", *args, code=1)
        return [result["partialFingerprints"]["primaryLocationLineHash"]
                for result in json.loads(done.stdout)["runs"][0]["results"]
                if result["ruleId"] == "mount.sensitive"]

    every = hashes("--policy", policy)
    assert len({each.split(":")[0] for each in every}) == len(every) >= 3
    assert hashes("--policy", policy, "--sarif-omit-allowed") == every[:-1]
    assert "needs --sarif" in probe.run("audit", "--sarif-omit-allowed", code=2).stderr
