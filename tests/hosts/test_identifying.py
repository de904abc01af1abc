"""libnsinspect with the cgroups that systemd and the packaged engines make, and on each kernel."""

import secrets
import subprocess
from pathlib import Path

import pytest

from guest import Login
from harness import BUILD, SOURCE, Json
from test_checks import start_machine


def copy_example(login: Login, name: str, directory: Path) -> None:
    """Builds an example on the host, and puts it in the login's directory."""
    subprocess.run(["cc", "-static", f"-I{SOURCE}/include", "-o", directory / name,
                    SOURCE / f"examples/library/{name}.c", BUILD / "lib/libnsinspect.a"],
                   check=True)
    subprocess.run([*login.shell, f"cd {login.directory}; cat >{name}; chmod +x {name}"],
                   input=(directory / name).read_bytes(), check=True)


def inspect(login: Login, engine: str, name: str) -> list[str]:
    """The container's id and PID."""
    return login.sh(f"{engine} inspect --format '{{{{.Id}}}} {{{{.State.Pid}}}}' {name}").split()


@pytest.mark.ci
def test_docker_and_an_agent_in_a_container(root: Login, tmp_path: Path) -> None:
    for example in "identify", "exporter":
        copy_example(root, example, tmp_path)
    name, pid = inspect(root, "docker", root.container("docker", "--network none"))
    answer = f"{pid}: docker {name}, pod none, user 0 (certain)"
    assert root.sh(f"./identify {pid}") == answer
    assert root.sh(f"./identify $(ps -o ppid= -p {pid})").endswith("in no container")
    (line,) = (line for line in root.sh("./exporter").splitlines() if name in line)
    assert float(line.split()[-1]) > 0

    agent = root.container("docker", '--network none --pid host -v "$PWD/identify:/identify" '
                                     "-v /sys/fs/cgroup:/host/cgroup:ro")
    assert root.sh(f"docker exec {agent} /identify {pid}") == answer


def test_podman(anyone: Login, tmp_path: Path) -> None:
    for example in "identify", "confined":
        copy_example(anyone, example, tmp_path)
    pod = f"test-{secrets.token_hex(4)}"
    anyone.defer(f"podman pod rm --force --time 0 {pod}")
    pod_id = anyone.sh(f"podman pod create --name {pod} --network none --share pid "
                       f"--infra-image {anyone.image('podman')} --infra-command '/bin/sleep 1d'")
    name, pid = inspect(anyone, "podman", anyone.container("podman", f"--pod {pod} --network none"))
    owner = "0 (certain)" if anyone.name == "root" else f"{anyone.sh('id -u')} (claimed)"
    assert anyone.sh(f"./identify {pid}") == f"{pid}: podman {name}, pod {pod_id}, user {owner}"
    assert anyone.sh(f"./identify $(ps -o ppid= -p {pid})").endswith("in no container")
    assert anyone.sh(f"./confined {pid}") == ""


def test_a_machine(root: Login, tmp_path: Path) -> None:
    copy_example(root, "identify", tmp_path)
    name, pid = start_machine(root)
    assert root.sh(f"./identify {pid}") == (
        f"{pid}: systemd-nspawn {name}, pod none, user 0 (certain)")
    assert root.sh(f"./identify $(ps -o ppid= -p {pid})").endswith("in no container")


@pytest.mark.ci
def test_ns_is_the_same_with_and_without_listns(root: Login) -> None:
    """The library asks listns(), from Linux 6.19, only if it has CAP_SYS_ADMIN."""
    def listing(prefix: str) -> dict[int, Json]:
        entries = root.json(f"{prefix} rtprobe ns --json --type time,cgroup,user")["namespaces"]
        # Processes come and go in the host's namespaces.
        assert all(entry["nprocs"] > 20 for entry in entries if entry["pid"] == 1)
        return {entry["ns"]: entry | {"nprocs": entry["pid"] == 1 or entry["nprocs"]}
                for entry in entries}

    without = "setpriv --bounding-set=-sys_admin"
    assert listing("") == listing(without)
    pid = root.sh("""unshare --time --fork --kill-child sleep 1d >/dev/null 2>&1 &
        until pgrep -x sleep -P $!; do sleep 0.2; done""")
    root.defer(f"kill {pid}")
    entries = listing("")
    assert entries == listing(without)
    assert entries[int(root.sh(f"stat -Lc %i /proc/{pid}/ns/time"))]["pid"] != 1
