import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import BUILD, Json, Probe, require
from results import MadeResult

AWKWARD = ["<b>", "=1+1", "é\"b,c'd", "`touch made`", "\\n%s_{x}@y", "&#x3c;|*é*", "</svg>"]


def flowing(text: str) -> str:
    return " ".join(text.split())


def table_of(cli: Probe, made: MadeResult, tmp_path: Path) -> str:
    return cli.run("report", made.save(tmp_path / "made.json"), "--verbose").stdout


def report_of(cli: Probe, made: MadeResult, tmp_path: Path) -> Path:
    require("gnuplot")
    done = cli.run("report", made.save(tmp_path / "made.json"), "--output", tmp_path / "page")
    assert "no chart" not in done.stderr
    return tmp_path / "page"


def svg_texts(path: Path) -> set[str]:
    return {"".join(text.itertext()).strip().replace("\u2060", "")
            for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def lifecycle(**factors: float) -> MadeResult:
    made = MadeResult(*factors)
    for label, factor in factors.items():
        made.add_lifecycle(label, factor)
    return made


def every_kind(*labels: str) -> MadeResult:
    made = MadeResult(*labels, "host")
    for number, label in enumerate([*labels, "host"], 1):
        made.add_lifecycle(label, number)
        for containers in (1, 10, 20):
            if (number, containers) != (1, 10):
                made.add("workload.stream.triad", label, 2e10 / containers, "B/s",
                         containers=containers)
        if number > 1:
            made.add("network.bandwidth", label, 1e10, "bit/s", server="bridge", stress=False)
    made.skip("network.bandwidth", labels[0], "it has no network", server="bridge", stress=False)
    return made


def test_table_gives_figures_and_ends_with_the_winner(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("runc", "crun", "host")
    for label, ms in (("runc", 40), ("crun", 20), ("host", 1)):
        made.add("lifecycle.total", label, ms * 1e6, noise=0)["failures"] = 3 * (label == "crun")
        made.add("lifecycle.total.cpu", label, 7e6, noise=0)
        made.add("lifecycle.total.memory", label, 5 << 20, "B", noise=0)
    made.skip("lifecycle.pause", "host", "no container")
    made.skip("lifecycle.resume", "host", "no container")
    made.json["errors"] += [{"target": name, "message": "it crashed"} for name in ("runc", "crun")]
    table = table_of(cli, made, tmp_path)

    text = flowing(table)
    assert "crun 20.0 ms 20.0-20.0 20.0 ms 0.50x (0.50-0.50) better 7.00 ms 5.00 MiB 3" in text
    assert "host: no container (lifecycle.pause, lifecycle.resume)" in text
    assert "crun, runc: it crashed" in text
    ending = flowing(table.split("\n\n")[-1])
    assert ending.startswith("lifecycle.total: crun is the fastest, at 20.0 ms.")
    assert "over 20 rounds, crun is 2.00 times faster (95% interval 2.00 to 2.00)" in ending
    assert "With no container the median is 1.00 ms. crun failed 3 times" in ending
    assert max(map(len, table.splitlines())) <= 100


@pytest.mark.parametrize("factor, rounds, words", [
    (1, 20, "no clear winner.*b is the same within 5%"),
    (2, 3, "no verdict from 3 rounds; it takes at least 6. So far a has the best median")])
def test_no_winner_without_evidence(cli: Probe, tmp_path: Path, factor: float, rounds: int,
                                    words: str) -> None:
    made = MadeResult("a", "b")
    made.add_lifecycle("a", 1, rounds=rounds)
    made.add_lifecycle("b", factor, rounds=rounds)
    text = flowing(table_of(cli, made, tmp_path))
    assert re.search(words, text) and "fastest" not in text


def test_two_close_leaders_are_not_ranked(cli: Probe, tmp_path: Path) -> None:
    text = flowing(table_of(cli, lifecycle(slow=3, a=1, b=1), tmp_path))
    assert re.search(r"no clear winner\. [ab] has the best median.*ahead of [ab]\.", text)


def test_names_the_best_after_builtin(cli: Probe, tmp_path: Path) -> None:
    text = flowing(table_of(cli, lifecycle(builtin=1, runc=8, crun=4), tmp_path))
    assert "builtin is the fastest" in text and "other runtimes, crun is the fastest" in text


def test_a_tie_with_builtin_still_ranks_the_other_runtimes(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("builtin", "crun", "runc")
    for label, factor in ("builtin", 1), ("crun", 1.01), ("runc", 8):
        made.add_lifecycle(label, factor, noise=0)
    assert ("no clear winner. builtin has the best median, 22.0 ms, but is not clearly ahead of "
            "crun. Leaving builtin aside, crun is the fastest") in flowing(
                table_of(cli, made, tmp_path))


def test_with_only_the_control_the_longest_times_are_named(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("host")
    for name, us in (("a", 2), ("b", 9), ("c", 1), ("d", 5)):
        made.add(f"kernel.{name}", "host", us * 1000, noise=0)
    assert flowing(table_of(cli, made, tmp_path)).endswith(
        "are kernel.b, 9.00 us; kernel.d, 5.00 us; kernel.a, 2.00 us.")


def test_params_are_in_numeric_order(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "b")
    for containers in (10, 2, 1):
        made.add("work.rate", "a", 1000, "1/s", containers=containers, also="x")
        made.add("work.rate", "b", 1000, "1/s", also="x", containers=containers)
    titles = re.findall(r"^work.*containers=(\d+)", table_of(cli, made, tmp_path), re.MULTILINE)
    assert titles[:3] == ["1", "2", "10"]


def test_engine_share(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("runc", "docker:runc")
    made.json["targets"][0]["runtime"] = "/usr/sbin/runc"
    made.json["targets"][1].update(driver="docker", runtime="runc")
    made.add("lifecycle.run", "runc", 40e6, noise=0)
    made.add("lifecycle.run", "docker:runc", 200e6, noise=0)
    assert "the engine accounts for 160 ms of lifecycle.run (80%)" in flowing(
        table_of(cli, made, tmp_path))


def test_a_clear_loser_is_named_and_writes_get_a_finding(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "b", "slow")
    for label, rate in ("a", 8e8), ("b", 16e8), ("slow", 1e8):
        made.add("workload.sysbench-fileio.read", label, rate, "B/s", noise=0)
        made.add("workload.sysbench-fileio.write", label, 1e8, "B/s", noise=0)
    text = flowing(table_of(cli, made, tmp_path))
    assert "slow is 8.00 times slower" in text
    assert "workload.sysbench-fileio.write: no clear winner" in text


def test_the_loss_with_the_most_containers_is_a_finding(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "host")
    for label, times in ("a", (1, 2, 4)), ("host", (1, 1, 2)):
        for containers, time in zip((1, 10, 40), times):
            for metric in "elapsed", "time":
                made.add(f"workload.pi.{metric}", label, time * 1e9, noise=0, containers=containers)
    page = report_of(cli, made, tmp_path)
    findings = re.findall(r"\S+ from alone to .*", (page / "report.md").read_text())
    assert findings == ["workload.pi.time: from alone to 40 containers, the median speed of one "
                        "changes by -75% for a, -50% for host."]
    assert list(page.glob("plots/*pi*time*")) and not list(page.glob("plots/*elapsed*"))


def test_network_pairs_are_compared_with_each_other(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "b")
    for server, rate, slowdown in ("bridge", 8e9, 2), ("host", 9e9, 3), ("overlay", 6e9, 4):
        made.add("network.bandwidth", "a", rate, "bit/s", noise=0, server=server, stress=False)
        made.add("network.bandwidth", "a", 1e9, "bit/s", noise=0, server=server, stress=True)
        made.add("network.bandwidth.slowdown", "a", slowdown, "", noise=0, server=server,
                 stress=True)
    made.add("network.setup", "a", 1e7)
    made.add("network.setup", "b", 2e7)
    text = flowing(table_of(cli, made, tmp_path))
    assert "network.bandwidth of a: the medians run from 6.00 Gbit/s (server=overlay) to " \
        "9.00 Gbit/s (server=host). Stress divides it by 2.00 to 4.00." in text
    assert "bandwidth of b" not in text and "network.setup:" not in text
    chart, = report_of(cli, made, tmp_path).glob("plots/*slowdown*.svg")
    assert "Bandwidth without stress divided by bandwidth with it: lower is better" in (
        svg_texts(chart))


@pytest.mark.parametrize("rounds, scale", [(5, 0.01), (6, 1)])
def test_a_scaled_down_run_says_so(cli: Probe, tmp_path: Path, rounds: int, scale: float) -> None:
    made = MadeResult("a")
    made.add("lifecycle.total", "a", 1e7, rounds=rounds)
    made.json["plan"] = {"description": "Start-up", "scale": scale, "cells": [
        {"suite": "lifecycle", "settings": {"gap": "0", "vary": [None]}}, {}, None]}
    text = cli.run("report", made.save(tmp_path / "made.json"), "--markdown").stdout
    assert ("is only their range" in text) == (rounds < 6)
    assert ("The plan ran at scale 0.01" in text) == (scale < 1)
    assert "The plan: Start-up" in text and "Cell 1 of 3: lifecycle gap=0" in text
    assert "lifecycle.total: create + start + kill + delete" in text


def test_a_scaled_down_run_says_so_after_a_merge(cli: Probe, tmp_path: Path) -> None:
    paths = []
    for scale in 1, 0.01:
        made = MadeResult("a")
        made.add("lifecycle.total", "a", 1e7 * scale)
        made.json["plan"] = {"scale": scale}
        paths.append(made.save(tmp_path / f"{scale}.json"))
    assert "One of the merged runs was at scale 0.01" in flowing(cli.run("merge", *paths).stdout)


def test_a_loss_of_zero_has_no_minus_sign(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a")
    for containers, time in (1, 1e9), (2, 1.001e9):
        made.add("workload.pi.time", "a", time, noise=0, containers=containers)
    text = flowing(table_of(cli, made, tmp_path))
    assert "changes by +0% for a" in text and "-0%" not in text


def test_the_stack_of_a_pod_holds_its_sandbox(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("cri:runc", "runc")
    for label in "cri:runc", "runc":
        made.add_lifecycle(label, 1, noise=0)
    for phase in "sandbox_create", "sandbox_delete":
        made.add(f"lifecycle.{phase}", "cri:runc", 30e6, noise=0)
    rows = rows_of(report_of(cli, made, tmp_path) / "plots" / "lifecycle-phases.stack.csv")
    assert {row["name"]: row["text"] for row in rows if row["text"]} == \
        {"cri:runc": "82.0 ms", "runc": "22.0 ms"}


def test_many_network_pairs_share_an_axis(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult(*"abcde")
    for label in "abcde":
        for server in "bridge", "host", "macvlan", "overlay":
            for stress in False, True:
                made.add("network.bandwidth", label, 1e9, "bit/s", server=server, stress=stress)
    chart, = report_of(cli, made, tmp_path).glob("plots/*.bars.csv")
    assert sum(bool(row["y"]) for row in rows_of(chart)) == 40


def test_a_long_heading_is_broken_and_not_cut(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "b")
    for label in "a", "b":
        made.add("workload.sysbench-fileio.read", label, 1e8, "B/s", containers=1, mode="rndrd",
                 storage="rootfs")
    chart, = report_of(cli, made, tmp_path).glob("plots/*.order.svg")
    assert "mode=rndrd storage=rootfs): in run order" in svg_texts(chart)


def test_limits_that_always_held_are_a_finding(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "b", "c")
    made.add("limits.cpu.share", "a", 1, "", noise=0)
    made.json["limits"] = [
        {"limit": "cpu", "target": target, "host": "alpha", "verdict": verdict, "detail": "seen"}
        for target, verdict in zip("abcb", ["enforced", "enforced", "enforced", "ignored"])]
    text = flowing(table_of(cli, made, tmp_path))
    assert "A cpu limit is enforced by a, c." in text and "b accepts a cpu limit" in text
    assert "limits.cpu.share: CPUs used" in text


def test_a_label_cannot_drive_the_terminal(cli: Probe, tmp_path: Path) -> None:
    table = table_of(cli, lifecycle(**{"a\x1b[2J\nb": 1, "c": 2}), tmp_path)
    assert "\x1b" not in table and "a\\x1b[2J\\x0ab" in table


def test_every_kind_of_chart_keeps_labels_as_text(cli: Probe, tmp_path: Path) -> None:
    page = report_of(cli, every_kind(*AWKWARD), tmp_path)
    images = list(page.glob("plots/*.svg"))

    kinds = {image.suffixes[-2] for image in images}
    assert kinds == {".stack", ".bars", ".lines", ".distribution", ".order"}
    for image in images:
        assert set(AWKWARD[1:]) <= svg_texts(image), image.name
        assert image.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
        for row in rows_of(image.with_suffix(".csv")):
            assert not any(cell.startswith("=") for cell in row.values())
    assert not list(tmp_path.rglob("made"))
    assert "| \\<b\\> |" in (page / "report.md").read_text()
    assert "| \\&\\#x3c;\\|\\*é\\* |" in (page / "report.md").read_text()


def test_colours_are_stable_and_skips_are_gaps(cli: Probe, tmp_path: Path) -> None:
    plots = report_of(cli, every_kind("runsc", "runc"), tmp_path) / "plots"

    colours = {(row["name"], row["colour"]) for path in plots.glob("*.csv")
               for row in rows_of(path) if row["name"] and ".stack" not in path.name}
    assert len(colours) == len(dict(colours)) == len(set(dict(colours).values())) == 3
    line = [row["y"] for row in rows_of(plots / "workload-stream-triad.lines.csv")
            if row["name"] == "runsc"]
    assert [bool(y) for y in line] == [True, False, True]
    (bars,) = plots.glob("network*.bars.svg")
    assert {"runsc", "not measured", "Gbit/s: higher is better"} <= svg_texts(bars)


def test_scripts_run_by_hand(cli: Probe, tmp_path: Path) -> None:
    plots = report_of(cli, every_kind("runc"), tmp_path) / "plots"
    for data in plots.glob("*.csv"):
        script = BUILD / "plots" / f"{data.suffixes[-2][1:]}.gp"
        subprocess.run(["gnuplot", "-c", script, data, tmp_path / "hand.svg"], check=True)
        assert svg_texts(tmp_path / "hand.svg") == svg_texts(data.with_suffix(".svg"))


@pytest.mark.parametrize("data, image, words", [
    ("a.stack.csv", "a.svg", "drawn by stack.gp"), ("a.bars.csv", "a.pdf", "usage: "),
    ("summary.csv", "a.svg", "plots/*.bars.csv"), ("absent.csv", "a.png", "plots/*.bars.csv")])
def test_a_script_refuses_what_it_cannot_draw(tmp_path: Path, data: str, image: str,
                                              words: str) -> None:
    require("gnuplot")
    (tmp_path / "summary.csv").write_text("metric,median\nlifecycle.total,1\n")
    done = subprocess.run(["gnuplot", "-c", BUILD / "plots" / "bars.gp", data, image],
                          cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and words in done.stderr and not (tmp_path / image).exists()


def test_unusual_series_are_drawn(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("a", "b")
    for label in "ab":
        made.add("odd.zero", label, 0)
        made.add("odd.negative", label, -5000, "B")
        made.add("odd.single", label, 5, "Hz", rounds=1)
        made.add("odd.failed", label, 5, "1/s", rounds=0)["failures"] = 2
        for size in (1, 2, 3):
            made.add("odd.flat", label, 0, "", size=size)
    page = report_of(cli, made, tmp_path)
    assert len(list(page.glob("plots/*.svg"))) == len(list(page.glob("plots/*.csv"))) >= 4
    assert "no samples" in (page / "index.html").read_text()


def test_an_empty_result_says_so(cli: Probe, tmp_path: Path) -> None:
    page = report_of(cli, MadeResult("a"), tmp_path)
    assert "Nothing was measured" in (page / "index.html").read_text()


def measure_in_browser(page: Path, width: int, tmp_path: Path) -> Json:
    """Loads the page in a frame, since Chromium's window cannot be as narrow as a phone."""
    frame = tmp_path / "frame.html"
    frame.write_text(f"""<pre id=out></pre>
        <iframe src="{page.as_uri()}" width={width} height=700 onload="
            const page = this.contentDocument, all = name => [...page.querySelectorAll(name)];
            out.textContent = JSON.stringify({{
                overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
                fetched: this.contentWindow.performance.getEntriesByType('resource').length,
                markup: all('b, script').length,
                charts: all('figure > svg').map(svg => svg.getBoundingClientRect().width),
                headings: all('h2').map(node => node.textContent),
                cells: all('td').map(node => node.textContent),
                text: page.body.innerText}})"></iframe>""")
    done = subprocess.run(
        ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files",
         *(["--no-sandbox"] if os.geteuid() == 0 else []), "--dump-dom", frame.as_uri()],
        capture_output=True, text=True, timeout=200, check=True)
    found = re.search(r'<pre id="out">(.+?)</pre>', done.stdout)
    assert found, done.stdout + done.stderr
    return json.loads(html.unescape(found[1]))


def test_page_in_a_browser_at_phone_width(cli: Probe, tmp_path: Path) -> None:
    require("chromium")
    page = report_of(cli, every_kind(*AWKWARD), tmp_path)
    alone = Path(shutil.copy(page / "index.html", tmp_path / "alone.html"))
    seen = measure_in_browser(alone, 360, tmp_path)

    assert (seen["overflow"], seen["fetched"], seen["markup"]) == (0, 0, 0)
    assert len(seen["charts"]) == len(list(page.glob("plots/*.svg")))
    assert all(300 <= width <= 360 for width in seen["charts"])
    assert seen["headings"][0] == "Findings"
    assert set(AWKWARD) <= set(seen["cells"])
    for words in ("<b> is the fastest", "it has no network", "Test CPU", "1.2.3",
                  "rtprobe lifecycle --seed 7"):
        assert words in seen["text"]


def test_several_results_get_an_index(cli: Probe, tmp_path: Path) -> None:
    first = lifecycle(runc=2, crun=1).save(tmp_path / "<i>.json")
    second = lifecycle(youki=1, runc=2).save(tmp_path / "second.json")
    page = tmp_path / "page"
    cli.run("report", first, second, "--output", page)

    index = (page / "index.html").read_text()
    links = re.findall(r'<a href="(.*?)"', index)
    assert "crun is the fastest" in (page / links[0]).read_text()
    assert "youki is the fastest" in (page / links[1]).read_text()
    assert "<i>" not in index and "youki is the fastest" in index
    assert len({row["colour"] for path in page.glob("*/plots/*.order.csv")
                for row in rows_of(path) if row["name"] == "runc"}) == 1


def test_a_merged_result_gives_each_command(cli: Probe, tmp_path: Path) -> None:
    for seed in (1, 2):
        made = lifecycle(runc=seed)
        made.json.update(seed=seed, command=f"rtprobe lifecycle --seed {seed}")
        made.save(tmp_path / f"{seed}.json")
    merged = tmp_path / "merged.json"
    merged.write_text(cli.run("merge", "--json", tmp_path / "1.json", tmp_path / "2.json").stdout)
    markdown = cli.run("report", merged, "--markdown").stdout
    assert "--seed 1\nrtprobe lifecycle --seed 2\n" in markdown


def test_markdown_and_history(cli: Probe, tmp_path: Path) -> None:
    made = MadeResult("runc")
    made.add("lifecycle.total", "runc", 30e6, noise=0)
    made.add("network.bandwidth", "runc", 2e10, "bit/s", noise=0, stress=True)
    page = report_of(cli, made, tmp_path)

    markdown = cli.run("report", tmp_path / "made.json", "--markdown").stdout
    assert markdown == (page / "report.md").read_text()
    assert "| lifecycle.total | 30.0 ms |" in markdown
    exported = [(entry["name"], entry["unit"], entry["value"]) for name in ("smaller", "bigger")
                for entry in json.loads((page / f"benchmark-{name}.json").read_text())]
    assert exported == [("lifecycle.total runc", "ns", 30e6),
                        ("network.bandwidth runc stress=true", "bit/s", 2e10)]


@pytest.mark.parametrize("count", [2, 300])
def test_hosts_are_shown_apart_until_they_are_many(cli: Probe, tmp_path: Path, count: int) -> None:
    hosts = tuple(f"node-{number}" for number in range(count))
    made = MadeResult("runc", "crun", hosts=hosts)
    for host in hosts:
        made.add_lifecycle("runc", 2, host=host, rounds=8)
        made.add_lifecycle("crun", 1, host=host, rounds=8)
    page = (report_of(cli, made, tmp_path) / "index.html").read_text()

    for where in hosts if count == 2 else ["300 hosts"]:
        assert f"lifecycle.total on {where}: crun is the fastest" in page
    assert page.count("<tr") < 200


def test_without_gnuplot_the_rest_is_written(cli: Probe, tmp_path: Path) -> None:
    path = lifecycle(runc=1).save(tmp_path / "made.json")
    done = cli.run("report", path, "--output", tmp_path, env=cli.env | {"PATH": str(tmp_path)})

    assert "gnuplot-nox" in done.stderr
    assert "lifecycle.total" in (tmp_path / "index.html").read_text()
    assert {path.suffix for path in tmp_path.glob("plots/*")} == {".csv"}


def test_replaces_its_own_report_and_no_other_file(cli: Probe, tmp_path: Path) -> None:
    report_of(cli, lifecycle(old=1), tmp_path)
    page = report_of(cli, lifecycle(new=1), tmp_path)
    assert "median for new" in (page / "index.html").read_text()

    (page / "index.html").write_text("mine")
    done = cli.run("report", tmp_path / "made.json", "--output", page, code=2)
    assert "index.html is not an rtprobe report" in done.stderr
    assert (page / "index.html").read_text() == "mine"
    assert not list(page.glob(".*"))


def test_bad_input_writes_nothing(cli: Probe, tmp_path: Path) -> None:
    good = lifecycle(runc=1).save(tmp_path / "good.json")
    cut = tmp_path / "cut.json"
    cut.write_text(good.read_text()[:500])

    assert "needs a result" in cli.run("report", code=2).stderr
    assert "cut.json" in cli.run("report", good, cut, "--output", tmp_path / "page", code=2).stderr
    assert not (tmp_path / "page").exists()
    assert "cannot write" in cli.run("report", good, "--output", good, code=2).stderr
