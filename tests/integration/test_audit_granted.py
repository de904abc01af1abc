"""The granted.* rules blame only the runtime. test_conform.py drops each setting in turn."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from auditing import Edit, audit, bind, broken, of_rule, start
from engines import Containerd, Daemon, Docker, Podman
from harness import CGROUP_ROOT, Json, Probe, require, wait_for
from staging import Container, Stage, find_process, marked_sleep


def granted(found: Json) -> list[tuple[str, Any, Any]]:
    return [(item.get("subject", item["rule"]), item.get("asked"), item.get("got"))
            for item in found["findings"] if item["rule"].startswith("granted.")]


def as_root(*capabilities: str) -> Edit:
    names = [f"CAP_{name}" for name in capabilities]
    return lambda config: config["process"].update(
        user={"uid": 0, "gid": 0},
        capabilities=dict.fromkeys(("bounding", "effective", "permitted"), names))


def call_with_file(container: Container, verb: str, flag: str, document: Json,
                   *more: str) -> None:
    path = container.bundle / "call.json"
    path.write_text(json.dumps(document))
    container.call(verb, *more, flag, path, container.id)


def lift_pids_limit(container: Container) -> None:
    top = CGROUP_ROOT / "pids" if (CGROUP_ROOT / "pids").is_dir() else CGROUP_ROOT
    (top / container.cgroup[1:] / "pids.max").write_text("max")


@pytest.mark.parametrize("runtime", ["runc", "crun", "youki"])
def test_an_update_is_no_fault(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    container = start(stage, runtime=runtime)
    assert granted(audit(probe, container)) == []
    call_with_file(container, "update", "--resources",
                   {"pids": {"limit": 200}, "memory": {"limit": -1}})
    # Only runc records an update. Under the others, this looks the same as a lost limit.
    assert [(item["subject"], item["severity"]) for item in audit(probe, container)["findings"]
            if item["rule"].startswith("granted.")] == (
        [] if runtime == "runc" else [("linux.resources.memory.limit", "info")])


def test_a_lost_limit_under_crun_is_mentioned(probe: Probe, stage: Stage) -> None:
    require("crun")
    container = start(stage, runtime="crun")
    lift_pids_limit(container)
    (finding,) = of_rule(audit(probe, container), "granted.limits")
    assert finding["message"].endswith("asked 100, got -1; an update may have lifted it")


def test_a_list_is_described_by_its_first_item(probe: Probe, stage: Stage, tmp_path: Path) -> None:
    container = start(stage, *(bind(tmp_path, f"/data/{name}") for name in "abc"))
    for name in "abc":
        subprocess.run(["nsenter", "-t", str(container.pid), "-m", "-p", "/bin/busybox", "mount",
                        "-o", "remount,bind,rw", f"/data/{name}"], check=True)
    (finding,) = of_rule(audit(probe, container), "granted.mounts")
    assert 'lacks mounts.options.ro for /data/a (and 2 more): asked "ro", got "rw' in \
        finding["message"]
    assert list(finding["got"]) == ["/data/a", "/data/b", "/data/c"]


@pytest.mark.parametrize("user_namespace", [False, True])
def test_a_lower_oom_score(probe: Probe, stage: Stage, user_namespace: bool) -> None:
    def edit(config: Json) -> None:
        config["process"]["oomScoreAdj"] = 500
        if user_namespace:
            config["linux"]["namespaces"].append({"type": "user"})
            config["linux"] |= dict.fromkeys(("uidMappings", "gidMappings"),
                                             [{"containerID": 0, "hostID": 300000, "size": 2000}])

    container = start(stage, edit)
    Path(f"/proc/{container.pid}/oom_score_adj").write_text("400")
    assert granted(audit(probe, container)) == (
        [] if user_namespace else [("process.oomScoreAdj", 500, 400)])


def test_a_lost_limit_is_reported_until_runc_records_an_update(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    lift_pids_limit(container)
    assert granted(audit(probe, container)) == [("linux.resources.pids.limit", 100, -1)]
    # A second update makes runc 1.1 forget the values of the first, so only the time is left.
    os.utime(stage.state / "runc" / container.id / "state.json", (0, time.time() + 5))
    assert granted(audit(probe, container)) == []


def test_an_exec_may_ask_for_something_else(probe: Probe, stage: Stage) -> None:
    container, sleep = start(stage), marked_sleep()
    process: Json = {"process": {"args": sleep, "cwd": "/", "env": ["PATH=/bin"]}}
    as_root("NET_RAW")(process)
    call_with_file(container, "exec", "--process", process["process"], "--detach")
    find_process(*sleep)
    assert granted(audit(probe, container)) == []


def test_an_exec_cannot_ask_to_lose_the_filter(probe: Probe, stage: Stage) -> None:
    require("youki")
    container = start(stage, runtime="youki")
    pid = container.exec_sleep()
    found = audit(probe, container)
    assert granted(found) == [("linux.seccomp", "the profile's filter", "no filter")]
    assert [process["pid"] for item in found["findings"] if item["rule"] == "granted.seccomp"
            for process in item["processes"]] == [pid]


@pytest.mark.parametrize(("edit", "prefix"), [
    (as_root("SETUID", "SETGID", "KILL"), ["busybox", "setpriv", "--inh-caps=+kill",
                                           "--ambient-caps=+kill"]),
    (as_root("SETUID", "SETGID"), ["nsenter", "-F", "-S", "7", "-G", "8"]),
    (as_root("SYS_ADMIN"), ["sh", "-c", 'umount /proc/sys /proc/keys && exec "$@"', "sh"]),
    (as_root(), ["sh", "-c", 'ulimit -Sn 900 && touch /tmp/later && exec "$@"', "sh"]),
    (as_root("SYS_CHROOT"), ["sh", "-c", 'cp -a /bin /tmp && exec chroot /tmp "$@"', "sh"]),
    (lambda config: None, ["unshare", "--user", "--map-root-user"]),
], ids=["ambient", "user", "unmount", "soft-limit", "chroot", "user-namespace"])
def test_what_a_program_does_to_itself_is_no_fault(probe: Probe, stage: Stage, edit: Edit,
                                                   prefix: list[str]) -> None:
    def loosen(config: Json) -> None:
        del config["linux"]["seccomp"]
        config["process"]["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 500, "hard": 900}]
        config["linux"]["maskedPaths"].append("/tmp/later")

    sleep = marked_sleep()
    container = start(stage, edit, loosen, args=[*prefix, *sleep])
    wait_for(lambda: Path(f"/proc/{container.pid}/cmdline").read_text().count("\0") <= 3)
    assert granted(audit(probe, container, code=None)) == []


def test_an_edited_bundle_is_not_what_was_asked(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    path = container.bundle / "config.json"
    config = json.loads(path.read_text())
    config["root"]["readonly"] = True
    path.write_text(json.dumps(config))
    os.utime(path, (0, time.time() + 1))
    assert granted(audit(probe, container)) == [("granted.edited", None, None)]


@pytest.mark.once
@pytest.mark.parametrize("engine", [Docker, Podman, Containerd])
def test_engines_grant_what_they_store(probe: Probe, engine: type[Daemon], tmp_path: Path) -> None:
    require("youki")
    with engine({"youki": str(shutil.which("youki"))}) as daemon:
        daemon.run("plain")
        if engine is not Containerd:
            for runtime in "runc", "crun", "youki":
                daemon.run(runtime, f"--runtime={runtime}", "--user=7:8", "--group-add=9",
                           *([] if runtime == "youki" else ["--read-only"]),  # it lacks tmpcopyup
                           "--memory=64m", "--cpus=0.5", "--pids-limit=50",
                           "--cpuset-cpus=0", "--ulimit=nofile=500:900", "--ulimit=nproc=900:900",
                           "--oom-score-adj=9", f"--volume={tmp_path}:/data:ro",
                           "--security-opt=no-new-privileges")
            daemon.run("bare", "--cap-drop=ALL")
            daemon.cli("update", "--cpu-quota=-1", "--memory=100m", "--memory-swap=200m", "runc")
            daemon.cli("exec", "--detach", "--user=0", "runc", "sleep", "600")
        containers = probe.json("audit", code=None)["containers"]
    assert len(containers) == (1 if engine is Containerd else 5)
    for found in containers:
        # On cgroup v1, youki 0.7 really does leave the hierarchies writable.
        writable = found.get("name") == "youki" and "mount.cgroup" in broken(found)
        paths = [asked for _, asked, _ in granted(found)]
        assert bool(paths) == writable
        assert all(path.startswith("/sys/fs/cgroup/") for asked in paths for path in asked)
