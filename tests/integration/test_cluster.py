"""`rtprobe cluster` on Kubernetes. One node has a kubelet; the "ghost" nodes have none."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import RTPROBE, Json, Probe, series, wait_for
from kube import IMAGE, NODE, PAUSE, TIMEOUT_S, Cluster
from schemas import faults

pytestmark = pytest.mark.once

SHORT = "runs: 2\nwarmup: 0\ntimeout: 200s\nfilters: [lifecycle.total]\nsuites: [lifecycle]\n"
ENDLESS = SHORT.replace("runs: 2", "runs: 1000000")
FAKE_NODES = ["ghost1", "ghost2", "ghost10"]


@pytest.fixture(scope="module")
def running() -> Iterator[Cluster]:
    with Cluster() as cluster:
        for name in [*FAKE_NODES, "tainted"]:
            taints = [{"key": "pool", "value": "gpu", "effect": "NoSchedule"}] * (name == "tainted")
            cluster.kubectl("create", "-f", "-", given={
                "apiVersion": "v1", "kind": "Node", "spec": {"taints": taints},
                "metadata": {"name": name, "labels": {"kind": name.rstrip("0123456789")}},
                "status": {"capacity": {"pods": "10"}}})
        yield cluster


class User:
    """Runs `rtprobe cluster` through a kubectl wrapper that injects faults and delays."""

    def __init__(self, probe: Probe, cluster: Cluster, directory: Path) -> None:
        self.probe, self.cluster, self.directory = probe, cluster, directory
        self.plan = directory / "plan.yaml"
        self.plan.write_text(SHORT)
        self.args = ["cluster", self.plan, "--image", IMAGE, "--start-timeout", TIMEOUT_S]
        probe.env |= cluster.env | {"PATH": f"{directory}:{cluster.env['PATH']}"}

    def wrap(self, **actions: str) -> None:
        cases = "".join(f'*" {verb} "*) {action} ;;\n' for verb, action in actions.items())
        (self.directory / "kubectl").write_text(
            f'#!/bin/sh\nreal={self.cluster.directory}/bin/kubectl\ncd {self.directory}\n'
            f'case "$*" in\n{cases}*) exec $real "$@" ;;\nesac\n')
        (self.directory / "kubectl").chmod(0o755)

    def create_until(self, kind: str, word: str) -> None:
        """Delays `kubectl create`, and so --start-timeout, until `word` appears in `kind`."""
        self.wrap(create=f'$real "$@"; until $real get {kind} -A -o json | grep -q {word}; '
                         "do sleep 0.2; done")

    def measure(self, *args: object, code: int = 0) -> Json:
        result: Json = json.loads(
            self.probe.run(*self.args, "--yes", "--json", *args, code=code, timeout=900).stdout)
        assert faults("result", result) == []
        return result

    def reason(self, *args: object) -> str:
        (node,) = self.measure(*args, code=3)["cluster"]["nodes"]
        assert node["state"] == "failed"
        return str(node["reason"])

    def manifests(self, *args: object) -> Json:
        listed: Json = json.loads(self.probe.run(*self.args, "--dry-run", *args).stdout)
        return listed


@pytest.fixture
def user(probe: Probe, running: Cluster, tmp_path: Path) -> Iterator[User]:
    yield User(probe, running, tmp_path)
    assert running.items("jobs") == []

    def all_gone() -> bool:
        for pod in running.items("pods"):  # no kubelet will confirm that these have stopped
            if pod["spec"].get("nodeName", NODE) != NODE and "deletionTimestamp" in pod["metadata"]:
                running.kubectl("delete", "pod", pod["metadata"]["name"], "--force",
                                "--ignore-not-found")
        return not running.items("pods")

    wait_for(all_gone, timeout=TIMEOUT_S)
    assert running.leftovers() == []


def test_one_node_is_measured_although_another_fails(user: User) -> None:
    """Ten rounds give the kubelet time to see our pods: it looks for unknown ones every 2 s."""
    user.plan.write_text("runtimes: [runc, cri:crun, builtin]\r\n" + SHORT
                         + f"output: {user.directory}/out\n", encoding="utf-16")
    refusal = {"status": {"phase": "Failed", "reason": "OutOfpods", "message": "no room here"}}
    user.wrap(create='$real "$@"; [ -e refused ] && exit; touch refused; '
                     "until $real get pods -o name | grep . >pod; do sleep 0.2; done; "
                     f"$real patch $(cat pod) --subresource=status -p '{json.dumps(refusal)}'")
    result = user.measure("--node", f"{NODE},ghost1", "--runs", 10, "--pull-policy", "Never",
                          "--env", "RTPROBE_WORK_DIR=/var/tmp", code=3)

    assert result["cluster"]["nodes"] == [
        {"name": "ghost1", "state": "failed", "reason": "its pod failed: no room here"},
        {"name": NODE, "state": "measured"}]
    assert [error["host"] for error in result["errors"]] == ["ghost1"]
    for target in "runc", "cri:crun", "builtin":
        entry = series(result, "lifecycle.total", target)
        assert (entry["host"], len(entry["samples"]), entry["failures"]) == (NODE, 10, 0)
    assert json.loads((user.directory / "out/result.json").read_text()) == result
    assert "1 of 2 nodes failed" in user.probe.run("report", user.directory / "out",
                                                   "--markdown").stdout


def test_audit_does_not_count_the_nodes_limits_for_a_pod(user: User) -> None:
    limits = {"free": {}, "limited": {"memory": "64Mi", "cpu": "500m"}}
    user.cluster.kubectl("create", "-f", "-", given={
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop"},
        "spec": {"nodeName": NODE, "hostNetwork": True, "terminationGracePeriodSeconds": 0,
                 "automountServiceAccountToken": False,
                 "containers": [{"name": name, "image": PAUSE, "resources": {"limits": given}}
                                for name, given in limits.items()]}})
    try:
        user.cluster.kubectl("wait", "--for=condition=Ready", f"--timeout={TIMEOUT_S}s", "pod/shop")
        result = json.loads(user.cluster.inside(RTPROBE, "audit", "--json", *limits))
    finally:
        user.cluster.kubectl("delete", "pod", "shop")
    free, limited = ({finding["rule"]: finding["message"] for finding in each["findings"]
                      if finding["rule"].startswith("limit.")} for each in result["containers"])
    assert set(free) == {"limit.memory", "limit.cpu", "limit.pids"}
    assert "kubepods" in free["limit.memory"]
    assert set(limited) == {"limit.pids"}


def test_a_large_result_survives_broken_transfers(user: User) -> None:
    numbers = "' é'.join(map(str, range(2_500_000)))"
    (user.directory / "inflate.py").write_text(
        "import glob, json\n"
        f"(path,) = glob.glob('{user.cluster.directory}/kubelet/pods/*/volumes/*/job/result')\n"
        "result = json.load(open(path))\n"
        f"result['hosts'][0]['ballast'] = {numbers}\n"
        "json.dump(result, open(path, 'w', encoding='utf-8'), ensure_ascii=False)\n")
    user.wrap(exec="echo >>calls; case $(wc -l <calls) in "
                   f"1) {sys.executable} inflate.py; exit 1 ;; "
                   '2) $real "$@" | head -c 100001 ;; *) $real "$@" ;; esac')
    result = user.measure("--node", NODE, "--runtime", "host")

    ballast = result["hosts"][0]["ballast"]
    assert len(ballast) > 20 << 20
    assert ballast.split(" é") == list(map(str, range(2_500_000)))


def test_ctrl_c_removes_the_jobs_and_cleans_the_node(user: User) -> None:
    user.plan.write_text(ENDLESS)
    with user.probe.start(*user.args, "--yes", "--json", "--node", NODE, "--runtime",
                          "runc") as process:
        try:
            wait_for(lambda: list((user.cluster.directory / "tmp").glob("*.work")),
                     timeout=TIMEOUT_S)
            process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate(timeout=TIMEOUT_S)[0])
        finally:
            process.kill()
    assert process.returncode == 3
    assert result["interrupted"] and result["cluster"]["nodes"][0]["reason"] == "interrupted"


def test_a_node_that_takes_too_long_is_stopped(user: User) -> None:
    user.plan.write_text(ENDLESS)
    assert "--node-timeout" in user.reason("--node", NODE, "--runtime", "host", "--node-timeout", 1)


def test_an_error_on_the_node_comes_back_and_its_text_is_not_expanded(user: User) -> None:
    assert "/absent/$(PATH)$$" in user.reason("--node", NODE, "--runtime", "x=/absent/$(PATH)$$")


def test_an_image_that_cannot_be_pulled(user: User) -> None:
    user.create_until("pods", "ImagePull")
    reason = user.reason("--node", NODE, "--image", "localhost/absent:1", "--start-timeout", 1)
    assert reason.startswith("cannot pull the image") and "localhost/absent:1" in reason


def test_a_node_that_never_schedules(user: User) -> None:
    user.create_until("pods", "Unschedulable")
    reason = user.reason("--selector", "kind=tainted", "--start-timeout", 1)
    assert reason.startswith("was never scheduled") and "untolerated taint" in reason


def test_a_toleration_gets_past_the_taint(user: User) -> None:
    user.create_until("pods", "nodeName")
    assert user.reason("--selector", "kind=tainted", "--toleration", "pool=gpu:NoSchedule",
                       "--start-timeout", 1).startswith("its pod did not start in time")


def test_a_namespace_that_forbids_privileged_pods(user: User) -> None:
    user.cluster.kubectl("create", "-f", "-", given={
        "apiVersion": "v1", "kind": "Namespace", "metadata": {
            "name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "baseline"}}})
    user.cluster.await_("get", "-n", "strict", "serviceaccount", "default")
    user.create_until("events", "PodSecurity")
    reason = user.reason("--node", NODE, "--namespace", "strict", "--start-timeout", 1)
    assert reason.startswith("its pod was never created") and "violates PodSecurity" in reason


def test_no_more_nodes_at_once_than_asked(user: User) -> None:
    user.wrap(create='job=$($real "$@" -o name); $real get jobs -o name | wc -l >>counts; '
                     "until $real get pods -o name | grep -q ${job#*/}-; do sleep 0.2; done")
    result = user.measure("--selector", "kind=ghost", "--parallel", 2, "--start-timeout", 1, code=3)
    assert [node["name"] for node in result["cluster"]["nodes"]] == FAKE_NODES
    counts = list(map(int, (user.directory / "counts").read_text().split()))
    assert len(counts) == 3 and max(counts) == 2


def test_the_printed_manifests_are_valid_and_expire_by_themselves(user: User) -> None:
    assert len(user.manifests()["items"]) == 5
    assert user.cluster.items("jobs") == []
    (job,) = user.manifests("--node", "tainted", "--pull-secret", "key", "--toleration",
                            "other")["items"]
    for key in "activeDeadlineSeconds", "ttlSecondsAfterFinished":
        job["spec"][key] = min(job["spec"][key], 1)
    user.cluster.kubectl("create", "--validate=strict", "-f", "-", given=job)
    wait_for(lambda: not user.cluster.items("jobs"), timeout=TIMEOUT_S)


@pytest.mark.parametrize("answer, code", [(None, 2), ("\n", 2), (" Yes\n", 3)])
def test_it_shows_the_context_and_asks(user: User, answer: str | None, code: int) -> None:
    user.wrap(create="touch created; exit 1")
    master, terminal = os.openpty()
    with open(master, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write((answer or "").encode())
        done = user.probe.run(*user.args, "--node", NODE, code=code,
                              **({"stdin": stdin} if answer else {}))
    assert "context throw-away (https://127.0.0.1:6443), namespace default" in done.stderr
    assert ("Go ahead?" if answer else "add --yes") in done.stderr
    assert (user.directory / "created").exists() == (code == 3)


@pytest.mark.parametrize("args, code, text", [
    (["--node", "reel"], 2, '"real"'),
    (["--selector", "kind=none"], 2, "no Linux node that matches kind=none"),
    (["--context", "other"], 3, "cannot tell which cluster"),
])
def test_unknown_nodes_and_contexts(user: User, args: list[str], code: int, text: str) -> None:
    assert text in user.probe.run(*user.args, "--yes", *args, code=code).stderr
