"""The engine drivers against real daemons: private ones, and temporary ones as the user's own."""

import json
import os
import select
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import pytest

from engines import IMAGE, Containerd, Daemon, Docker, Podman
from harness import BUILD, RTPROBE, SOURCE, Json, Probe, require, series, wait_for
from registry import Registry

ENGINES = ["docker", "podman", "containerd", "cri"]
INGESTS = "containerd/io.containerd.content.v1.content/ingest"
ONCE = ["--runs", "1", "--warmup", "0"]
PHASES = {"create", "start", "ready", "kill", "delete", "total", "exec", "force_delete", "run"}
MORE_PHASES = {"docker": {"pause", "resume", "build", "image_remove"},
               "podman": {"pause", "resume", "build", "image_remove"},
               "containerd": {"pause", "resume"}, "cri": {"sandbox_create", "sandbox_delete"}}


class SpyingPodman(Podman):
    default_runtime = "spy"  # before version 6, its service uses no other


class Users:
    """One daemon of each kind with a user's container in it, and `spy`, a runc that logs calls."""

    def __init__(self, stack: ExitStack, directory: Path) -> None:
        self.spy, self.log, self.hook = directory / "spy", directory / "calls", directory / "hook"
        self.hook.write_text("")
        runc = shutil.which("runc")
        self.spy.write_text(
            f'#!/bin/sh\necho " $* " >> {self.log}\n. {self.hook}\nexec {runc} "$@"\n')
        self.spy.chmod(0o755)
        runtimes = {"spy": str(self.spy), "youki": shutil.which("youki") or "youki"}
        containerd = stack.enter_context(Containerd(runtimes, cni=True))
        self.daemons: dict[str, Daemon] = {
            "docker": stack.enter_context(Docker(runtimes)),
            "podman": stack.enter_context(SpyingPodman(runtimes)),
            "containerd": containerd, "cri": containerd}
        self.pids = {name: self.daemons[name].run(f"{name}-own") for name in ENGINES[:3]}
        self.pod = containerd.run_pod("own-pod", ["first", "second"], share_pids=True)
        self.contents = {name: daemon.contents() for name, daemon in self.daemons.items()}

    def target(self, engine: str) -> str:
        return f"{engine}:{self.spy if engine == 'containerd' else 'spy'}"

    def point(self, probe: Probe) -> Probe:
        for daemon in self.daemons.values():
            probe.env |= daemon.env
        return probe

    @contextmanager
    def at_start(self, number: int, command: str) -> Iterator[None]:
        """Makes `spy` run a shell command during its `number`th call of start."""
        self.log.write_text("")
        self.hook.write_text(f'''case " $* " in *" start "*)
            [ "$(grep -c ' start ' {self.log})" != {number} ] || {command};; esac\n''')
        try:
            yield
        finally:
            self.hook.write_text("")

    def held_at_start(self, number: int) -> AbstractContextManager[None]:
        return self.at_start(number, f"while [ -s {self.hook} ]; do sleep 0.01; done")

    def starts(self) -> int:
        return self.log.read_text().split().count("start")

    def assert_untouched(self, *engines: str) -> None:
        for engine in engines:
            assert self.daemons[engine].contents() == self.contents[engine]
        assert all(Path(f"/proc/{pid}/root/bin").exists() for pid in self.pids.values())


@pytest.fixture(scope="module")
def users(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Users]:
    with ExitStack() as stack:
        yield Users(stack, tmp_path_factory.mktemp("spy"))


def targets(*texts: str) -> list[str]:
    return [word for text in texts for word in ("--runtime", text)]


def first_child(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def phases(result: Json, target: str) -> set[str]:
    return {entry["metric"].removeprefix("lifecycle.") for entry in result["series"]
            if entry["target"] == target and entry["samples"]}


@pytest.mark.parametrize("engine", ENGINES)
def test_every_phase_runs_on_the_named_runtime(probe: Probe, users: Users, engine: str) -> None:
    users.log.write_text("")
    result = users.point(probe).json("lifecycle", *targets(users.target(engine)), *ONCE)

    assert phases(result, f"{engine}:spy") == PHASES | MORE_PHASES[engine]
    (target,) = result["targets"]
    assert target["confirmed_runtime"].endswith("spy") and "runc version" in target["version"]
    assert target["network"] == ("pod" if engine == "cri" else "none")
    assert target.get("builder") == {"docker": "classic", "podman": "buildah"}.get(engine)
    assert ("not BuildKit" in json.dumps(result.get("notes"))) == (engine == "docker")
    assert target["daemon_pinned"] in (True, False) and not target["private_daemon"]
    assert {"create", "start", "exec", "kill", "delete"} <= set(users.log.read_text().split())
    users.assert_untouched(engine)


def test_private_daemons_beside_a_bare_runtime(probe: Probe) -> None:
    require("dockerd", "podman", "containerd", "crun")
    cpu = min(os.sched_getaffinity(0))
    labels = [f"{engine}:crun" for engine in ENGINES]
    before = set(Path("/run").glob("[dlcp]*/*")), set(Path("/var/lib").iterdir())
    result = probe.json("lifecycle", *targets("crun", *labels), "--private-daemon", *ONCE, "--cpus",
                        cpu, "--filter", "lifecycle.create,lifecycle.ready,lifecycle.total")

    for target in result["targets"][1:]:
        assert target["private_daemon"] and target["daemon_cpus"] == str(cpu)
        assert "crun" in target["confirmed_runtime"]
    across = {(item["metric"], item["target"]) for item in result["comparisons"]
              if item["baseline"] == "crun"}
    assert across == {(f"lifecycle.{name}", label) for name in ("ready", "total")
                      for label in labels}
    assert (set(Path("/run").glob("[dlcp]*/*")), set(Path("/var/lib").iterdir())) == before


@pytest.mark.parametrize("labels, more", [
    (["docker:youki", "containerd:youki", "cri:youki", "containerd:io.containerd.runc.v2"], []),
    (["docker:runsc", "podman:runsc", "podman:youki", "cri:io.containerd.runc.v2"],
     ["--private-daemon"]),
], ids=["shared", "private"])
def test_other_runtimes_and_shims(probe: Probe, users: Users, labels: list[str],
                                  more: list[str]) -> None:
    require("runsc", "youki")
    result = users.point(probe).json("lifecycle", *targets(*labels), *more, *ONCE, "--filter",
                                     "lifecycle.total")
    assert all(series(result, "lifecycle.total", label)["samples"] for label in labels)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_named_image_with_stdin_and_an_exit_code(probe: Probe, users: Users, engine: str,
                                                   tmp_path: Path) -> None:
    text = tmp_path / "input"
    text.write_text("".join(f"line {number}\n" for number in range(3000)))
    with text.open() as stdin:
        done = users.point(probe).run(
            "shell", *targets(users.target(engine)), "--image", IMAGE, "--", "/bin/sh", "-c",
            "echo oops >&2; ls /rtprobe/payload; head -n 3000; exit 7", stdin=stdin, code=7)
    assert done.stdout == "/rtprobe/payload\n" + text.read_text() and "oops" in done.stderr
    users.assert_untouched(engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_named_image_runs_its_own_command(probe: Probe, users: Users, engine: str) -> None:
    result = users.point(probe).json(
        "lifecycle", *targets(users.target(engine)), "--image", IMAGE, "--image-command",
        "--ending", "kill", "--filter", "lifecycle.exec", *ONCE,
        code=3 if engine == "containerd" else 0)

    if engine == "containerd":
        assert "give --image an archive" in result["skipped"][0]["reason"]
    else:
        assert series(result, "lifecycle.exec")["samples"]
    users.assert_untouched(engine)


def test_containerd_pulls_a_name_that_it_lacks(probe: Probe, users: Users) -> None:
    users.point(probe).env["CONTAINERD_SNAPSHOTTER"] = "native"
    with Registry() as registry:
        registry.go_on.set()
        done = probe.run("shell", *targets("containerd:runc"), "--image", registry.image, "--",
                         "/bin/readlink", "/bin/sleep")
    assert done.stdout == "busybox\n" and "pulling" in done.stderr
    users.assert_untouched("containerd")


def test_ctrl_c_ends_a_stalled_pull(probe: Probe, users: Users) -> None:
    ingests = users.daemons["containerd"].directory / INGESTS
    users.point(probe)
    with Registry() as registry:
        with probe.start("lifecycle", *targets("containerd:runc"), "--image", registry.image,
                         "--json") as process:
            try:
                assert registry.halfway.wait(60)
                wait_for(lambda: any(ingests.iterdir()))
                process.send_signal(signal.SIGINT)
                result = json.loads(process.communicate(timeout=30)[0])
            finally:
                registry.go_on.set()
    assert process.returncode == 3 and result["interrupted"] and result["errors"] == []
    users.assert_untouched("containerd")
    assert not any(ingests.iterdir())


def test_a_blob_is_removed_only_after_its_writer_exits(probe: Probe, users: Users) -> None:
    daemon = users.daemons["containerd"]
    ingests = daemon.directory / INGESTS
    with Registry() as registry, users.point(probe).start(
            "lifecycle", *targets("containerd:runc"), "--image", registry.image) as process:
        assert registry.halfway.wait(60)
        (namespace,) = (name for name in daemon.cli("namespaces", "ls", "--quiet").split()
                        if name.startswith("rtprobe-"))
        ctr = ["--namespace", namespace, "content"]
        with subprocess.Popen([*daemon.client(), *ctr, "ingest", "slow-writer"],
                              stdin=subprocess.PIPE) as writer:
            try:
                wait_for(lambda: "slow-writer" in daemon.cli(*ctr, "active", check=False))
                process.send_signal(signal.SIGINT)
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.5)
            finally:
                writer.kill()
        process.communicate(timeout=60)
    users.assert_untouched("containerd")
    assert not any(ingests.iterdir())


def test_archives_that_engines_wrote_are_read(probe: Probe, users: Users, tmp_path: Path) -> None:
    users.daemons["docker"].cli("save", "--output", tmp_path / "docker", IMAGE)
    users.daemons["podman"].cli("save", "--format=oci-archive", "--output", tmp_path / "oci", IMAGE)
    for name, target in ("docker", "builtin"), ("oci", "docker:runc"):
        done = users.point(probe).run("shell", *targets(target), "--image", tmp_path / name, "--",
                                      "/bin/readlink", "/bin/sleep")
        assert done.stdout == "busybox\n"


def test_version_lists_what_each_engine_has(probe: Probe, users: Users) -> None:
    listed = users.point(probe).json("version")["targets"]
    found = {item["label"]: item["version"] for item in listed}
    assert {"docker:spy", "containerd:runc", "cri:spy"} <= found.keys()
    assert found["docker:spy"].startswith("Docker ") and "podman:krun" not in found
    assert "cri:crun" in probe.run("doctor", *targets("cri:crun")).stdout


def test_an_unregistered_runtime_gets_the_lines_to_add(probe: Probe, users: Users) -> None:
    done = users.point(probe).run("lifecycle", *targets(
        "docker:quark", "podman:quark", "cri:kata", "containerd:io.containerd.absent.v2",
        "flags=docker:runc --debug", "podman:io.containerd.kata.v2", "containerd:runsc"), *ONCE,
        code=3)
    for advice in ['"runtimes": {"quark": {"path": "/usr/local/bin/quark"}}', "[engine.runtimes]",
                   'runtimes.kata] with runtime_type = "io.containerd.kata.v2"',
                   "containerd-shim-absent-v2", "flags only from its own configuration",
                   "Podman cannot use a containerd shim", "io.containerd.runsc.v1"]:
        assert advice in done.stderr
    users.assert_untouched(*ENGINES)


def test_the_wrong_socket_is_explained(probe: Probe, users: Users) -> None:
    docker = users.daemons["docker"]
    assert isinstance(docker, Docker)
    probe.env |= {"DOCKER_HOST": f"unix://{users.daemons['podman'].socket}",
                  "CONTAINER_HOST": f"unix://{probe.work}/absent",
                  "CONTAINERD_ADDRESS": str(docker.socket)}
    done = probe.run("lifecycle", *targets(*(f"{engine}:runc" for engine in ENGINES), "builtin"),
                     "--cri-endpoint", docker.containerd_socket, *ONCE, "--json",
                     code=3)
    for cause in ["this is Podman", "no daemon listens at", "containerd:runc: unix://",
                  "does not serve CRI v1"]:  # a gRPC reply that has only trailers
        assert cause in done.stderr
    assert "total" in phases(json.loads(done.stdout), "builtin")


def test_a_socket_without_permission_is_explained(probe: Probe, users: Users) -> None:
    program = probe.work.parent / "rtprobe"  # a copy that the user nobody can run
    shutil.copy(RTPROBE, program)
    (program.parent / "workloads").mkdir()
    shutil.copy(BUILD / "workloads" / "payload", program.parent / "workloads")
    for directory in probe.work, probe.state:
        directory.chmod(0o777)
    done = subprocess.run([program, "lifecycle", *targets("docker:runc")], user=65534, group=65534,
                          extra_groups=[], env=users.point(probe).env, text=True,
                          capture_output=True)
    assert done.returncode == 3 and "permission denied" in done.stderr, done.stderr


def test_podman_works_without_a_running_service(probe: Probe, users: Users) -> None:
    podman = users.daemons["podman"]
    assert isinstance(podman, Podman)
    done = subprocess.run(
        [*podman.enter, *podman.as_local_user(), RTPROBE, "lifecycle", *targets("podman:crun"),
         *ONCE, "--filter", "lifecycle.total", "--json"],
        env=probe.env, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["targets"][0]["confirmed_runtime"].endswith("crun")
    users.assert_untouched("podman")


def test_clean_finds_our_podman_service_and_its_storage(probe: Probe, users: Users) -> None:
    """Even if the subreaper was killed too, and clean runs with a different environment."""
    with SpyingPodman({"spy": str(users.spy)}, usual_paths=False) as podman:
        before = podman.contents()
        with users.held_at_start(1), subprocess.Popen(
                [*podman.enter, *podman.as_local_user(), RTPROBE, "lifecycle",
                 *targets(f"podman:{users.spy}"), "--filter", "lifecycle.total"],
                env=probe.env) as process:
            try:
                wait_for(users.starts)
                subreaper = first_child(process.pid)
                service = os.pidfd_open(first_child(subreaper))
                process.send_signal(signal.SIGSTOP)  # so that it cannot clean up
                os.kill(subreaper, signal.SIGKILL)
            finally:
                process.kill()
        subprocess.run([*podman.enter, RTPROBE, "clean"], env=probe.env | podman.env, check=True)
        assert select.select([service], [], [], 60)[0]
        os.close(service)
        assert podman.contents() == before
    users.assert_untouched("podman")


def test_a_service_that_uses_another_runtime_is_caught(probe: Probe, users: Users) -> None:
    """Before version 6, Podman's service ignores the runtime that a request names."""
    obeys = int(users.daemons["podman"].cli("--version").split()[-1].split(".")[0]) >= 6
    users.log.write_text("")
    done = users.point(probe).run("lifecycle", *targets("podman:crun"), *ONCE, "--filter",
                                  "lifecycle.run", "--json", code=0 if obeys else 3)
    result = json.loads(done.stdout)

    assert (users.starts() == 0) == obeys
    assert result["targets"][0].get("confirmed_runtime") == ("crun" if obeys else None)
    assert phases(result, "podman:crun") == ({"run"} if obeys else set())
    assert ('runtime "spy" in place of "crun"' in done.stderr) != obeys
    users.assert_untouched("podman")


def disturb(probe: Probe, users: Users, engine: str, start: int,
            act: "Callable[[subprocess.Popen[str]], object]") -> "subprocess.Popen[str]":
    """Calls `act` while the runtime is held in its `start`th start. The first is not measured."""
    with users.held_at_start(start):
        process = users.point(probe).start(
            "lifecycle", *targets(users.target(engine)), "--runs", 9999, "--warmup", 0, "--gap", 0,
            "--filter", "lifecycle.total", "--json")
        wait_for(lambda: users.starts() >= start or process.poll() is not None)
        act(process)
    return process


@pytest.mark.parametrize("engine", ENGINES)
def test_clean_removes_what_a_killed_run_left(probe: Probe, users: Users, engine: str) -> None:
    disturb(probe, users, engine, 1, subprocess.Popen.kill).communicate()
    assert users.daemons[engine].contents() != users.contents[engine]
    probe.run("clean")
    users.assert_untouched(engine)


def test_ctrl_c_keeps_the_samples_and_leaves_nothing(probe: Probe, users: Users) -> None:
    with disturb(probe, users, "podman", 3, lambda run: run.send_signal(signal.SIGINT)) as process:
        result = json.loads(process.communicate(timeout=120)[0])
    assert result["interrupted"] and series(result, "lifecycle.total")["samples"]
    users.assert_untouched("podman")


def test_a_daemon_that_dies_mid_run(probe: Probe, users: Users) -> None:
    daemon = users.daemons["podman"]
    with disturb(probe, users, "podman", 3, lambda _: daemon.kill()) as process:
        stdout, stderr = process.communicate(timeout=120)
    daemon.start()
    assert process.returncode == 3 and "no daemon listens" in stderr and "rtprobe clean" in stderr
    assert series(json.loads(stdout), "lifecycle.total")["samples"]
    probe.run("clean")
    users.assert_untouched("podman")


def test_a_daemon_that_hangs_mid_run(probe: Probe, users: Users) -> None:
    server = users.daemons["docker"].processes[-1]
    with users.at_start(3, f"kill -STOP {server.pid}"), users.point(probe).start(
            "lifecycle", *targets(users.target("docker")), "--runs", 9, "--warmup", 0, "--filter",
            "lifecycle.total", "--timeout", "3s", "--json") as process:
        try:
            assert process.stderr and any("timed out" in line or "in time" in line
                                          for line in process.stderr)
        finally:
            users.hook.write_text("")
            server.send_signal(signal.SIGCONT)
        result = json.loads(process.communicate(timeout=120)[0])
    assert process.returncode == 3
    if users.starts() >= 3:  # on a very busy machine, an earlier call may time out by itself
        assert series(result, "lifecycle.total")["samples"]
    users.assert_untouched("docker")


@pytest.mark.parametrize("engine", ["docker", "cri"])
def test_a_daemon_that_hangs_from_the_start(probe: Probe, users: Users, engine: str) -> None:
    server = users.daemons[engine].processes[-1]
    server.send_signal(signal.SIGSTOP)
    try:
        done = users.point(probe).run("lifecycle", *targets(f"{engine}:runc"), "--timeout", "200ms",
                                      code=3)
    finally:
        server.send_signal(signal.SIGCONT)
    assert "did not answer in time" in done.stderr


def test_clean_removes_a_killed_runs_private_daemon(probe: Probe, users: Users) -> None:
    users.log.write_text("")
    with probe.start("lifecycle", *targets(f"docker:{users.spy}"), "--private-daemon") as process:
        wait_for(users.starts)
        process.kill()
    assert probe.leftovers()
    probe.run("clean")
    assert not probe.leftovers()


def test_other_suites_work_unchanged(probe: Probe, users: Users) -> None:
    labels = [f"{engine}:spy" for engine in ENGINES]
    common = [*targets(*map(users.target, ENGINES)), *ONCE]
    work = users.point(probe).json("workload", "noploop", "--nops", "1e6", "--no-control", *common)
    assert {entry["target"] for entry in work["series"] if entry["samples"]} == set(labels)

    scale = probe.json("scale", "--containers", 3, "--parallel", 3, *common)
    assert all(len(series(scale, "scale.start.latency", label)["samples"]) == 3 for label in labels)

    # Load lowers the CPU share, but not the verdict, which also rests on the quota in the cgroup.
    limits = probe.json("limits", "--tests", "update,memory,pids", "--memory-limit", "32M",
                        "--window", "100ms", *common)
    assert {(item["target"], item["limit"]): item["verdict"] for item in limits["limits"]} == {
        (label, test): "enforced" for label in labels for test in ("update", "memory", "pids")
        if (label, test) != ("cri:spy", "pids")}
    for label in labels:
        assert series(limits, "limits.update.call", label)["samples"]
        assert 16 << 20 < series(limits, "limits.memory.reached", label)["median"] <= 32 << 20
    assert series(limits, "limits.pids.reached", "docker:spy")["median"] <= 64
    assert [item["target"] for item in limits["skipped"]
            if "pids" in item["metric"]] == ["cri:spy"]
    users.assert_untouched(*ENGINES[:3])


def test_pidcheck_finds_containers_by_name(probe: Probe, users: Users) -> None:
    pids = {f"{engine}-own": pid for engine, pid in users.pids.items()}
    pids |= {f"own-pod/{name}": users.pod[name]["pid"] for name in ("first", "second")}
    found = users.point(probe).json("pidcheck", *pids)["containers"]
    assert {item.get("name", item["id"]): item["pid"] for item in found} == pids
    assert {item["verdict"] for item in found} == {"clean"}


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_pidcheck_flags_the_hosts_pid_namespace(probe: Probe, users: Users, engine: str) -> None:
    daemon = users.daemons[engine]
    daemon.run("exposed", "--pid=host")
    try:
        (found,) = users.point(probe).json("pidcheck", "exposed", code=1)["containers"]
    finally:
        daemon.cli("kill", "exposed")
        daemon.cli("rm", "--force", "exposed")
    assert "pid.host-namespace" in {finding["rule"] for finding in found["findings"]}


def test_ns_names_containers_and_their_shared_pod(probe: Probe, users: Users) -> None:
    listed = users.point(probe).json("ns", "--type", "pid")["namespaces"]

    def names(pid: int) -> str:
        (entry,) = (item for item in listed if item["ns"] == os.stat(f"/proc/{pid}/ns/pid").st_ino)
        return json.dumps(entry)

    assert all(f"{engine}-own" in names(pid) for engine, pid in users.pids.items())
    assert names(users.pod["first"]["pid"]) == names(users.pod["second"]["pid"])
    assert "own-pod" in names(users.pod["first"]["pid"])


def test_a_private_daemon_that_dies(probe: Probe, users: Users) -> None:
    users.log.write_text("")
    with probe.start("lifecycle", *targets(f"cri:{users.spy}"), "--private-daemon", "--runs", 9999,
                     "--warmup", 0, "--filter", "lifecycle.total", "--json") as process:
        wait_for(lambda: users.starts() >= 3)
        os.kill(first_child(first_child(process.pid)), signal.SIGKILL)  # the daemon
        stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == 3 and "daemon" in stderr
    assert series(json.loads(stdout), "lifecycle.total")["samples"]


@pytest.mark.parametrize(("engine", "library", "package"), [
    ("docker", "libcurl.so.4", "libcurl4"), ("containerd", "libnghttp2.so.14", "libnghttp2-14")])
def test_a_library_that_does_not_load_is_named(probe: Probe, users: Users, tmp_path: Path,
                                               engine: str, library: str, package: str) -> None:
    (tmp_path / library).write_bytes(b"")
    users.point(probe).env["LD_LIBRARY_PATH"] = str(tmp_path)
    advice = f"install the package {package}"

    said = probe.run("version").stderr
    assert f"{engine} is left out" in said and advice in said
    said = probe.run("lifecycle", *targets(f"{engine}:runc"), "--private-daemon", *ONCE,
                     code=3, timeout=60).stderr
    assert advice in said


def test_docker_over_tcp(probe: Probe, users: Users) -> None:
    """Through a relay on the loopback of the daemon's own network namespace."""
    require("socat")
    docker = users.daemons["docker"]
    network = ["nsenter", "--net", f"--target={docker.holder.pid}"]
    with subprocess.Popen([*network, "socat", "-d", "-d", "TCP-LISTEN:2375,bind=127.0.0.1,fork",
                           f"UNIX-CONNECT:{docker.socket}"], stderr=subprocess.PIPE) as relay:
        try:
            assert relay.stderr and any(b"listening" in line for line in relay.stderr)
            done = subprocess.run(
                [*network, RTPROBE, "lifecycle", *targets("docker:runc"), *ONCE, "--filter",
                 "lifecycle.run", "--json"], text=True, capture_output=True,
                env=probe.env | {"DOCKER_HOST": "tcp://127.0.0.1:2375"})
        finally:
            relay.kill()
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["targets"][0]["daemon_pinned"] is None
    users.assert_untouched("docker")


def test_the_touchstone_table_is_printed(probe: Probe, tmp_path: Path) -> None:
    require("containerd", "sysbench")
    plan = tmp_path / "plan.yaml"
    plan.write_text("""
        runtimes: [cri:runc]
        private-daemon: true
        runs: 1
        warmup: 0
        filter: [lifecycle.start, lifecycle.total, "workload.*", "scale.*"]
        suites:
          - lifecycle:
          - workload: {workloads: sysbench-cpu, sysbench-events: 1, no-control: true}
          - scale: {containers: 2, parallel: 1}
        """)
    result = tmp_path / "result.json"
    result.write_text(probe.run("run", plan, "--json").stdout)
    script = SOURCE / "examples" / "touchstone-table.py"
    table = subprocess.check_output([script, result], text=True)
    rows = {line.split()[0]: line.split()[-1] for line in table.splitlines()}
    assert rows["Metric"] == "cri:runc" and rows["HardLimit"] == "-"
    assert all(float(rows[name]) > 0 for name in ("CPUTime", "OpRun", "Scalability2"))
