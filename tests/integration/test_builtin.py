"""rtmini, through its own command line."""

import json
import os
import random
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import CGROUP_ROOT, Json, make_cgroup_dir, wait_for
from oci import NOBODY, RTMINI, Oci, oci_fixture  # noqa: F401

V2 = (CGROUP_ROOT / "cgroup.controllers").exists()


def test_life(oci: Oci) -> None:
    oci.config["process"]["args"] = ["sh", "-c", ": >/ran; exec sleep 600"]
    oci.config["annotations"] = {"a": "b"}
    oci.create("--pid-file", oci.directory / "pid")
    pid = int((oci.directory / "pid").read_text())
    assert oci.state() == {"ociVersion": "1.0.2", "id": "c", "status": "created", "pid": pid,
                           "bundle": str(oci.directory), "annotations": {"a": "b"}}
    assert oci.cgroup in Path(f"/proc/{pid}/cgroup").read_text()
    assert not (oci.rootfs / "ran").exists()
    assert "already exists" in oci.create(code=1)

    oci.call("start", "c")
    wait_for((oci.rootfs / "ran").exists)
    assert "it is running" in oci.call("start", "c", code=1)
    assert "it is running" in oci.call("delete", "c", code=1)
    assert oci.exec("hostname; exit 7", code=7) == "box\n"

    oci.call("pause", "c")
    assert oci.state()["status"] == "paused"
    assert "it is paused" in oci.exec("true", code=1)
    oci.call("resume", "c")
    assert oci.state()["status"] == "running"

    oci.call("kill", "c", "KILL")
    wait_for(lambda: oci.state()["status"] == "stopped")
    assert "it is stopped" in oci.call("kill", "c", "9", code=1)
    oci.call("delete", "c")
    assert not oci.leftovers()
    assert "does not exist" in oci.call("state", "c", code=1)


def test_exec_says_why_it_failed(oci: Oci) -> None:
    oci.start()
    process = oci.write("process.json", {"args": ["/etc/passwd"], "cwd": "/"})
    assert "/etc/passwd is not an executable file" in oci.call("exec", "-p", process, "c", code=1)
    (oci.rootfs / "etc/passwd").chmod(0o755)
    assert "Exec format error" in oci.call("exec", "-p", process, "c", code=1)


def test_run_gives_the_exit_code(oci: Oci) -> None:
    assert oci.run("echo $$; exit 5", code=5) == "1\n"
    oci.without("pid")
    oci.run("kill -9 $$", code=137)


def test_update(oci: Oci) -> None:
    oci.start()
    limits = {"cpu": {"quota": 20000, "period": 50000}, "pids": {"limit": 33},
              "memory": {"limit": 64 << 20, "swap": 64 << 20}}
    oci.call("update", "--resources", oci.write("limits.json", limits), "c")
    files = ("cpu.max pids.max memory.max" if V2 else
             "cpu/*cfs_quota_us cpu/*cfs_period_us pids/pids.max memory/memory.limit_in_bytes")
    assert oci.exec(f"cd /sys/fs/cgroup; cat {files}").split() == [
        "20000", "50000", "33", str(64 << 20)]
    refused = oci.write("limits.json", {"cpu": {"shares": 2}})
    assert "cpu.shares is not implemented" in oci.call("update", "-r", refused, "c", code=1)


@pytest.mark.parametrize("paused", [False, True])
def test_forced_delete_takes_children_without_a_pid_namespace(oci: Oci, paused: bool) -> None:
    oci.without("pid")
    oci.config["process"]["args"] = ["sh", "-c", "sleep 600 & sleep 600 & : >/ran; wait"]
    oci.start()
    wait_for((oci.rootfs / "ran").exists)
    if paused:
        oci.call("pause", "c")
    oci.call("delete", "--force", "c")
    assert not oci.leftovers()


def test_forced_delete_takes_children_in_cgroups_below(oci: Oci) -> None:
    oci.without("pid")
    oci.config["process"]["args"] = ["sh", "-c", "sleep 600 & echo $! >/child; : >/ran; wait"]
    oci.start()
    wait_for((oci.rootfs / "ran").exists)
    for cgroup in oci.cgroups():
        below = cgroup / "below"
        make_cgroup_dir(below)
        (below / "cgroup.procs").write_text((oci.rootfs / "child").read_text())
        if (below / "freezer.state").exists():
            (below / "freezer.state").write_text("FROZEN")
    oci.call("delete", "--force", "c")
    assert not oci.leftovers()


def test_a_reused_pid_is_not_the_container(oci: Oci) -> None:
    oci.start()
    state = json.loads((oci.state_root / "c/state.json").read_text())
    oci.write("state/c/state.json", state | {"startTime": state["startTime"] - 1})
    assert "it is stopped" in oci.call("kill", "c", "KILL", code=1)
    oci.write("state/c/state.json", state)
    assert oci.state()["status"] == "running"


def test_a_cgroup_that_exists_is_left_alone(oci: Oci) -> None:
    oci.start()
    assert "already exists" in oci.call("create", "other", code=1)
    assert oci.state()["status"] == "running"


def test_devices_are_denied(oci: Oci) -> None:
    script = "mknod /dev/again c 1 5; head -c1 /dev/again >/dev/null && echo >/dev/again; " \
             "mknod /dev/log c 1 11; true </dev/log"
    assert oci.run(script, code=1).endswith("/dev/log: Operation not permitted\n")


def test_joins_a_network_namespace(oci: Oci) -> None:
    with subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read x"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline()
        path = f"/proc/{holder.pid}/ns/net"
        oci.config["linux"]["namespaces"][1]["path"] = path
        oci.map_users(100000, 65536)
        oci.start()
        assert oci.exec("readlink /proc/self/ns/net").strip() == os.readlink(path)


def test_exec_enters_a_user_namespace_before_init_has_executed(oci: Oci) -> None:
    oci.map_users(100000, 65536)
    oci.create()
    for kind in ("user", "mnt"):
        inits = os.readlink(f"/proc/{oci.state()['pid']}/ns/{kind}")
        assert oci.exec(f"readlink /proc/self/ns/{kind}").strip() == inits


def test_terminal(oci: Oci) -> None:
    oci.config["process"] |= {"terminal": True, "args": [
        "sh", "-c", "echo $(tty) $(stat -c %t /dev/console) >/dev/tty; exec sleep 600"]}
    assert "--console-socket" in oci.create(code=1)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(oci.directory / "console"))
        server.listen()
        oci.create("--console-socket", oci.directory / "console")
        with server.accept()[0] as connection:
            (master,) = socket.recv_fds(connection, 100, 1)[1]
    oci.call("start", "c")
    with open(master, "rb", buffering=0) as terminal:
        assert terminal.readline() == b"/dev/pts/0 88\r\n"


def test_rootless(oci: Oci) -> None:
    oci.runtime = [shutil.copy(RTMINI, oci.directory)]
    oci.user = NOBODY
    os.chown(oci.directory, NOBODY, NOBODY)
    oci.map_users(NOBODY, 1)
    del oci.config["linux"]["cgroupsPath"]
    oci.start()
    assert oci.exec("id -u; cat /proc/self/uid_map /dev/null").split() == ["0", "0", "65534", "1"]
    assert "no cgroup" in oci.call("pause", "c", code=1)
    oci.call("delete", "--force", "c")
    oci.config["linux"]["resources"]["pids"] = {"limit": 5}
    assert "limits need a cgroupsPath" in oci.create(code=1)


def test_thousands_of_mounts(oci: Oci) -> None:
    oci.config["mounts"] += [{"destination": f"/dev/m/{i}", "type": "tmpfs"} for i in range(2000)]
    oci.config["process"]["rlimits"] = []
    assert oci.run("grep -c /dev/m/ /proc/self/mountinfo") == "2000\n"


def test_links_in_the_root_stay_inside(oci: Oci) -> None:
    outside = oci.directory / "outside"
    outside.mkdir()
    (oci.rootfs / outside.relative_to("/")).mkdir(parents=True)
    (oci.rootfs / "link").symlink_to(outside)
    oci.config["mounts"].append({"destination": "/link/new", "type": "tmpfs"})
    assert f" {outside}/new " in oci.run("cat /proc/self/mountinfo")
    assert not list(outside.iterdir())


def test_descriptors_of_the_caller_stay_outside(oci: Oci) -> None:
    with open(oci.directory / "secret", "w") as secret:
        assert "secret" not in oci.run("ls -l /proc/1/fd/; true", pass_fds=[secret.fileno()])


def test_filter_cache(oci: Oci) -> None:
    def check(message: str) -> None:
        assert message in oci.run("mkdir /new", code=1)

    check("No space left")
    (entry,) = (oci.state_root / ".seccomp").iterdir()
    good, inode = entry.read_bytes(), entry.stat().st_ino
    check("No space left")
    assert entry.stat().st_ino == inode

    for damaged in (b"", good[:-8], good[:-1] + b"\x01", good + good):
        entry.write_bytes(damaged)
        check("No space left")
        assert entry.read_bytes() == good

    oci.config["linux"]["seccomp"]["syscalls"][1]["errnoRet"] = 30
    check("Read-only")
    (other,) = set(entry.parent.iterdir()) - {entry}
    other.write_bytes(good)  # as if the two profiles' hashes were equal
    check("Read-only")

    other.unlink()
    entry.parent.chmod(0o777)
    check("Read-only")
    assert not other.exists()


@pytest.mark.parametrize("path, value, message", [
    ("hooks", {}, "hooks is not implemented"),
    ("linux.sysctl", {"a": "1"}, "linux.sysctl is not implemented"),
    ("process.apparmorProfile", "x", "process.apparmorProfile is not implemented"),
    ("linux.resources.blockIO", {}, "linux.resources.blockIO is not implemented"),
    ("linux.namespaces", [{"type": "time"}], '"time" is not implemented'),
    ("linux.namespaces", [{"type": "uts"}], "without a mount namespace"),
    ("linux.namespaces", [{"type": "mount"}], "hostname needs a uts namespace"),
    ("linux.seccomp.defaultAction", "SCMP_ACT_NOTIFY", '"SCMP_ACT_NOTIFY" is not implemented'),
    ("linux.seccomp.architectures", ["SCMP_ARCH_Z80"], "SCMP_ARCH_Z80"),
    ("linux.cgroupsPath", "a.slice:b:c", "must be an absolute path"),
    ("linux.resources.memory", {"limit": 1 << 30, "swap": 1 << 20}, "memory.swap needs"),
    ("linux.resources.cpu", {"cpus": "99999"}, "cpuset.cpus"),
    ("linux.resources.devices", [{"allow": True, "access": "x"}], "is not a valid device rule"),
    ("mounts", [{"destination": "/a", "source": "/bin", "options": ["bind", "rshared"]}],
     '"rshared" of the mount /a is not implemented'),
    ("mounts", [{"destination": "/a", "type": "tmpfs", "options": ["tmpcopyup"]}], "tmpcopyup"),
    ("mounts", [{"destination": "/a", "type": "bind", "source": "gone"}], "cannot bind gone"),
    ("mounts", [{"destination": "/bin/..", "type": "tmpfs"}], "it is the root"),
    ("process.args", [], "process.args is empty"),
    ("process.args", ["gone"], "gone is not on the container's PATH"),
    ("process.user.uid", -1, "process.user.uid must be an integer"),
    ("process.capabilities.bounding", ["CAP_FLY"], '"CAP_FLY" is not a capability'),
    ("hostname", "a\0b", "hostname must be a string"),
    ("root.path", "gone", "root filesystem gone"),
])
def test_refusal(oci: Oci, path: str, value: object, message: str) -> None:
    *parents, last = path.split(".")
    place: Json = oci.config
    for key in parents:
        place = place[key]
    place[last] = value
    assert message in oci.create(code=1)
    assert not oci.leftovers()


def test_bad_command_lines(oci: Oci) -> None:
    oci.write("config.json", oci.config)
    assert oci.call("--version").startswith("rtmini version ")
    assert "not implemented" in oci.call("checkpoint", "c", code=1)
    assert "usage: rtmini start ID" in oci.call("start", "--force", "c", code=1)
    assert "usage: rtmini exec" in oci.call("exec", "c", code=1)
    assert "not a signal" in oci.call("kill", "c", "LOUD", code=1)
    assert "an ID may contain only" in oci.call("create", "../c", code=1)
    oci.call("delete", "--force", "c")


def test_damaged_json_is_refused(oci: Oci) -> None:
    """Each text holds a key that is refused, so none starts a container."""
    draw = random.Random(4)
    text = json.dumps(oci.config | {"hooks": 1, "vm": 1, "windows": 1})
    texts = ["", "null", "[" * 10000, text + "x"]
    for _ in range(40):
        at = draw.randrange(len(text))
        texts.append(text[:at] + draw.choice(['"', "{", "]", "\\", "\0", "-1e9"]) + text[at + 1:])
    for damaged in texts:
        (oci.directory / "config.json").write_text(damaged)
        assert "config.json: " in oci.call("create", "c", code=1)


def test_json_as_an_editor_saves_it(oci: Oci) -> None:
    oci.config["process"]["args"] = ["true"]
    text = "\ufeff" + json.dumps(oci.config, indent="\t").replace("\n", "\r\n") + "\r\n"
    (oci.directory / "config.json").write_text(text, encoding="utf-8")
    assert oci.call("run", "c") == ""
