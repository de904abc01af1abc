"""rtprobe explain, on real runtimes and the real kernel's tracepoints."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import BUILD, RTPROBE, Json, Probe, require, series, wait_for, wrap_runtime
from results import MadeResult
from schemas import faults

pytestmark = pytest.mark.traces

DELAY = BUILD / "bench" / "delay"
MS = 1_000_000
# The buffers are large because they also receive the events of every other process.
QUICK = ("--warmup", 0, "--gap", 0, "--buffer", "32M")
PHASES = ["create", "start", "kill", "delete", "exec", "pause", "resume", "force_delete", "run"]


def phases_of(result: Json, target: str) -> dict[str, Json]:
    (entry,) = (entry for entry in result["explain"] if entry["target"] == target)
    return {phase["phase"]: phase for phase in entry["phases"]}


def wrapper(path: Path, how: str, milliseconds: int, verb: str, delay: Path = DELAY) -> Path:
    """Writes a script that runs crun, and adds a known delay to one of its commands."""
    words = [str(delay), how, str(milliseconds), verb, "crun"]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(("targets", "wanted"), [
    (["runc", "crun", "builtin"], PHASES),
    (["runc", "youki", "runsc"], PHASES[:4]),
])
def test_the_parts_of_every_phase_add_up(probe: Probe, targets: list[str],
                                         wanted: list[str]) -> None:
    require(*(name for name in targets if name != "builtin"))
    chosen = [] if wanted == PHASES else ["--phases", ",".join(wanted)]
    result = probe.json("explain", *QUICK, "--runs", 1, *chosen,
                        *(f"--runtime={name}" for name in targets))

    assert faults("result", result) == []
    for target in targets:
        phases = phases_of(result, target)
        assert list(phases) == wanted
        for name, phase in phases.items():
            waterfall = phase["waterfall"]
            parts = waterfall["category_ns"]
            assert sum(parts.values()) == waterfall["wall_ns"]
            for category, time_ns in parts.items():
                found = series(result, f"explain.{category}", target, phase=name)
                assert found["samples"] == [time_ns]
            edges = [0, *(piece["end_ns"] for piece in waterfall["slices"])]
            assert [piece["begin_ns"] for piece in waterfall["slices"]] == edges[:-1]
            assert edges[-1] == waterfall["wall_ns"]
            assert parts["unexplained"] < waterfall["wall_ns"]

    processes = phases_of(result, "runc")["create"]["waterfall"]["processes"]
    assert {"runc", "runc:[2:INIT]"} <= {process["name"] for process in processes}


def test_a_sleep_and_a_spin_land_in_their_category_and_phase(probe: Probe, tmp_path: Path) -> None:
    require("crun")
    result = probe.json(
        "explain", *QUICK, "--runs", 3, "--phases", "start,delete",
        "--runtime", f"sleeper={wrapper(tmp_path / 'sleeper', 'sleep', 200, 'start')}",
        "--runtime", f"spinner={wrapper(tmp_path / 'spinner', 'spin', 200, 'delete')}")

    def median_ms(category: str, target: str, phase: str) -> float:
        return float(series(result, f"explain.{category}", target, phase=phase)["median"]) / MS

    assert median_ms("sleep", "sleeper", "start") > 100
    assert median_ms("compute", "spinner", "delete") > 100
    assert median_ms("sleep", "spinner", "start") < 100
    assert median_ms("compute", "sleeper", "start") < 100
    assert median_ms("compute", "spinner", "start") < 100
    (cost,) = (cost for cost in phases_of(result, "sleeper")["start"]["costs"]
               if (cost["category"], cost["process"]) == ("sleep", "delay"))
    assert cost["text"].startswith("delay sleeps ") and " once in start" in cost["text"]


def test_work_for_the_container_is_named(probe: Probe) -> None:
    result = probe.json("explain", *QUICK, "--runs", 7, "--phases", "create",
                        "--runtime", "builtin", "--resolution", "1e9")

    for category in ["exec", "compute", "namespace", "mount", "cgroup", "file", "memory"]:
        assert series(result, f"explain.{category}", phase="create")["max"] > 0, category


def test_a_wait_in_the_kernel_names_a_kernel_function(probe: Probe) -> None:
    """crun waits for RCU when it moves its child into the cgroup, and when it unmounts."""
    require("crun")
    symbols = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    functions = {name.split(".")[0] for address, _, name, *_ in symbols if int(address, 16)}
    if not functions:
        pytest.skip("/proc/kallsyms hides its addresses")
    result = probe.json("explain", "--warmup", 0, "--buffer", "32M", "--runs", 3,
                        "--phases", "create,kill,delete", "--runtime", "crun")

    sites = {cost["site"] for phase in phases_of(result, "crun").values()
             for cost in phase["costs"] if "site" in cost}
    assert sites and sites <= functions


def test_the_path_leads_through_an_engines_daemon(probe: Probe) -> None:
    require("dockerd", "crun")
    result = probe.json("explain", *QUICK, "--runs", 1, "--phases", "start", "--private-daemon",
                        "--runtime", "docker:crun")

    processes = phases_of(result, "docker:crun")["start"]["waterfall"]["processes"]
    assert "dockerd" in {process["name"] for process in processes}


def test_terminal_page_and_trace(probe: Probe, tmp_path: Path) -> None:
    require("crun")
    odd = Path(shutil.copy(DELAY, tmp_path / "<i>\x1b[1m"))
    wrapper(tmp_path / "slow", "sleep", 200, "kill", delay=odd)
    out = tmp_path / "out"
    text = probe.run("explain", *QUICK, "--runs", 1, "--phases", "create,start,kill,delete",
                     "--runtime", "crun", "--runtime", tmp_path / "slow", "--output", out,
                     "--verbose").stdout

    assert "slow, kill: " in text and "zzz" in text and "fixed sleeps" in text
    assert "slow minus crun" in text
    assert text.startswith("In total, slow and crun cannot be told apart")  # from one round
    assert "\x1b" not in text and "<i>\\x1b[1m sleeps" in text

    events = json.loads((out / "explain.trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    assert {(span["pid"], span["tid"]) for span in spans} <= named
    assert [span["name"] for span in spans if span["cat"] == "phase"] == PHASES[:4] * 2
    assert any(span["cat"] == "sleep" for span in spans)

    probe.run("report", out, "--output", tmp_path / "report")
    (page,) = (tmp_path / "report").glob("*.html")
    assert page.read_text().count('class="waterfall"') == 8
    assert page.read_text().count('class="flame"') == 8
    assert "Red takes longer than in crun" in page.read_text()
    assert "<i>" not in page.read_text()
    picture = ElementTree.parse(out / "explain.flame.svg").getroot()
    assert "<i>\\x1b[1m" in "".join(picture.itertext())


def test_lost_events_are_reported_and_never_become_numbers(probe: Probe) -> None:
    require("runc")
    # The buffer holds about 30 of thousands of events, and its reader shares the runtime's CPU.
    cpu = min(os.sched_getaffinity(0))
    done = probe.run("explain", "--warmup", 0, "--runs", 1, "--phases", "create",
                     "--runtime", "runc", "--buffer", "4K", "--json", code=3,
                     preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    result = json.loads(done.stdout)

    assert "trace events were lost" in done.stderr
    assert result["explain"][0]["lost_events"] > 0
    assert not any(entry["samples"] for entry in result["series"])


@contextmanager
def flood_of_calls(directory: Path, after: str) -> Iterator[None]:
    """An unrelated process, named `flood`, that runs `after` and then only makes system calls."""
    flood = shutil.copy(DELAY, directory / "flood")
    with subprocess.Popen(["sh", "-c", f"{after}; exec {flood} call {10**12} x true x"]) as process:
        try:
            yield
        finally:
            process.kill()


def flood_is_noted(result: Json) -> bool:
    return bool(re.search(r"(flood|thread \d+) makes too many", json.dumps(result["notes"])))


def test_a_busy_neighbour_does_not_cost_a_commands_only_trace(probe: Probe, tmp_path: Path) -> None:
    cpu = min(os.sched_getaffinity(0))
    with flood_of_calls(tmp_path, f"taskset -pc {cpu} $$ >{tmp_path}/pinned"):
        wait_for((tmp_path / "pinned").exists)
        result = probe.json("explain", "--buffer", "2M", "--frequency", 0, "--cpus", cpu, "--",
                            DELAY, "spin", 200, "x", "true", "x")

    assert flood_is_noted(result) and result["explain"][0]["lost_events"] == 0
    assert series(result, "explain.compute", phase="command")["median"] > 150 * MS
    assert series(result, "explain.other_work", phase="command")["median"] > 50 * MS


@pytest.mark.parametrize("load", [[], ["--alive", 1]])
def test_a_trace_that_a_neighbour_floods_is_repeated(probe: Probe, tmp_path: Path,
                                                     load: list[object]) -> None:
    require("crun")
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    slow = wrap_runtime(tmp_path / "slow", "crun", start=f"echo 1<>{fifo}; sleep 0.3")
    with flood_of_calls(tmp_path, f"read -r _ <{fifo}"):
        result = probe.json("explain", "--warmup", 0, "--runs", 2, "--phases", "start", *load,
                            "--buffer", "1M", "--runtime", slow)

    assert flood_is_noted(result) and any(entry["lost_events"] for entry in result["explain"])
    sleeps = [entry for entry in result["series"] if entry["metric"] == "explain.sleep"]
    assert sleeps and all(len(entry["samples"]) == 2 and entry["min"] > 290 * MS
                          for entry in sleeps)


def test_without_permission_it_says_what_is_needed(probe: Probe) -> None:
    done = subprocess.run(
        ["unshare", "--user", "--map-root-user", str(RTPROBE), "explain", "--runtime=host"],
        env=probe.env, capture_output=True, text=True, check=False)

    assert done.returncode == 3, done.stderr
    assert "CAP_PERFMON" in done.stderr


def trace_instances() -> list[str]:
    script = ("cd /sys/kernel/tracing; [ -d instances ] || mount -t tracefs none .;"
              "ls /sys/kernel/tracing/instances")
    return subprocess.run(["unshare", "--mount", "sh", "-c", script],
                          capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing(probe: Probe, tmp_path: Path, how: int) -> None:
    require("crun")
    slow = wrapper(tmp_path / "slow", "sleep", 600_000, "start")
    slow.write_text(slow.read_text().replace(
        "exec ", f'case " $* " in *" start "*) : >{tmp_path}/started; esac\nexec '))
    with probe.start("explain", "--runtime", slow, "--timeout", 600, stdout=subprocess.DEVNULL,
                     stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: (tmp_path / "started").exists() or process.poll() is not None, timeout=600)
        run = next(probe.work.glob("rtprobe-*")).name.split(".")[0]
        during = trace_instances()
        process.send_signal(how)
    if how == signal.SIGKILL:
        probe.run("clean")

    assert any(name.startswith(run) for name in during)
    assert not any(name.startswith(run) for name in trace_instances())
    assert not probe.leftovers()


def test_an_unknown_phase_is_refused(cli: Probe) -> None:
    assert "create" in cli.run("explain", "--phases", "craete", code=2).stderr


def made_traces(seed: int, *cells: tuple[dict[str, str], int]) -> MadeResult:
    """Each cell is (params, extra_ms): target b sleeps extra_ms longer than target a."""
    made = MadeResult("a", "b")
    made.json |= {"seed": seed, "explain": []}
    for params, extra_ms in cells:
        for target, sleep_ms in (("a", 1), ("b", 1 + extra_ms)):
            made.add("explain.sleep", target, sleep_ms * MS, noise=0)["params"] = \
                {"phase": "kill"} | params
            made.json["explain"].append({"target": target, "host": "alpha", "params": params,
                                         "phases": [{"phase": "kill"}]})
    return made


def differences(table: str) -> list[tuple[str, str]]:
    return re.findall(r"(\w+ minus .*?), in ms(?s:.*?)sleep +(\S*)", table)


def test_targets_are_compared_within_each_cell_of_a_plan(cli: Probe, tmp_path: Path) -> None:
    path = made_traces(1, ({"gap": "0"}, 2), ({"gap": "1s"}, 5)).save(tmp_path / "made.json")

    assert differences(cli.run("report", path, "--verbose").stdout) == [
        ("b minus a (gap=0)", "+2.00*"), ("b minus a (gap=1s)", "+5.00*")]


def test_merged_runs_are_told_apart(cli: Probe, tmp_path: Path) -> None:
    paths = [made_traces(seed, ({}, 2)).save(tmp_path / f"{seed}.json") for seed in (1, 2)]
    table = cli.run("merge", "--verbose", *paths).stdout

    assert differences(table) == [("b minus a", "+2.00*")]
    assert "b, kill: " in table and "b in run 2, kill: " in table


def test_the_valid_parts_of_a_damaged_result_are_drawn(cli: Probe, tmp_path: Path) -> None:
    slices = [None, {"begin_ns": -5, "end_ns": 1e300, "process": 0, "category": "sleep"},
              {"begin_ns": 0, "end_ns": 5, "process": 7}]
    phases = [3, {"phase": "kill", "waterfall": {"wall_ns": 10, "slices": slices,
                                                 "processes": [{"name": "rt", "path_ns": 10}]}}]
    (tmp_path / "result.json").write_text(json.dumps({
        "format": "rtprobe-result", "version": 1, "hosts": [{"name": "h"}],
        "targets": [{"label": "t"}], "explain": [None, {"target": "t", "phases": phases}, []],
        "series": [{"metric": "explain.sleep", "target": "t", "host": "h", "unit": "ns",
                    "params": {"phase": "kill"}, "better": "lower", "samples": [10],
                    "rounds": [0]}]}))

    assert "z" * 64 in cli.run("report", tmp_path / "result.json", "--markdown").stdout
