"""`rtprobe lifecycle` on real runtimes."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness import RUNTIMES, Probe, require, series, wrap_runtime

PHASES = ["create", "start", "ready", "exec", "pause", "resume", "kill", "delete", "total", "run",
          "force_delete"]
QUICK = ["--warmup", 0, "--gap", 0]


@pytest.mark.parametrize("runtime", ["builtin", *RUNTIMES])
def test_every_phase_is_measured(probe: Probe, runtime: str) -> None:
    require(*{runtime} - {"builtin"})
    result = probe.json("lifecycle", "--runtime", runtime, "--runs", 2, *QUICK)

    assert (result["errors"], result["skipped"]) == ([], [])
    assert result["targets"][0]["version"][0].isdigit()
    times = {phase: series(result, f"lifecycle.{phase}")["samples"] for phase in PHASES}
    assert all(len(samples) == 2 and all(type(ns) is int and ns > 0 for ns in samples)
               for samples in times.values())
    for i in range(2):
        assert times["total"][i] == sum(times[p][i] for p in ("create", "start", "kill", "delete"))
        assert times["ready"][i] > times["create"][i]
    assert series(result, "lifecycle.total.cpu")["median"] > 100_000
    assert series(result, "lifecycle.total.memory")["median"] > 100_000


def test_host_skips_the_phases_that_it_lacks(probe: Probe) -> None:
    result = probe.json("lifecycle", "--runtime", "host", "--runs", 1, *QUICK)

    skipped = {entry["metric"]: entry["reason"] for entry in result["skipped"]}
    assert skipped["lifecycle.pause"] == skipped["lifecycle.create"] == "host has no container"
    assert not skipped.keys() & {entry["metric"] for entry in result["series"]}
    assert series(result, "lifecycle.run")["median"] > 0


def test_without_a_target_it_takes_builtin_and_what_is_on_path(probe: Probe) -> None:
    require(*RUNTIMES)
    result = probe.json("lifecycle", "--runs", 1, "--warmup", 0, "--filter", "lifecycle.run")

    assert [target["label"] for target in result["targets"]] == ["builtin", *RUNTIMES]
    assert {entry["metric"] for entry in result["series"]} == {"lifecycle.run"}
    assert {entry["baseline"] for entry in result["comparisons"]} == {"builtin"}


def test_a_slower_phase_is_found_and_fails_the_gate(probe: Probe, tmp_path: Path) -> None:
    slow = wrap_runtime(tmp_path / "slow", "builtin", start="sleep 0.15")
    done = probe.run("lifecycle", "--runtime", "old=builtin", "--runtime", f"new={slow}",
                     "--runs", 12, "--filter", "lifecycle.start", "--fail-if-worse", "5%", "--json",
                     code=1)

    (comparison,) = json.loads(done.stdout)["comparisons"]
    assert (comparison["target"], comparison["verdict"]) == ("new", "worse")
    assert "new: lifecycle.start" in done.stderr


def test_a_gate_with_too_few_rounds_does_not_pass(probe: Probe) -> None:
    done = probe.run("lifecycle", "--runtime", "a=host", "--runtime", "b=host", "--runs", 2,
                     "--filter", "lifecycle.run", "--fail-if-worse", "5", code=3)
    assert "cannot tell" in done.stderr


def test_a_helper_that_nobody_waits_for_is_billed(probe: Probe, tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "done")
    burn = ("import time\nheld = b'x' * (64 << 20)\nwhile time.process_time() < 0.1: pass\n"
            f"open('{tmp_path}/done', 'w').close()")
    (tmp_path / "burn.py").write_text(burn)
    runtime = wrap_runtime(tmp_path / "greedy", "builtin",
                           delete=f"(/usr/bin/python3 {tmp_path}/burn.py &); cat {tmp_path}/done")
    result = probe.json("lifecycle", "--runtime", runtime, "--runs", 1, "--warmup", 0,
                        "--filter", "lifecycle.delete.cpu,lifecycle.*.memory")

    assert series(result, "lifecycle.delete.cpu")["median"] > 90_000_000
    assert series(result, "lifecycle.create.memory")["median"] < 64 << 20
    assert series(result, "lifecycle.total.memory")["median"] > 64 << 20


def test_the_seed_decides_the_order_within_rounds(probe: Probe, tmp_path: Path) -> None:
    log = tmp_path / "order"
    targets = [f"--runtime={wrap_runtime(tmp_path / n, 'builtin', run=f'printf {n} >>{log}')}"
               for n in "abc"]
    orders = []
    for seed in (7, 7, 8):
        log.write_text("")
        probe.json("lifecycle", *targets, "--seed", seed, "--runs", 4, "--warmup", 0,
                   "--filter", "lifecycle.run")
        orders.append(log.read_text())

    assert orders[0] == orders[1] != orders[2]
    rounds = [orders[0][i:i + 3] for i in range(0, 12, 3)]
    assert all(sorted(order) == ["a", "b", "c"] for order in rounds) and len(set(rounds)) > 1


@pytest.mark.parametrize("runtime", ["host", "builtin", *RUNTIMES])
def test_cpus_pins(probe: Probe, runtime: str) -> None:
    require(*{runtime} - {"host", "builtin"})
    cpu = max(os.sched_getaffinity(0))
    result = probe.json("lifecycle", "--runtime", runtime, "--cpus", cpu, "--runs", 1, *QUICK,
                        "--filter", "lifecycle.ready,lifecycle.exec")
    assert result["settings"]["lifecycle"]["cpus"] == str(cpu)
    assert series(result, "lifecycle.exec")["failures"] == 0


def test_a_container_on_the_wrong_cpus_is_a_failure(probe: Probe, tmp_path: Path) -> None:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    runtime = wrap_runtime(
        tmp_path / "slips", "builtin",
        start=f'taskset -pc {cpus[0]} "$(cat {probe.work}/*/rtprobe-*/pid)" >/dev/null')
    done = probe.run("lifecycle", "--runtime", runtime, "--cpus", f"{cpus[0]},{cpus[1]}",
                     "--runs", 1, "--warmup", 0, code=3)
    assert f"but runs on {cpus[0]}" in done.stderr


def test_a_terminal_gets_a_progress_bar_and_the_table_a_sentence(probe: Probe) -> None:
    master, slave = pty.openpty()
    with probe.start("lifecycle", "--runtime", "builtin", "--runtime", "host", "--runs", 2,
                     "--filter", "lifecycle.total", stderr=slave) as process:
        table = process.communicate()[0]
    os.write(slave, b"END")  # a terminal may pass the output on in pieces
    bar = ""
    while not bar.endswith("END"):
        bar += os.read(master, 65536).decode()
    os.close(master)
    os.close(slave)

    assert "lifecycle [" in bar and "1/2" in bar
    assert all(word in table for word in ("median", "p95", "ratio", "lifecycle.total:"))


@pytest.mark.parametrize(("arguments", "message"), [
    (["lifecycel"], 'did you mean "lifecycle"'),
    (["lifecycle", "--runs", "0"], "--runs: 0 is too small"),
    (["lifecycle", "runc"], 'unexpected argument "runc"'),
    (["lifecycle", "--cpus", "999"], "CPU 999 is not available"),
    (["lifecycle", "--runtime", "runc", "--runtime", "runc"], 'the label "runc" is taken'),
    (["lifecycle", "--runtime", "nonesuch:runc"], 'unknown engine "nonesuch"'),
    (["lifecycle", "--filter", "lifecycle.totl"], 'did you mean "lifecycle.total"'),
    (["lifecycle", "--bundle", "/nonexistent"], "/nonexistent/config.json"),
    (["list", "nonesuch"], 'unknown suite "nonesuch"'),
])
def test_bad_usage_is_exit_2(cli: Probe, arguments: list[str], message: str) -> None:
    done = cli.run(*arguments, code=2)
    assert message in done.stderr and done.stdout == ""


def test_doctor_tells_a_working_runtime_from_a_broken_one(probe: Probe) -> None:
    answer = probe.json("doctor", "--runtime", "builtin", "--runtime", "/bin/true",
                        "--runtime", "absent", code=3)
    status = {check["subject"]: check["status"] for check in answer["checks"]}
    assert (status["builtin"], status["true"], status["absent"]) == ("ok", "failed", "failed")


def test_version_and_list(cli: Probe) -> None:
    require("runc")
    found = {target["label"]: target["version"] for target in cli.json("version")["targets"]}
    assert found["runc"] in subprocess.check_output(["runc", "--version"], text=True)

    (suite,) = cli.json("list", "lifecycle")["suites"]
    assert {f"lifecycle.{phase}" for phase in PHASES} <= {row["name"] for row in suite["metrics"]}
