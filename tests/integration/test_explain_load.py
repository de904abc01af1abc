"""explain with several containers at once, and of a user's own command."""

import json
import os
import resource
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

from engines import IMAGE, Docker
from harness import Probe, require, series, wait_for
from schemas import faults
from test_explain import DELAY, MS, QUICK, phases_of

pytestmark = pytest.mark.traces


def test_what_grows_under_load_is_ranked_against_a_lone_start(probe: Probe, tmp_path: Path) -> None:
    """The wrapper's `start` takes 100 ms for each container that exists."""
    require("crun")
    slow = tmp_path / "slow"
    slow.write_text(f"""#!/bin/sh
        ms=$((100 * $(ls {probe.work}/*/*/config.json | wc -l)))
        exec {DELAY} sleep $ms start crun "$@"\n""")
    slow.chmod(0o755)
    result = probe.json("explain", *QUICK, "--runs", 3, "--parallel", 3, "--alive", 2,
                        "--runtime", slow)

    alone, loaded = result["explain"]
    assert (alone["params"], loaded["params"]) == ({"load": "none"}, {"parallel": 3, "alive": 2})
    assert [phase["rounds"] for phase in loaded["phases"]] == [9] * 4
    assert min(phase["explained"] for phase in loaded["phases"]) > 0.9
    # Each container's path must be its own, and not that of whichever one rtprobe saw last.
    for sample in series(result, "explain.sleep", phase="start", parallel=3)["samples"]:
        assert 495 * MS < sample < 600 * MS
    difference = loaded["difference"]
    sleep = next(cost for cost in difference["costs"] if cost["category"] == "sleep")
    assert loaded["baseline"] == "slow"
    assert sleep["difference_ns"] == pytest.approx(400 * MS, rel=0.1)
    assert faults("result", result) == []


def test_an_engine_is_traced_under_load(probe: Probe) -> None:
    require("dockerd", "crun")
    result = probe.json("explain", *QUICK, "--runs", 1, "--parallel", 2, "--phases", "start",
                        "--private-daemon", "--runtime", "docker:crun")

    (phase,) = result["explain"][1]["phases"]
    assert phase["rounds"] == 2
    assert {"dockerd", "crun"} <= {program["name"] for program in phase["programs"]}


def test_a_command_is_followed_through_the_daemons(probe: Probe) -> None:
    with Docker() as docker:
        bystander = docker.run("bystander")
        done = probe.run("explain", "--json", "--buffer", "32M", "--", *docker.client(), "run",
                         "--rm", "--network=none", IMAGE, "sh", "-c", "echo inside; exit 7", code=7)
        assert Path(f"/proc/{bystander}").exists()
        assert docker.cli("ps", "--all", "--format", "{{.Names}}") == "bystander"

    result = json.loads(done.stdout)
    phase = phases_of(result, "host")["command"]
    assert "inside" in done.stderr
    assert result["explain"][0]["exit_status"] == 7
    programs = {item["name"] for item in phase["programs"]}
    assert {"docker", "dockerd", "containerd", "runc"} <= programs
    assert sum(item["path_ns"] for item in phase["programs"]) + phase["other_work_ns"] == \
        pytest.approx(phase["waterfall"]["wall_ns"], abs=1000)
    assert any("/docker/" in frame for frame in phase["flame"]["frames"])
    assert faults("result", result) == []


def test_a_command_runs_once_as_it_would_alone(probe: Probe, tmp_path: Path) -> None:
    script = "(readlink /proc/self/ns/mnt; umask; ulimit -n; echo $NOTIFY_SOCKET) >>seen;" \
        "sleep 600 >/dev/null 2>&1 & echo $! >daemon"
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (500, 5000))
    text = probe.run("explain", "--buffer", "32M", "--", "sh", "-c", script, cwd=tmp_path,
                     umask=0o77, env=probe.env | {"NOTIFY_SOCKET": "kept"}, preexec_fn=limit).stdout
    daemon = int((tmp_path / "daemon").read_text())

    assert "(sleep) S" in Path(f"/proc/{daemon}/stat").read_text()
    os.kill(daemon, signal.SIGKILL)
    assert (tmp_path / "seen").read_text().split() == [
        os.readlink("/proc/self/ns/mnt"), "0077", "500", "kept"]
    assert "on the critical path" in text and "\nreadlink " in text


def test_a_program_may_be_overwritten_between_rounds(probe: Probe, tmp_path: Path) -> None:
    script = f"cp {DELAY} copy; ./copy spin 30 x true x; [ ! -e once ] || : >copy; touch once"
    result = probe.json("explain", *QUICK, "--runs", 2, "--", "sh", "-c", script, cwd=tmp_path)

    costs = phases_of(result, "host")["command"]["costs"]
    assert "main" in {cost.get("function") for cost in costs}


@pytest.mark.parametrize(("command", "code"), [
    (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM), (["no-such-program"], 127),
    (["/etc/passwd"], 126)])
def test_a_commands_failure_is_passed_on(probe: Probe, command: list[str], code: int) -> None:
    probe.run("explain", *QUICK, "--runs", 3, "--", *command, code=code)


@pytest.mark.parametrize("how", ["timeout", "interrupt"])
def test_a_command_cut_short_is_stopped_whole(probe: Probe, tmp_path: Path, how: str) -> None:
    child = tmp_path / "child"
    with probe.start("explain", "--timeout", 1 if how == "timeout" else 600, "--", "sh", "-c",
                     f"(sleep 600 & echo $! >{child}.new); mv {child}.new {child}; sleep 600",
                     stdout=subprocess.DEVNULL) as process:
        wait_for(child.exists)
        if how == "interrupt":
            process.send_signal(signal.SIGINT)
        stderr = process.communicate()[1]

    assert process.returncode == 3
    assert ("--timeout" if how == "timeout" else "interrupted") in stderr
    wait_for(lambda: not Path(f"/proc/{child.read_text().strip()}").exists())


@pytest.mark.parametrize(("flags", "cause"), [
    (["--runtime", "runc", "crun"], '"crun" is a command'),
    (["--parallel", 2, "--", "true"], "--parallel"),
    (["--parallel", 2, "--phases", "exec"], "not exec")])
def test_flags_that_contradict_are_refused(cli: Probe, flags: list[object], cause: str) -> None:
    assert cause in cli.run("explain", *flags, code=2).stderr
