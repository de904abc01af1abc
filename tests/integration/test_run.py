"""rtprobe run: plans as people type them, and runs that are cut short."""

import json
import signal
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import SOURCE, Json, Probe, require, series
from schemas import faults, schema

STORED = SOURCE / "tests" / "stored" / "plan-v1.yaml"
EXAMPLES = sorted((SOURCE / "examples").glob("*.yaml"))
CLEAN = """\
runtimes: [builtin, host]
runs: 10
timeout: 2s
filters: [lifecycle.*]
suites:
  - lifecycle:
      gap: [0, 500ms]
      mounts: 20
"""
QUICK = "runtimes: [builtin]\nruns: 2\nwarmup: 0\nfilters: lifecycle.total\n"


def write(directory: Path, text: str | bytes) -> Path:
    path = directory / "plan.yaml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def outline(cli: Probe, directory: Path, text: str | bytes, *flags: object) -> Json:
    return cli.json("run", write(directory, text), "--dry-run", *flags)


@pytest.mark.parametrize("text", [
    CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    CLEAN.encode("utf-16"),
    CLEAN.replace(" ", "\u00a0") + "description:\n",
    json.dumps(yaml.safe_load(CLEAN)),
    "runtime: builtin, host # two\nruns: '10'\nfilter: lifecycle.*\nsuite: lifecycle\n"
    "gap: 0, 0.5 s\nmounts: 2e1\n",
    "common: &common {gap: [0ms, 500ms], mounts: 5}\nruntimes:\n- builtin\n- host\nruns: 10\n"
    "filters: lifecycle.*\nsuites:\n  lifecycle:\n    <<: *common\n    mounts: [20]\n",
], ids=["windows", "utf-16", "web page", "json", "flat", "anchors"])
def test_spellings_mean_the_same(cli: Probe, tmp_path: Path, text: str | bytes) -> None:
    clean = outline(cli, tmp_path, CLEAN)
    assert [cell["params"] for cell in clean["cells"]] == [{"gap": "0"}, {"gap": "500ms"}]
    assert outline(cli, tmp_path, text) == clean


@pytest.mark.parametrize("key, plan", [
    ("vary", "suites:\n- lifecycle: {%s: seccomp}\n"),
    ("copy", "suites:\n- workload: {workloads: own, command: 'true', %s: /etc/passwd}\n"),
])
def test_any_list_takes_a_final_s(cli: Probe, tmp_path: Path, key: str, plan: str) -> None:
    """Format version 1 allows it, even where the result is not English."""
    added = plan % f"{key}s"
    assert outline(cli, tmp_path, added) == outline(cli, tmp_path, plan % key)
    jsonschema.validate(yaml.safe_load(added), schema("plan"))


@pytest.mark.parametrize("before, after, line, cause", [
    ("runs:", "rnus:", 2, 'did you mean "runs"'),
    ("runs: 10", "rnus: &count 10", 2, 'did you mean "runs"'),
    ("suites:", "suits:", 5, 'did you mean "suites"'),
    ("- lifecycle", "- lifecyle", 6, 'did you mean "lifecycle"'),
    ("mounts:", "mount:", 8, 'did you mean "mounts"'),
    ("suites:", "suitess:", 5, 'did you mean "suites"'),
    ("mounts: 20", "vary: secomp", 8, 'did you mean "seccomp"'),
    ("lifecycle.*", "lifecycle.totl", 4, 'did you mean "lifecycle.total"'),
    ("timeout: 2s", "runs: 3", 3, "repeated"),
    ("timeout: 2s", "runtime: runc", 3, 'repeats "runtimes" of line 1'),
    ("runs: 10", "runs: ten", 2, "not a whole number"),
    ("runs: 10", "runs:", 2, "has no value"),
    ("runs: 10", "runs: [1, 2]", 2, "takes one value"),
    ("runs: 10", "version: 2", 2, "use a newer"),
    ("500ms", "500", 7, "too large"),
    ("mounts: 20", "mounts: 1,200", 8, "one number or a list"),
    ("[0, 500ms]", "0,5s", 7, "one number or a list"),
    ("mounts: 20", "runtimes: runc", 8, "move it to the top level"),
    ("      gap: [0, 500ms]\n      mounts", "    mounts", 7, "indent it further"),
    ("host]", "builtin]", 1, "is taken"),
    ("[builtin, host]", "\n- docker: crun", 2, "space after a colon"),
    ("timeout: 2s", "cpus: [0, 1000]", 3, "cpus"),
    ("mounts: 20", f"mounts: {list(range(1, 600))}", 6, "limit of 1000 cells"),
], ids=lambda value: str(value)[:20])
def test_a_fault_is_found_before_anything_runs(cli: Probe, tmp_path: Path, before: str, after: str,
                                               line: int, cause: str) -> None:
    path = write(tmp_path, CLEAN.replace(before, after))
    said = cli.run("run", path, "--output", tmp_path / "out", code=2).stderr
    assert f"{path}:{line}: " in said and cause in said
    assert not (tmp_path / "out").exists()


def test_flags_override_the_plan_and_scale_shrinks_it(cli: Probe, tmp_path: Path) -> None:
    full = outline(cli, tmp_path, CLEAN)
    small = outline(cli, tmp_path, CLEAN + "scale: 5\n", "--scale", 0.2, "--runtime", "host")
    assert [cell["runs"] for cell in small["cells"]] == [2, 2] and small["targets"] == ["host"]
    assert 0 < small["estimate_ns"] < full["estimate_ns"]
    fixed = outline(cli, tmp_path, CLEAN + "      runs: 50\n", "--scale", 0.2, "--runs", 7)
    assert [cell["runs"] for cell in fixed["cells"]] == [7, 7]
    assert "2 cells on builtin, host" in cli.run("run", write(tmp_path, CLEAN), "--dry-run").stdout


def test_filters_drop_whole_cells(cli: Probe, tmp_path: Path) -> None:
    cells = outline(cli, tmp_path, "suites: lifecycle, explain\nfilters: explain.*\n")["cells"]
    assert [cell["suite"] for cell in cells] == ["explain"]


def without_descriptions(node: object) -> object:
    if not isinstance(node, dict):
        return node
    return {key: without_descriptions(value) for key, value in node.items()
            if key != "description" or not isinstance(value, str)}


def test_the_plan_schema_follows_the_option_tables(cli: Probe) -> None:
    made = json.loads(cli.run("run", "--schema").stdout)
    assert without_descriptions(schema("plan")) == without_descriptions(made), \
        "run: build/rtprobe run --schema > schemas/plan.schema.json"
    for name in ["plan", "result"]:
        jsonschema.Draft202012Validator.check_schema(schema(name))
    assert faults("plan", yaml.safe_load(CLEAN)) == []
    for before, after in [("runs", "rnus"), ("10", "ten"), ("- lifecycle", "- life"),
                          ("mounts: 20", "vary: [secomp]")]:
        assert faults("plan", yaml.safe_load(CLEAN.replace(before, after)))


@pytest.mark.parametrize("path", [STORED, *EXAMPLES], ids=lambda path: path.name)
def test_examples_are_valid(cli: Probe, path: Path) -> None:
    assert faults("plan", yaml.safe_load(path.read_text())) == []
    assert cli.json("run", path, "--dry-run")["cells"]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_examples_have_enough_rounds_for_a_verdict(cli: Probe, path: Path) -> None:
    plan = cli.json("run", path, "--dry-run")
    pairs_with_the_control = len(plan["targets"])
    for cell in plan["cells"]:
        assert 2.0 ** (1 - cell["runs"]) * pairs_with_the_control <= 0.05


@pytest.mark.parametrize("counts, scaled, kept", [
    ("1,10,40", ["1"], ["1", "2"]), ("100,400", ["1", "4"], ["1", "4"]), ("40", ["1"], ["1"])])
def test_scaling_adds_a_count_only_if_the_plan_asks(cli: Probe, tmp_path: Path, counts: str,
                                                    scaled: list[str], kept: list[str]) -> None:
    plan = f"suites:\n- scale:\n    containers: {counts}\n    parallel: 1\n"
    for key, expected in ("", scaled), ("keep-two-counts: true\n", kept):
        cell, = outline(cli, tmp_path, key + plan, "--scale", 0.01)["cells"]
        # The outline leaves out what equals the scaled default, 5,10,50.
        assert cell["settings"].get("containers", ["1"]) == expected


def test_a_plan_for_a_larger_machine_is_listed_but_not_run(cli: Probe, tmp_path: Path) -> None:
    path = write(tmp_path, "suites:\n- workload: {workloads: stream, stream_size: 100T}\n")
    listed = cli.run("run", path, "--dry-run")
    assert "1 cell" in listed.stdout and "too large for this machine" in listed.stderr
    assert f"{path}:2: " in cli.run("run", path, code=2).stderr


def test_the_smallest_plan(probe: Probe, tmp_path: Path) -> None:
    require("runc")
    path = write(tmp_path, "runtimes: [runc]\nsuites: [lifecycle]\nruns: 10\n")
    result = probe.json("run", path, "--scale", 0.2, "--warmup", 0, cwd=tmp_path)
    assert len(series(result, "lifecycle.create", "runc")["samples"]) == 2
    assert faults("result", result) == [] and list(tmp_path.iterdir()) == [path]


def test_a_stored_plan_of_version_1_runs(probe: Probe, tmp_path: Path) -> None:
    result = probe.json("run", STORED, "--output", tmp_path)
    assert result == json.loads((tmp_path / "result.json").read_text())
    assert faults("result", result) == [] and not list(tmp_path.glob("unfinished*"))
    assert {entry["metric"] for entry in result["series"]} == {"lifecycle.total", "lifecycle.run"}
    for gap in ["0", "2ms"]:
        assert series(result, "lifecycle.total", "host", gap=gap)["rounds"] == list(range(6))
    assert [entry["pairs"] for entry in result["comparisons"]] == [6] * 4
    assert "gap" not in result["settings"]["lifecycle"]


def test_equal_cells_stay_apart(probe: Probe, tmp_path: Path) -> None:
    path = write(tmp_path, QUICK + "gap: 0\nsuites: [lifecycle, lifecycle]\n")
    result = probe.json("run", path, cwd=tmp_path)
    assert [entry["params"] for entry in result["series"]] == [{}, {"cell": 2}]
    assert list(tmp_path.iterdir()) == [path]


def test_a_target_that_fails_loses_only_its_own_results(probe: Probe, tmp_path: Path) -> None:
    path = write(tmp_path, QUICK + "gap: 0\nsuites: lifecycle\n")
    flags = ["--runtime", "host", "--runtime", tmp_path / "absent", "--output", tmp_path / "out"]
    result = probe.json("run", path, *flags, code=3)
    assert series(result, "lifecycle.total", "host")["samples"] and result["errors"]
    assert probe.json("run", path, *flags, "--resume", code=3)["series"] == result["series"]


def wait_for_line(process: "subprocess.Popen[str]", part: str) -> None:
    assert process.stderr and any(part in line for line in process.stderr)


@pytest.mark.parametrize("how, output", [
    (signal.SIGINT, ["--output", "out"]), (signal.SIGKILL, ["--output", "out"]),
    (signal.SIGINT, []),
], ids=["ctrl-c", "crash", "no output"])
def test_resume(probe: Probe, tmp_path: Path, how: signal.Signals, output: list[str]) -> None:
    plan = QUICK + "suites:\n- lifecycle: {gap: 0}\n- lifecycle: {gap: %s, runs: %d}\n"
    path = write(tmp_path, plan % ("10s", 1000))
    checkpoint = tmp_path / ("out/unfinished.json" if output else "plan.yaml.unfinished.json")
    command = ["run", path, *output]

    with probe.start(*command, cwd=tmp_path) as process:
        try:
            wait_for_line(process, "cell 2 of 2")
            assert "another run" in probe.run(*command, "--resume", cwd=tmp_path, code=2).stderr
        finally:
            process.send_signal(how)
        said = process.communicate()[1]
    assert how == signal.SIGKILL or (process.returncode == 3 and "add --resume" in said)
    saved = json.loads(checkpoint.read_text())
    assert saved["interrupted"] and faults("result", saved) == []

    assert "add --resume" in probe.run(*command, cwd=tmp_path, code=2).stderr
    for flags, cause in [(["--runs", 3], "cell 1 has changed"), (["--runtime", "host"], "runtime"),
                         (["--scale", 1.01], "scale was 1")]:
        assert cause in probe.run(*command, "--resume", *flags, cwd=tmp_path, code=2).stderr
    elsewhere = probe.env | {"RTPROBE_HOST_NAME": "elsewhere"}
    assert "began on" in probe.run(*command, "--resume", cwd=tmp_path, env=elsewhere, code=2).stderr

    write(tmp_path, plan % ("1ms", 3))
    result = probe.json(*command, "--resume", cwd=tmp_path)
    assert result["series"][0] == saved["series"][0] and result["seed"] == saved["seed"]
    assert len(series(result, "lifecycle.total", gap="1ms")["samples"]) == 3
    assert "interrupted" not in result and not checkpoint.exists()
