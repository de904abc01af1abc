"""rtmini must not win by doing less: in rtprobe's bundle, a program sees the same as in crun."""

import errno
import json
import os
import re
import shutil
from collections.abc import Callable

import pytest

from harness import Json, Probe, require
from oci import RTMINI, Oci, oci_fixture  # noqa: F401

REPORTS = {
    "mounts": "cut -d' ' -f4- /proc/self/mountinfo",
    "devices": "stat -c '%N %F %a %u:%g %t:%T' /dev/* /dev/pts/*",
    "namespaces": "for ns in /proc/self/ns/*; do readlink $ns; done",
    "status": "grep -E '^(Umask|[UG]id|Groups|Cap|NoNew|Secc|Spec|SigBlk|Cpus_)' /proc/self/status",
    "maps": "cat /proc/self/uid_map /proc/self/gid_map",
    "rlimits": "cat /proc/self/limits",
    "cgroup": "cat /proc/self/cgroup; cd /sys/fs/cgroup; grep . cpu.max memory.max pids.max "
              "memory.swap.max cpuset.cpus */*cfs_*_us */*.limit_in_bytes */pids.max */cpuset.cpus "
              "*/devices.list | sort",
    "surroundings": "hostname; pwd; env | sort; ls /proc/self/fd; cat /sys/class/net/lo/flags; "
                    "[ $(cut -d' ' -f6 /proc/self/stat) = $$ ] && echo leads a session",
    "writes": "for f in /new /dev/new /proc/sys/kernel/domainname; do "
              "(: >>$f) 2>&1; done; mknod /dev/log c 1 11 2>&1; (: </dev/log) 2>&1; wc /proc/keys",
    "calls": "blocked_calls",
}
SCRIPT = "".join(f"echo '== {name}'; ({command}) 2>/dev/null; "
                 for name, command in REPORTS.items()) + "true"


def recorded_config(probe: Probe, oci: Oci) -> Json:
    """The config.json that `rtprobe lifecycle` hands to a runtime."""
    recorder, record = oci.directory / "recorder", oci.directory / "recorded.json"
    recorder.write_text(f"""#!/bin/sh
for word; do
    [ "$last" = --bundle ] && cp "$word/config.json" {record}
    last=$word
done
exec {RTMINI} "$@"
""")
    recorder.chmod(0o755)
    probe.run("lifecycle", "--runtime", recorder, "--runs", 1, "--warmup", 0, "--gap", "1ms",
              "--filter", "lifecycle.total")
    config = json.loads(record.read_text())
    # blocked_calls cannot tell a call that is denied with ENOSYS from one that is allowed.
    config["linux"]["seccomp"]["defaultErrnoRet"] = errno.EACCES
    return config


def as_measured(oci: Oci) -> None:
    assert len(oci.config["linux"]["seccomp"]["syscalls"][0]["names"]) > 100


def with_limits_and_mounts(oci: Oci) -> None:
    oci.config["linux"]["resources"] |= {
        "cpu": {"quota": 150000, "period": 200000, "cpus": str(min(os.sched_getaffinity(0)))},
        "memory": {"limit": 256 << 20, "swap": 512 << 20}, "pids": {"limit": 50}}
    oci.config["root"]["readonly"] = True
    oci.config["process"]["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 100, "hard": 200}]
    oci.config["mounts"] += [
        {"destination": "/data/in", "type": "bind", "source": str(oci.rootfs / "bin"),
         "options": ["rbind", "rprivate", "ro"]},
        {"destination": "/etc/copy", "type": "bind", "source": str(oci.rootfs / "etc/passwd"),
         "options": ["bind", "nosuid", "noexec"]},
        {"destination": "/scratch", "type": "tmpfs", "source": "tmpfs",
         "options": ["nodev", "size=1m"]}]


def as_another_user(oci: Oci) -> None:
    process = oci.config["process"]
    process |= {"user": {"uid": 7, "gid": 8, "additionalGids": [9, 10], "umask": 0o27},
                "noNewPrivileges": False, "env": ["PATH=/bin", "A=b c"], "cwd": "/etc"}
    process["capabilities"] |= {"inheritable": ["CAP_KILL"], "ambient": ["CAP_KILL"]}


def with_few_namespaces(oci: Oci) -> None:
    oci.without("pid", "network", "ipc", "uts", "cgroup")


def with_a_user_namespace(oci: Oci) -> None:
    oci.map_users(0, 65536)


def normalised(output: str) -> dict[str, list[str]]:
    """Namespaces become "host" or "own"."""
    hosts = {os.readlink(f"/proc/self/ns/{kind}") for kind in os.listdir("/proc/self/ns")}
    output = re.sub(r"(?m)^(\w+):\[\d+\]$",
                    lambda ns: f"{ns[1]}: {'host' if ns[0] in hosts else 'own'}", output)
    sections = (text.splitlines() for text in re.split("^== ", output, flags=re.MULTILINE)[1:])
    return {name: lines for name, *lines in sections}


def compare_mounts(ours: list[str], theirs: list[str]) -> None:
    """The same mounts in the same order. crun 1.8 loses some restrictions; rtmini may lose none."""
    def identity(line: str) -> tuple[object, ...]:
        root, place, _, *propagation, _, kind, _, options = line.split()
        return root, place, propagation, kind, set(options.split(",")) - {"ro", "rw"}

    assert [*map(identity, ours)] == [*map(identity, theirs)]
    for our_line, their_line in zip(ours, theirs):
        our_flags, their_flags = (set(line.split()[2].split(","))
                                  for line in (our_line, their_line))
        lost = {"rw"} if our_line.split()[1] == "/sys/fs/cgroup" else set()
        assert their_flags - lost <= our_flags, our_line


@pytest.mark.parametrize("change", [as_measured, with_limits_and_mounts, as_another_user,
                                    with_few_namespaces, with_a_user_namespace])
def test_same_as_crun(probe: Probe, oci: Oci, change: Callable[[Oci], None]) -> None:
    require("crun")
    oci.config = recorded_config(probe, oci)
    oci.config["root"]["path"] = "rootfs"
    oci.config["linux"]["cgroupsPath"] = oci.cgroup
    change(oci)

    seen = {}
    for name, runtime in (("crun", shutil.which("crun")), ("rtmini", RTMINI)):
        oci.use(runtime)
        seen[name, "init"] = normalised(oci.run(SCRIPT))
        oci.config["process"]["args"] = ["sleep", "600"]
        oci.start()
        seen[name, "exec"] = normalised(oci.exec(SCRIPT))
        oci.call("delete", "--force", "c")

    for process in ("init", "exec"):
        theirs, ours = seen["crun", process], seen["rtmini", process]
        assert list(ours) == list(REPORTS) and all(ours.values())
        assert len(ours["calls"]) > 100
        assert {"Seccomp:\t2", "CapBnd:\t00000000a80425fb"} <= set(ours["status"])
        if change is with_limits_and_mounts:
            assert any(line.endswith(f":{256 << 20}") for line in ours["cgroup"])
        compare_mounts(ours["mounts"], theirs["mounts"])
        for section in REPORTS.keys() - {"mounts"}:
            assert ours[section] == theirs[section], f"{section} of {process}"
