"""The summary: what it leads with, that it fits a screen, and that all outputs agree."""

import json
import re
from pathlib import Path

import pytest

from harness import Probe, require
from results import MadeResult
from schemas import faults
from test_report import flowing, rows_of, svg_texts

PHASES = ["create", "start", "ready", "kill", "delete", "total", "exec", "pause", "resume",
          "force_delete", "run"]


def whole_lifecycle(*labels: str, spread: float = 1.0, rounds: int = 20) -> MadeResult:
    """Every series of a real run. Each target is better than another at some, and worse at some."""
    made = MadeResult(*labels)
    for label in labels:
        for phase in PHASES:
            for suffix, unit in ("", "ns"), (".cpu", "ns"), (".memory", "B"):
                if unit == "ns" or phase in ("create", "total", "run"):
                    made.add(f"lifecycle.{phase}{suffix}", label,
                             1e7 * made.random.lognormvariate(0, spread), unit, rounds=rounds,
                             noise=made.random.choice([0.01, 0.3]))
    return made


def memory_regression(factor: float = 2.6) -> MadeResult:
    made = MadeResult("old", "new")
    for label, cpu, memory in ("old", 1, 1), ("new", 1.2, factor):
        made.add("lifecycle.total", label, 5e7, noise=0.1)
        made.add("lifecycle.total.cpu", label, 4e7 * cpu)
        made.add("lifecycle.total.memory", label, 6e6 * memory, "B", noise=0)
    return made


@pytest.mark.parametrize("labels", [("runc", "crun", "youki", "runsc"),
                                    ("builtin", "runc", "crun", "youki", "runsc"),
                                    tuple(f"containerd:runtime-{n} --long-flag" for n in range(4))])
@pytest.mark.parametrize("spread, rounds", [(1, 20), (0.1, 20), (0, 20), (1, 3)])
def test_four_runtimes_fit_a_screen(cli: Probe, tmp_path: Path, labels: tuple[str, ...],
                                    spread: float, rounds: int) -> None:
    made = whole_lifecycle(*labels, spread=spread, rounds=rounds)
    for entry in made.json["series"]:
        entry["failures"] = 3 * (entry["target"] == labels[2])
    for number, code in enumerate(["busy", "steal", "suspended"]):
        made.json.setdefault("warnings", []).append({"code": code, "message": "word " * 25})
        made.skip("lifecycle.pause", labels[number], f"reason {number} " * 20)
    made.json["errors"] += [{"target": label, "message": "it crashed " * 30} for label in labels]
    path = made.save(tmp_path / "made.json")
    brief, verbose = cli.run("report", path).stdout, cli.run("report", path, "--verbose").stdout

    assert len(brief.splitlines()) <= 40, brief
    assert "--verbose prints" in brief and brief.count("Warning:") == 3
    assert "it crashed" in brief
    assert f"{labels[2]} failed 3 of {rounds + 3} attempts" in flowing(brief)
    assert all(f"\nlifecycle.{phase}\n" in verbose for phase in PHASES)
    assert "reason 2" in verbose and not re.search(r"--verbose|[Aa]nd \d+ more[.,]", verbose)


def test_a_memory_regression_leads_everywhere(cli: Probe, tmp_path: Path) -> None:
    require("gnuplot")
    path = memory_regression().save(tmp_path / "made.json")
    cli.run("report", path, "--output", tmp_path / "page")
    page = (tmp_path / "page/index.html").read_text()

    for text in cli.run("report", path).stdout, cli.run("report", path, "--markdown").stdout, page:
        assert re.search(r"Proven differences.*?new uses more memory than old: total 2.60x.*?"
                         r"new uses more CPU time than old: total 1.[12].x.*?"
                         r"Undecided.*?total time .* needs about \d+ rounds", flowing(text))
    assert "no clear winner" not in cli.run("report", path).stdout + page
    assert page.index("ratios and their 95% intervals") < page.index("Proven differences")
    chart = tmp_path / "page/plots/ratios/lifecycle.ratios.svg"
    assert {"total memory, against old", "2.60x (2.60-2.60) worse"} <= svg_texts(chart)
    assert [float(row["y"]) for row in rows_of(chart.with_suffix(".csv")) if row["y"]][2] == 2.6


def test_the_chart_of_ratios_keeps_labels_as_text(cli: Probe, tmp_path: Path) -> None:
    require("gnuplot")
    labels = ["</svg>", "`touch made`", "é\"b,c'd", "\\n%s_{x}@y"]
    cli.run("report", whole_lifecycle(*labels).save(tmp_path / "made.json"), "--output", tmp_path)

    texts = svg_texts(tmp_path / "plots/ratios/lifecycle.ratios.svg")
    assert {*labels[1:], "total time, against </svg>"} <= texts
    assert not list(tmp_path.rglob("made"))


def test_a_small_proven_difference_is_not_called_the_same(cli: Probe, tmp_path: Path) -> None:
    path = memory_regression(1.03).save(tmp_path / "made.json")
    text = flowing(cli.run("report", path, "--verbose").stdout)

    assert "new uses slightly more memory than old" in text and "The same" not in text
    assert "1.03x (1.03-1.03) slightly worse" in text
    assert cli.json("report", path)["comparisons"][2]["verdict"] == "same"


def test_real_runtimes_are_compared_with_each_other(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("builtin", "runc", "crun")
    for label, factor in ("builtin", 1), ("runc", 8), ("crun", 4):
        made.add("lifecycle.total", label, 1e7 * factor, noise=0)
    path = made.save(tmp_path / "made.json")
    result = cli.json("report", path)

    assert "brackets): - crun takes less time than runc: total 0.50x" in flowing(
        cli.run("report", path).stdout)
    assert {entry["baseline"] for entry in result["comparisons"]} == {"builtin"}
    assert [(entry["target"], entry["baseline"], entry["ratio"], entry["verdict"])
            for entry in result["peer_comparisons"]] == [("crun", "runc", 0.5, "better")]
    assert not faults("result", result)
    path.write_text(json.dumps(result))
    assert cli.json("merge", path)["peer_comparisons"] == result["peer_comparisons"]


def test_compare_leads_with_its_regressions(cli: Probe, tmp_path: Path) -> None:
    old, new = (whole_lifecycle("runc", "crun", "youki", "runsc") for _ in range(2))
    for entry in new.json["series"]:
        if (entry["metric"], entry["target"]) == ("lifecycle.create.memory", "runc"):
            entry["samples"] = [1.6e7] * 20
        entry["failures"] = 2 * (entry["metric"] == "lifecycle.exec" and entry["target"] == "crun")
    for entry in old.json["series"]:
        if (entry["metric"], entry["target"]) == ("lifecycle.create.memory", "runc"):
            entry["samples"] = [1e7] * 20
    new.json["warnings"] = [{"code": "busy", "message": "it was busy"}]
    paths = old.save(tmp_path / "old.json"), new.save(tmp_path / "new.json")
    done = cli.run("compare", *paths, code=1)

    assert len(done.stdout.splitlines()) <= 40
    assert ("- crun failed 2 of 22 attempts in the new run at exec. "
            "- runc uses more memory than before: create 1.60x") in flowing(done.stdout)
    assert done.stdout.endswith("REGRESSION: 1 of 100 is worse by more than 10%.\n")
    assert "warning: in the new run, it was busy" in done.stderr
    assert "lifecycle.pause.cpu" in cli.run("compare", *paths, "--verbose", code=1).stdout


def test_the_length_of_a_timed_test_is_no_result(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "b")
    for label in "ab":
        for metric in "getppid", "open", "pipe", "stat", "elapsed":
            made.add(f"workload.syscall.{metric}", label, 1e9, noise=0)
    text = cli.run("report", made.save(tmp_path / "made.json")).stdout
    assert "syscall.getppid" in text and "elapsed" not in text
