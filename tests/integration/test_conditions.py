"""The lifecycle under a user's conditions: --vary, --bundle, --cold, and without root."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, Json, Probe, make_cgroup_dir, require, series, wrap_runtime

FEATURES = ["seccomp", "pid", "net", "ipc", "uts", "cgroup", "user", "limits", "mounts",
            "host-mounts"]
NOBODY = 65534
ONCE = ["--runs", 1, "--warmup", 0]


def traits(config: Json, host_mounts: int) -> Json:
    linux = config["linux"]
    kinds = {entry["type"].replace("network", "net") for entry in linux["namespaces"]}
    return {kind: kind in kinds for kind in FEATURES[1:7]} | {
        "seccomp": "seccomp" in linux, "limits": "memory" in linux["resources"],
        "mounts": len(config["mounts"]), "host-mounts": host_mounts}


@pytest.mark.parametrize("feature", FEATURES)
def test_vary_changes_that_feature_alone(probe: Probe, tmp_path: Path, feature: str) -> None:
    log = tmp_path / "log"
    spy = wrap_runtime(tmp_path / "spy", "builtin", create=(
        f'echo "$(wc -l </proc/self/mountinfo) $(cat "$5/config.json")" >>{log}'))
    result = probe.json("lifecycle", "--runtime", spy, "--vary", feature, "--mounts", 5, *ONCE)

    one, other = (traits(json.loads(config), int(mounts)) for mounts, config in
                  (line.split(" ", 1) for line in log.read_text().splitlines()))
    assert [name for name in FEATURES if one[name] != other[name]] == [feature]
    on, off = (series(result, "lifecycle.total", setting=side)["median"] for side in ("on", "off"))
    assert series(result, "lifecycle.total.price", vary=feature)["samples"] == [on - off]


def test_vary_ends_with_the_price(probe: Probe) -> None:
    arguments = ["lifecycle", "--runtime", "builtin", "--vary", "net", *ONCE, "--filter"]
    ending = probe.run(*arguments, "lifecycle.total").stdout.split("\n\n")[-1]
    assert ending.startswith("builtin: net adds ")
    assert "--vary needs --filter" in probe.run(*arguments, "*.price", code=3).stderr


@pytest.mark.parametrize("runtime", ["runc", "crun", "youki"])
def test_real_runtimes_run_every_variant(probe: Probe, runtime: str) -> None:
    require(runtime)
    result = probe.json("lifecycle", "--runtime", runtime, "--vary", ",".join(FEATURES),
                        "--mounts", 3, "--filter", "lifecycle.total", *ONCE)
    priced = {entry["params"]["vary"] for entry in result["series"] if "price" in entry["metric"]}
    assert priced == set(FEATURES)


def make_bundle(directory: Path, script: str) -> Path:
    require("runc", "busybox")
    (directory / "rootfs" / "bin").mkdir(parents=True)
    (directory / "data").mkdir()
    shutil.copy(shutil.which("busybox") or "", directory / "rootfs" / "bin" / "sh")
    subprocess.run(["runc", "spec", "--bundle", directory], check=True)
    config = json.loads((directory / "config.json").read_text())
    config["root"]["readonly"] = False
    config["process"] |= {"args": ["sh", "-c", script], "rlimits": []}
    config["linux"]["cgroupsPath"] = "/rtprobe-test-not-ours"
    config["mounts"].append({"destination": "/data", "type": "bind",
                             "source": str(directory / "data"), "options": ["rbind", "rw"]})
    text = json.dumps(config, indent=1).replace("\n", "\r\n")
    (directory / "config.json").write_text(text, encoding="utf-8-sig")
    return directory


def snapshot(directory: Path) -> dict[Path, object]:
    return {path: (path.stat().st_ctime_ns, path.is_file() and path.read_bytes())
            for path in [directory, *directory.rglob("*")]}


@pytest.mark.parametrize(("ending", "skipped"), [
    ("exit 0", {"ready", "exec", "kill", "pause", "resume", "force_delete"}),
    ("read -r line", {"ready", "run"}),
])
def test_a_users_bundle_is_measured_and_unchanged(probe: Probe, tmp_path: Path, ending: str,
                                                  skipped: set[str]) -> None:
    require("crun", "youki")
    bundle = make_bundle(tmp_path / "my, odd: bundle",
                         f"echo a >/new && echo b >/data/new && seq 99999 || exit 9; {ending}")
    before = snapshot(bundle)
    result = probe.json("lifecycle", "--bundle", bundle, "--runtime", "runc", "--runtime", "crun",
                        "--runtime", "youki", "--runtime", "host", *ONCE)

    assert snapshot(bundle) == before
    for runtime in ("runc", "crun", "youki"):
        assert series(result, "lifecycle.total", runtime)["median"] > 0
        assert skipped == {entry["metric"].split(".")[1] for entry in result["skipped"]
                           if entry["target"] == runtime}
    assert "host" not in {entry["target"] for entry in result["series"]}


def test_a_bundle_whose_program_fails_is_not_timed(probe: Probe, tmp_path: Path) -> None:
    bundle = make_bundle(tmp_path / "bundle", "echo no database >&2; exit 5")
    done = probe.run("lifecycle", "--bundle", bundle, "--runtime", "runc", *ONCE, code=3)
    assert "the bundle's program exited with 5: no database" in done.stderr


def test_cold_evicts_the_containers_files(probe: Probe, tmp_path: Path) -> None:
    require("fincore")
    if subprocess.check_output(["stat", "-fc", "%T", probe.work], text=True).strip() == "tmpfs":
        pytest.skip("the work directory is in memory")
    log = tmp_path / "log"
    spy = wrap_runtime(tmp_path / "spy", "builtin",
                       create=f"fincore -nbo RES {probe.work}/*/rootfs/rtprobe/payload >>{log}")
    arguments = ["--runtime", spy, "--runs", 1, "--warmup", 1, "--filter", "lifecycle.total"]
    probe.json("lifecycle", *arguments)
    result = probe.json("lifecycle", *arguments, "--cold")

    assert [int(size) > 0 for size in log.read_text().split()] == [True, True, False, False]
    assert "--cold evicts" in result["notes"][0]["message"]


def run_rootless(probe: Probe, *arguments: object) -> Json:
    """As nobody, from a copy of the build that nobody can reach."""
    home = probe.work.parent / "home"
    for program in ("rtprobe", "tools/rtmini/rtmini", "workloads/payload"):
        (home / program).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / program, home / program)
    for directory in (home, probe.work, probe.state):
        os.chown(directory, NOBODY, NOBODY)
    return probe.json("lifecycle", *arguments, *ONCE, executable=home / "rtprobe", cwd=home,
                      user=NOBODY, group=NOBODY, extra_groups=[],
                      env=probe.env | {"HOME": str(home)})


def test_rootless_without_a_cgroup_lists_what_is_ruled_out(probe: Probe) -> None:
    require("runc", "crun", "youki", "runsc")
    result = run_rootless(probe)

    assert result["hosts"][0]["rootless"] and result["errors"] == []
    skipped = {(entry["target"], entry["metric"]): entry["reason"] for entry in result["skipped"]}
    for runtime in ("builtin", "runc", "crun"):
        assert series(result, "lifecycle.exec", runtime)["median"] > 0
        assert "no cgroup" in skipped[runtime, "lifecycle.pause"]
        assert "no cgroup" in skipped[runtime, "lifecycle.total.cpu"]
    assert "without root" in skipped["runsc", "lifecycle.total"]


def test_rootless_pinning_outlasts_a_runtime_that_resets_it(probe: Probe) -> None:
    """As newer runc and crun do. With no cpuset, only the affinity holds the container."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    require("runc")
    reset = f"taskset -pc {cpus[0]},{cpus[1]} $$ >/dev/null"
    resets = wrap_runtime(probe.work.parent / "resets", "runc", create=reset, exec=reset, run=reset)
    result = run_rootless(probe, "--runtime=builtin", "--runtime", resets, "--cpus", cpus[0],
                          "--filter", "lifecycle.ready,lifecycle.exec,lifecycle.run")

    assert result["errors"] == [] and series(result, "lifecycle.ready", "resets")["samples"]
    assert [target.get("affinity_reset") for target in result["targets"]] == [None, True]
    assert "--cpus does not pin" in result["targets"][1]["differs"]


def test_rootless_in_a_cgroup_of_the_users_measures_everything(probe: Probe) -> None:
    require("runc", "crun", "youki")
    if len(probe.cgroups()) == 1:
        pytest.skip("on cgroup v2 the test itself would have to run in the delegated cgroup")
    for cgroup in probe.cgroups():
        make_cgroup_dir(cgroup)
        os.chown(cgroup, NOBODY, NOBODY)
    result = run_rootless(probe, *(f"--runtime={r}" for r in ("builtin", "runc", "crun")))
    assert result["skipped"] == []

    # youki 0.7 cannot exec without root: it joins the PID namespace before the user namespace.
    result = run_rootless(probe, "--runtime=youki", "--filter", "lifecycle.total,*.pause.cpu")
    assert series(result, "lifecycle.pause.cpu")["median"] > 0
