"""compare and merge, on made-up results and on one that an earlier release stored."""

import json
import random
from pathlib import Path

import pytest

from harness import SOURCE, Json, Probe, series
from results import MadeResult
from schemas import faults

STORED = SOURCE / "tests" / "stored" / "result-v1.json"


def made(seed: int, host: str = "alpha", rounds: int = 20, **factors: float) -> MadeResult:
    result = MadeResult(*factors, hosts=(host,))
    result.random = random.Random(seed)
    result.json |= {"seed": seed, "started": "2026-01-01T00:00:00Z",
                    "settings": {"lifecycle": {"gap": "100ms"}}}
    for label, factor in factors.items():
        result.add_lifecycle(label, factor, host=host, rounds=rounds)
    return result


def save(directory: Path, *results: MadeResult) -> list[Path]:
    return [result.save(directory / f"{index}.json") for index, result in enumerate(results)]


def verdicts(compared: Json) -> set[str]:
    return {entry["verdict"] for entry in compared["comparisons"]}


@pytest.mark.parametrize("factor, flags, code, verdict", [
    (1.0, [], 0, "same"),
    (1.25, [], 1, "worse"),
    (0.7, [], 0, "better"),
    (1.25, ["--threshold", "30%"], 0, "worse"),
    (1.08, ["--threshold", "5", "--drift", "2%"], 1, "worse"),
    (1.25, ["--drift", "40%"], 0, "same"),
])
def test_verdicts(cli: Probe, tmp_path: Path, factor: float, flags: list[str], code: int,
                  verdict: str) -> None:
    paths = save(tmp_path, made(1, runc=1), made(2, runc=factor))
    compared = cli.json("compare", *paths, *flags, code=code)
    assert verdicts(compared) == {verdict}
    for entry in compared["comparisons"]:
        assert entry["ci95"][0] < factor < entry["ci95"][1]
        assert entry["ratio"] == pytest.approx(factor, rel=0.03)
    assert ("REGRESSION" in cli.run("compare", *paths, *flags, code=code).stdout) == bool(code)


@pytest.mark.parametrize("rate, code", [(700, 1), (1400, 0), (0, 1)])
def test_a_rate_is_worse_when_lower(cli: Probe, tmp_path: Path, rate: int, code: int) -> None:
    old, new = MadeResult("runc"), MadeResult("runc")
    old.add("workload.pi.rate", "runc", 1000, unit="1/s")
    new.add("workload.pi.rate", "runc", rate, unit="1/s")
    assert cli.json("compare", *save(tmp_path, old, new), code=code)["regressions"] == code


def test_a_control_cancels_a_slower_machine(cli: Probe, tmp_path: Path) -> None:
    old, slow_day, hidden = save(tmp_path, made(1, runc=1, builtin=0.5),
                                 made(2, runc=1.4, builtin=0.7), made(3, runc=1, builtin=0.4))
    cli.run("compare", old, slow_day, code=1)
    for entry in cli.json("compare", old, slow_day, "--control", "builtin")["comparisons"]:
        assert entry["controlled"] and entry["ratio"] == pytest.approx(1, rel=0.05)
    assert verdicts(cli.json("compare", old, hidden, "--control", "builtin", code=1)) == {"worse"}
    assert 'mean "builtin"' in cli.run("compare", old, hidden, "--control", "bultin", code=2).stderr


def test_warns_of_other_hosts_and_settings(cli: Probe, tmp_path: Path) -> None:
    other = made(2, "beta", crun=1)
    other.json["hosts"][0]["kernel"] = "6.8.0"
    other.json["settings"]["lifecycle"]["gap"] = "0"
    paths = save(tmp_path, made(1, runc=1), other, made(3, runc=1))
    said = cli.run("compare", paths[0], paths[1]).stderr
    for part in ["hosts differ", "6.1.0 -> 6.8.0", "gap: 100ms -> 0", "crun is compared with runc"]:
        assert part in said
    assert cli.run("compare", paths[0], paths[2]).stderr == ""


def test_warns_when_the_standard_container_has_changed(cli: Probe, tmp_path: Path) -> None:
    newer = made(2, runc=1)
    newer.json["targets"][0]["bundle_revision"] = 2
    old, new = save(tmp_path, made(1, runc=1), newer)
    assert "bundle_revision: none -> 2" in cli.run("compare", old, new).stderr
    assert cli.run("compare", new, new).stderr == ""
    assert [target["label"] for target in cli.json("merge", old, new)["targets"]] == [
        "runc", "runc#2"]


def test_a_gate_without_enough_samples_does_not_pass(cli: Probe, tmp_path: Path) -> None:
    failed = made(3, runc=1)
    failed.json["errors"].append({"target": "crun", "message": "not found"})
    old, short, broken = save(tmp_path, made(1, runc=1, crun=1), made(2, rounds=3, runc=2), failed)
    assert "too few rounds" in cli.run("compare", old, short, code=3).stderr
    assert len(cli.json("compare", old, broken, code=3)["missing"]) == 6
    assert "in common" in cli.run("compare", old, old, "--filter", "kernel.*", code=3).stderr


def test_a_build_that_fails_now_and_then_does_not_pass(cli: Probe, tmp_path: Path) -> None:
    shaky = made(2, rounds=10, runc=1)
    shaky.json["series"][0]["failures"] = 10
    steady, failing = save(tmp_path, made(1, runc=1), shaky)
    assert "new run failed" in cli.run("compare", steady, failing, code=3).stderr
    cli.run("compare", failing, steady)


def test_warns_of_a_threshold_below_the_drift(cli: Probe, tmp_path: Path) -> None:
    command = ["compare", *save(tmp_path, made(1, runc=1), made(2, runc=1)), "--threshold", "5%"]
    assert "below 10% passes as drift" in cli.run(*command).stderr
    assert cli.run(*command, "--drift", "5%").stderr == ""


@pytest.mark.parametrize("before, after, cause", [
    ('"rtprobe-result"', '"rtprobe-check"', "not an rtprobe result"),
    ('"version":1', '"version":2', "use a newer rtprobe"),
    ('"samples":[', '"samples":[1,', "samples but"),
    ('"rounds":[0,', '"rounds":[9,', "ascending"),
    ('"better":"lower"', '"better":3', 'series[0]: "better"'),
    ('"comparisons"', None, "cut short"),
])
def test_bad_results(cli: Probe, tmp_path: Path, before: str, after: str | None,
                     cause: str) -> None:
    text = json.dumps(json.loads(STORED.read_text()), separators=(",", ":"))
    path = tmp_path / "bad.json"
    path.write_text(text.replace(before, after, 1) if after else text[:text.index(before)])
    for command in ["compare", "merge"]:
        said = cli.run(command, STORED, path, code=2).stderr
        assert str(path) in said and cause in said


def test_a_stored_result_of_version_1_opens(cli: Probe, tmp_path: Path) -> None:
    stored = json.loads(STORED.read_text())
    assert faults("result", stored) == []
    windows = tmp_path / "result.json"
    windows.write_text(json.dumps(stored, indent=2), encoding="utf-16", newline="\r\n")
    for path in [STORED, tmp_path]:
        merged = cli.json("merge", path)
        assert [(entry["samples"], entry["median"]) for entry in merged["series"]] == \
            [(entry["samples"], entry["median"]) for entry in stored["series"]]
        assert {entry["ratio"] for entry in cli.json("compare", STORED, path)["comparisons"]} == {1}


def test_merge_keeps_hosts_apart_and_unknown_keys(cli: Probe, tmp_path: Path) -> None:
    one, two, namesake = (made(1, runc=1, crun=0.5), made(2, "beta", runc=2, crun=4),
                          made(3, runc=3, crun=3))
    namesake.json["hosts"][0]["cpu"] = "Another CPU"
    one.json |= {"ticket": 12}
    one.json["series"][0]["colour"] = "red"
    two.skip("lifecycle.pause", "crun", "cannot")
    cli.run("merge", *save(tmp_path, one, two, namesake), "--output", tmp_path / "all")
    merged = json.loads((tmp_path / "all" / "result.json").read_text())

    assert faults("result", merged) == []
    ratios = {entry["host"]: entry["ratio"] for entry in merged["comparisons"]}
    assert ratios == pytest.approx({"alpha": 0.5, "beta": 2, "alpha#2": 1}, rel=0.05)
    assert [host["name"] for host in merged["hosts"]] == list(ratios)
    assert merged["runs"][0]["ticket"] == 12 and merged["series"][0]["colour"] == "red"
    assert [run["seed"] for run in merged["runs"]] == [1, 2, 3] and len(merged["skipped"]) == 1


def test_merge_pairs_rounds_only_within_a_run(cli: Probe, tmp_path: Path) -> None:
    runc, crun, both = save(tmp_path, made(1, runc=1), made(2, crun=1), made(3, runc=1, crun=1))
    assert cli.json("merge", runc, crun)["comparisons"] == []
    merged = cli.json("merge", runc, crun, both)
    assert {entry["pairs"] for entry in merged["comparisons"]} == {20}
    assert len(series(merged, "lifecycle.total", "crun")["samples"]) == 40


def test_merge_pools_only_like_with_like(cli: Probe, tmp_path: Path) -> None:
    upgraded, hurried = made(2, runc=2), made(3, runc=3)
    upgraded.json["targets"][0]["version"] = "2.0"
    hurried.json["settings"]["lifecycle"]["gap"] = "0"
    paths = save(tmp_path, made(1, runc=1), upgraded, hurried, made(4, runc=1))
    part = tmp_path / "part.json"
    part.write_text(cli.run("merge", "--json", *paths[:3]).stdout)

    for merged in [cli.json("merge", *paths), cli.json("merge", part, paths[3])]:
        assert [(entry["target"], entry["params"], len(entry["samples"]))
                for entry in merged["series"] if entry["metric"] == "lifecycle.total"] == \
            [("runc", {}, 40), ("runc#2", {}, 20), ("runc", {"setup": 2}, 20)]
    assert "count twice" in cli.run("merge", part, paths[1], code=2).stderr


def test_merge_takes_many_hosts(cli: Probe, tmp_path: Path) -> None:
    nodes = [made(index, f"node{index}", rounds=2, runc=1) for index in range(300)]
    merged = cli.json("merge", *save(tmp_path, *nodes))
    assert [len(merged[key]) for key in ["hosts", "targets", "series"]] == [300, 300, 1800]
