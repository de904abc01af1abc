"""Runs the commands that take no one target, as root and as a logged-in user."""

import csv
import json

import pytest

from conftest import Guest
from guest import Login
from harness import series

pytestmark = pytest.mark.ci


def test_doctor(guest: Guest, anyone: Login) -> None:
    done = anyone.run("rtprobe doctor --timeout 600 --json", code=None)
    status = {check["subject"]: check["status"] for check in json.loads(done.stdout)["checks"]}
    failed = [subject for subject in status if status[subject] == "failed"]
    assert done.returncode == (3 if failed else 0)
    # youki calls mount_setattr(), which came with Linux 5.12.
    assert all(guest.name == "linux-5.10" and "youki" in subject for subject in failed), done.stdout
    assert status["runc"] == status["crun"] == "ok"
    assert status["builtin"] == ("limited" if guest.name == "linux-5.10" else "ok")
    if anyone.name == "root":
        assert status["cgroups"] == status["docker:runc"] == status["containerd:runc"] == "ok"


def test_version(anyone: Login) -> None:
    versions = {each["label"]: each["version"]
                for each in anyone.json("rtprobe version --json")["targets"]}
    for runtime in "runc", "crun":
        assert versions[runtime] == anyone.sh(f"{runtime} --version").split()[2]
    assert ("docker:runc" in versions) == (anyone.name == "root")


def test_list(anyone: Login) -> None:
    suites = {suite["name"]: suite for suite in anyone.json("rtprobe list --json")["suites"]}
    assert "lifecycle.total" in [metric["name"] for metric in suites["lifecycle"]["metrics"]]


def test_kernel(anyone: Login) -> None:
    result = anyone.json("rtprobe kernel --runs 1 --warmup 0 --gap 10ms --timeout 600 --json")
    assert result["errors"] == []
    assert all(each["failures"] == 0 and len(each["samples"]) == 1 for each in result["series"])
    joins = {each["params"]["how"] for each in result["series"]
             if each["metric"] == "kernel.cgroup.join"}
    if anyone.name == "root":
        assert result["skipped"] == [] and joins == {"clone_into", "other", "self"}


def test_run_report_compare_merge(anyone: Login) -> None:
    anyone.sh("""echo '{runtimes: [crun], runs: 6, warmup: 0, timeout: 600, gap: 0,
        filters: lifecycle.ready, suites: [lifecycle]}' >plan.yaml
        rtprobe run plan.yaml --output result""")
    median = series(anyone.json("cat result/result.json"), "lifecycle.ready")["median"]
    [row] = csv.DictReader(anyone.sh("cat result/summary.csv").splitlines())
    assert float(row["median"]) == pytest.approx(median)

    page = anyone.sh("rtprobe report result --output page >&2; cat page/index.html")
    assert "lifecycle.ready" in page and anyone.sh("find page -name '*.svg' -size +1k")
    comparison = anyone.json("rtprobe compare result result --json")
    assert [each["ratio"] for each in comparison["comparisons"]] == [1]
    assert series(anyone.json("rtprobe merge result --json"), "lifecycle.ready")["median"] == median


def test_cluster_says_that_kubectl_is_missing(anyone: Login) -> None:
    done = anyone.run("""echo 'suites: [lifecycle]' >plan.yaml
        rtprobe cluster plan.yaml --image localhost/rtprobe:dev --dry-run""", code=3)
    assert "kubectl is not on PATH" in done.stderr
