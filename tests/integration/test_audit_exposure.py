"""What audit must not call clean, and the ordinary setups next to each case that must pass.

Nothing is written through a mount. Apart from /usr, the host's directories are empty stand-ins.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from auditing import audit, bind, broken, of_rule, start
from engines import Docker, Podman
from harness import Json, Probe, require, wait_for
from staging import Stage, find_process, marked_sleep, move


def as_root(config: Json) -> None:
    config["process"]["user"] = {"uid": 0, "gid": 0}


def cover(stage: Stage, path: Path) -> None:
    """Mounts an empty tmpfs there, in the test's own mount namespace."""
    subprocess.run(["mount", "-t", "tmpfs", "private", path], check=True)
    stage.mounts.append(path)


def severities(found: Json, rule: str) -> dict[str, str]:
    return {finding["subject"]: finding["severity"] for finding in of_rule(found, rule)}


@pytest.mark.parametrize("runtime, name, text", [
    ("runc", "state.json", "{}"), ("runc", "state.json", '{"init_process_pid": "7"}'),
    ("crun", "status", "[]"), ("crun", "status", '{"cgroup-path": ""}'),
    ("youki", "state.json", "{}")])
def test_state_that_is_not_understood(probe: Probe, stage: Stage, runtime: str, name: str,
                                      text: str) -> None:
    require(runtime)
    container = stage.run(runtime)
    path = stage.state / runtime / container.id / name
    path.write_text(text)
    for command in "pidcheck", "audit":
        (problem,) = probe.json(command, *stage.roots, "--allow-empty", code=3)["unreadable"]
        assert str(path) in problem
        probe.run(command, *stage.roots, container.id, code=3)


@pytest.mark.parametrize("mode", ["rw", "ro"])
def test_what_the_host_depends_on(probe: Probe, stage: Stage, mode: str) -> None:
    for top in "/home", "/var/lib", "/run":
        cover(stage, Path(top))
    secret = ["/home", "/home/ann", "/home/ann/.ssh", "/var/lib/docker", "/var/lib/containerd",
              "/var/lib/docker/containers/one", "/var/lib/etcd"]
    obeyed = ["/usr", "/usr/bin", "/run/runc", "/run/systemd/system", "/var/lib/dpkg/info",
              "/home/ann/.config/systemd/user", str(stage.state / "runc")]
    ordinary = ["/home/ann/project", "/home/data", "/var/lib/docker/volumes/db/_data",
                "/var/lib/mysql", "/usr/share/doc"]
    paths = secret + obeyed + ordinary
    for path in paths:
        Path(path).mkdir(parents=True, exist_ok=True)
    container = start(stage, *(bind(path, f"/mnt/{i}", mode) for i, path in enumerate(paths)))
    found = audit(probe, container, code=int(mode == "rw"))
    assert severities(found, "mount.sensitive") == (
        dict.fromkeys(secret + obeyed, "violation") if mode == "rw"
        else dict.fromkeys(secret, "warning"))


def test_an_overlay_does_not_write_to_its_lower_layer(probe: Probe, stage: Stage) -> None:
    layers = stage.directory / "layers"
    layers.mkdir()
    cover(stage, layers)
    for name in "upper", "work":
        (layers / name).mkdir()
    overlay = {"type": "overlay", "source": "overlay", "destination": "/data", "options": [
        "lowerdir=/usr/bin", f"upperdir={layers}/upper", f"workdir={layers}/work"]}
    assert not broken(audit(probe, start(stage, lambda config: config["mounts"].append(overlay))))


@pytest.mark.parametrize("engine", [Docker, Podman])
def test_volumes_of_engines_pass(probe: Probe, engine: type[Docker | Podman]) -> None:
    with engine() as daemon:
        daemon.run("db", "--volume=named:/data", "--volume=/anonymous", "--volume=/usr:/host:ro",
                   "--read-only")
        (found,) = probe.json("audit", "db")["containers"]
        assert not [each for each in found["findings"]
                    if each["rule"].startswith(("mount.", "descriptor.", "seccomp.miss", "port."))]


def test_cruns_empty_directory(probe: Probe, stage: Stage) -> None:
    """Mounted as crun 1.27 does it, when its state root is in a sensitive directory."""
    cover(stage, Path("/var/lib"))
    empty = Path("/var/lib/kubelet/crun/.empty-directory")
    empty.mkdir(parents=True)
    assert not broken(audit(probe, start(stage, bind(empty))))


def test_root_with_writable_proc_sys(probe: Probe, stage: Stage) -> None:
    container = start(stage, as_root,
                      lambda config: config["linux"]["readonlyPaths"].remove("/proc/sys"))
    (finding,) = of_rule(audit(probe, container, code=1), "mount.proc-sys")
    assert finding["severity"] == "violation" and "core_pattern" in finding["message"]
    assert broken(audit(probe, start(stage, as_root))) == {"user.root"}


def test_writable_mount_below_a_read_only_volume(probe: Probe, stage: Stage) -> None:
    volume = stage.directory / "volume"
    for name in "disk", "asked":
        (volume / name).mkdir(parents=True)
    cover(stage, volume / "disk")
    container = start(stage, bind(volume, "/data", "rbind", "ro"),
                      bind(volume / "asked", "/data/asked", "rw"))
    assert severities(audit(probe, container), "mount.writable-below") == {"/data/disk": "warning"}
    assert not broken(audit(probe, start(stage, bind(volume, "/data", "rbind", "rw"))))


def test_writable_root(probe: Probe, stage: Stage) -> None:
    found = audit(probe, start(stage), "--fail-on", "warning", code=None)
    (finding,) = of_rule(found, "mount.writable-root")
    assert (finding["severity"], finding["cis"]) == ("info", "5.13")
    locked = start(stage, lambda config: config["root"].update(readonly=True))
    assert not of_rule(audit(probe, locked), "mount.writable-root")


def test_open_host_file(probe: Probe, stage: Stage) -> None:
    """The container's stdout is a host file too."""
    container, sleep, secret = start(stage), marked_sleep(), stage.directory / "secret"
    container.exec_sleep("sh", "-c", 'exec "$@" 5</bin/busybox 6</proc/self/ns/net 7>&1', "sh")
    assert not broken(audit(probe, container))
    secret.touch()
    stage.spawn("sh", "-c", 'exec "$@" 3<"$0"', secret, *container.runtime, "exec", "--detach",
                "--preserve-fds=1", container.id, *sleep)
    pid = find_process(*sleep)
    (finding,) = of_rule(audit(probe, container), "descriptor.host-file")
    assert (finding["pids"], finding["subject"]) == ([pid], str(secret))


def denied_calls(config: Json) -> list[str]:
    return config["linux"]["seccomp"]["syscalls"][0]["names"]


@pytest.mark.parametrize("runtime", ["runc", "crun", "youki"])
def test_profile_edited_after_the_start(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    container = start(stage, lambda config: denied_calls(config).remove("bpf"), runtime=runtime)
    path = container.bundle / "config.json"
    config = json.loads(path.read_text())
    denied_calls(config).append("bpf")
    path.write_text(json.dumps(config))
    (finding,) = of_rule(audit(probe, container), "seccomp.weak")
    assert ("has changed" if runtime == "youki" else "allows bpf") in finding["message"]


@pytest.mark.parametrize("runtime", ["runc", "crun"])
def test_misspelt_system_call(probe: Probe, stage: Stage, runtime: str) -> None:
    """Only 32-bit architectures have chown32."""
    container = start(stage, lambda config: denied_calls(config).extend(["ptarce", "chown32"]),
                      runtime=runtime)
    assert severities(audit(probe, container), "seccomp.misspelt") == {"ptarce": "warning"}


def test_short_scripts_are_not_interactive_shells(probe: Probe, stage: Stage) -> None:
    loop = "while :; do sh -c true; sh -c 'exec /bin/true'; done"
    container = start(stage, args=["sh", "-c", loop])
    for _ in range(30):
        assert not broken(audit(probe, container))


def test_init_moved_out_of_its_cgroup(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    move(container.pid, stage.make_cgroup("away"))
    found = audit(probe, container, code=1)
    assert "init, but has left" in of_rule(found, "pid.intruder")[0]["message"]
    assert "init has left" in of_rule(found, "limit.cpu")[0]["message"]


def test_published_ports(probe: Probe) -> None:
    """A bridge would load kernel modules, so the test writes the ports into Docker's record."""
    with Docker() as docker:
        docker.run("web")
        (path,) = Path("/var/lib/docker/containers").glob("*/config.v2.json")
        record = json.loads(path.read_text())
        record["NetworkSettings"]["Ports"] = {
            "80/tcp": [{"HostIp": address, "HostPort": "80"} for address in ("0.0.0.0", "::")],
            "53/udp": [{"HostIp": "127.0.0.1", "HostPort": "5353"}], "9000/tcp": None}
        path.write_text(json.dumps(record))
        (found,) = probe.json("audit", "web")["containers"]
    assert sorted((each["rule"], each["subject"]) for each in found["findings"]
                  if each["rule"].startswith("port.")) == [
        ("port.any-address", "80"), ("port.privileged", "80"), ("port.published", "5353"),
        ("port.published", "80")]


def waits_for_exec_of(audit: int, pid: int) -> bool:
    """The audit also sleeps earlier, between PID checks, but has no /proc/PID open then."""
    def has_it_open() -> bool:
        return any(Path(os.readlink(fd)).name == str(pid)
                   for fd in Path(f"/proc/{audit}/fd").iterdir())

    try:
        return (has_it_open() and "nanosleep" in Path(f"/proc/{audit}/wchan").read_text()
                and has_it_open())
    except OSError:
        return False


@pytest.mark.parametrize("allowed", [False, True])
def test_violation_of_a_container_that_ends(probe: Probe, stage: Stage, allowed: bool) -> None:
    """On one CPU the audit takes them in order, and waits a while for the first to start."""
    ending = start(stage, name="b-ending", without=["pid"])
    created = start(stage, name="a-created", start=False)
    policy = stage.directory / "policy.yml"
    name = ending.id if allowed else "other"
    policy.write_text(f"allow: {{rule: pid.host-namespace, container: {name}, reason: test}}")
    one_cpu = {min(os.sched_getaffinity(0))}
    with probe.start("audit", *stage.roots, "--policy", policy, "--allow-empty",
                     preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)) as process:
        wait_for(lambda: process.poll() is not None or waits_for_exec_of(process.pid, created.pid))
        os.kill(ending.pid, signal.SIGKILL)
        output = process.communicate()[0]
    assert process.returncode == int(not allowed), output


def test_container_that_ends_before_its_scan(probe: Probe, stage: Stage, tmp_path: Path) -> None:
    """The first container's scan ends the second, whose only fault is a warning."""
    start(stage, name="a-first")
    pid = start(stage, lambda config: config["linux"]["resources"].pop("cpu"), name="b-ending").pid
    (tmp_path / "grype").write_text(f"""#!/bin/sh
        kill -KILL {pid}
        while [ -e /proc/{pid}/root ]; do sleep 0.01; done
        echo '{{"matches": []}}'
        """)
    (tmp_path / "grype").chmod(0o755)
    done = probe.run("audit", *stage.roots, "--scan", "--fail-on", "warning", code=1,
                     env=probe.env | {"PATH": f"{tmp_path}:{probe.env['PATH']}"})
    assert "limit.cpu" in done.stdout and "b-ending was not scanned" in done.stderr
