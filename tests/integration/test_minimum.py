"""`rtprobe limits --tests min-memory,min-pids`."""

import json
from pathlib import Path

import pytest

from engines import busybox_layer
from harness import Probe, require, series, wrap_runtime
from serving import make_bundle

ONCE = ["--runs", 1, "--warmup", 0]
MIB = 1 << 20


def edits_resources(directory: Path, name: str, program: str) -> str:
    """A target that passes linux.resources through a jq program, and fails if that does."""
    require("jq")
    action = ('for word; do [ "$last" = --bundle ] && file=$word/config.json; last=$word; done; '
              f"""new=$(jq '.linux.resources |= ({program})' "$file") || exit; """
              'printf %s "$new" >"$file"')
    return f"{name}={wrap_runtime(directory / name, 'builtin', create=action)}"


def needing(directory: Path, mib: int, pids: int) -> str:
    too_small = f"(.memory.limit // 1e12) < {mib * MIB} or (.pids.limit // 1e6) < {pids}"
    return edits_resources(directory, f"needs{mib}",
                           f'if {too_small} then error("too small for me") else . end')


def test_known_minimums_are_found(probe: Probe, tmp_path: Path) -> None:
    done = probe.run("limits", *ONCE, "--tests", "min-memory,min-pids", "--attempts", 2,
                     "--runtime", needing(tmp_path, 10, 7), "--output", tmp_path / "out")
    result = json.loads((tmp_path / "out/result.json").read_text())
    memory = series(result, "limits.memory.minimum")
    assert 10 * MIB <= memory["median"] <= 10 * MIB * 33 / 32
    assert "too small for me" in memory["failure_below"]
    assert series(result, "limits.pids.minimum")["samples"] == [7]
    assert not result["errors"]
    assert "needs10 needs a pids limit of 7" in " ".join(done.stdout.split())


def test_the_kernel_sets_the_minimum_of_a_real_runtime(probe: Probe) -> None:
    """runc's set-up is a Go program with several threads, inside the container's cgroup."""
    require("runc")
    result = probe.json("limits", *ONCE, "--tests", "min-memory,min-pids", "--attempts", 1,
                        "--runtime", "runc")
    assert MIB / 8 < series(result, "limits.memory.minimum")["median"] < 64 * MIB
    assert 1 <= series(result, "limits.pids.minimum")["median"] < 32


@pytest.mark.parametrize(("rest", "flags"), [
    ("true", ["--ending", "exit"]), ("echo filled; exec sleep 600", ["--ready", "log:filled"])])
def test_your_program_counts(probe: Probe, tmp_path: Path, rest: str, flags: list[str]) -> None:
    script = f"dd if=/dev/zero of=/dev/null bs=20M count=1 || exit; {rest}"
    result = probe.json("limits", *ONCE, "--tests", "min-memory", "--attempts", 1, "--runtime",
                        "builtin", *flags, "--bundle",
                        make_bundle(tmp_path, busybox_layer(), "sh", "-c", script))
    assert 20 * MIB < series(result, "limits.memory.minimum")["median"] < 26 * MIB


@pytest.mark.parametrize(("program", "message"), [
    ("del(.memory)", "its cgroup does not show the limit"),
    ('error("never")', "does not run reliably even under --memory-limit"),
])
def test_no_minimum_is_made_up(probe: Probe, tmp_path: Path, program: str, message: str) -> None:
    result = probe.json("limits", *ONCE, "--tests", "min-memory", "--runtime",
                        edits_resources(tmp_path, "faulty", program), code=3)
    memory = series(result, "limits.memory.minimum")
    assert (memory["samples"], memory["failures"]) == ([], 1)
    assert message in str(result["errors"])


def test_a_larger_minimum_fails_the_gate(probe: Probe, tmp_path: Path) -> None:
    result = probe.json("limits", "--tests", "min-pids", "--pids-limit", 8, "--attempts", 1,
                        "--runtime", "builtin", "--runtime", needing(tmp_path, 1, 7),
                        "--fail-if-worse", "10%", code=1)
    assert [entry["verdict"] for entry in result["comparisons"]] == ["worse"]
