"""`rtprobe workload`, with very little work in each run."""

import csv
import json
import os
import shlex
import shutil
import signal
import tarfile
from pathlib import Path

import pytest

from harness import RUNTIMES, Json, Probe, require, series, wait_for

ONCE = ["--runs", 1, "--warmup", 0]
TINY = [*ONCE, "--nops", "1e6", "--stream-size", "64K", "--linpack-size", 60, "--pi-digits", 1000,
        "--syscall-time", "1ms", "--sysbench-events", 3, "--sysbench-memory-total", "1M",
        "--fileio-size", "1M"]
OWN_METRICS = ["noploop.rate", "noploop.clock", "stream.copy", "stream.scale", "stream.add",
               "stream.triad", "linpack.rate", "pi.time", "syscall.call", "syscall.fork",
               "syscall.exec", "syscall.pipe", "syscall.context_switch", "syscall.page_fault",
               "syscall.small_file"]


def script(text: str, *rules: str) -> list[str]:
    """The flags of a workload called `own` that is a shell script."""
    require("busybox")
    command = shlex.join(["busybox", "sh", "-c", text])
    return ["own", "--command", command, *(f"--metric={rule}" for rule in rules)]


def notes(result: Json) -> str:
    return json.dumps(result.get("notes", []))


@pytest.fixture
def shared(tmp_path: Path) -> list[str]:
    """The flags that give all containers one directory, `shared`."""
    (tmp_path / "shared").mkdir()
    return ["--copy", str(tmp_path / "shared")]


@pytest.mark.parametrize("target", [*RUNTIMES, "builtin", "host"])
def test_our_workloads_run_on_every_target(probe: Probe, target: str) -> None:
    require(*{target} & set(RUNTIMES))
    result = probe.json("workload", *TINY, "--threads", 2, "--runtime", target)
    for metric in OWN_METRICS:
        (sample,) = series(result, f"workload.{metric}", target, containers=1)["samples"]
        assert sample > 0
    assert series(result, "workload.pi.time")["facts"] == {"last_digits": "2164201989"}
    assert "measures cache" in notes(result)
    for run in result["workload_runs"]:
        assert 0 < run["timed_ns"] <= 1.01 * run["values"]["elapsed"] + 1e6
        assert run["profile"]["memory_peak_bytes"] > 0


def test_linpack_takes_the_kernel_that_the_cpu_can_run(probe: Probe) -> None:
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" not in flags:
        pytest.skip("the choice is OpenBLAS's own without AVX2")
    result = probe.json("workload", "linpack", *TINY, "--runtime", "host",
                        env=probe.env | {"OPENBLAS_CORETYPE": "Prescott"})
    kernel = series(result, "workload.linpack.rate")["facts"]["kernel"]
    assert kernel in (["SkylakeX"] if "avx512vl" in flags else ["Haswell", "Zen"])


def test_a_memory_limit_shrinks_the_arrays_and_says_so(probe: Probe) -> None:
    result = probe.json("workload", "stream", *ONCE, "--memory-limit", "16M", "--stream-stores",
                        "streaming", "--runtime", "builtin")
    assert series(result, "workload.stream.triad")["samples"]
    assert "measures cache" in notes(result) and "the memory limit" in notes(result)


def test_many_containers_give_losses_and_worker_files(probe: Probe, tmp_path: Path) -> None:
    done = probe.run("workload", "noploop", *TINY, "--containers", "1,3", "--runtime", "builtin",
                     "--containers-per-worker", 2, "--runs-per-container", 2, "--cpu-limit", 1,
                     "--output", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    concurrent = series(result, "workload.noploop.rate", "builtin", containers=3)
    assert len(concurrent["samples"]) == 3 * 2 * 2
    fairness = series(result, "workload.noploop.fairness", "builtin", containers=3)["samples"]
    assert len(fairness) == 2 and all(1 / 3 <= index <= 1 for index in fairness)
    assert "where the baseline alone is 1" in done.stdout and "hardware's" in done.stdout

    def rates(name: str) -> list[dict[str, str]]:
        rows = csv.DictReader((tmp_path / name).read_text().splitlines())
        return [row for row in rows if row["metric"].endswith("rate")
                and (row["target"], row["params"]) == ("builtin", "containers=3")]

    assert sorted(float(row["value"]) for row in rates("workers/all.csv")) == pytest.approx(
        sorted(concurrent["samples"]))
    assert [(row["worker"], row["container"], row["run"]) for row in rates("workers/worker-3.csv")
            ] == [("3", "1", "1"), ("3", "1", "2"), ("3", "2", "1"), ("3", "2", "2")]

    def loss(target: str) -> float:
        alone, many = (series(result, "workload.noploop.rate", target, containers=count)["median"]
                       for count in (1, 3))
        return float(1 - many / alone)

    (row,) = rates("losses.csv")
    assert float(row["hardware_loss"]) == pytest.approx(loss("host"), abs=1e-6)
    assert float(row["runtime_loss"]) == pytest.approx(loss("builtin") - loss("host"), abs=1e-6)


def test_no_run_starts_before_all_are_ready(probe: Probe, shared: list[str]) -> None:
    prepare = "busybox sh -c 'mkdir shared/first || sleep 0.3; echo >>shared/ready'"
    result = probe.json("workload", *script("wc -l <shared/ready", "ready=[0-9]+"), *shared, *ONCE,
                        "--prepare", prepare, "--containers", 3, "--runtime", "builtin")
    assert series(result, "workload.own.ready")["samples"] == [3, 3, 3]


def test_a_finished_container_keeps_up_the_load(probe: Probe, shared: list[str]) -> None:
    waits_for_the_other = ("if mkdir shared/slow; then until [ $(wc -l <shared/log) -ge 5 ];"
                           " do sleep 0.01; done; echo n=1; else echo >>shared/log; echo n=2; fi")
    result = probe.json("workload", *script(waits_for_the_other, "n=^n=(.)"), *shared, *ONCE,
                        "--prepare", "busybox touch shared/log", "--containers", 2,
                        "--runtime", "builtin")
    assert sorted(series(result, "workload.own.n")["samples"]) == [1, 2]


def test_one_oom_kill_leaves_the_others_measured(probe: Probe, shared: list[str]) -> None:
    one_is_greedy = "mkdir shared/greedy && exec dd if=/dev/zero of=/dev/null bs=200M; echo n=1"
    result = probe.json("workload", *script(one_is_greedy, "n=^n=(.)"), *shared, *ONCE,
                        "--containers", 3, "--memory-limit", "32M", "--runtime", "builtin", code=3)
    measured = series(result, "workload.own.n")
    assert (measured["samples"], measured["failures"]) == ([1, 1], 1)
    assert sorted(run["status"] for run in result["workload_runs"]) == ["ok", "ok", "oom-killed"]
    assert "OOM-killed under its limit of 32" in json.dumps(result["errors"])


@pytest.mark.parametrize(("text", "flags", "message"), [
    ("echo no luck; exit 7", [], "exited with 7: no luck"),
    ("echo something else", [], 'the last is "something else"'),
    ("sleep 600", ["--timeout", "1s"], "timed out"),
])
def test_a_failing_command_is_reported(probe: Probe, text: str, flags: list[str],
                                       message: str) -> None:
    done = probe.run("workload", *script(text, "n=^n=(.)"), *ONCE, *flags, "--runtime", "host",
                     code=3)
    assert message in done.stderr


def test_placement_and_a_neighbour(probe: Probe) -> None:
    cpu = max(os.sched_getaffinity(0))
    result = probe.json("workload", *script("grep _list /proc/self/status", r"cpu=^Cpus.*\s(\d+)$"),
                        *TINY, "--neighbour", "stream", "--placement", "one-cpu", "--cpus", cpu,
                        "--runtime", "builtin", "--no-control")
    found = {entry["params"].get("neighbour"): entry["samples"] for entry in result["series"]
             if entry["metric"] == "workload.own.cpu"}
    assert found == {None: [cpu], "stream": [cpu]}


def test_no_container_inherits_our_priority(probe: Probe) -> None:
    fields = script("cut -d ' ' -f 19,41 /proc/self/stat", r"nice=^(-?\d+)", r"policy= (\d+)$")
    result = probe.json("workload", *fields, *ONCE, "--containers-per-worker", 2,
                        "--runtime", "builtin")
    assert series(result, "workload.own.nice")["samples"] == [os.nice(0)] * 2
    assert series(result, "workload.own.policy")["samples"] == [os.sched_getscheduler(0)] * 2


def test_a_command_comes_from_the_image(probe: Probe, tmp_path: Path) -> None:
    require("busybox", "runc")
    (tmp_path / "answer").write_text("n=42\n")
    with tarfile.open(tmp_path / "image.tar", "w", dereference=True) as image:
        image.add(str(shutil.which("busybox")), "usr/bin/cat")
        image.add(tmp_path / "answer", "answer")
    flags = ["own", *ONCE, "--image", tmp_path / "image.tar", "--metric", "n=n=(.*)",
             "--runtime", "runc", "--command"]
    assert series(probe.json("workload", *flags, "cat /answer"), "workload.own.n")["median"] == 42
    assert "No such file" in probe.run("workload", *flags, "ls", code=3).stderr


def test_sysbench(probe: Probe, tmp_path: Path) -> None:
    require("sysbench", "runc")
    result = probe.json("workload", "sysbench-cpu", "sysbench-memory", "sysbench-fileio", *TINY,
                        "--storage", "rootfs,bind,tmpfs", "--scratch-dir", tmp_path,
                        "--runtime", "runc")
    for metric in "cpu.rate", "cpu.latency_mean", "memory.bandwidth", "memory.latency_mean":
        assert series(result, f"workload.sysbench-{metric}")["median"] > 0
    for storage in "rootfs", "bind", "tmpfs":
        modes = {metric: {entry["params"]["mode"] for entry in result["series"]
                          if entry["metric"] == f"workload.sysbench-fileio.{metric}"
                          and entry["params"]["storage"] == storage and entry["median"] > 0}
                 for metric in ("read", "write")}
        assert modes == {"read": {"seqrd", "rndrd", "rndrw"},
                         "write": {"seqwr", "seqrewr", "rndwr", "rndrw"}}
    assert not list(tmp_path.iterdir())


def test_bonnie_gives_a_figure_or_a_reason(probe: Probe) -> None:
    require("bonnie++", "crun")
    result = probe.json("workload", "bonnie", *ONCE, "--bonnie-size", "2M", "--bonnie-files", 1,
                        "--storage", "tmpfs", "--runtime", "crun")
    assert len({entry["metric"] for entry in result["series"] + result["skipped"]}) == 11
    assert all(entry["median"] > 0 for entry in result["series"])


def test_through_an_engine_without_stdin(probe: Probe) -> None:
    require("containerd", "runc")
    result = probe.json("workload", "syscall", *TINY, "--containers", 2, "--private-daemon",
                        "--storage", "bind,tmpfs", "--runtime", "cri:runc")
    assert len(series(result, "workload.syscall.fork", storage="bind")["samples"]) == 2
    assert {entry["params"]["storage"] for entry in result["skipped"]} == {"tmpfs"}


def test_ctrl_c_during_a_run_leaves_nothing(probe: Probe) -> None:
    with probe.start("workload", *script("touch begun; sleep 600"), "--containers", 2, "--json",
                     "--storage", "bind", "--runtime", "builtin") as process:
        wait_for(lambda: len(list(probe.work.glob("*/*-scratch/*/begun"))) == 2)
        process.send_signal(signal.SIGINT)
        stdout, _ = process.communicate(timeout=120)
    assert process.returncode == 3 and json.loads(stdout)["interrupted"]


@pytest.mark.parametrize(("flags", "message"), [
    ("steam", 'did you mean "stream"'),
    ("stream --stream-size 100T", "would need 300 TiB of memory, and"),
    ("sysbench-fileio --fileio-size 900T", "would need 900 TiB of disk, and"),
    ("pi --containers 2 --placement cores --cpus {cpu}", "would need 2 cores"),
    ("own --command no-such-program", "no-such-program"),
    ("own --command true --metric n", "NAME[:UNIT"),
    ("own --command true --metric n=(", "not a regular expression"),
    ("own --command true --metric elapsed=x", "is taken"),
    ("../own --command true", "letters, digits"),
    ("pi --command true", "exactly one name"),
    ("pi --metric n=x", "need --command"),
])
def test_bad_requests_are_refused_at_once(cli: Probe, flags: str, message: str) -> None:
    require("sysbench")
    words = flags.format(cpu=min(os.sched_getaffinity(0))).split()
    assert message in cli.run("workload", *words, code=2).stderr


def test_a_missing_tool_names_its_package(cli: Probe) -> None:
    done = cli.run("workload", "sysbench-cpu", env=cli.env | {"PATH": "/nowhere"}, code=2)
    assert "sysbench" in done.stderr and "install" in done.stderr
