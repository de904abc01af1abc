"""`rtprobe scale --rate`. No test needs the machine to keep up with a rate."""

import json
import signal
from pathlib import Path

import pytest

from harness import Json, Probe, require, series, wait_for, wrap_runtime

ONCE = ["--runs", 1]


def wrapped(directory: Path, **actions: str) -> str:
    return f"wrapped={wrap_runtime(directory / 'wrapped', 'builtin', **actions)}"


def counts(result: Json) -> list[tuple[int, int, int]]:
    return [(load["due"], load["failed"], load["dropped"]) for load in result["scale_loads"]]


def after_the_first(directory: Path, action: str) -> str:
    """A shell command that runs `action` in every call but the first, which is not measured."""
    return f"mkdir {directory}/first 2>/dev/null || {{ {action}; }}"


@pytest.mark.parametrize("op", ["start", "exec"])
@pytest.mark.parametrize("target", ["runc", "crun", "host"])
def test_every_operation_that_is_due_runs(probe: Probe, target: str, op: str) -> None:
    require(*{target} - {"host"})
    result = probe.json("scale", *ONCE, "--rate", 80, "--duration", "100ms", "--op", op,
                        "--runtime", target)
    latencies, p99, achieved, cpu = (
        series(result, f"scale.load.{name}", target, op=op, rate=80)["samples"]
        for name in ("latency", "p99", "achieved", "host_cpu"))
    assert counts(result) == [(8, 0, 0)] and len(latencies) == 8 and len(cpu) == 1
    assert sorted(latencies)[-2] <= p99[0] <= max(latencies)
    assert 0 < achieved[0] <= 80.001
    assert result["scale_loads"][0]["sustained"] == (achieved[0] >= 76)


def test_a_stall_shows_as_a_backlog(probe: Probe, tmp_path: Path) -> None:
    """No exec ends until all ten have begun, which a closed loop would never reach."""
    barrier = (f"echo >>{tmp_path}/begun; "
               f'until [ "$(wc -l <{tmp_path}/begun)" = 10 ]; do sleep 0.05; done')
    result = probe.json("scale", *ONCE, "--rate", 10, "--duration", "1s", "--op", "exec",
                        "--runtime", wrapped(tmp_path, exec=after_the_first(tmp_path, barrier)))
    latencies = series(result, "scale.load.latency")["samples"]
    assert len(latencies) == 10
    assert all(latency > (9 - index) * 100e6 for index, latency in enumerate(latencies))
    assert series(result, "scale.load.p99")["median"] > 800e6


def test_the_backlog_is_bounded(probe: Probe, tmp_path: Path) -> None:
    slow = wrapped(tmp_path, exec=after_the_first(tmp_path, "sleep 2"))
    done = probe.run("scale", *ONCE, "--rate", 100, "--duration", "100ms", "--backlog", 3, "--op",
                     "exec", "--runtime", slow, "--output", tmp_path / "out")
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert counts(result) == [(10, 0, 7)]
    assert series(result, "scale.load.latency")["failures"] == 7
    text = " ".join(done.stdout.split())
    assert "wrapped (op=exec) does not sustain 100 a second" in text and "7 of 10 dropped" in text


def test_the_highest_sustained_rate_is_named(probe: Probe, tmp_path: Path) -> None:
    """A round of one operation is always sustained. A second one finds the backlog full."""
    done = probe.run("scale", *ONCE, "--rate", "50,5,10", "--duration", "100ms", "--backlog", 1,
                     "--op", "exec", "--runtime", wrapped(tmp_path, exec="sleep 0.1"))
    text = " ".join(done.stdout.split())
    assert "sustains 10 a second" in text and "but not 50 a second" in text


def test_a_failed_start_is_counted(probe: Probe, tmp_path: Path) -> None:
    once = f"! mkdir {tmp_path}/failed 2>/dev/null || {{ echo out of luck >&2; exit 1; }}"
    result = probe.json("scale", *ONCE, "--rate", 40, "--duration", "100ms", "--runtime",
                        wrapped(tmp_path, start=after_the_first(tmp_path, once)), code=3)
    assert counts(result) == [(4, 1, 0)] and not result["scale_loads"][0]["sustained"]
    assert "1 of 4 operations failed" in str(result["errors"])
    assert "out of luck" in str(result["errors"])


def test_an_exec_that_runs_nothing_is_caught(probe: Probe, tmp_path: Path) -> None:
    result = probe.json("scale", *ONCE, "--rate", 40, "--duration", "100ms", "--op", "exec",
                        "--runtime", wrapped(tmp_path, exec=after_the_first(tmp_path, "exit 0")),
                        code=3)
    assert "4 execs reported success, but the payload ran 0 times" in str(result["errors"])
    assert not result["series"]


def test_an_interrupt_leaves_nothing(probe: Probe, tmp_path: Path) -> None:
    target = wrapped(tmp_path, start=after_the_first(tmp_path, f"touch {tmp_path}/loaded; sleep 9"))
    with probe.start("scale", "--rate", 10, "--duration", "2s", "--runtime", target) as process:
        wait_for((tmp_path / "loaded").exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 3


def test_in_a_plan_and_in_the_gate(probe: Probe, tmp_path: Path) -> None:
    slow = wrapped(tmp_path, exec="sleep 0.5")
    (tmp_path / "plan.yaml").write_text(json.dumps({
        "runtimes": ["host", slow], "filter": ["scale.load.p99"], "fail-if-worse": "10%",
        "suites": [{"scale": {"rate": [10], "op": "exec", "duration": "100ms"}}]}))
    result = probe.json("run", tmp_path / "plan.yaml", code=1)
    assert [(entry["metric"], entry["verdict"]) for entry in result["comparisons"]] == [
        ("scale.load.p99", "worse")]


@pytest.mark.parametrize(("words", "message"), [
    ("--op exec", "--op needs --rate"),
    ("--rate 0", "too small"),
    ("--rate 5 --op pause", "pause"),
    ("--rate 100000 --op exec", "shorten --duration"),
])
def test_bad_requests_are_refused_at_once(cli: Probe, words: str, message: str) -> None:
    assert message in cli.run("scale", *words.split(), code=2).stderr
