"""Runs pidcheck, audit and ns on a container of each engine, started as its users start one."""

import secrets
from typing import NamedTuple

import pytest

from guest import Login
from harness import Json


class Container(NamedTuple):
    login: Login
    engine: str
    name: str
    pid: int

    def check(self, command: str, code: int = 0) -> Json:
        report: Json
        [report] = self.login.json(f"rtprobe {command} {self.name} --json", code)["containers"]
        return report


def start_task(root: Login, image: str) -> tuple[str, int]:
    name = f"test-{secrets.token_hex(4)}"
    root.defer(f"ctr tasks delete --force {name}; ctr containers delete {name}")
    return name, int(root.sh(f"""
        [ "$(ctr images list --quiet name=={image})" ] ||
            docker save {image} | ctr images import - >&2
        ctr run --detach --null-io {image} {name} sleep 1d
        ctr tasks list | awk '$1 == "{name}" {{ print $2 }}'"""))


@pytest.fixture(params=[pytest.param("root-docker", marks=pytest.mark.ci), "root-podman",
                        "root-containerd", "user-podman"])
def container(logins: dict[str, Login], request: pytest.FixtureRequest) -> Container:
    who, engine = request.param.split("-")
    login = logins[who]
    if engine == "containerd":
        return Container(login, engine, *start_task(login, login.image("docker")))
    # Rootless Podman copies the host's routes for its network, and the guest has none.
    network = "--network none" if who == "user" else ""
    name = login.container(engine, f"--memory 64M --pids-limit 50 {network}")
    pid = login.sh(f"{engine} inspect --format '{{{{.State.Pid}}}}' {name}")
    return Container(login, engine, name, int(pid))


def test_pidcheck(root: Login, container: Container) -> None:
    """The container is clean until a process of the host enters its PID namespace."""
    report = container.check("pidcheck")
    assert (report["verdict"], report["findings"]) == ("clean", [])
    assert (report["pid"], report["engine"]) == (container.pid, container.engine)

    intruder = int(root.sh(f"""nsenter --target {container.pid} --pid sleep 1d >/dev/null 2>&1 &
        until pgrep --parent $!; do kill -0 $!; sleep 1; done"""))
    report = container._replace(login=root).check("pidcheck", code=1)
    assert [(each["rule"], each["pids"]) for each in report["findings"]] == \
        [("pid.intruder", [intruder])]


def test_audit(container: Container) -> None:
    findings = container.check("audit")["findings"]
    rules = {each["rule"] for each in findings if each["severity"] != "info"}
    expected = {"limit.cpu"}
    if container.engine == "containerd":  # ctr sets no limit and no profile
        expected |= {"limit.memory", "limit.pids", "lsm.apparmor", "seccomp.off"}
    else:
        expected |= {"user.new-privileges"}
    if container.engine == "podman":  # its profile allows mount, unshare and keyctl
        expected |= {"seccomp.weak"}
    # AppArmor's profiles can only be loaded by root.
    expected |= {"user.root"} if container.login.name == "root" else {"lsm.apparmor"}
    assert rules == expected


def test_ns(root: Login, container: Container) -> None:
    links = root.sh(f"cd /proc/{container.pid}/ns; readlink ipc mnt net pid uts").split()
    listed = container.login.json(f"rtprobe ns {container.name} --type ipc,mnt,net,pid,uts --json")
    assert sorted(f"{each['type']}:[{each['ns']}]" for each in listed["namespaces"]) == links
    [pid_namespace] = [each for each in listed["namespaces"] if each["type"] == "pid"]
    assert (pid_namespace["pid"], pid_namespace["nprocs"]) == (container.pid, 1)


@pytest.mark.ci
def test_a_privileged_container_fails_the_audit(root: Login) -> None:
    name = root.container("docker", "--privileged --volume /run/docker.sock:/docker.sock")
    [report] = root.json(f"rtprobe audit {name} --json", code=1)["containers"]
    violations = {each["rule"] for each in report["findings"] if each["severity"] == "violation"}
    assert {"privileged", "mount.sensitive"} <= violations


def test_watching_reports_an_intruder(root: Login) -> None:
    name = root.container("docker")
    finding = root.json(f"""rtprobe pidcheck --watch --json --duration 1500 {name} >findings &
        watcher=$!
        pid=$(docker inspect --format '{{{{.State.Pid}}}}' {name})
        nsenter --target $pid --pid sleep 1d >/dev/null 2>&1 &
        until [ -s findings ]; do kill -0 $watcher; sleep 1; done
        kill $watcher
        wait $watcher || [ $? = 1 ]
        cat findings""")
    assert finding["rule"] == "pid.intruder"
