"""Each rule, and each healthy state that must not trip one, on real containers."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import CGROUP_ROOT, RTPROBE, Json, Probe, cgroup_hierarchies, require, wait_for
from staging import NOBODY, Container, Stage, find_process, marked_sleep, move

NATIVE = ["runc", "crun", "youki"]


def check(probe: Probe, container: Container, code: int, *flags: str) -> Json:
    result = probe.json("pidcheck", *container.stage.roots, *flags, container.id, code=code)
    (entry,) = result["containers"]
    assert entry["verdict"] == {0: "clean", 1: "violation", 3: "unknown"}[code]
    return entry


def found(entry: Json) -> list[tuple[str, list[int]]]:
    return sorted((finding["rule"], finding["pids"]) for finding in entry["findings"])


def enter(container: Container, *flags: str) -> list[object]:
    return ["nsenter", "--target", container.pid, *flags]


INSIDE = ("--pid", "--mount", "--net", "--ipc", "--uts")


@pytest.mark.parametrize("runtime", NATIVE)
def test_exec_orphans_zombies_and_pause_are_clean(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    orphan = marked_sleep()
    container = stage.run(runtime, args=["sh", "-c", f"({' '.join(orphan)} &); exec actor zombie"])
    members = {container.pid, find_process(*orphan), container.exec_sleep()}
    entry = check(probe, container, 0, "--tree", "--strict")
    assert (entry["id"], entry["pid"], entry["runtime"]) == (container.id, container.pid, runtime)
    assert entry["findings"] == []
    assert members <= {process["pid"] for process in entry["processes"]}
    container.call("pause", container.id)
    check(probe, container, 0)


@pytest.mark.parametrize("runtime", NATIVE)
def test_intruder(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    container = stage.run(runtime)
    pid = stage.spawn_sleep(*enter(container, *INSIDE))
    entry = check(probe, container, 1)
    assert found(entry) == [("pid.intruder", [pid])]
    inner = Path(f"/proc/{pid}/status").read_text().split("NSpid:")[1].split()[1]
    assert entry["findings"][0]["processes"] == [
        {"name": "sleep", "pid": pid, "tid": pid, "container_pid": int(inner)}]


def test_created_container_is_clean(probe: Probe, stage: Stage) -> None:
    check(probe, stage.run(start=False), 0)


def test_host_pid_namespace_is_one_finding(probe: Probe, stage: Stage) -> None:
    container = stage.run(without=["pid"])
    container.exec_sleep()
    assert found(check(probe, container, 1)) == [("pid.host-namespace", [container.pid])]


def test_host_process_in_the_cgroup(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    pid = stage.spawn_sleep(cgroup=container.cgroup)
    entry = check(probe, container, 1)
    assert {rule for rule, _ in found(entry)} == {"pid.outside", "ns.mismatch", "root.outside"}
    assert all(pids == [pid] for _, pids in found(entry))
    assert {finding.get("namespace") for finding in entry["findings"]} == {
        None, "mnt", "net", "ipc", "uts"}


@pytest.mark.parametrize("without", [[], ["pid"]])
def test_descendant_that_left_the_cgroup(probe: Probe, stage: Stage, without: list[str]) -> None:
    child = marked_sleep()
    container = stage.run(args=["sh", "-c", " ".join(child) + " & wait"], without=without)
    move(find_process(*child), stage.make_cgroup("away"))
    assert ("pid.intruder", [find_process(*child)]) in found(check(probe, container, 1))


def test_the_recorded_cgroup_counts_not_inits(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    container.exec_sleep()
    move(container.pid, stage.make_cgroup("away"))
    assert found(check(probe, container, 1)) == [("pid.intruder", [container.pid])]


def test_one_thread_leaving_one_hierarchy(probe: Probe, stage: Stage) -> None:
    if len(cgroup_hierarchies()) == 1:
        pytest.skip("cgroup v2 keeps a process's threads together")
    container = stage.run(args=["actor", "thread"])
    tasks = Path(f"/proc/{container.pid}/task")
    thread = wait_for(lambda: max(map(int, os.listdir(tasks))) if "actor" in (
        tasks.parent / "cmdline").read_text() and len(os.listdir(tasks)) == 2 else None, "a thread")
    (CGROUP_ROOT / "pids" / stage.make_cgroup("away")[1:] / "tasks").write_text(str(thread))
    (finding,) = check(probe, container, 1)["findings"]
    assert (finding["rule"], finding["processes"][0]["tid"]) == ("pid.intruder", thread)


def test_nested_pid_namespaces_warn(probe: Probe, stage: Stage) -> None:
    container = stage.run(capabilities=["SYS_ADMIN"])
    pid = container.exec_sleep(*["unshare", "-pf"] * 3)
    entry = check(probe, container, 0)
    assert [finding["severity"] for finding in entry["findings"]] == ["warning"] * 3
    assert ("pid.nested", [pid]) in found(entry)
    check(probe, container, 1, "--strict")


def test_what_systemd_does_inside_is_clean(probe: Probe, stage: Stage) -> None:
    """Init in a cgroup below the container's; services with private namespaces and roots."""
    container = stage.run(capabilities=["SYS_ADMIN", "SYS_CHROOT"])
    shutil.copytree(container.rootfs / "bin", container.rootfs / "jail/bin", symlinks=True)
    (container.rootfs / "jail/old").mkdir()
    services = [
        container.exec_sleep("unshare", "-mniu"),
        container.exec_sleep("chroot", "/jail"),
        container.exec_sleep("unshare", "-m", "sh", "-c", "mount --bind /jail /jail; cd /jail;"
                             'busybox pivot_root . old; exec "$@"', "sh"),
        container.exec_sleep("sh", "-c", 'mkdir /tmp/x; cd /tmp/x; busybox rmdir ../x; exec "$@"',
                             "sh"),
        container.exec_sleep("sh", "-c", 'cd /proc/self; exec "$@"', "sh"),
    ]
    move(container.pid, stage.make_cgroup("0/init.scope"))
    for pid in services:
        move(pid, stage.make_cgroup("0/system.slice/a.service"))
    assert check(probe, container, 0, "--strict")["findings"] == []


def test_init_may_chroot(probe: Probe, stage: Stage) -> None:
    container = stage.run(args=["actor", "chroot", "/tmp", "name", "jailed"],
                          capabilities=["SYS_CHROOT"])
    wait_for(lambda: Path(f"/proc/{container.pid}/comm").read_text() == "jailed\n", "the chroot")
    container.exec_sleep()
    check(probe, container, 0)


def test_pod_shares_namespaces(probe: Probe, stage: Stage) -> None:
    first = stage.run()
    second = stage.run(join={"pid": f"/proc/{first.pid}/ns/pid",
                             "network": f"/proc/{first.pid}/ns/net"})
    second.exec_sleep()
    check(probe, first, 0, "--strict")
    check(probe, second, 0, "--strict")
    pid = stage.spawn_sleep(*enter(first, *INSIDE))
    assert found(check(probe, second, 1)) == [("pid.intruder", [pid])]


def test_nested_container_has_its_own_members(probe: Probe, stage: Stage) -> None:
    outer = stage.run()
    inner = stage.run(cgroup=f"{outer.cgroup}/inner")
    entry = check(probe, outer, 0, "--strict", "--tree")
    assert [process["pid"] for process in entry["processes"]] == [outer.pid]
    check(probe, inner, 0, "--strict")


def test_no_name_exempts_a_process(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    disguise = stage.make_cgroup(f"0/docker-{'a' * 64}.scope")
    pid, _ = stage.act("name", "runc:[2:INIT]", cgroup=disguise)
    assert ("pid.outside", [pid]) in found(check(probe, container, 1))


@pytest.mark.parametrize("flag", ["net", "ipc", "uts"])
def test_member_in_a_host_namespace(probe: Probe, stage: Stage, flag: str) -> None:
    container = stage.run()
    flags = [other for other in INSIDE if other != f"--{flag}"]
    stage.spawn_sleep(*enter(container, *flags), cgroup=container.cgroup)
    mismatches = [finding["namespace"] for finding in check(probe, container, 1)["findings"]
                  if finding["rule"] == "ns.mismatch"]
    assert set(mismatches) == {flag}


@pytest.mark.parametrize("kind", ["cgroup", "time", "user"])
def test_member_in_an_outsiders_namespace(probe: Probe, stage: Stage, kind: str) -> None:
    container = stage.run()
    outsider = stage.spawn_sleep("unshare", "--fork", "-r" if kind == "user" else f"--{kind}")
    pid = stage.spawn_sleep(*enter(container, *INSIDE, f"--{kind}=/proc/{outsider}/ns/{kind}"))
    move(pid, container.cgroup)
    (finding,) = check(probe, container, 1)["findings"]
    assert (finding["rule"], finding["namespace"], finding["pids"]) == ("ns.mismatch", kind, [pid])


def test_intruder_that_never_sleeps(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    spin = ["sh", "-c", f"while :; do :; done # {container.id}"]
    stage.spawn(*enter(container, "--pid"), *spin)
    pid = find_process(*spin)
    assert found(check(probe, container, 1)) == [("pid.intruder", [pid])]


def member_that(container: Container, *steps: object) -> int:
    """Starts a member in all of the container's namespaces, which runs the given actor steps."""
    stage = container.stage
    process = stage.spawn(*enter(container, *INSIDE), "/bin/actor", *steps, "wait")
    assert process.stdout and process.stdout.readline() == "waiting\n"
    pid = find_process("/bin/actor", *steps, "wait")
    move(pid, container.cgroup)
    return pid


@pytest.mark.parametrize("holder", ["process", "mount", "descriptor"])
def test_namespace_that_is_held_outside(probe: Probe, stage: Stage, holder: str) -> None:
    container = stage.run()
    pid = member_that(container, "thread", "unshare-net")
    check(probe, container, 0)
    link = f"/proc/{pid}/task/{max(map(int, os.listdir(f'/proc/{pid}/task')))}/ns/net"
    if holder == "mount":
        stage.bind(link, "net")
    else:
        stage.act({"process": "setns", "descriptor": "open"}[holder], link)
    (finding,) = check(probe, container, 1)["findings"]
    assert (finding["rule"], finding["pids"]) == ("ns.mismatch", [pid])
    assert finding["processes"][0]["tid"] != pid
    assert holder in finding["message"]


def bind_into(source: str, destination: str) -> Json:
    return {"source": source, "destination": destination, "type": "bind", "options": ["bind"]}


@pytest.mark.parametrize("runtime", NATIVE)
def test_init_lacks_a_configured_namespace(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    mount = bind_into(str(stage.bind("/proc/self/ns/uts", "uts")), "/etc/uts")
    container = stage.run(runtime, args=["actor", "setns", "/etc/uts", "name", "moved"],
                          capabilities=["SYS_ADMIN"], edit=lambda c: c["mounts"].append(mount))
    wait_for(lambda: Path(f"/proc/{container.pid}/comm").read_text() == "moved\n", "the setns")
    assert found(check(probe, container, 1)) == [("ns.mismatch", [container.pid])]


def test_init_in_an_outsiders_namespace(probe: Probe, stage: Stage) -> None:
    outsider = stage.spawn_sleep("unshare", "--net")
    time.sleep(0.02)  # start times count in ticks of 10 ms
    mount = bind_into(str(stage.bind(f"/proc/{outsider}/ns/net", "net")), "/etc/net")
    container = stage.run(args=["actor", "setns", "/etc/net", "name", "moved"],
                          capabilities=["SYS_ADMIN"], edit=lambda c: c["mounts"].append(mount))
    wait_for(lambda: Path(f"/proc/{container.pid}/comm").read_text() == "moved\n", "the setns")
    (finding,) = check(probe, container, 1)["findings"]
    assert (finding["rule"], finding["namespace"]) == ("ns.mismatch", "net")
    assert f"process {outsider}," in finding["message"]


def test_visitor_to_the_network_namespace_is_clean(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    stage.spawn_sleep(*enter(container, "--net"))
    check(probe, container, 0, "--strict")


def test_namespaces_shared_on_purpose_are_clean(probe: Probe, stage: Stage) -> None:
    check(probe, stage.run(without=["network", "ipc", "uts"]), 0)
    check(probe, stage.run(join={"network": "/proc/1/ns/net"}), 0)


@pytest.mark.parametrize("flag", ["--wd=/etc", "--root=/"])
def test_root_outside(probe: Probe, stage: Stage, flag: str) -> None:
    container = stage.run()
    pid = stage.spawn_sleep(*enter(container, *INSIDE, flag))
    move(pid, container.cgroup)
    entry = check(probe, container, 1)
    assert found(entry) == [("root.outside", [pid])]
    assert "host's filesystem" in entry["findings"][0]["message"]


def test_directory_of_another_container(probe: Probe, stage: Stage) -> None:
    container, other = stage.run(), stage.run()
    pid = stage.spawn_sleep(*enter(container, *INSIDE, f"--wd=/proc/{other.pid}/root/tmp"))
    move(pid, container.cgroup)
    assert found(check(probe, container, 1)) == [("root.outside", [pid])]


def test_directory_that_the_host_moved_away(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    (container.rootfs / "tmp/a/b").mkdir(parents=True)
    pid = container.exec_sleep("sh", "-c", 'cd /tmp/a/b; exec "$@"', "sh")
    (container.rootfs / "tmp/a").rename(container.rootfs / "etc/a")
    check(probe, container, 0)
    (container.rootfs / "etc/a").rename(stage.directory / "a")
    assert found(check(probe, container, 1)) == [("root.outside", [pid])]


def test_main_thread_that_exited_is_no_zombie(probe: Probe, stage: Stage) -> None:
    container = stage.run(args=["actor", "exit-main"])
    wait_for(lambda: ") Z " in Path(f"/proc/{container.pid}/stat").read_text(), "the exit")
    check(probe, container, 0)
    pid, _ = stage.act("exit-main", cgroup=container.cgroup)
    assert ("pid.outside", [pid]) in found(check(probe, container, 1))


def test_names_cannot_drive_the_terminal(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    name = "a) R (b\n\x1b[2J"
    stage.act("name", name, cgroup=container.cgroup)
    assert check(probe, container, 1)["findings"][0]["processes"][0]["name"] == name
    text = probe.run("pidcheck", *stage.roots, "--tree", code=1).stdout
    assert "\x1b" not in text and text.count(r"a) R (b\x0a\x1b[2J") > 1


def test_tree(probe: Probe, stage: Stage) -> None:
    child = marked_sleep()
    container = stage.run(args=["sh", "-c", " ".join(child) + " & wait"])
    pid = find_process(*child)
    lines = probe.run("pidcheck", *stage.roots, "--tree",
                      env=probe.env | {"LC_ALL": "C"}).stdout.splitlines()
    assert lines[0] == f"{container.id}: clean (runc, PID {container.pid}, 2 processes)"
    assert [lines[3].split()[0], lines[3].split()[-1]] == [str(pid), "`-sleep"]


@pytest.mark.parametrize("runtime", ["runc", "crun"])
def test_no_alarm_under_constant_exec(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    churn = "while :; do (sleep 0.01 &); sleep 0.01; done"
    container = stage.run(runtime, args=["sh", "-c", churn])
    stage.spawn("sh", "-c", 'while :; do "$@"; done', "sh", *container.runtime, "exec",
                container.id, "true")
    for _ in range(40):
        assert check(probe, container, 0)["findings"] == []


def test_choosing_containers(probe: Probe, stage: Stage) -> None:
    one, two = stage.run(name="web-one"), stage.run(name="web-two")

    def ids(*words: object) -> list[str]:
        return [entry["id"] for entry in probe.json("pidcheck", *stage.roots, *words)["containers"]]

    assert ids() == ["web-one", "web-two"]
    assert ids("web-t", two.pid, f"/proc/{one.exec_sleep()}") == ["web-two", "web-one"]
    for word, complaint in [("web", "ambiguous"), ("db", "no container"), (4194305, "process")]:
        stderr = probe.run("pidcheck", *stage.roots, word, code=2).stderr
        assert complaint in stderr and "web-one" in stderr and "web-two" in stderr
    assert "empty" in probe.run("pidcheck", *stage.roots, "", code=2).stderr
    assert "/nowhere" in probe.run("pidcheck", "--root", "/nowhere", code=2).stderr


@pytest.mark.parametrize("runtime", NATIVE)
def test_usual_state_roots(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    container = stage.run(runtime, usual_root=True)
    assert probe.json("pidcheck", container.id)["containers"][0]["pid"] == container.pid


def test_no_container_is_unknown(probe: Probe, stage: Stage) -> None:
    assert "--allow-empty" in probe.run("pidcheck", *stage.roots, code=3).stderr
    assert probe.json("pidcheck", *stage.roots, "--allow-empty") == {
        "format": "rtprobe-check", "version": 1, "containers": []}


def test_stale_state_is_stopped(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    path = stage.state / "runc" / container.id / "state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"init_process_pid": 1}))
    assert found(check(probe, container, 3)) == [("unknown.stopped", [])]
    assert probe.json("pidcheck", *stage.roots, "--allow-empty")["containers"] == []


def test_broken_state_is_never_clean(probe: Probe, stage: Stage) -> None:
    stage.run()
    for name in ("cut", "fifo"):
        (stage.state / "runc" / name).mkdir()
    (stage.state / "runc/cut/state.json").write_text('{"init_process_pid": ')
    os.utime(stage.state / "runc/cut/state.json", (0, 0))
    os.mkfifo(stage.state / "runc/fifo/state.json")
    assert len(probe.json("pidcheck", *stage.roots, code=3)["unreadable"]) == 2


def test_gvisor_is_unknown_and_a_violation_outranks(probe: Probe, stage: Stage) -> None:
    require("runsc")
    assert ("unknown.sandbox", []) in found(check(probe, stage.run("runsc"), 3))
    stage.run(without=["pid"])
    probe.run("pidcheck", *stage.roots, code=1)


def test_process_with_no_record(probe: Probe, stage: Stage) -> None:
    container = stage.run()
    (entry,) = probe.json("pidcheck", container.exec_sleep(), code=3)["containers"]
    assert (entry["pid"], found(entry)) == (container.pid, [("unknown.cgroup", [])])
    (entry,) = probe.json("pidcheck", stage.spawn_sleep(), code=1)["containers"]
    assert {"pid.host-namespace", "ns.mismatch"} <= {rule for rule, _ in found(entry)}


def test_container_known_only_by_its_cgroup(probe: Probe, stage: Stage) -> None:
    name = os.urandom(32).hex()
    container = stage.run(cgroup=f"{stage.cgroup}/crio-{name}.scope")
    (entry,) = probe.json("pidcheck", name[:12], code=3)["containers"]
    assert (entry["pid"], found(entry)) == (container.pid, [("unknown.state", [])])


def run_wrapped(stage: Stage, wrapper: list[str], *args: object) -> tuple[int, Json]:
    """Runs a copy of rtprobe, because other users may be unable to read the build directory."""
    copy = shutil.copy(RTPROBE, stage.directory)
    done = subprocess.run([*wrapper, copy, "pidcheck", "--json", *map(str, args)], text=True,
                          stdout=subprocess.PIPE, check=False)
    return done.returncode, json.loads(done.stdout)


def test_no_permission_is_unknown(stage: Stage) -> None:
    container = stage.run()
    code, result = run_wrapped(stage, NOBODY, *stage.roots, "--allow-empty")
    assert code == 3 and result["unreadable"]
    subprocess.run(["chmod", "-R", "a+rX", stage.state], check=True)
    code, result = run_wrapped(stage, NOBODY, *stage.roots, container.id)
    assert (code, found(result["containers"][0])) == (3, [("unknown.permission", [])])


def leave_zombie_of_root(stage: Stage) -> None:
    """A process nested as deep as a container's init, which the container's owner cannot read."""
    child = marked_sleep()
    stage.spawn_sleep("unshare", "--pid", "sh", "-c", f'{" ".join(child)} & exec "$@"', "sh")
    pid = find_process(*child)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text(), "the zombie")


@pytest.mark.parametrize("runtime", ["runc", "crun"])
@pytest.mark.parametrize("delegated", [True, False], ids=["delegated", "no-cgroup"])
def test_rootless(probe: Probe, stage: Stage, runtime: str, delegated: bool) -> None:
    """The owner and root get the same verdict. Without a cgroup, it is never clean."""
    require(runtime)
    container = stage.run(runtime, rootless=True, edit=None if delegated else (
        lambda config: config["linux"].pop("cgroupsPath")))
    leave_zombie_of_root(stage)
    owner = [*NOBODY, "env", f"XDG_RUNTIME_DIR={stage.state}"]
    code, result = run_wrapped(stage, owner, container.id)
    expected = (0, []) if delegated else (3, [("unknown.cgroup", [])])
    assert (code, found(result["containers"][0])) == expected
    assert found(check(probe, container, code)) == expected[1]
    pid = stage.spawn_sleep(*enter(container, "--user", "--preserve-credentials", "--pid"))
    assert pid in {pid for _, pids in found(check(probe, container, 1)) for pid in pids}


@pytest.mark.parametrize("level", [1, 2])
def test_hidepid_is_unknown(stage: Stage, level: int) -> None:
    stage.run()
    subprocess.run(["chmod", "-R", "a+rX", stage.state], check=True)
    hide = ["unshare", "-m", "sh", "-c", f'mount -t proc -o hidepid={level} proc /proc; exec "$@"',
            "sh"]
    code, result = run_wrapped(stage, hide + NOBODY, *stage.roots)
    assert (code, found(result["containers"][0])) == (3, [("unknown.hidepid", [])])
    assert run_wrapped(stage, hide, *stage.roots)[0] == 0


@pytest.mark.parametrize("private", [False, True], ids=["bound", "cgroup-namespace"])
def test_inside_a_ci_jobs_container(stage: Stage, private: bool) -> None:
    """The job has its own PID 1 and /run, and sees only its own part of the cgroup tree."""
    template = stage.run(start=False)
    config = json.loads((template.bundle / "config.json").read_text())
    config["linux"]["cgroupsPath"] = "/inner"
    (template.bundle / "config.json").write_text(json.dumps(config))
    job = stage.make_cgroup(f"docker/{os.urandom(32).hex()}")
    binds = "".join(f"mount --bind {top}{job} {top}; " for top in cgroup_hierarchies())
    script = (f"{binds} mount -t tmpfs run /run; cd {template.bundle};"
              "runc run --detach inner </dev/null >/dev/null; "
              f"{'unshare --cgroup' if private else ''} {RTPROBE} pidcheck --json; echo $?")
    process = stage.spawn("unshare", "-pfm", "--mount-proc", "sh", "-c", script, cgroup=job)
    result, code = process.communicate(timeout=60)[0].splitlines()
    assert [(entry["id"], entry["verdict"]) for entry in json.loads(result)["containers"]] == [
        ("inner", "clean")]
    assert code == "0"
