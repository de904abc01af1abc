"""The user's own configuration and program: --set, --patch, sweeps, bundles and images."""

import json
from pathlib import Path

import pytest

from engines import busybox_layer, docker_archive, tar_of
from harness import Json, Probe, require, series, wrap_runtime
from test_conditions import make_bundle

ONCE = ["--runs", 1, "--warmup", 0]
ENGINES = ["docker:runc", "podman:runc", "containerd:runc", "cri:runc"]


def spy_on(tmp_path: Path) -> tuple[Path, Path]:
    """A runtime that logs each config.json and exec process, and the log."""
    log = tmp_path / "log"
    return wrap_runtime(tmp_path / "spy", "builtin", exec=f'{{ cat "$5"; echo; }} >>{log}',
                        create=f'{{ cat "$5/config.json"; echo; }} >>{log}'), log


def logged(log: Path) -> list[Json]:
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_changes_reach_the_container_and_its_exec(probe: Probe, tmp_path: Path) -> None:
    spy, log = spy_on(tmp_path)
    patch = tmp_path / "patch.json"
    patch.write_text('{"process": {"env": ["A=1"], "user": {"uid": 5}},\r\n'
                     ' "linux": {"seccomp": null}}', encoding="utf-8-sig")
    result = probe.json("lifecycle", "--runtime", spy, "--set", 'process.env+=["B=2"]', "--patch",
                        patch, "--filter", "lifecycle.exec", *ONCE)

    config, process = logged(log)[-2:]
    assert "seccomp" not in config["linux"]
    for each in config["process"], process:
        assert (each["env"], each["user"]) == (["A=1", "B=2"], {"uid": 5, "gid": 0})
    assert result["settings"]["lifecycle"]["set"] == (
        'process.env=["A=1"] process.user.uid=5 linux.seccomp=null process.env+=["B=2"]')


@pytest.mark.parametrize("command", [
    pytest.param(["explain", "--phases", "create"], marks=pytest.mark.traces),
    ["scale", "--containers", 1, "--parallel", 1],
    ["workload", "noploop", "--containers", 1],
    ["network", "--pair", "bridge", "--duration", "1s", "--filter", "network.latency"]])
def test_other_suites_take_changes(probe: Probe, tmp_path: Path, command: list[object]) -> None:
    spy, log = spy_on(tmp_path)
    probe.json(str(command[0]), *command[1:], "--runtime", spy, "--set", "hostname=mine",
               "--set", 'process.env=["A=1"]', *ONCE)
    assert {(each["hostname"], each["process"]["env"][0]) for each in logged(log)} == {
        ("mine", "A=1")}


@pytest.mark.parametrize(("arguments", "said"), [
    (["--set", "process.user.uuid=1"], 'did you mean "process.user.uid"'),
    (["--set", "linux.cgroupsPath=/a"], "cannot be changed"),
    (["--patch", "missing.json"], "missing.json"),
    (["--vary", "mask=0,1"], 'did you mean "masks"'),
    (["--vary", "env=5"], "two values"),
    (["--vary", "env=0,1,000"], "without commas"),
    (["--vary", "env=0,1", "--vary", "env=2,3"], "twice"),
    (["--vary", "process.terminal=true,false"], "cannot be changed"),
    (["--vary", "process.user.uid=0,nobody"], "not one JSON value"),
    (["--image-command"], "needs --image"),
    (["--ending", "kill"], "needs --bundle"),
])
def test_bad_input_is_refused(cli: Probe, arguments: list[str], said: str) -> None:
    assert said in cli.run("lifecycle", *arguments, code=2).stderr


def test_a_sweep_adds_that_many_and_gives_the_slope(probe: Probe, tmp_path: Path) -> None:
    spy, log = spy_on(tmp_path)
    result = probe.json("lifecycle", "--runtime", spy, "--vary", "env=10,0,masks=0,10", "--vary",
                        "mounts=0,10,hostname=a,b", "--filter", "lifecycle.exec", *ONCE)

    configs = [each for each in logged(log) if "process" in each]
    assert {(len(each["process"]["env"]), len(each["linux"]["maskedPaths"]),
             len(each["mounts"]), each["hostname"]) for each in configs} == {
        (2, 10, 7, "rtprobe"), (12, 10, 7, "rtprobe"), (2, 20, 7, "rtprobe"),
        (2, 10, 17, "rtprobe"), (2, 10, 7, "a"), (2, 10, 7, "b")}
    assert {len(each["env"]) for each in logged(log) if "env" in each} == {2, 12}
    none, ten, first, second = (
        series(result, "lifecycle.exec", vary=name, setting=value)["median"]
        for name, value in [("env", 0), ("env", 10), ("hostname", "a"), ("hostname", "b")])
    assert series(result, "lifecycle.exec.per_item", vary="env")["samples"] == [
        pytest.approx((ten - none) / 10)]
    assert series(result, "lifecycle.exec.price", setting="b", against="a")["samples"] == [
        second - first]


def test_a_plan_takes_them_all(probe: Probe, tmp_path: Path) -> None:
    plan = tmp_path / "plan.yaml"
    plan.write_text("runtimes: [builtin]\nfilter: lifecycle.total\nset:\n"
                    "  - 'process.env=[\"A=1\", \"B=2\"]'\n"
                    "suites:\n  - lifecycle: {vary: [env=0, 2, 4, net]}\n")
    result = probe.json("run", plan, *ONCE)
    assert [entry["params"]["setting"] for entry in result["series"]
            if entry["metric"] == "lifecycle.total"].count(4) == 1
    assert series(result, "lifecycle.total.price", vary="net")["samples"]

    plan.write_text("suites: [lifecycle]\nset:\n  - hostname=a\n  - hostnam=b\n")
    assert "plan.yaml:4: " in probe.run("run", plan, code=2).stderr


@pytest.mark.parametrize(("upper", "bends"), [(1, False), (3, True)])
def test_the_report_says_when_growth_is_worse_than_linear(probe: Probe, tmp_path: Path, upper: int,
                                                          bends: bool) -> None:
    result = probe.json("lifecycle", "--runtime", "builtin", "--vary", "env=0,1,2", "--filter",
                        "lifecycle.total", *ONCE)
    for entry in result["series"]:
        each = 1000 * (upper if entry["params"].get("range") == "upper" else 1)
        entry |= {"samples": [each + step for step in range(7)], "rounds": list(range(7))}
    (tmp_path / "result.json").write_text(json.dumps(result))
    probe.run("report", tmp_path / "result.json", "--output", tmp_path / "out")

    page = (tmp_path / "out/index.html").read_text()
    assert "each variable adds 1.00" in page and ("worse than linear" in page) == bends
    assert (tmp_path / "out/plots/lifecycle-total-vary-env.lines.csv").exists()


@pytest.mark.traces
def test_two_bundles_are_both_measured(probe: Probe, tmp_path: Path) -> None:
    one, other = (make_bundle(tmp_path / name, "read -r line") for name in ("one", "other"))
    both = ["--bundle", one, "--bundle", other, "--runtime", "runc", "--ending", "kill", *ONCE]

    for command, metric in [(["lifecycle", "--filter", "lifecycle.exec"], "lifecycle.exec"),
                            (["scale", "--containers", 2, "--parallel", 1], "scale.start.rate"),
                            (["explain", "--phases", "exec"], "explain.file")]:
        result = probe.json(str(command[0]), *command[1:], *both)
        assert all(series(result, metric, bundle=str(path))["samples"] for path in (one, other))


@pytest.mark.parametrize(("script", "ending", "covers"), [
    ("sleep 0.2", "exit", "create + start + delete"),
    ("sleep 60", "kill", "create + start + kill + delete")])
def test_the_output_says_what_total_covers(probe: Probe, tmp_path: Path, script: str, ending: str,
                                           covers: str) -> None:
    bundle = make_bundle(tmp_path / "bundle", script)
    done = probe.run("lifecycle", "--bundle", bundle, "--runtime", "runc", "--ending", ending,
                     "--filter", "lifecycle.total", *ONCE)
    assert f"lifecycle.total is {covers}:" in " ".join(done.stdout.split())


def test_an_ending_that_could_go_either_way_gets_a_warning(probe: Probe, tmp_path: Path) -> None:
    bundle = make_bundle(tmp_path / "bundle", "sleep 2.25")
    done = probe.run("lifecycle", "--bundle", bundle, "--runtime", "runc", *ONCE, "--json")
    assert "add --ending exit" in done.stderr
    assert len(series(json.loads(done.stdout), "lifecycle.kill", "runc")["samples"]) == 1


def test_compare_notices_totals_that_cover_different_phases(probe: Probe, tmp_path: Path) -> None:
    bundle = make_bundle(tmp_path / "bundle", "[ ! -e /stay ] || sleep 60")
    for name in "exits", "stays":
        done = probe.run("lifecycle", "--bundle", bundle, "--runtime", "runc", *ONCE, "--json",
                         "--filter", "lifecycle.total")
        (tmp_path / name).write_text(done.stdout)
        (bundle / "rootfs/stay").touch()
    done = probe.run("compare", tmp_path / "exits", tmp_path / "stays", code=None)
    assert "ending: exit -> kill" in " ".join((done.stdout + done.stderr).split())


def make_image(path: Path, script: str) -> Path:
    require("busybox")
    accounts = tar_of({"etc/passwd": b"app:x:70:71::/home/app:/bin/sh\n",
                       "etc/group": b"app:x:71:\nextra:x:72:app\n"})
    path.write_bytes(docker_archive([busybox_layer(), accounts], settings={
        "Entrypoint": ["sh", "-c"], "Cmd": [script], "User": "app", "WorkingDir": "/srv",
        "Env": ["PATH=/bin", "MODE=fast"]}))
    return path


def runtimes(*names: str) -> list[str]:
    return [f"--runtime={name}" for name in names]


def test_every_kind_of_target_runs_the_images_command_with_the_changes(probe: Probe,
                                                                       tmp_path: Path) -> None:
    require("runc", "dockerd", "podman", "containerd")
    image = make_image(tmp_path / "image.tar", """
        echo $(id -u):$(id -G) $PWD $HOME $MODE $MORE \
        $(grep -E 'CapBnd|NoNewPrivs|Seccomp:' /proc/self/status | cut -f2) \
        $(grep -cE ' /(tmp|data) ' /proc/mounts) $(grep ' / ' /proc/mounts | grep -c ' ro')
        exit 5""")
    kill_only = {name: ["CAP_KILL"] for name in ("bounding", "effective", "permitted")}
    (tmp_path / "data").mkdir()
    mount = {"destination": "/data", "source": str(tmp_path / "data"), "options": ["rbind"]}
    result = probe.json(
        "lifecycle", *runtimes("builtin", "runc", *ENGINES), "--private-daemon", "--image", image,
        "--image-command", "--ending", "exit", "--filter", "lifecycle.total", *ONCE,
        "--set", 'process.env+=["MORE=yes"]', "--set", "process.noNewPrivileges=true",
        "--set", f"process.capabilities={json.dumps(kill_only)}", "--set", "linux.seccomp=null",
        "--set", 'linux.maskedPaths+=["/tmp"]', "--set", f"mounts+={json.dumps([mount])}",
        "--set", "root.readonly=true", code=3)

    said = ("the image's program exited with 5: "
            "70:71 72 /srv /home/app fast yes 0000000000000020 1 0 2 1")
    assert {error["target"]: error["message"] for error in result["errors"]} == {
        name: said for name in ["builtin", "runc", *ENGINES]}


def test_engines_keep_exec_and_skip_what_they_cannot_express(probe: Probe, tmp_path: Path) -> None:
    require("runc", "dockerd", "podman", "containerd")
    image = make_image(tmp_path / "image.tar", "seq 50000; sleep 600")
    result = probe.json("lifecycle", *runtimes("runc", *ENGINES), "--private-daemon", "--image",
                        image, "--image-command", "--ending", "kill", "--filter", "lifecycle.exec",
                        "--vary", "env=0,3,process.user.umask=18,63", *ONCE)

    for name in "runc", *ENGINES:
        assert series(result, "lifecycle.exec.per_item", name)["samples"]
    assert {(entry["target"], entry["reason"]) for entry in result["skipped"]} == {
        (name, "this engine's API cannot express process.user.umask")
        for name in ("docker:runc", "podman:runc", "cri:runc")}


def test_a_program_that_fails_at_once_is_no_sample_through_an_engine(probe: Probe,
                                                                     tmp_path: Path) -> None:
    require("runc", "dockerd")
    result = probe.json("lifecycle", "--runtime", "docker:runc", "--private-daemon", "--image",
                        make_image(tmp_path / "image.tar", "exit 7"), "--image-command", "--ending",
                        "kill", "--filter", "lifecycle.total", "--runs", 3, "--warmup", 0, code=3)
    assert "the image's program exited with 7" in result["errors"][0]["message"]


def test_containers_that_wait_for_their_turn_add_no_mounts(probe: Probe, tmp_path: Path) -> None:
    spy = wrap_runtime(tmp_path / "spy", "builtin",
                       create=f"grep -c {probe.work} /proc/self/mountinfo >>{tmp_path}/counts")
    probe.run("scale", "--runtime", spy, "--bundle", make_bundle(tmp_path / "bundle", "sleep 60"),
              "--ending", "kill", "--containers", 4, "--parallel", 1, "--hold", 0, *ONCE)
    counts = [int(count) for count in (tmp_path / "counts").read_text().split()]
    assert [count - counts[0] for count in counts] == [0, 2, 4, 6]


def test_a_feature_that_a_change_removed_is_skipped(probe: Probe) -> None:
    result = probe.json("lifecycle", "--runtime", "builtin", "--set", "linux.seccomp=null",
                        "--vary", "seccomp,ipc", "--filter", "lifecycle.total", *ONCE)
    assert {entry["params"]["vary"] for entry in result["series"]} == {"ipc"}
    assert "the same with and without it" in result["skipped"][0]["reason"]


def test_a_sweep_of_mounts_leaves_a_users_directory_alone(probe: Probe, tmp_path: Path) -> None:
    (tmp_path / "data").mkdir()
    mount = {"destination": "/mnt", "source": str(tmp_path / "data"), "options": ["rbind", "rw"]}
    probe.run("lifecycle", "--runtime", "builtin", "--set", f"mounts+={json.dumps([mount])}",
              "--vary", "mounts=0,3", "--filter", "lifecycle.total", *ONCE)
    assert list((tmp_path / "data").iterdir()) == []


def test_defaults_of_newer_options_stay_out_of_the_settings(probe: Probe) -> None:
    """`compare` would otherwise say that a stored result had other settings."""
    scale = probe.json("scale", "--runtime", "builtin", "--containers", 1, "--hold", 0, *ONCE)
    limits = probe.json("limits", "--runtime", "builtin", "--tests", "pids", *ONCE)
    assert not {"duration", "backlog"} & set(scale["settings"]["scale"])
    assert "attempts" not in limits["settings"]["limits"]
