"""`rtprobe scale` and `rtprobe limits`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import RUNTIMES, Json, Probe, require, series

ONCE = ["--runs", 1, "--warmup", 0]
MIB = 1 << 20


def faulty_runc(directory: Path, fault: str) -> str:
    """A target that runs `fault`, with `args` at hand, and then the real runc."""
    require("runc")
    path = directory / "faulty"
    path.write_text(f"#!{sys.executable} -S\nimport json, os, sys\nargs = sys.argv[1:]\n{fault}\n"
                    f"os.execv({shutil.which('runc')!r}, ['runc', *args])\n")
    path.chmod(0o755)
    return f"faulty={path}"


def verdicts(result: Json) -> dict[str, str]:
    return {entry["limit"]: entry["verdict"] for entry in result["limits"]}


@pytest.mark.parametrize("target", [*RUNTIMES, "builtin"])
def test_scale_on_every_runtime(probe: Probe, target: str) -> None:
    require(*{target} & set(RUNTIMES))
    result = probe.json("scale", *ONCE, "--containers", 4, "--parallel", "1,3", "--hold", 0,
                        "--runtime", target)

    def samples(metric: str, parallel: int) -> list[float]:
        found = series(result, f"scale.{metric}", target, containers=4, parallel=parallel)
        return list(found["samples"])

    for phase in "start", "destroy":
        for parallel in 1, 3:
            latencies = samples(f"{phase}.latency", parallel)
            span_ns = 4e9 / samples(f"{phase}.rate", parallel)[0]
            assert len(latencies) == 4
            assert max(latencies) <= span_ns + 1 and sum(latencies) <= parallel * (span_ns + 1)
            assert sorted(latencies)[2] <= samples(f"{phase}.p99", parallel)[0] <= max(latencies)
    first, *_, last = samples("start.latency", 1)
    assert samples("start.growth", 1) == [pytest.approx(last / first)]
    assert samples("memory", 1)[0] > (4 * MIB if target == "runsc" else 16384)


def test_scale_goes_on_after_a_failed_start(probe: Probe, tmp_path: Path) -> None:
    fault = (f"if 'start' in args and not os.path.exists('{tmp_path}/failed'):\n"
             f"    os.mkdir('{tmp_path}/failed')\n    sys.exit('out of luck')")
    result = probe.json("scale", *ONCE, "--containers", 3, "--parallel", 1, "--hold", 0,
                        "--runtime", faulty_runc(tmp_path, fault), code=3)
    started = series(result, "scale.start.latency")
    assert (len(started["samples"]), started["failures"]) == (2, 1)
    assert not series(result, "scale.start.rate")["samples"]
    assert "out of luck" in str(result["errors"])


@pytest.mark.parametrize("target", [*RUNTIMES, "builtin", "host"])
def test_limits_hold(probe: Probe, target: str) -> None:
    require(*{target} & set(RUNTIMES))
    result = probe.json("limits", *ONCE, "--window", "100ms", "--cpu-quota", "4ms",
                        "--memory-limit", "64M", "--runtime", target)
    updates = target != "runsc" or "\tupdate " in subprocess.run(
        ["runsc", "help"], capture_output=True, text=True, check=False).stdout
    tested = ["cpu", "memory", "pids", *["update"] * updates]
    assert verdicts(result) == dict.fromkeys(tested, "enforced")
    if not updates:
        reasons = {entry["metric"]: entry["reason"] for entry in result["skipped"]}
        assert "no update command" in reasons["limits.update.call"]
    assert 0 < series(result, "limits.memory.reached")["median"] < 64 * MIB
    assert series(result, "limits.pids.reached")["median"] == 64 or target == "runsc"


DROPS_LIMITS = """
if 'create' in args:
    path = args[args.index('--bundle') + 1] + '/config.json'
    config = json.load(open(path))
    config['linux']['resources'] = {'devices': config['linux']['resources']['devices']}
    with open(path, 'w') as file:
        json.dump(config, file)
"""


def test_ignored_limits_are_named(probe: Probe, tmp_path: Path) -> None:
    done = probe.run("limits", *ONCE, "--tests", "memory,pids", "--memory-limit", "16M",
                     "--pids-limit", 16, "--runtime", faulty_runc(tmp_path, DROPS_LIMITS), code=1)
    text = " ".join(done.stdout.split())
    assert "faulty accepts a memory limit and ignores it: it filled 32.0 MiB" in text
    assert "faulty accepts a pids limit and ignores it: it ran 32 processes" in text
    assert "memory faulty ignored" in text and "Nothing was measured" not in text


def test_an_ignored_quota_is_caught(probe: Probe, tmp_path: Path) -> None:
    """The quota is 1% of a CPU. Even on a busy machine, the container takes far more."""
    result = probe.json("limits", *ONCE, "--tests", "cpu", "--cpu-quota", "1ms", "--cpu-period",
                        "100ms", "--window", "1s", "--runtime",
                        faulty_runc(tmp_path, DROPS_LIMITS), code=1)
    assert verdicts(result) == {"cpu": "ignored"}
    share = series(result, "limits.cpu.share")
    assert (share["samples"], share["failures"]) == ([], 1)


def test_an_ignored_quota_never_passes(probe: Probe, tmp_path: Path) -> None:
    """One thread cannot clearly exceed 99% of a CPU, so only the cgroup shows the missing quota."""
    result = probe.json("limits", *ONCE, "--tests", "cpu", "--cpu-quota", "9.9ms", "--window",
                        "100ms", "--runtime", faulty_runc(tmp_path, DROPS_LIMITS), code=3)
    assert verdicts(result) == {"cpu": "unknown"}
    assert 0 < series(result, "limits.cpu.share")["median"] < 1.2


def test_an_ignored_update_is_caught(probe: Probe, tmp_path: Path) -> None:
    result = probe.json("limits", *ONCE, "--tests", "update", "--window", "100ms", "--runtime",
                        faulty_runc(tmp_path, "if 'update' in args: sys.exit()"), code=1)
    assert verdicts(result) == {"update": "ignored"}
    assert not any(entry["samples"] for entry in result["series"])


def test_ignoring_a_limit_never_reads_better(probe: Probe, tmp_path: Path) -> None:
    result = probe.json("limits", "--tests", "memory,pids", "--memory-limit", "16M", "--pids-limit",
                        16, "--runtime", "builtin", "--runtime",
                        faulty_runc(tmp_path, DROPS_LIMITS), code=1)
    assert all(entry["verdict"] != "better" for entry in result["comparisons"])
    for metric in "limits.memory.reached", "limits.pids.reached":
        ignoring = series(result, metric, "faulty")
        assert (ignoring["samples"], ignoring["failures"]) == ([], 6)
        assert len(series(result, metric, "builtin")["samples"]) == 6


def test_merge_keeps_verdicts_and_runs(probe: Probe, tmp_path: Path) -> None:
    commands = [["limits", "--tests", "pids"], ["workload", "noploop", "--nops", "1e6"]] * 2
    for number, command in enumerate(commands):
        result = probe.json(*command, *ONCE, "--runtime", "builtin")
        (tmp_path / f"{number}.json").write_text(json.dumps(result))
    probe.run("merge", *sorted(tmp_path.glob("*.json")), "--output", tmp_path / "all")
    merged = json.loads((tmp_path / "all" / "result.json").read_text())
    assert [entry["verdict"] for entry in merged["limits"]] == ["enforced"] * 2
    assert [run["round"] for run in merged["workload_runs"]] == series(
        merged, "workload.noploop.rate")["rounds"]


@pytest.mark.parametrize(("words", "message"), [
    ("scale --containers 0", "too small"),
    ("limits --memory-limit 100T", "would need 200 TiB of memory"),
    ("limits --raise-from 80% --raise-to 40%", "must be above"),
    ("limits --cpu-period 100ms", "--window must be at least"),
    ("limits --tests disk", "disk"),
])
def test_bad_requests_are_refused_at_once(cli: Probe, words: str, message: str) -> None:
    assert message in cli.run(*words.split(), code=2).stderr
