"""pidcheck, audit and ns where systemd runs the host, and manages the containers' cgroups."""

import secrets

import pytest

from guest import Login
from harness import Json


def verdicts(report: Json) -> dict[str, str]:
    return {each.get("name", each["id"]): each["verdict"] for each in report["containers"]}


def findings(container: Json, rule: str) -> list[Json]:
    return [finding for finding in container["findings"] if finding["rule"] == rule]


def start_machine(root: Login, options: str = "") -> tuple[str, int]:
    """Starts systemd-nspawn as a service. Returns the name of both, and the PID of init."""
    name = f"test-{secrets.token_hex(4)}"
    root.defer(f"systemctl stop {name}; systemctl reset-failed {name}; rm -rf {name}")
    pid = root.sh(f"""cp -a /srv/busybox {name}
        systemd-run --quiet --unit {name} -p Delegate=yes systemd-nspawn --console=passive \\
            --kill-signal=KILL --directory "$PWD/{name}" {options} /bin/sleep 1d
        until pgrep -x sleep -P "$(systemctl show --value -p MainPID {name})"; do
            systemctl is-active --quiet {name}
            sleep 0.2
        done""")
    return name, int(pid)


@pytest.mark.ci
def test_sockets_and_default_limits_under_docker(root: Login) -> None:
    exposed = root.container(
        "docker", "--pids-limit 20 -v /run/systemd/private:/a -v /run/dbus:/b:ro -v /run/udev:/c")
    plain = root.container("docker", "-v /run/systemd/journal/stdout:/a -v /dev/log:/dev/log")
    first, second = root.json(f"rtprobe audit --json {exposed} {plain}", code=1)["containers"]
    subjects = {finding["subject"] for finding in findings(first, "mount.sensitive")}
    assert {"/run/systemd/private", "/run/dbus/system_bus_socket"} < subjects
    assert any(subject.startswith("/run/udev/") for subject in subjects)
    assert not findings(first, "limit.pids")
    assert second["verdict"] == "clean"
    assert "systemd's default" in findings(second, "limit.pids")[0]["message"]


def test_limits_of_a_users_container(user: Login) -> None:
    """The user's slice has a TasksMax of its own."""
    names = [user.container("podman", f"--network none --pids-limit {limit}") for limit in (-1, 20)]
    report = user.json(f"rtprobe audit --json {' '.join(names)}")
    assert [len(findings(each, "limit.pids")) for each in report["containers"]] == [1, 0]


@pytest.mark.ci
def test_ones_own_container_while_roots_run(root: Login, user: Login) -> None:
    root.container("podman", "--network none", "sh -c 'sleep 1d & wait'")
    own = user.container("podman", "--network none")
    assert verdicts(user.json(f"rtprobe pidcheck --json {own}")) == {own: "clean"}


@pytest.mark.ci
@pytest.mark.parametrize("options", ["", "--keep-unit"], ids=["scope", "own-unit"])
def test_a_registered_machine(root: Login, options: str) -> None:
    name, pid = start_machine(root, options)
    assert verdicts(root.json("rtprobe pidcheck --json", code=None))[name] == "clean"
    (machine,) = root.json(f"rtprobe audit --json {pid}", code=1)["containers"]
    assert (machine["id"], machine["runtime"]) == (name, "systemd-nspawn")
    assert findings(machine, "capability.sys_admin") and not findings(machine, "mount.sensitive")
    assert name in root.sh(f"rtprobe ns {name}")

    root.sh(f"""nsenter --target {pid} --pid sleep 1d >/dev/null 2>&1 &
        until pgrep -x sleep -P $!; do sleep 0.2; done""")
    (machine,) = root.json(f"rtprobe pidcheck --json {name}", code=1)["containers"]
    assert findings(machine, "pid.intruder")


def test_an_unregistered_machine_is_unknown(root: Login) -> None:
    name, _ = start_machine(root, "--keep-unit --register=no")
    assert verdicts(root.json("rtprobe pidcheck --json", code=None))[f"{name}.service"] == "unknown"


def test_a_podman_pod(anyone: Login) -> None:
    pod = f"test-{secrets.token_hex(4)}"
    anyone.defer(f"podman pod rm --force --time 0 {pod}")
    anyone.sh(f"podman pod create --name {pod} --network none --infra-name {pod}-infra "
              f"--infra-image {anyone.image('podman')} --infra-command '/bin/sleep 1d'")
    member = anyone.container("podman", f"--pod {pod}")
    for command in "pidcheck", "audit":
        assert verdicts(anyone.json(f"rtprobe {command} --json {pod}")) == {
            f"{pod}-infra": "clean", member: "clean"}
