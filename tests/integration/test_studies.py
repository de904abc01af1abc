"""Each study's plan, at a tiny scale and on few targets, from the run to its page."""

import json
from pathlib import Path

import pytest

from harness import SOURCE, Probe, require
from schemas import faults

# The programs needed, the flags that keep it short, and what the page must say of the question.
STUDIES = {
    "runtimes": (
        ["sysbench", "dockerd", "runc"], "--runtime docker:runc --runtime runc",
        ["the engine accounts for", "lifecycle phases (cold=true)", "sysbench-fileio.write"]),
    "network": (
        ["iperf3", "stress-ng"], "--runtime builtin --filter network.bandwidth*",
        ["network.bandwidth of builtin: the medians run from", "Stress divides it by",
         "client=overlay server=overlay stress=true"]),
    "minimal-container": (
        ["sysbench"], "--runtime host --runtime builtin",
        ["threads=4", "mode=rndwr storage=bind", "sysbench-memory.bandwidth"]),
    "parallel-isolation": (
        ["sysbench"], "--runtime builtin",
        ["workload.stream.copy: from alone to 2 containers", "the loss the runtime causes"]),
    "touchstone": (
        ["sysbench", "containerd", "runc"], "--runtime cri:runc",
        ["lifecycle.sandbox_create", "scale.start.rate (containers=2", "Do the limits hold?"]),
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_runs_to_its_page(probe: Probe, name: str, tmp_path: Path) -> None:
    programs, flags, answers = STUDIES[name]
    require("gnuplot", *programs)
    done = probe.run("run", SOURCE / "examples" / f"{name}-study.yaml", "--json", "--scale", 0.001,
                     "--warmup", 0, *flags.split(), cwd=tmp_path, code=None)
    assert done.returncode in (0, 1), done.stderr  # a busy machine can make a limit look wrong
    result = json.loads(done.stdout)
    assert faults("result", result) == []
    assert {entry["metric"].split(".")[0] for entry in result["series"] if entry["samples"]} == \
        {cell["suite"] for cell in result["plan"]["cells"]}

    (tmp_path / "result.json").write_text(done.stdout)
    assert "no chart" not in probe.run("report", tmp_path, "--output", tmp_path / "page").stderr
    page = (tmp_path / "page" / "index.html").read_text()
    for words in [*answers, "<svg", "The plan ran at scale 0.001"]:
        assert words in page


def test_every_study_is_listed() -> None:
    assert {path.name for path in (SOURCE / "examples").glob("*-study.yaml")} == \
        {f"{name}-study.yaml" for name in STUDIES}
