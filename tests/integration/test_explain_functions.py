"""explain's functions, flame graphs and differences, and why a runtime waited."""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import SOURCE, Json, Probe, require, series
from schemas import faults
from test_explain import DELAY, MS, QUICK, phases_of, wrapper

pytestmark = pytest.mark.traces


def function_times(phase: Json) -> Counter[str]:
    times: Counter[str] = Counter()
    for cost in phase["costs"]:
        if cost["category"] == "compute":
            times[cost.get("function", "")] += cost["total_ns"]
    return times


def stripped_go_delay(directory: Path) -> Path:
    require("go")
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", directory / "delay",
                    SOURCE / "bench/delay.go"], check=True, env=os.environ | {"CGO_ENABLED": "0"})
    return directory / "delay"


def with_separate_debug_file(directory: Path) -> Path:
    subprocess.run(["objcopy", "--only-keep-debug", DELAY, "delay.debug"],
                   cwd=directory, check=True)
    subprocess.run(["objcopy", "--strip-all", "--add-gnu-debuglink=delay.debug", DELAY, "delay"],
                   cwd=directory, check=True)
    return directory / "delay"


@pytest.mark.parametrize(("make", "long", "short"), [
    (with_separate_debug_file, "spin_long", "spin_short"),
    (stripped_go_delay, "main.spinLong", "main.spinShort")])
def test_functions_on_the_path_are_named(probe: Probe, tmp_path: Path, make, long: str,
                                         short: str) -> None:
    require("crun")
    slow = wrapper(tmp_path / "slow", "functions", 100, "start", delay=make(tmp_path))
    result = probe.json("explain", *QUICK, "--runs", 3, "--phases", "start", "--runtime", slow)

    phase = phases_of(result, "slow")["start"]
    times = function_times(phase)
    assert {name for name, _ in times.most_common(2)} == {long, short}
    assert not any("nawaited" in name for name in times)
    assert series(result, "explain.sleep", phase="start")["median"] > 50 * MS
    assert faults("result", result) == []


def test_a_stripped_function_has_its_file_and_offset(probe: Probe, tmp_path: Path) -> None:
    require("crun")
    subprocess.run(["strip", "-o", tmp_path / "bare", DELAY], check=True)
    table = subprocess.check_output(["nm", DELAY], text=True)
    (offset,) = re.findall(r"^0*(\w+) t spin_long", table, re.MULTILINE)
    slow = wrapper(tmp_path / "slow", "functions", 50, "start", delay=tmp_path / "bare")
    result = probe.json("explain", *QUICK, "--runs", 1, "--phases", "start", "--runtime", slow)

    assert f"bare+0x{offset}" in function_times(phases_of(result, "slow")["start"])


def test_seccomp_and_the_copy_of_stripped_runc_are_named(probe: Probe, tmp_path: Path) -> None:
    """runc's init runs from a copy of runc, and has exited when its stacks are read."""
    require("runc", "crun", "dpkg-query")
    out = tmp_path / "out"
    result = probe.json("explain", *QUICK, "--runs", 3, "--phases", "create", "--frequency", 5000,
                        "--runtime", "runc", "--runtime", "crun", "--output", out)

    for record in result["explain"]:
        assert any(name.startswith("seccomp_") for name in function_times(record["phases"][0]))
        packages = {missing.get("package") for missing in record["symbols"]["missing"]}
        assert "libseccomp2-dbgsym" in packages or record["symbols"]["innermost_named"] > 0.9
    assert result["explain"][0]["symbols"]["named"] > 0.9

    stacks = [line.rsplit(" ", 1) for line in (out / "explain.folded").read_text().splitlines()]
    assert any(stack.startswith("runc;create;runc:[2:INIT];") and "/libcontainer." in stack
               for stack, _ in stacks)
    for target in "runc", "crun":
        width = sum(int(ns) for stack, ns in stacks if stack.startswith(f"{target};"))
        wall = sum(sum(entry["samples"]) for entry in result["series"] if entry["target"] == target)
        assert width == pytest.approx(wall / 3, rel=0.001)


@pytest.mark.parametrize("build_id", [True, False])
def test_a_copy_in_a_memfd_is_named(probe: Probe, tmp_path: Path, build_id: bool) -> None:
    source = """
        #define _GNU_SOURCE
        #include <fcntl.h>
        #include <sys/mman.h>
        #include <sys/sendfile.h>
        #include <unistd.h>
        void work_of_the_copy(void) { for (volatile long i = 0; i < 50000000; i++); }
        int main(int argc, char **argv, char **envp) {
            if (argc > 1) return work_of_the_copy(), 0;
            int copy = memfd_create("copy", 0);
            sendfile(copy, open("/proc/self/exe", O_RDONLY), 0, 1 << 30);
            return fexecve(copy, (char *[]){argv[0], "again", 0}, envp);
        }"""
    subprocess.run(["cc", "-xc", "-o", tmp_path / "copier", "-",
                    f"-Wl,--build-id={'sha1' if build_id else 'none'}"],
                   input=source, text=True, check=True)
    result = probe.json("explain", *QUICK, "--", tmp_path / "copier")

    phase = phases_of(result, "host")["command"]
    assert function_times(phase).most_common(1)[0][0] == "work_of_the_copy"
    assert any("to memfd" in cost.get("subject", "") for cost in phase["costs"])


def test_the_difference_comes_first_and_fits_one_screen(probe: Probe, tmp_path: Path) -> None:
    require("crun")
    out = tmp_path / "out"
    text = probe.run("explain", *QUICK, "--runs", 7, "--output", out,
                     "--runtime", wrapper(tmp_path / "old", "sleep", 1, "never"),
                     "--runtime", wrapper(tmp_path / "new", "sleep", 150, "kill")).stdout
    difference = probe.json("report", out)["explain"][1]["difference"]

    first = difference["costs"][0]
    assert (first["category"], first["phase"], first["process"]) == ("sleep", "kill", "delay")
    assert first["ci95"][0] > 0 and first["difference_ns"] > 140 * MS
    assert "new" in text.splitlines()[0] and "old" in text.splitlines()[0]
    assert re.search(r"95% interval.*\n *\+\d+\.\d\d .* kill +sleeping", text)
    assert len(text.splitlines()) <= 60


def test_one_slow_round_does_not_hide_a_new_cost(probe: Probe, tmp_path: Path) -> None:
    require("crun")
    uneven = tmp_path / "uneven"
    uneven.write_text(f"""#!/bin/sh
        ms=30; case " $* " in *" start "*) mkdir {tmp_path}/once 2>/dev/null && ms=900; esac
        exec {DELAY} sleep $ms start crun "$@"\n""")
    uneven.chmod(0o755)
    result = probe.json("explain", *QUICK, "--runs", 6, "--phases", "start", "--runtime", "crun",
                        "--runtime", uneven)

    first = result["explain"][1]["difference"]["costs"][0]
    assert first["category"] == "sleep" and first["ci95"][0] > 25 * MS


def test_few_samples_prove_no_difference_in_a_function(probe: Probe) -> None:
    require("crun")
    result = probe.json("explain", *QUICK, "--runs", 2, "--runtime=a=crun", "--runtime=b=crun")

    sampled = [cost for cost in result["explain"][1]["difference"]["costs"] if "function" in cost
               and cost["category"] == "compute"]
    assert sampled and all(cost["ci95"][0] < 0 < cost["ci95"][1] for cost in sampled)


@pytest.mark.once
def test_the_default_targets_fit_one_screen(probe: Probe) -> None:
    require("runc", "crun", "youki", "runsc")
    assert len(probe.run("explain", *QUICK, "--runs", 2).stdout.splitlines()) <= 60


def test_counts_are_those_of_one_life(probe: Probe, tmp_path: Path) -> None:
    require("crun")
    result = probe.json("explain", *QUICK, "--runs", 3, "--phases", "start",
                        "--runtime", wrapper(tmp_path / "old", "call", 0, "start"),
                        "--runtime", wrapper(tmp_path / "new", "call", 5000, "start"))

    own, difference = (next(cost for cost in entry["costs"] if cost.get("what") == "getppid")
                       for entry in (phases_of(result, "new")["start"],
                                     result["explain"][1]["difference"]))
    assert own["count"] == difference["count"] - difference["baseline_count"] == 5000


def test_a_quota_is_throttling(probe: Probe) -> None:
    require("runc")
    result = probe.json("explain", *QUICK, "--runs", 3, "--phases", "create", "--runtime", "runc",
                        "--set", "linux.resources.cpu={\"quota\":2000,\"period\":100000}")

    assert series(result, "explain.throttled", phase="create")["median"] > 90 * MS
    assert phases_of(result, "runc")["create"]["costs"][0]["category"] == "throttled"


def test_a_rival_is_not_the_runtimes_cost(probe: Probe, tmp_path: Path) -> None:
    require("crun")
    cpu = str(min(os.sched_getaffinity(0)))
    rival = shutil.copy(DELAY, tmp_path / "rival")
    spin = [rival, "spin", "600000", "x", "true", "x"]
    with subprocess.Popen(["taskset", "-c", cpu, *spin]) as busy:
        try:
            result = probe.json("explain", *QUICK, "--runs", 3, "--phases", "start", "--cpus", cpu,
                                "--runtime", wrapper(tmp_path / "slow", "spin", 100, "start"))
        finally:
            busy.kill()

    phase = phases_of(result, "slow")["start"]
    assert series(result, "explain.other_work", phase="start")["median"] > 20 * MS
    assert series(result, "explain.throttled", phase="start")["max"] == 0
    assert phase["other_work_ns"] > 20 * MS
    assert "other_work" not in {cost["category"] for cost in phase["costs"]}
