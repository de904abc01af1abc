"""`audit --loaded-filters`, which reads seccomp filters from the kernel."""

import json
import os
import random
import signal
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from auditing import Edit, audit, bind, broken, of_rule, start
from engines import Docker, Podman
from harness import BUILD, Json, Probe, require, wait_for
from staging import Container, Stage, find_process, marked_sleep

FLAG = "--loaded-filters"
OTHER_ABIS = ["i386", "x32"] if os.uname().machine == "x86_64" else ["arm"]


def rules_of(config: Json) -> list[Json]:
    return config["linux"]["seccomp"]["syscalls"]


def add_rule(name: str, action: str, *args: Json, **more: object) -> Edit:
    return lambda config: rules_of(config).append(
        {"names": [name], "action": f"SCMP_ACT_{action}", "args": args, **more})


def rewrite(path: Path, edit: Callable[[Json], object]) -> None:
    config = json.loads(path.read_text())
    edit(config)
    path.write_text(json.dumps(config))


def cruns_copy(container: Container) -> Path:
    return container.stage.state / "crun" / container.id / "config.json"


def statuses(pid: int, key: str) -> set[str]:
    """The first word of that line of /proc/PID/status, in each thread."""
    return {path.read_text().split(f"\n{key}:")[1].split()[0]
            for path in Path(f"/proc/{pid}/task").glob("*/status")}


@pytest.mark.parametrize("runtime", ["runc", "crun"])
def test_every_action_and_test_matches_its_filter(probe: Probe, stage: Stage, runtime: str) -> None:
    """runc stores them as numbers. A wrong one would make the profile deny more than the filter."""
    calls = iter("""acct swapoff syslog reboot vhangup quotactl sethostname setdomainname
        settimeofday clock_settime adjtimex umount2 kcmp""".split())
    edits = [add_rule(next(calls), "ERRNO", {"index": 1, "value": 6, "valueTwo": 2,
                                             "op": f"SCMP_CMP_{test}"}, errnoRet=5)
             for test in "EQ NE GT GE LT LE MASKED_EQ".split()]
    edits += [add_rule(next(calls), action)
              for action in "KILL TRAP TRACE LOG KILL_THREAD KILL_PROCESS".split()]
    container = start(stage, *edits, runtime=runtime)
    assert not broken(audit(probe, container, FLAG))


@pytest.mark.parametrize("engine, options", [(Docker, []), (Podman, []),
                                             (Podman, ["--runtime=crun"])])
def test_default_profiles(probe: Probe, engine: type[Docker | Podman], options: list[str]) -> None:
    with engine() as daemon:
        daemon.run("web", *options)
        sleep = marked_sleep()
        daemon.cli("exec", "--detach", "web", *sleep)
        find_process(*sleep)
        stored, loaded = (probe.json("audit", "web", *flags)["containers"][0]
                          for flags in ([], [FLAG]))
    assert broken(loaded) == broken(stored)
    assert ("seccomp.weak" in broken(loaded)) == (engine is Podman)  # it allows mount, and more


@pytest.mark.parametrize("runtime", ["runc", "crun", "youki"])
def test_profile_edited_after_the_start(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    container = start(stage, lambda config: rules_of(config)[0]["names"].remove("bpf"),
                      runtime=runtime)
    rewrite(container.bundle / "config.json", add_rule("bpf", "ERRNO"))
    found = audit(probe, container, FLAG)
    assert of_rule(found, "seccomp.weak")[0]["message"].endswith("filter that allows bpf")
    assert not of_rule(found, "granted.seccomp")


def test_filter_that_allows_more_than_the_profile(probe: Probe, stage: Stage) -> None:
    def deny_family(test: str) -> Edit:
        return add_rule("socket", "ERRNO", {"index": 0, "value": 40, "op": f"SCMP_CMP_{test}"})

    container = start(stage, deny_family("GT"), runtime="crun")
    sleep = container.exec_sleep()
    rewrite(cruns_copy(container), lambda config: [
        edit(config) for edit in (lambda config: rules_of(config).pop(), deny_family("GE"),
                                  add_rule("acct", "ERRNO"))])
    assert not of_rule(audit(probe, container), "granted.seccomp")
    (finding,) = of_rule(audit(probe, container, FLAG), "granted.seccomp")
    assert sorted(finding["calls"]) == ["acct", "socket(0x28, 0, 0, 0, 0, 0)"]
    assert finding["pids"] == [container.pid, sleep] and finding["asked"] != finding["got"]


def test_youkis_exec_has_no_filter(probe: Probe, stage: Stage) -> None:
    require("youki")
    container = start(stage, runtime="youki")
    assert not broken(audit(probe, container, FLAG))
    pid = container.exec_sleep()
    found = audit(probe, container, FLAG)
    expected = [[pid]] if statuses(pid, "Seccomp") == {"0"} else []  # a later youki may load it
    for rule in "seccomp.off", "granted.seccomp":
        assert [finding["pids"] for finding in of_rule(found, rule)] == expected


def test_hole_in_the_other_abis(probe: Probe, stage: Stage) -> None:
    """The filter of an exec'd process counts for that process alone."""
    container = start(stage, lambda config: config["linux"].pop("seccomp"),
                      bind(BUILD / "tests/own_filter", "/bin/own_filter"), runtime="crun")
    pid = container.exec_sleep("own_filter")
    (finding,) = of_rule(audit(probe, container, FLAG), "seccomp.weak")
    assert f" mount (through {' and '.join(OTHER_ABIS)})," in finding["message"]
    assert finding["pids"] == [pid]

    rewrite(cruns_copy(container), lambda config: config["linux"].update(seccomp={
        "defaultAction": "SCMP_ACT_ALLOW",
        "architectures": [f"SCMP_ARCH_{abi.replace('i386', 'x86').upper()}" for abi in OTHER_ABIS],
        "syscalls": [{"names": ["mount"], "action": "SCMP_ACT_ERRNO"}]}))
    assert [(finding["pids"], finding["calls"])
            for finding in of_rule(audit(probe, container, FLAG), "granted.seccomp")
            if "calls" in finding] == [([pid], [f"{abi} mount" for abi in OTHER_ABIS])]


def test_stopped_process_is_unknown(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    os.kill(container.pid, signal.SIGSTOP)
    wait_for(lambda: statuses(container.pid, "State") == {"T"})
    (finding,) = of_rule(audit(probe, container, FLAG, code=3), "unknown.audit")
    assert finding["message"].endswith("is stopped") and statuses(container.pid, "State") == {"T"}


def test_paused_container(probe: Probe, stage: Stage) -> None:
    """A thread that cgroup v2 has frozen can still be traced."""
    container = start(stage, args=["actor", *["thread"] * 30])
    container.call("pause", container.id)
    traceable = statuses(container.pid, "State") != {"D"}
    found = audit(probe, container, FLAG, code=0 if traceable else 3, timeout=20)
    assert traceable or "frozen" in of_rule(found, "unknown.audit")[0]["message"]
    container.call("resume", container.id)
    assert not broken(audit(probe, container, FLAG))


@pytest.mark.once
def test_killed_while_it_reads(probe: Probe, stage: Stage) -> None:
    """With that many threads, rtprobe spends nearly all its time in reading their filters."""
    container = start(stage, lambda config: config["linux"]["resources"].pop("pids"),
                      args=["actor", *["thread"] * 300])
    wait_for(lambda: len(os.listdir(f"/proc/{container.pid}/task")) == 301)
    generator, interrupted = random.Random(1), 0
    for _ in range(15):
        with probe.start("audit", *stage.roots, FLAG, start_new_session=True) as process:
            wait_for(lambda: process.poll() is not None or any(
                path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")))
            time.sleep(generator.random() / 100)
            process.kill()
        interrupted += process.returncode == -signal.SIGKILL
        wait_for(lambda: statuses(container.pid, "State") == {"S"}
                 and statuses(container.pid, "TracerPid") == {"0"})
    assert interrupted
