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
from oci import NOBODY, RTMINI, Box, box_fixture  # noqa: F401

V2 = (CGROUP_ROOT / "cgroup.controllers").exists()


def test_life(box: Box) -> None:
    box.config["process"]["args"] = ["sh", "-c", ": >/ran; exec sleep 600"]
    box.config["annotations"] = {"a": "b"}
    box.create("--pid-file", box.directory / "pid")
    pid = int((box.directory / "pid").read_text())
    assert box.state() == {"ociVersion": "1.0.2", "id": "c", "status": "created", "pid": pid,
                           "bundle": str(box.directory), "annotations": {"a": "b"}}
    assert box.cgroup in Path(f"/proc/{pid}/cgroup").read_text()
    assert not (box.rootfs / "ran").exists()
    assert "already exists" in box.create(code=1)

    box.call("start", "c")
    wait_for((box.rootfs / "ran").exists)
    assert "it is running" in box.call("start", "c", code=1)
    assert "it is running" in box.call("delete", "c", code=1)
    assert box.exec("hostname; exit 7", code=7) == "box\n"

    box.call("pause", "c")
    assert box.state()["status"] == "paused"
    assert "it is paused" in box.exec("true", code=1)
    box.call("resume", "c")
    assert box.state()["status"] == "running"

    box.call("kill", "c", "KILL")
    wait_for(lambda: box.state()["status"] == "stopped")
    assert "it is stopped" in box.call("kill", "c", "9", code=1)
    box.call("delete", "c")
    assert not box.leftovers()
    assert "does not exist" in box.call("state", "c", code=1)


def test_exec_says_why_it_failed(box: Box) -> None:
    box.start()
    process = box.write("process.json", {"args": ["/etc/passwd"], "cwd": "/"})
    assert "/etc/passwd is not an executable file" in box.call("exec", "-p", process, "c", code=1)
    (box.rootfs / "etc/passwd").chmod(0o755)
    assert "Exec format error" in box.call("exec", "-p", process, "c", code=1)


def test_run_gives_the_exit_code(box: Box) -> None:
    assert box.run("echo $$; exit 5", code=5) == "1\n"
    box.without("pid")
    box.run("kill -9 $$", code=137)


def test_update(box: Box) -> None:
    box.start()
    limits = {"cpu": {"quota": 20000, "period": 50000}, "pids": {"limit": 33},
              "memory": {"limit": 64 << 20, "swap": 64 << 20}}
    box.call("update", "--resources", box.write("limits.json", limits), "c")
    files = ("cpu.max pids.max memory.max" if V2 else
             "cpu/*cfs_quota_us cpu/*cfs_period_us pids/pids.max memory/memory.limit_in_bytes")
    assert box.exec(f"cd /sys/fs/cgroup; cat {files}").split() == [
        "20000", "50000", "33", str(64 << 20)]
    refused = box.write("limits.json", {"cpu": {"shares": 2}})
    assert "cpu.shares is not implemented" in box.call("update", "-r", refused, "c", code=1)


@pytest.mark.parametrize("paused", [False, True])
def test_forced_delete_takes_children_without_a_pid_namespace(box: Box, paused: bool) -> None:
    box.without("pid")
    box.config["process"]["args"] = ["sh", "-c", "sleep 600 & sleep 600 & : >/ran; wait"]
    box.start()
    wait_for((box.rootfs / "ran").exists)
    if paused:
        box.call("pause", "c")
    box.call("delete", "--force", "c")
    assert not box.leftovers()


def test_forced_delete_takes_children_in_cgroups_below(box: Box) -> None:
    box.without("pid")
    box.config["process"]["args"] = ["sh", "-c", "sleep 600 & echo $! >/child; : >/ran; wait"]
    box.start()
    wait_for((box.rootfs / "ran").exists)
    for cgroup in box.cgroups():
        below = cgroup / "below"
        make_cgroup_dir(below)
        (below / "cgroup.procs").write_text((box.rootfs / "child").read_text())
        if (below / "freezer.state").exists():
            (below / "freezer.state").write_text("FROZEN")
    box.call("delete", "--force", "c")
    assert not box.leftovers()


def test_a_reused_pid_is_not_the_container(box: Box) -> None:
    box.start()
    state = json.loads((box.state_root / "c/state.json").read_text())
    box.write("state/c/state.json", state | {"startTime": state["startTime"] - 1})
    assert "it is stopped" in box.call("kill", "c", "KILL", code=1)
    box.write("state/c/state.json", state)
    assert box.state()["status"] == "running"


def test_a_cgroup_that_exists_is_left_alone(box: Box) -> None:
    box.start()
    assert "already exists" in box.call("create", "other", code=1)
    assert box.state()["status"] == "running"


def test_devices_are_denied(box: Box) -> None:
    script = "mknod /dev/again c 1 5; head -c1 /dev/again >/dev/null && echo >/dev/again; " \
             "mknod /dev/log c 1 11; true </dev/log"
    assert box.run(script, code=1).endswith("/dev/log: Operation not permitted\n")


def test_joins_a_network_namespace(box: Box) -> None:
    with subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read x"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline()
        path = f"/proc/{holder.pid}/ns/net"
        box.config["linux"]["namespaces"][1]["path"] = path
        box.map_users(100000, 65536)
        box.start()
        assert box.exec("readlink /proc/self/ns/net").strip() == os.readlink(path)


def test_exec_enters_a_user_namespace_before_init_has_executed(box: Box) -> None:
    box.map_users(100000, 65536)
    box.create()
    for kind in ("user", "mnt"):
        inits = os.readlink(f"/proc/{box.state()['pid']}/ns/{kind}")
        assert box.exec(f"readlink /proc/self/ns/{kind}").strip() == inits


def test_terminal(box: Box) -> None:
    box.config["process"] |= {"terminal": True, "args": [
        "sh", "-c", "echo $(tty) $(stat -c %t /dev/console) >/dev/tty; exec sleep 600"]}
    assert "--console-socket" in box.create(code=1)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.directory / "console"))
        server.listen()
        box.create("--console-socket", box.directory / "console")
        with server.accept()[0] as connection:
            (master,) = socket.recv_fds(connection, 100, 1)[1]
    box.call("start", "c")
    with open(master, "rb", buffering=0) as terminal:
        assert terminal.readline() == b"/dev/pts/0 88\r\n"


def test_rootless(box: Box) -> None:
    box.runtime = [shutil.copy(RTMINI, box.directory)]
    box.user = NOBODY
    os.chown(box.directory, NOBODY, NOBODY)
    box.map_users(NOBODY, 1)
    del box.config["linux"]["cgroupsPath"]
    box.start()
    assert box.exec("id -u; cat /proc/self/uid_map /dev/null").split() == ["0", "0", "65534", "1"]
    assert "no cgroup" in box.call("pause", "c", code=1)
    box.call("delete", "--force", "c")
    box.config["linux"]["resources"]["pids"] = {"limit": 5}
    assert "limits need a cgroupsPath" in box.create(code=1)


def test_thousands_of_mounts(box: Box) -> None:
    box.config["mounts"] += [{"destination": f"/dev/m/{i}", "type": "tmpfs"} for i in range(2000)]
    box.config["process"]["rlimits"] = []
    assert box.run("grep -c /dev/m/ /proc/self/mountinfo") == "2000\n"


def test_links_in_the_root_stay_inside(box: Box) -> None:
    outside = box.directory / "outside"
    outside.mkdir()
    (box.rootfs / outside.relative_to("/")).mkdir(parents=True)
    (box.rootfs / "link").symlink_to(outside)
    box.config["mounts"].append({"destination": "/link/new", "type": "tmpfs"})
    assert f" {outside}/new " in box.run("cat /proc/self/mountinfo")
    assert not list(outside.iterdir())


def test_descriptors_of_the_caller_stay_outside(box: Box) -> None:
    with open(box.directory / "secret", "w") as secret:
        assert "secret" not in box.run("ls -l /proc/1/fd/; true", pass_fds=[secret.fileno()])


def test_filter_cache(box: Box) -> None:
    def check(message: str) -> None:
        assert message in box.run("mkdir /new", code=1)

    check("No space left")
    (entry,) = (box.state_root / ".seccomp").iterdir()
    good, inode = entry.read_bytes(), entry.stat().st_ino
    check("No space left")
    assert entry.stat().st_ino == inode

    for damaged in (b"", good[:-8], good[:-1] + b"\x01", good + good):
        entry.write_bytes(damaged)
        check("No space left")
        assert entry.read_bytes() == good

    box.config["linux"]["seccomp"]["syscalls"][1]["errnoRet"] = 30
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
def test_refusal(box: Box, path: str, value: object, message: str) -> None:
    *parents, last = path.split(".")
    place: Json = box.config
    for key in parents:
        place = place[key]
    place[last] = value
    assert message in box.create(code=1)
    assert not box.leftovers()


def test_bad_command_lines(box: Box) -> None:
    box.write("config.json", box.config)
    assert box.call("--version").startswith("rtmini version ")
    assert "not implemented" in box.call("checkpoint", "c", code=1)
    assert "usage: rtmini start ID" in box.call("start", "--force", "c", code=1)
    assert "usage: rtmini exec" in box.call("exec", "c", code=1)
    assert "no signal" in box.call("kill", "c", "LOUD", code=1)
    assert "an ID has only" in box.call("create", "../c", code=1)
    box.call("delete", "--force", "c")


def test_damaged_json_is_refused(box: Box) -> None:
    """Each text holds a key that is refused, so none starts a container."""
    draw = random.Random(4)
    text = json.dumps(box.config | {"hooks": 1, "vm": 1, "windows": 1})
    texts = ["", "null", "[" * 10000, text + "x"]
    for _ in range(40):
        at = draw.randrange(len(text))
        texts.append(text[:at] + draw.choice(['"', "{", "]", "\\", "\0", "-1e9"]) + text[at + 1:])
    for damaged in texts:
        (box.directory / "config.json").write_text(damaged)
        assert "config.json: " in box.call("create", "c", code=1)


def test_json_as_an_editor_saves_it(box: Box) -> None:
    box.config["process"]["args"] = ["true"]
    text = "\ufeff" + json.dumps(box.config, indent="\t").replace("\n", "\r\n") + "\r\n"
    (box.directory / "config.json").write_text(text, encoding="utf-8")
    assert box.call("run", "c") == ""
