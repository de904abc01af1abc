"""conform and the granted.* rules with systemd's cgroups, AppArmor and the packaged engines."""

import pytest

from guest import Login
from harness import Json

LIMITED = ("--network none --group-add 9 --read-only --cap-drop ALL --memory 64m "
           "--cpus 0.5 --pids-limit 50 --ulimit nofile=500:900 --oom-score-adj 500 "
           "--security-opt no-new-privileges --volume /srv/busybox:/data:ro")


def granted(container: Json) -> list[Json]:
    return [finding for finding in container["findings"]
            if finding["rule"].startswith(("granted.", "unknown."))]


@pytest.mark.ci
@pytest.mark.parametrize(("name", "engine"),
                         [("root", "docker"), ("root", "podman"), ("user", "podman")])
def test_engines_grant_what_they_store(logins: dict[str, Login], name: str, engine: str) -> None:
    login = logins[name]
    # Only root can list the descriptors of a process that has another UID on the host.
    options = f"{LIMITED} --user 7:8" if name == "root" else LIMITED
    plain, limited = login.container(engine, "--network none"), login.container(engine, options)
    flag = "--loaded-filters" if name == "root" else ""
    report = login.json(f"rtprobe audit --json {flag} {plain} {limited}")
    assert [granted(container) for container in report["containers"]] == [[], []]


@pytest.mark.ci
def test_a_limit_that_is_lost_from_a_scope(root: Login) -> None:
    name = root.container("podman", "--network none --runtime crun --pids-limit 50")
    root.sh(f"""cgroup=$(podman inspect --format '{{{{.State.CgroupPath}}}}' {name})
        for file in $(find "/sys/fs/cgroup${{cgroup:?}}" -name pids.max); do
            echo max >"$file"
        done""")
    (container,) = root.json(f"rtprobe audit --json {name}")["containers"]
    assert [(each["subject"], each["asked"], each["got"]) for each in granted(container)] == [
        ("linux.resources.pids.limit", 50, -1)]


@pytest.mark.ci
def test_conform_with_systemd_and_apparmor(root: Login) -> None:
    answer = root.json("rtprobe conform --runtime 'scope=crun --systemd-cgroup' "
                       "--runtime docker=docker:runc --timeout 600 --json --setting "
                       "'linux.cgroupsPath,*.apparmorProfile,*.pids.limit,linux.seccomp.engine'")
    assert {(check["target"], check["setting"], check["verdict"]) for check in answer["checks"]
            if (check["target"], check["setting"]) != ("docker", "process.apparmorProfile")} == {
        ("scope", "linux.cgroupsPath", "honoured"),
        ("scope", "process.apparmorProfile", "refused"),
        ("scope", "linux.resources.pids.limit", "honoured"),
        ("docker", "linux.resources.pids.limit", "honoured"),
        ("docker", "linux.seccomp.engine", "honoured")}
