"""--detect, --budget, --fail-if-worse's doubts, --counts, and the script for git bisect."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, RTPROBE, SOURCE, Json, Probe, require, series, wait_for, wrap_runtime
from schemas import faults

# Large effects and a budget that is never reached, so that no verdict depends on the machine.
GATE = ["--detect", "30%", "--budget", "240s", "--warmup", 0]
HOSTS = ["--runtime", "a=host", "--runtime", "b=host"]


def verdicts(result: Json) -> dict[str, str]:
    return {entry["metric"]: entry["verdict"] for entry in result["gate"]["metrics"]}


def words(text: str) -> str:
    return " ".join(text.split())


@pytest.fixture
def slow(tmp_path: Path) -> Path:
    return wrap_runtime(tmp_path / "slow", "builtin", start="sleep 0.08")


def test_a_sleep_is_a_regression_in_every_output(probe: Probe, slow: Path, tmp_path: Path) -> None:
    done = probe.run("lifecycle", "--runtime", "old=builtin", "--runtime", f"new={slow}", *GATE,
                     "--filter", "lifecycle.start", "--output", tmp_path / "out", code=1)
    result = json.loads((tmp_path / "out/result.json").read_text())
    (gated,), (comparison,) = result["gate"]["metrics"], result["comparisons"]

    assert faults("result", result) == []
    assert result["gate"]["verdict"] == gated["verdict"] == "regression"
    assert comparison["verdict"] == "worse" and comparison["ratio"] == gated["ratio"]
    assert comparison["ci95"][0] == gated["ci95"][0] > 1
    assert "Gate: regression" in done.stdout
    assert "Gate: regression" in probe.run("report", tmp_path / "out", "--markdown").stdout
    summary = (tmp_path / "out/gate.md").read_text()
    assert summary.startswith("## rtprobe: regression\n") and "| lifecycle.start | old: " in summary

    merged = probe.json("merge", tmp_path / "out")
    assert "gate" not in merged and merged["runs"][0]["gate"] == result["gate"]


def test_an_improvement_passes(probe: Probe, slow: Path) -> None:
    done = probe.run("lifecycle", "--runtime", f"old={slow}", "--runtime", "new=builtin", *GATE,
                     "--filter", "lifecycle.start", "--json")
    gate = json.loads(done.stdout)["gate"]
    assert gate["verdict"] == "pass" and gate["detectable"] <= 0.3
    assert gate["metrics"][0]["ci95"][1] <= 1.3
    assert "Gate: pass" in done.stderr


def test_by_default_only_the_totals_run_and_back_to_back(probe: Probe, tmp_path: Path) -> None:
    logged = wrap_runtime(tmp_path / "logged", "builtin", **{
        verb: f"echo {verb} >> {tmp_path}/log" for verb in ("create", "run", "exec")})
    result = probe.json("lifecycle", "--runtime", "old=builtin", "--runtime", f"new={logged}",
                        "--detect", "0.01%", "--runs", 6, "--warmup", 0, code=3)

    assert verdicts(result) == dict.fromkeys(
        ["lifecycle.total", "lifecycle.total.cpu", "lifecycle.total.memory"], "undecided")
    assert result["gate"]["detectable"] > result["gate"]["detect"] == 0.0001
    assert result["settings"]["lifecycle"]["gap"] == "0"
    assert (tmp_path / "log").read_text().split() == ["create"] * 6


def test_the_budget_ends_the_run_and_a_given_gap_is_kept(probe: Probe) -> None:
    result = probe.json("lifecycle", *HOSTS, "--detect", 3, "--budget", "1ms", "--gap", "100ms",
                        "--warmup", 0, code=3)
    assert faults("result", result) == []
    assert (result["gate"]["verdict"], result["gate"]["detectable"]) == ("undecided", None)
    assert {entry["pairs"] for entry in result["gate"]["metrics"]} == {1}
    assert result["settings"]["lifecycle"]["gap"] == "100ms"


@pytest.mark.parametrize(("flags", "threads"), [([], 2), (["--gap", 0], 1)])
def test_a_thread_removes_the_cgroup_wait_unless_a_gap_is_given(
        probe: Probe, tmp_path: Path, flags: list[object], threads: int) -> None:
    spy = wrap_runtime(tmp_path / "spy", "builtin", create=f"ls /proc/$PPID/task >{tmp_path}/seen")
    result = probe.json("lifecycle", "--runtime", "builtin", "--runtime", spy, *GATE, "--runs", 1,
                        *flags, code=3)
    assert len((tmp_path / "seen").read_text().split()) == threads
    assert ("times leave out the kernel's random wait" in str(result["notes"])) == (threads == 2)


def test_the_runtime_shares_the_weight_but_is_not_real_time(probe: Probe, tmp_path: Path) -> None:
    weights = " ".join(f"{top}/*/cpu.shares {top}/*/cpu.weight" for top in probe.cgroups())
    spy = wrap_runtime(tmp_path / "spy", "builtin", create=(
        f"cat /proc/self/timerslack_ns > {tmp_path}/slack; "
        f"(chrt -p $$; cat /proc/self/cgroup {weights}) > {tmp_path}/seen 2>/dev/null"))
    probe.run("lifecycle", "--runtime", "builtin", "--runtime", spy, *GATE, "--runs", 1, code=3)

    seen = (tmp_path / "seen").read_text().splitlines()
    in_cpu = [line for line in seen if line.count(":") == 2
              and "cpu" in line.split(":")[1].split(",")] or [seen[-2]]
    assert "SCHED_OTHER" in seen[0] and in_cpu[0].endswith("/runtime")
    assert seen[-1] in ("102400", "10000")
    assert int((tmp_path / "slack").read_text()) == 50000


def test_a_failure_prevents_a_pass(probe: Probe, slow: Path, tmp_path: Path) -> None:
    flaky = wrap_runtime(tmp_path / "flaky", "builtin",
                         start=f"if mkdir {tmp_path}/failed 2>/dev/null; then exit 1; fi")
    done = probe.run("lifecycle", "--runtime", slow, "--runtime", flaky, *GATE,
                     "--filter", "lifecycle.start", "--json", code=3)
    result = json.loads(done.stdout)
    assert verdicts(result) == {"lifecycle.start": "pass"}
    assert (result["gate"]["verdict"], result["gate"]["complete"]) == ("undecided", False)
    assert "a measurement failed" in done.stderr


@pytest.mark.parametrize(("arguments", "said"), [
    (["--runtime", "builtin", "--runtime", "/bin/false"], "a measurement failed"),
    ([*HOSTS, "--filter", "lifecycle.pause"], "nothing to compare"),
], ids=["a broken target", "a skipped metric"])
def test_nothing_to_compare_ends_at_once(probe: Probe, arguments: list[str], said: str) -> None:
    done = probe.run("lifecycle", *arguments, *GATE, "--json", code=3, timeout=120)
    assert json.loads(done.stdout)["gate"]["verdict"] == "undecided"
    assert said in done.stderr


def test_each_workload_is_gated_once_and_gets_a_share_of_the_budget(probe: Probe) -> None:
    result = probe.json("workload", *HOSTS, "--workloads", "noploop,syscall,stream",
                        "--filter", "workload.noploop.*,workload.syscall.*", "--syscall-time",
                        "20ms", "--nops", "1e7", "--detect", "0.01%",
                        "--budget", "6s", "--warmup", 0, code=None)
    entries = result["gate"]["metrics"]

    assert result["gate"]["complete"] and not result["errors"]
    assert len(entries) == len(result["comparisons"])
    assert {entry["metric"].split(".")[1] for entry in entries} == {"noploop", "syscall"}
    assert min(entry["pairs"] for entry in entries) > 1


def test_an_interrupted_gate_is_undecided(probe: Probe, tmp_path: Path) -> None:
    marker = wrap_runtime(tmp_path / "marker", "builtin", start=f"touch {tmp_path}/began; sleep 5")
    with probe.start("lifecycle", "--runtime", "builtin", "--runtime", marker, *GATE) as process:
        wait_for((tmp_path / "began").exists)
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode == 3
    assert "Gate: undecided, because the run was interrupted" in words(output)


def test_a_plan_gates_each_cell(probe: Probe, slow: Path, tmp_path: Path) -> None:
    plan = tmp_path / "plan.yaml"
    plan.write_text(f"runtimes: [old={slow}, new=builtin]\ndetect: 30%\nbudget: 240s\nwarmup: 0\n"
                    "filters: lifecycle.start\n"
                    "suites: [lifecycle, lifecycle: {gap: 1ms, runs: 2}]\n")
    result = probe.json("run", plan, "--output", tmp_path / "out", code=3)

    assert faults("result", result) == []
    assert [(entry["params"], entry["verdict"]) for entry in result["gate"]["metrics"]] == [
        (entry["params"], verdict)
        for entry, verdict in zip(result["comparisons"], ["pass", "undecided"], strict=True)]
    assert result["gate"]["verdict"] == "undecided"
    again = probe.json("run", plan, "--output", tmp_path / "out", "--resume", code=3)
    assert again["gate"] == result["gate"]
    assert "gates the run of one machine" in probe.run(
        "cluster", plan, "--image", "x", "--dry-run", code=2).stderr


@pytest.mark.parametrize(("arguments", "said"), [
    ("lifecycle --detect 3%", "needs a baseline and a target"),
    ("lifecycle --budget 10s", "--budget needs --detect"),
    ("lifecycle --detect 0", "too small"),
    ("lifecycle --detect 3 --fail-if-worse 3", "give only one"),
    ("kernel --detect 3", "kernel has none"),
])
def test_a_gate_that_cannot_work_is_refused(cli: Probe, arguments: str, said: str) -> None:
    assert said in cli.run(*arguments.split(), code=2).stderr


def test_fail_if_worse_says_when_it_could_not_tell(probe: Probe, slow: Path,
                                                   tmp_path: Path) -> None:
    erratic = wrap_runtime(tmp_path / "erratic", "builtin", start=(
        f"rmdir {tmp_path}/odd 2>/dev/null || {{ mkdir {tmp_path}/odd; sleep 0.3; }}"))
    done = probe.run("lifecycle", "--runtime", slow, "--runtime", erratic, "--runs", 10,
                     "--warmup", 0, "--filter", "lifecycle.start", "--fail-if-worse", "5%")
    assert "--fail-if-worse could not tell" in done.stderr
    assert "lifecycle.start of erratic" in done.stderr


def test_planted_calls_are_counted_in_their_phase(probe: Probe, tmp_path: Path) -> None:
    real = BUILD / "tools/rtmini/rtmini"
    for name, calls in ("old", 1000), ("new", 1100):
        (tmp_path / name).write_text(f"#!/bin/sh\necho \"$*\" >> {tmp_path}/{name}.log\n"
                                     f'exec {BUILD}/bench/delay call {calls} kill {real} "$@"\n')
        (tmp_path / name).chmod(0o755)
    result = probe.json("lifecycle", "--runtime", tmp_path / "old", "--runtime", tmp_path / "new",
                        "--counts", "--runs", 3, "--warmup", 0,
                        "--filter", "*.create.*,*.start.*,*.kill*,*.delete.*,*.total.*")

    def samples(phase: str, event: str, target: str = "new") -> list[int]:
        return list(series(result, f"lifecycle.{phase}.{event}", target)["samples"])

    for phase, more in ("start", 0), ("kill", 100), ("delete", 0), ("total", 100):
        difference = min(samples(phase, "syscalls")) - min(samples(phase, "syscalls", "old"))
        assert abs(difference - more) <= 10
    for event in "syscalls", "faults":
        phases = [samples(phase, event) for phase in ("create", "start", "kill", "delete")]
        assert min(map(min, phases)) > 10
        assert list(map(sum, zip(*phases))) == samples("total", event)
    # Instructions are counted or skipped, as this CPU allows.
    assert "lifecycle.total.instructions" in {
        entry["metric"] for entry in result["series"] + result["skipped"]}
    # The counted containers are others than the timed ones.
    assert len(series(result, "lifecycle.kill", "new")["samples"]) == 3
    assert (tmp_path / "new.log").read_text().count(" create ") == 6


@pytest.mark.parametrize(("arguments", "said"), [
    (["--filter", "*.total.faults"], "need --counts"),
    (["--filter", "lifecycle.total", "--counts"], "--counts needs --filter to keep a count"),
])
def test_counts_and_filters_must_agree(probe: Probe, arguments: list[str], said: str) -> None:
    assert said in probe.run("lifecycle", "--runtime", "host", *arguments, code=3).stderr


@pytest.mark.once
def test_git_bisect_finds_the_slow_commit(probe: Probe, slow: Path, tmp_path: Path) -> None:
    """The third commit does not build, and only the fifth is slower than the good build."""
    require("git")
    fast = wrap_runtime(tmp_path / "fast", "builtin").read_text()
    slower = wrap_runtime(tmp_path / "slower", "builtin", start="sleep 0.25").read_text()
    repository = tmp_path / "repository"
    repository.mkdir()

    def git(*arguments: object) -> str:
        return subprocess.run(
            ["git", "-c", "user.name=test", "-c", "user.email=test@example.org",
             *map(str, arguments)], cwd=repository, capture_output=True, text=True, check=True,
            env=probe.env | {"PATH": f"{RTPROBE.parent}:{os.environ['PATH']}"}).stdout

    git("init")
    for number, source in enumerate([fast, fast, "", fast, slower], 1):
        (repository / "source").write_text(source)
        git("add", "source")
        git("commit", "--allow-empty", "-m", f"commit {number}")
    git("bisect", "start", "HEAD", "HEAD~4")
    output = git("bisect", "run", SOURCE / "examples/bisect.sh", slow,
                 "test -s source && install source built", "built",
                 *GATE, "--filter", "lifecycle.start")

    assert "Gate: pass" in output and "# skip: " in git("bisect", "log")
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "commit 5\n"
