"""`rtprobe ns` against lsns, and against namespaces that lsns cannot see."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import Json, Probe, require, wait_for
from staging import Stage, namespace_of


def listed(probe: Probe, *args: object) -> dict[int, Json]:
    return {entry["ns"]: entry for entry in probe.json("ns", *args)["namespaces"]}


def test_agrees_with_lsns(probe: Probe, stage: Stage) -> None:
    require("lsns")
    stage.run().exec_sleep()
    stage.spawn_sleep("unshare", "-UrpfmniuCT", "unshare", "-Urpf")
    output = subprocess.check_output(["lsns", "-Jl", "-o", "NS,TYPE,NPROCS,PID,PNS,ONS"])
    theirs, ours = json.loads(output)["namespaces"], listed(probe)
    assert len({row["type"] for row in theirs}) == 8
    for row in theirs:
        entry = ours[row["ns"]]
        assert (entry["type"], entry["parent"] or 0, entry["owner"] or 0) == (
            row["type"], row["pns"], row["ons"])
        if row["pid"] != 1:  # others come and go in the host's
            assert (entry["nprocs"], entry["pid"]) == (row["nprocs"], row["pid"])


@pytest.mark.parametrize("how", ["thread", "socket", "descriptor", "mount", "for-children"])
def test_namespace_with_no_process(probe: Probe, stage: Stage, how: str) -> None:
    before = listed(probe)
    if how == "thread":
        pid, _ = stage.act("thread", "unshare-net")
    elif how == "socket":
        pid, _ = stage.act("unshare-net", "socket", "back")
    elif how == "descriptor":
        pid, _ = stage.act("unshare-net", "open", "/proc/self/ns/net", "back")
    elif how == "for-children":
        pid, _ = stage.act("unshare-time")
    else:
        maker, _ = stage.act("unshare-net")
        stage.bind(f"/proc/{maker}/ns/net", "a net")
        stage.processes[-1].kill()
        stage.processes[-1].wait()
        pid = 1
    flags = ["--for-children"] if how == "for-children" else []
    (entry,) = (entry for inode, entry in listed(probe, *flags).items() if inode not in before)
    assert (entry["held_by"], entry["nprocs"], entry["pid"]) == ([how], 0, None)
    assert entry["owner"] == namespace_of("self", "user")
    assert (entry["holders"][0]["how"], entry["holders"][0]["pid"]) == (how, pid)
    if how == "mount":
        assert entry["holders"][0]["path"] == str(stage.directory / "a net")
    assert (entry["ns"] in listed(probe, "--quick")) == (how == "thread")
    assert str(entry["ns"]) in probe.run("ns", *flags).stdout


def test_large_scan_with_inherited_and_sparse_descriptors(probe: Probe, stage: Stage) -> None:
    stage.act(*["fork"] * 200)
    maker, _ = stage.act("unshare-net")
    inode = namespace_of(maker, "net")
    stage.act("fork", "fork", prefix=["sh", "-c", f'exec "$@" 9</proc/{maker}/ns/net', "sh"])
    assert [holder["fd"] for holder in listed(probe)[inode]["holders"]] == [9, 9, 9]


def test_descriptor_of_an_unmounted_bind(probe: Probe, stage: Stage) -> None:
    maker, _ = stage.act("unshare-net")
    inode = namespace_of(maker, "net")
    stage.act("open", stage.bind(f"/proc/{maker}/ns/net", "net"))
    subprocess.run(["umount", "--lazy", stage.mounts.pop()], check=True)
    stage.processes[0].kill()
    stage.processes[0].wait()
    assert [listed(probe)[inode][key] for key in ("type", "held_by")] == ["net", ["descriptor"]]


def test_user_namespace_held_only_as_a_parent(probe: Probe, stage: Stage) -> None:
    pid = stage.spawn_sleep("unshare", "-Ur", "unshare", "-Ur")
    entries = listed(probe, "--type", "user")
    middle = entries[entries[namespace_of(pid, "user")]["parent"]]
    assert (middle["held_by"], middle["creator_uid"]) == (["namespace"], 0)
    assert {entry["type"] for entry in entries.values()} == {"user"}


def test_process_whose_main_thread_has_exited(probe: Probe, stage: Stage) -> None:
    pid, thread = stage.act("unshare-net", "exit-main")
    wait_for(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text(), "the exit")
    entry = listed(probe)[namespace_of(thread, "net")]
    assert (entry["nprocs"], entry["pid"]) == (1, pid)


def test_containers_names(probe: Probe, stage: Stage) -> None:
    first = stage.run(name="first", capabilities=["SYS_ADMIN"])
    stage.run(name="second", join={"network": f"/proc/{first.pid}/ns/net"})
    inner = first.exec_sleep("unshare", "-u")
    entries = listed(probe, *stage.roots)

    def names(pid: int, kind: str) -> list[str]:
        return [found["id"] for found in entries[namespace_of(pid, kind)]["containers"]]

    assert names(first.pid, "net") == ["first", "second"]
    assert names(first.pid, "pid") == names(inner, "uts") == ["first"]
    assert names(first.pid, "user") == []
    assert entries[namespace_of(first.pid, "user")]["container"] is None
    for pid, kind in (first.pid, "net"), (inner, "uts"):
        assert entries[namespace_of(pid, kind)]["container"] == {
            "id": "first", "pid": first.pid, "runtime": "runc", "certainty": "certain"}
    assert len(listed(probe, *stage.roots, "second")) == 8
    assert "first,second" in probe.run("ns", *stage.roots).stdout
    assert "first" in probe.run("ns", *stage.roots, "third", code=2).stderr


def test_columns_line_up(probe: Probe, stage: Stage) -> None:
    stage.spawn_sleep("unshare", "-u", cgroup=stage.make_cgroup("lxc.payload.網站-é\x1b"))
    header, *rows = probe.run("ns", "--type", "uts", env=os.environ | {"LC_ALL": "C"},
                              encoding="utf-8").stdout.splitlines()
    (named,) = (row for row in rows if " 網站-é\\x1b " in row)
    assert named.index("sleep") == header.index("HELD BY") - 2  # two characters are double width
    assert all(row[header.index(" PID") + 3].isdigit() for row in rows)


def test_tree(probe: Probe, stage: Stage) -> None:
    pid = stage.spawn_sleep("unshare", "-pf", "unshare", "-pf")
    text = probe.run("ns", "--tree", "--type", "pid", env=os.environ | {"LC_ALL": "C"}).stdout
    assert f"\n  `-{namespace_of(pid, 'pid')} pid" in text.replace("\n| ", "\n  ")


def test_unknown_type(cli: Probe) -> None:
    assert "net" in cli.run("ns", "--type", "nett", code=2).stderr
