"""How the report compares nodes, and what `rtprobe cluster` does that needs no real cluster."""

import csv
import json
import random
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, Probe
from results import MadeResult


def save_nodes(path: Path, factors: list[float], spread: float = 0.02, **options: float) -> Path:
    made = MadeResult("runc", "crun", hosts=tuple(f"node{i}" for i in range(len(factors))))
    noise = random.Random(2)
    for i, factor in enumerate(factors):
        for target, cost in ("runc", 1.0), ("crun", 0.5):
            made.add_lifecycle(target, cost * factor * noise.lognormvariate(0, spread),
                               host=f"node{i}", **options)
    return made.save(path / "nodes.json")


def odd_nodes(cli: Probe, result: Path) -> tuple[dict[str, str], str]:
    text = cli.run("merge", result, "--output", result.parent / "out").stdout
    with (result.parent / "out/nodes.csv").open() as table:
        odd = {row["node"]: row["odd"] for row in csv.DictReader(table) if row["odd"]}
    return odd, " ".join(text.split())


@pytest.mark.parametrize("count", [3, 60])
def test_a_slow_node_is_named(cli: Probe, tmp_path: Path, count: int) -> None:
    odd, text = odd_nodes(cli, save_nodes(tmp_path, [1, 1.5] + [1] * (count - 2)))
    assert odd == {"node1": "slow"}
    assert "Node node1 is oddly slow, in 12 of 12 figures" in text
    cli.run("report", tmp_path / "out", "--output", tmp_path / "page")
    assert "Node node1 is oddly slow" in (tmp_path / "page/index.html").read_text()


@pytest.mark.parametrize("factors, options", [
    ([1] * 100, {"spread": 0.15}),  # all differ, and none stands out
    ([1] * 9 + [1.1], {}),  # certain, but small
    ([1] * 9 + [2], {"rounds": 3}),
    ([1, 2], {}),  # either could be the odd one
])
def test_none_is_named_without_cause(cli: Probe, tmp_path: Path, factors: list[float],
                                     options: dict[str, float]) -> None:
    odd, text = odd_nodes(cli, save_nodes(tmp_path, factors, **options))
    assert not odd and "oddly" not in text
    assert ("nodes is odd" in text) != ("to call one odd" in text)


def test_one_handler_one_direction_and_one_unsteady_node(cli: Probe, tmp_path: Path) -> None:
    hosts = tuple(f"node{i}" for i in range(8))
    made = MadeResult("cri:runc", "cri:kata", hosts=hosts)
    for host in hosts:
        usual = made.add("lifecycle.start", "cri:runc", 1e7, host=host)
        made.add("lifecycle.start", "cri:kata", 3e8 if host == "node2" else 1e8, host=host)
        made.add("workload.stream.copy", "cri:runc", {"node4": 5e9, "node5": 2e10}.get(host, 1e10),
                 unit="B/s", host=host)
        if host == "node7":
            usual["samples"] = [10**7] * 9 + [3 * 10**7] * 11
    odd, text = odd_nodes(cli, made.save(tmp_path / "nodes.json"))
    assert odd == {"node2": "slow", "node4": "slow", "node5": "fast"}
    assert "in 1 of 3 figures. At the extreme, lifecycle.start of cri:kata" in text


@pytest.mark.parametrize("plan, args, text", [
    ("suites: [lifecycle]", ["--image="], "--image: the value is empty"),
    ("suites: [lifecycel]", [], "plan.yaml:1"),
    ("suites: [lifecycle]" + "\n#" * 200_000, [], "limit of 200 KiB"),
    ("suites: [lifecycle]", ["--toleration", "gpu:NoShedule"], "NoSchedule"),
    ("suites: [lifecycle]", ["--env", "PATH"], "NAME=VALUE"),
    ("suites: [lifecycle]", ["--env", "RTPROBE_POD_UID=1"], "cannot set RTPROBE_POD_UID"),
    ("suites: [lifecycle]", ["--pull-policy", "Nevr"], "Never"),
    ("suites: [lifecycle]", ["--node", ","], "--node"),
    ("suites: [lifecycle]", ["--warmup", "some"], "--warmup"),
], ids=["image", "suite", "size", "toleration", "env", "own-env", "policy", "node", "warmup"])
def test_bad_input_is_refused_before_kubectl_runs(cli: Probe, tmp_path: Path, plan: str,
                                                  args: list[str], text: str) -> None:
    (tmp_path / "plan.yaml").write_text(plan)
    (tmp_path / "kubectl").write_text(f"#!/bin/sh\n: >{tmp_path}/ran\nexit 1\n")
    (tmp_path / "kubectl").chmod(0o755)
    done = cli.run("cluster", tmp_path / "plan.yaml", "--image=x", "--yes", *args, code=2,
                   env=cli.env | {"PATH": str(tmp_path)})
    assert text in done.stderr
    assert not (tmp_path / "ran").exists()


STAGED_KUBECTL = r"""#!/bin/sh
cd "${0%/*}"
echo "$*" >>calls
case "$*" in
*config\ view*) echo '{"contexts": [{"name": "c"}], "clusters": [{"cluster": {"server": "s"}}]}' ;;
*get\ nodes*) cat nodes ;;
*create*) cat >/dev/null ;;
*delete\ jobs*) echo '{}' >pods ;;
*get\ pods*) sed "s/RUN/${6##*=}/g" pods ;;
*exec*) echo "0 $(wc -c <"$4") "; cat "$4" ;;
esac
"""


def stage(cli: Probe, directory: Path, nodes: list[tuple[float, int] | None]) -> list[object]:
    """A kubectl whose nodes have measured (cost, rounds), or failed. Gives the command line."""
    pods = []
    for i, node in enumerate(nodes):
        name = f"node{i}"
        made = MadeResult("runc", hosts=(name,))
        if node:
            made.add_lifecycle("runc", node[0], rounds=node[1], host=name)
        made.save(directory / name)
        holding = {"containerStatuses": [{"name": "hold", "state": {"running": {}}}]}
        pods.append({"metadata": {"name": name, "labels": {"job-name": f"rtprobe-RUN-{i + 1}"}},
                     "status": holding if node else {"phase": "Failed"}})
    for kind in "nodes", "pods":
        (directory / kind).write_text(json.dumps({"items": pods}))
    (directory / "kubectl").write_text(STAGED_KUBECTL)
    (directory / "kubectl").chmod(0o755)
    (directory / "plan.yaml").write_text("suites: [lifecycle]")
    cli.env |= {"PATH": f"{directory}:/usr/bin:/bin"}
    return ["cluster", directory / "plan.yaml", "--image=x", "--yes"]


@pytest.mark.parametrize("last, code, text", [
    ((1, 20), 0, "None of the 4 nodes is odd"),
    ((0.5, 20), 0, "node3 is oddly fast"),
    ((2, 20), 1, "node3 is oddly slow"),
    ((2, 3), 3, "1 of 4 nodes have too few rounds"),
])
def test_the_gate_passes_only_if_every_node_was_judged(
        cli: Probe, tmp_path: Path, last: tuple[float, int], code: int, text: str) -> None:
    args = stage(cli, tmp_path, [(1, 20), (1, 20), (1, 20), last])
    assert text in " ".join(cli.run(*args, "--fail-if-odd", code=code).stdout.split())


def test_a_failed_nodes_job_goes_at_once(cli: Probe, tmp_path: Path) -> None:
    cli.run(*stage(cli, tmp_path, [None, (1, 20)]), "--output", tmp_path / "out", code=3)
    calls = (tmp_path / "calls").read_text()
    assert calls.index("delete job rtprobe-") < calls.index("exec node1")
    cli.run("report", tmp_path / "out", "--output", tmp_path / "out")


def test_variables_and_the_pull_policy_reach_the_manifest(cli: Probe, tmp_path: Path) -> None:
    done = cli.run(*stage(cli, tmp_path, [None]), "--dry-run", "--pull-policy=Never",
                   "--env=PATH=/a", "--env=B=x=1,$(C)", "--env=EMPTY=")
    pod = json.loads(done.stdout)["items"][0]["spec"]["template"]["spec"]
    measure, hold = pod["initContainers"] + pod["containers"]
    assert measure["imagePullPolicy"] == hold["imagePullPolicy"] == "Never"
    assert [(entry["name"], entry.get("value")) for entry in measure["env"]] == [
        ("PATH", "/a"), ("B", "x=1,$$(C)"), ("EMPTY", ""), ("RTPROBE_HOST_NAME", "node0"),
        ("RTPROBE_POD_UID", None)]
    assert "create" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize("output", [".", "absent/image.tar"])
def test_build_image_refuses_an_output_before_it_builds(tmp_path: Path, output: str) -> None:
    done = subprocess.run([SOURCE / "scripts/build-image", output], cwd=tmp_path, text=True,
                          capture_output=True, check=False)
    assert done.returncode == 2 and "cannot write the file" in done.stderr
