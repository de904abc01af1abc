"""Checks that a guest is the host that the other tests take it for."""

import pytest

from conftest import LEFTOVERS, Guest
from guest import Login


@pytest.mark.ci
def test_the_host_is_as_packaged(root: Login, guest: Guest) -> None:
    assert root.sh("stat -f -c %T /sys/fs/cgroup") == "cgroup2fs"
    assert root.sh("uname -r").startswith("5.10.") == (guest.name == "linux-5.10")
    assert root.sh("systemctl is-active apparmor containerd docker").split() == ["active"] * 3
    assert "docker-default (enforce)" in root.sh("cat /sys/kernel/security/apparmor/profiles")
    docker = root.json("docker info --format '{{json .}}'")
    assert (docker["CgroupDriver"], docker["CgroupVersion"]) == ("systemd", "2")


@pytest.mark.ci
def test_the_user_is_logged_in(user: Login) -> None:
    assert "/user.slice/user-1000.slice/session-" in user.sh("cat /proc/self/cgroup")
    assert user.sh("echo $XDG_RUNTIME_DIR") == "/run/user/1000"
    assert user.sh("systemctl --user is-system-running --wait") == "running"


@pytest.mark.ci
def test_a_container_would_count_as_left_behind(root: Login) -> None:
    before = set(root.sh(LEFTOVERS).splitlines())
    root.container("docker")
    added = set(root.sh(LEFTOVERS).splitlines()) - before
    assert {line.split()[0] for line in added} == {"cgroup", "file", "link", "mount", "process"}


def test_the_kernel_survives_patching_its_own_code(root: Login) -> None:
    """Each change of sched_schedstats patches the scheduler, while the other CPU is running it."""
    root.sh("""while :; do /bin/true; done &
        for _ in $(seq 1000); do
            echo 1 >/proc/sys/kernel/sched_schedstats
            echo 0 >/proc/sys/kernel/sched_schedstats
        done
        kill $!""")
    assert "int3" not in root.sh("dmesg")
