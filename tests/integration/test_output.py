"""What --output saves of a real run."""

import csv
import json
import os
from pathlib import Path

from harness import Probe, require, series, wait_for

QUICK = ["--runs", 3, "--warmup", 0, "--gap", "1ms"]


def test_saves_json_csv_and_charts_once(probe: Probe, tmp_path: Path) -> None:
    require("runc", "gnuplot")
    directory = tmp_path / "new" / "it's here"
    arguments = ["lifecycle", "--runtime", "@a,\"b=runc", "--runtime", "host", *QUICK,
                 "--output", directory]
    table = probe.run(*arguments).stdout
    saved = (directory / "result.json").read_text()

    assert {path.name for path in directory.iterdir()} == {
        "result.json", "summary.csv", "samples.csv", "plots"}
    assert "create" in (directory / "plots" / "lifecycle-phases.stack.svg").read_text()
    assert probe.run("report", directory).stdout == table
    assert "--output" not in json.loads(saved)["command"]
    total = series(json.loads(saved), "lifecycle.total", "@a,\"b")
    for name, column, expected in (("samples", "value", total["samples"]),
                                   ("summary", "median", [total["median"]])):
        with (directory / f"{name}.csv").open(newline="") as file:
            assert expected == [
                float(row[column]) for row in csv.DictReader(file)
                if (row["metric"], row["target"]) == ("lifecycle.total", "'@a,\"b")]

    again = probe.run(*arguments, code=2)
    assert "never overwritten" in again.stderr and not again.stdout
    assert (directory / "result.json").read_text() == saved


def test_an_unusable_dir_is_refused_first(probe: Probe, tmp_path: Path) -> None:
    (tmp_path / "file").write_text("mine")
    done = probe.run("lifecycle", "--runtime", "host", "--output", tmp_path / "file", code=2)
    assert "Not a directory" in done.stderr and not done.stdout


def test_without_gnuplot_the_data_is_saved(probe: Probe, tmp_path: Path) -> None:
    done = probe.run("lifecycle", "--runtime", "host", *QUICK, "--output", tmp_path,
                     env=probe.env | {"PATH": str(tmp_path)})
    assert "gnuplot-nox" in done.stderr
    assert series(json.loads((tmp_path / "result.json").read_text()), "lifecycle.run")["samples"]


def test_clean_removes_what_a_kill_during_the_saving_left(probe: Probe, tmp_path: Path) -> None:
    directory, drawing, gnuplot = tmp_path / "out", tmp_path / "drawing", tmp_path / "gnuplot"
    gnuplot.write_text(f"#!/bin/sh\ntouch {drawing}\nwhile [ -e {drawing} ]; do sleep 0.1; done\n")
    gnuplot.chmod(0o755)
    directory.mkdir()
    (directory / "mine").touch()
    with probe.start("lifecycle", "--runtime", "host", *QUICK, "--output", "out", cwd=tmp_path,
                     env=probe.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as process:
        wait_for(drawing.exists)
        process.kill()
    drawing.unlink()

    kept = {"mine", "result.json", "summary.csv", "samples.csv"}
    assert len(list(directory.iterdir())) == len(kept) + 1
    probe.run("clean")
    assert {path.name for path in directory.iterdir()} == kept


def test_a_description_of_several_lines_is_one_paragraph(probe: Probe, tmp_path: Path) -> None:
    plan = tmp_path / "plan.yaml"
    plan.write_text("description: |\n  One line,\n\n  and another.\n"
                    "suites:\n  - lifecycle\n")
    assert probe.run("run", plan, "--dry-run").stdout.startswith("One line, and another.\n")
    probe.run("run", plan, "--runtime", "host", "--runs", 1, "--warmup", 0, "--output", tmp_path)
    assert "One line, and another.\n" in probe.run("report", tmp_path, "--markdown").stdout
