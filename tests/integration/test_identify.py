"""Which container a process is in, with real engines and real cgroups."""

import json
import os
import re
import signal
import subprocess
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

import pytest

from engines import IMAGE, Containerd, Docker, Podman
from harness import (BUILD, CGROUP_ROOT, RTPROBE, SOURCE, Json, Probe, cgroup_hierarchies, require,
                     wait_for)
from libnsinspect import Library
from staging import NOBODY_ID, Stage, find_process, in_cgroup, marked_sleep, move, namespace_of

pytestmark = pytest.mark.once

NONE = {"error": "ENOENT"}
# The hierarchy to look up paths and ids in, as the library names it and as it is mounted.
CONTROLLER = "" if cgroup_hierarchies() == [CGROUP_ROOT] else "memory"
MOUNT = CGROUP_ROOT / CONTROLLER


@pytest.fixture(scope="module")
def examples(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The example programs, linked statically so that they also run in containers."""
    require("cc")
    directory = tmp_path_factory.mktemp("examples")
    for name in "confined", "exporter", "identify":
        subprocess.run(["cc", "-static", f"-I{SOURCE}/include", "-o", directory / name,
                        SOURCE / f"examples/library/{name}.c", BUILD / "lib/libnsinspect.a"],
                       check=True)
    return directory


def output(*argv: object, **environment: object) -> str:
    return subprocess.check_output(
        list(map(str, argv)), text=True,
        env=os.environ | {key: str(value) for key, value in environment.items()})


def new_id() -> str:
    return os.urandom(32).hex()


def brief(identity: Json) -> tuple[object, ...]:
    return tuple(identity.get(key) for key in ("engine", "id", "pod_uid", "certainty"))


def parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def inode_of(cgroup: str) -> int:
    return (MOUNT / cgroup.lstrip("/")).stat().st_ino


def ask(prefix: Sequence[object], *calls: Sequence[object], trusted: Sequence[str] = ()) -> Json:
    """Makes the calls of `Library` in a process that `prefix` starts. Keyed by each call's text."""
    script = Path(__file__).with_name("libnsinspect.py")
    answers = subprocess.check_output(list(map(str, [*prefix, sys.executable, "-B", script,
                                                     *trusted])), input=json.dumps(calls).encode())
    return dict(zip(map(str, calls), json.loads(answers)))


def test_docker(probe: Probe, examples: Path) -> None:
    with Docker() as docker:
        pid = docker.run("web", f"--cgroup-parent={docker.cgroup}/docker", "--cgroupns=private",
                         f"--volume={examples}/identify:/identify")
        name, sleep = docker.cli("inspect", "--format", "{{.Id}}", "web"), marked_sleep()
        docker.cli("exec", "--detach", "web", *sleep)
        execed, library = find_process(*sleep), Library(docker.cgroup)
        assert library.of_pid(pid) == library.of_pid(execed) == {
            "id": name, "engine": "docker", "cgroup": f"{docker.cgroup}/docker/{name}",
            "pod_uid": None, "qos": "unknown", "certainty": "certain", "enclosing": None,
            "owner_uid": 0, "rootless": False}
        assert Library().of_pid(pid)["certainty"] == "unverified"
        assert library.of_pid(parent_of(pid)) == NONE  # the shim
        assert library.members() == {name: [pid, execed]}
        assert docker.cli("exec", "web", "/identify", 1) == (
            f"1: docker {name}, pod none, user 0 (unverified)")


@pytest.mark.parametrize("parent", ["/libpod_parent", ""], ids=["usual-parent", "other-parent"])
def test_podman(probe: Probe, examples: Path, parent: str) -> None:
    with Podman() as podman:
        pod = podman.cli("pod", "create", "--name=shop", "--network=none", f"--infra-image={IMAGE}",
                         "--infra-command=/bin/sleep 3600", "--share=pid,ipc,uts",
                         f"--cgroup-parent={podman.cgroup}{parent}")
        try:
            name = podman.cli("run", "--detach", "--pod=shop", "--cgroupns=private",
                              f"--volume={examples}/identify:/identify", IMAGE)
            pid = int(podman.cli("inspect", "--format", "{{.State.Pid}}", name))
            library = Library(podman.cgroup)
            assert brief(library.of_pid(pid)) == (
                "podman", name, pod, "certain" if parent else "unverified")
            assert library.of_pid(parent_of(pid)) == NONE  # conmon
            assert sorted(library.members()) == sorted(podman.cli("ps", "-q", "--no-trunc").split())
            assert output(examples / "confined", pid) == ""
            assert f": podman {name}, " in podman.cli("exec", name, "sh", "-c", "exec /identify $$")
        finally:
            podman.cli("pod", "rm", "--force", "--time=0", "shop")


def test_containerd_and_its_pods(probe: Probe, stage: Stage, examples: Path) -> None:
    uids = [str(uuid.uuid4()) for _ in range(2)]
    with Containerd() as containerd:
        top, library = containerd.cgroup, Library(containerd.cgroup)
        task = containerd.run(name := new_id(), f"--cgroup={top}/default/{name}")
        assert brief(library.of_pid(task)) == ("containerd", name, None, "certain")
        try:  # these are the parents that the kubelet asks for
            containerd.cgroup = f"{top}/kubepods/burstable/pod{uids[0]}"
            shop = containerd.run_pod("shop", ["web", "sidecar"], share_pids=True)
            containerd.cgroup = f"{top}/kubepods/pod{uids[1]}"
            bank = containerd.run_pod("bank", ["db"])
        finally:
            containerd.cgroup = top
        for pod, uid, qos in zip((shop, bank), uids, ("burstable", "guaranteed")):
            for container in pod.values():
                identity = library.of_pid(container["pid"])
                assert (*brief(identity), identity["qos"]) == (
                    "unknown", container["id"], uid, "certain", qos)
                assert library.of_pid(parent_of(container["pid"])) == NONE
        assert library.members() == {name: [task]} | {
            container["id"]: [container["pid"]] for container in (shop | bank).values()}

        listed = {entry["ns"]: entry for entry in probe.json("ns")["namespaces"]}
        shared = listed[namespace_of(shop["web"]["pid"], "pid")]
        assert len(shared["containers"]) == 3
        assert [shared["container"][key] for key in ("name", "pod_uid", "qos", "certainty")] == [
            "shop", uids[0], "burstable", "certain"]

        assert output(examples / "confined", shop["web"]["pid"]) == ""
        intruder = stage.spawn_sleep("nsenter", "--target", shop["web"]["pid"], "--pid")
        with pytest.raises(subprocess.CalledProcessError) as failure:
            output(examples / "confined", shop["web"]["pid"])
        assert failure.value.output == f"pid.intruder {intruder}\n" * 3
        assert output(examples / "confined", bank["db"]["pid"]) == ""
        os.kill(intruder, signal.SIGKILL)


def make_rootfs(stage: Stage) -> Path:
    """Borrows the root filesystem of a container that never starts."""
    rootfs = stage.run(start=False).rootfs
    (rootfs / "usr").mkdir()  # systemd-nspawn refuses a tree without it
    return rootfs


def test_lxc(probe: Probe, stage: Stage) -> None:
    require("lxc-start")
    sleep, directory = marked_sleep(), stage.directory / "lxc/web"
    directory.mkdir(parents=True)
    (directory / "config").write_text(f"""
        lxc.rootfs.path = dir:{make_rootfs(stage)}
        lxc.init.cmd = {' '.join(sleep)}
        lxc.net.0.type = empty
        lxc.apparmor.profile = unchanged
        lxc.cgroup.relative = 1
        """)
    parent = stage.make_cgroup("machines")
    monitor = stage.spawn("lxc-start", "--foreground", "--lxcpath", directory.parent, "web",
                          cgroup=parent)
    pid, library = find_process(*sleep), Library(parent)
    assert brief(library.of_pid(pid)) == ("lxc", "web", None, "certain")
    assert library.of_pid(monitor.pid) == NONE
    assert library.members() == {"web": [pid]}
    (found,) = probe.json("pidcheck", "web", code=3)["containers"]
    assert (found["engine"], found["pid"], found["verdict"]) == ("lxc", pid, "unknown")
    assert "the configuration of lxc" in found["findings"][0]["message"]
    policy = stage.directory / "policy.yaml"
    policy.write_text("allow: [{rule: unknown.state, container: web, reason: run by LXC}]")
    assert probe.json("pidcheck", "--policy", policy)["containers"][0]["verdict"] == "clean"
    assert probe.json("audit", "web", code=None)["containers"][0]["verdict"] != "clean"


def test_systemd_nspawn(probe: Probe, stage: Stage) -> None:
    """This host may lack systemd, so the test makes the unit's cgroup. tests/hosts has systemd."""
    require("systemd-nspawn")
    sleep = marked_sleep()
    supervisor = stage.spawn(
        "systemd-nspawn", "--quiet", "--keep-unit", "--register=no", "--console=passive",
        "--directory", make_rootfs(stage), *sleep,
        cgroup=stage.make_cgroup(r"machine.slice/systemd-nspawn@my\x2dweb.service"))
    pid, library = find_process(*sleep), Library(stage.cgroup)
    assert brief(library.of_pid(pid)) == ("systemd-nspawn", "my-web", None, "certain")
    assert library.of_pid(supervisor.pid) == NONE
    assert library.members() == {"my-web": [pid]}


def test_every_way_to_ask_agrees(stage: Stage) -> None:
    name, library = new_id(), Library(stage.cgroup)
    below = stage.make_cgroup(f"system.slice/docker-{name}.scope/below")
    pid = stage.spawn_sleep(cgroup=below)
    pidfd, cgroup_id, expected = os.pidfd_open(pid), inode_of(below), library.of_pid(pid)
    assert brief(expected) == ("docker", name, None, "certain")
    assert library.of_pidfd(pidfd) == library.of_path(CONTROLLER, below) == expected
    by_id = [("of_id", CONTROLLER, number) for number in (cgroup_id, inode_of("/"), 1 << 40)]
    for prefix in [], ["setpriv", "--bounding-set=-dac_read_search"]:
        assert list(ask(prefix, *by_id, trusted=["/", stage.cgroup]).values()) == [
            expected, NONE, {"error": "ESRCH"}]
    assert library.of_id("no-such-controller", cgroup_id) == {"error": "ENODEV"}

    stage.processes[0].kill()
    stage.processes[0].wait()
    (MOUNT / below[1:]).rmdir()
    assert library.of_pidfd(pidfd) == library.of_pid(pid) == {"error": "ESRCH"}
    assert library.of_id(CONTROLLER, cgroup_id) == {"error": "ESRCH"}
    os.close(pidfd)
    assert library.of_pidfd(pidfd) == library.of_pidfd(0) == {"error": "EBADF"}


def test_a_child_cgroup_named_after_another_container(probe: Probe, stage: Stage) -> None:
    own, other, library = new_id(), new_id(), Library(stage.cgroup)
    real = stage.run(cgroup=f"{stage.cgroup}/docker/{other}")
    container = stage.run(cgroup=f"{stage.cgroup}/docker/{own}", capabilities=["SYS_ADMIN"])
    pid = container.exec_sleep("unshare", "-u")
    move(pid, stage.make_cgroup(f"docker/{own}/docker/{other}"))
    identity = library.of_pid(pid)
    assert brief(identity) == ("docker", other, None, "claimed")
    assert brief(identity["enclosing"]) == ("docker", own, None, "certain")
    assert library.members() == {other: [real.pid], own: [container.pid, pid]}
    (entry,) = (entry for entry in probe.json("ns")["namespaces"]
                if entry["ns"] == namespace_of(pid, "uts"))
    assert [entry["container"][key] for key in ("id", "engine", "certainty", "nested")] == [
        own, "docker", "unverified", {"id": other, "engine": "docker"}]


def test_a_container_cannot_make_up_its_pod(probe: Probe, stage: Stage) -> None:
    container = stage.run(name=new_id(), cgroup=f"{stage.cgroup}/mine")
    move(container.pid, stage.make_cgroup(f"mine/kubepods/pod{uuid.uuid4()}/{container.id}"))
    (entry,) = probe.json("ns", *stage.roots, "--type", "pid", container.id)["namespaces"]
    assert entry["container"]["id"] == container.id and "pod_uid" not in entry["container"]


def test_a_kata_pod_is_not_left_out(probe: Probe, stage: Stage) -> None:
    """Kata needs KVM, so a host process stands in for the hypervisor."""
    name = new_id()
    stage.spawn_sleep(cgroup=stage.make_cgroup(f"kubepods/pod{uuid.uuid4()}/kata_{name}"))
    (found,) = probe.json("pidcheck", code=3)["containers"]
    assert (found["id"], found["engine"], found["findings"][0]["rule"]) == (
        name, "kata", "unknown.sandbox")


def test_a_process_whose_main_thread_has_exited(probe: Probe, stage: Stage) -> None:
    """On v1, its cgroups read "/". In a cgroup namespace, that is the caller's own container."""
    name, agent = new_id(), stage.make_cgroup(f"docker/{new_id()}")
    cgroup = stage.make_cgroup(f"docker/{name}")
    pid, _ = stage.act("exit-main", cgroup=cgroup)
    wait_for(lambda: "zombie" in Path(f"/proc/{pid}/status").read_text(), "the main thread's exit")
    for prefix in [], [*in_cgroup(agent), "unshare", "--cgroup"]:
        identity, members = ask(prefix, ("of_pid", pid), ("members",)).values()
        assert (identity["id"], members[name]) == (name, [pid])
    assert [found["id"] for found in probe.json("pidcheck", code=None)["containers"]] == [name]


def test_a_container_in_an_lxc_guest_is_found_by_its_id(probe: Probe, stage: Stage) -> None:
    name, inner = new_id(), new_id()
    pids = [stage.spawn_sleep("unshare", "-mpf", cgroup=stage.make_cgroup(f"lxc.payload.ci/{path}"))
            for path in ("init.scope", f"docker/{name}", f"docker/{name}/docker/{inner}")]
    found = probe.json("pidcheck", code=None)["containers"]
    assert {each["id"]: each["pid"] for each in found} == {
        "ci": parent_of(pids[0]), name: parent_of(pids[1])}
    assert probe.json("pidcheck", name[:12], code=None)["containers"][0]["engine"] == "docker"


def test_another_sandboxs_payload_is_no_machine(probe: Probe, stage: Stage) -> None:
    pid = stage.spawn_sleep("unshare", "-mpf")
    move(pid, stage.make_cgroup("job.service/payload"))
    assert probe.json("pidcheck", "--allow-empty")["containers"] == []


def test_a_state_directory_hides_no_machine_of_its_name(probe: Probe, stage: Stage) -> None:
    stage.spawn_sleep(cgroup=stage.make_cgroup("lxc.payload.web"))
    (stage.directory / "runc/web").mkdir(parents=True)
    (found,) = probe.json("pidcheck", code=3,
                          env=probe.env | {"XDG_RUNTIME_DIR": str(stage.directory)})["containers"]
    assert found["engine"] == "lxc"


def test_a_resolver_outlives_the_process_that_made_it() -> None:
    script = f"""if True:
        import os, time, libnsinspect
        library, parent = libnsinspect.Library(), os.getpid()
        if os.fork():
            os._exit(0)
        while os.path.exists(f"/proc/{{parent}}/ns/mnt"):
            time.sleep(0.01)
        print(library.open_cgroup({CONTROLLER!r}, "/"))
        """
    assert int(output(sys.executable, "-B", "-c", script, PYTHONPATH=Path(__file__).parent)) >= 0


def test_rootless_below_a_cgroup_that_the_user_owns(stage: Stage) -> None:
    container = stage.run(name=new_id(), rootless=True)
    identity = Library().of_pid(container.pid)
    assert [identity[key] for key in ("id", "rootless", "owner_uid", "certainty")] == [
        container.id, True, NOBODY_ID, "claimed"]


@pytest.mark.parametrize("host_mount", [True, False], ids=["hosts-mount", "own-mount"])
def test_from_a_cgroup_namespace(stage: Stage, host_mount: bool) -> None:
    """An agent in a pod, with the host's PID namespace, looks at its neighbours."""
    ids, uids = [new_id() for _ in range(3)], [str(uuid.uuid4()) for _ in range(2)]
    cgroups = [stage.make_cgroup(f"kubepods/{pod}/crio-{name}") for name, pod in zip(
        ids, [f"burstable/pod{uids[0]}", f"burstable/pod{uids[0]}", f"pod{uids[1]}"])]
    pids = [stage.spawn_sleep(cgroup=cgroup) for cgroup in cgroups]
    hide = [] if host_mount else [
        "--mount", "sh", "-c", f'mount -t tmpfs hidden {CGROUP_ROOT} && exec "$@"', "sh"]
    *found, host, by_id, fd, members = ask(
        [*in_cgroup(cgroups[0]), "unshare", "--cgroup", *hide],
        *(("of_pid", pid) for pid in [*pids, 1]), ("of_id", CONTROLLER, inode_of(cgroups[2])),
        ("open_cgroup", CONTROLLER, f"/../crio-{ids[1]}"), ("members",),
        trusted=[stage.cgroup]).values()
    assert host == NONE
    assert [each["cgroup"] for each in found[1:]] == [
        f"/../crio-{ids[1]}", f"/../../../pod{uids[1]}/crio-{ids[2]}"]
    assert (members[ids[1]], members[ids[2]]) == ([pids[1]], [pids[2]])
    if host_mount:
        assert list(map(brief, found)) == [("cri-o", name, uid, "certain")
                                           for name, uid in zip(ids, [uids[0], *uids])]
        assert (found[0]["cgroup"], by_id) == ("/", found[2]) and fd >= 0
    else:
        assert found[0] == {"error": "ENODATA"}
        assert list(map(brief, found[1:])) == [("cri-o", ids[1], None, "unverified"),
                                               ("cri-o", ids[2], uids[1], "unverified")]


def test_rtprobe_in_a_container_claims_no_namespace_of_others(probe: Probe, stage: Stage) -> None:
    own = stage.make_cgroup(f"docker/{new_id()}")
    pid = stage.spawn_sleep("unshare", "--uts")
    listed = json.loads(output(*in_cgroup(own), "unshare", "--cgroup", RTPROBE, "ns", "--json"))
    assert [entry["container"] for entry in listed["namespaces"]
            if entry["ns"] == namespace_of(pid, "uts")] == [None]


def test_a_cgroup_path_that_is_too_long_stops_no_scan(probe: Probe, stage: Stage) -> None:
    name = new_id()
    container = stage.run(cgroup=f"{stage.cgroup}/docker/{name}")
    pid, part = container.exec_sleep(), "x" * 250
    fds = [os.open(MOUNT / container.cgroup[1:], os.O_RDONLY)]
    try:
        for _ in range(17):
            os.mkdir(part, dir_fd=fds[-1])
            fds.append(os.open(part, os.O_RDONLY, dir_fd=fds[-1]))
        Path(f"/proc/self/fd/{fds[-1]}/cgroup.procs").write_text(str(pid))
        identity = Library().of_pid(pid)  # some kernels cut the path short instead
        assert identity.get("id") == name or identity == {"error": "ENAMETOOLONG"}
        assert Library().members()[name][0] == container.pid
        (found,) = probe.json("pidcheck", *stage.roots, code=None)["containers"]
        assert found["verdict"] == ("unknown" if "error" in identity else "clean")
        if "error" in identity:  # it could have been the only process of another container
            assert f"/proc/{pid}/cgroup" in probe.json("pidcheck", code=3)["unreadable"][0]
    finally:
        move(pid, container.cgroup)
        while len(fds) > 1:
            os.close(fds.pop())
            os.rmdir(part, dir_fd=fds[-1])
        os.close(fds[0])


@pytest.mark.parametrize("language", ["c", "python"])
def test_exporter(stage: Stage, examples: Path, language: str) -> None:
    """The busy container's time must stay counted after the process that used it has ended."""
    busy, idle, uid, done = new_id(), new_id(), uuid.uuid4(), marked_sleep()
    stage.run(cgroup=f"{stage.cgroup}/docker/{idle}")
    use_300_ms = "while read ns rest </proc/self/schedstat; [ $ns -lt 300000000 ]; do :; done"
    stage.run(cgroup=f"{stage.cgroup}/kubepods/pod{uid}/crio-{busy}",
              args=["sh", "-c", f"({use_300_ms}); exec {' '.join(done)}"])
    stage.spawn_sleep(cgroup=stage.make_cgroup('lxc.payload.a"} 1'))
    stage.spawn_sleep(cgroup=stage.make_cgroup(os.fsdecode(b"lxc.payload.\xff")))
    find_process(*done)
    text = output(examples / "exporter") if language == "c" else output(
        sys.executable, SOURCE / "examples/library/exporter.py", LD_LIBRARY_PATH=BUILD / "lib")
    seconds = dict(re.findall(r"^container_cpu_seconds_total\{(.*)\} (\S+)$", text, re.MULTILINE))
    assert len(text.splitlines()) == 3
    assert 0.3 <= float(seconds[f'id="{busy}",engine="cri-o",pod="{uid}",uid="0"']) < 3
    assert 0 < float(seconds[f'id="{idle}",engine="docker",pod="",uid="0"']) < 0.3


def test_opens_namespaces_that_no_process_is_in(probe: Probe, stage: Stage) -> None:
    def inodes() -> set[int]:
        return {entry["ns"] for entry in probe.json("ns", "--for-children")["namespaces"]}

    before = inodes()
    stage.act("thread", "unshare-net")
    stage.act("unshare-net", "socket", "back")
    stage.act("unshare-net", "open", "/proc/self/ns/net", "back")
    stage.act("unshare-time")
    stage.spawn_sleep("unshare", "-Ur", "unshare", "-Ur")
    new = inodes() - before
    assert len(new) == 6
    for inode in new:
        fd = Library().open_namespace(inode)
        assert os.fstat(fd).st_ino == inode
        os.close(fd)
