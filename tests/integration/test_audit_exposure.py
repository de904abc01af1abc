"""What audit must not call clean, and the ordinary setups next to each case that must pass.

Nothing is written through a mount. Apart from /usr, the host's directories are empty stand-ins.
"""

import subprocess
from pathlib import Path

import pytest

from auditing import audit, bind, broken, of_rule, start
from engines import Docker, Podman
from harness import Json, Probe
from staging import Stage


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
    ("crun", "status", "[]"), ("crun", "status", '{"cgroup-path": ""}')])
def test_state_that_is_not_understood(probe: Probe, stage: Stage, runtime: str, name: str,
                                      text: str) -> None:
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
                    if each["rule"].startswith(("mount.", "descriptor."))]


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
