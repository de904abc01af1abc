"""CPU time and memory, which come from cgroups, against the kernel's accounts of processes.

test_engine_usage.py does the same through engines.
"""

import shlex
from pathlib import Path

import pytest

import metered
from harness import RUNTIMES, Probe, require
from test_engine_usage import BASIC, ONCE, metered_runtime, reading, value

pytestmark = pytest.mark.once


@pytest.mark.parametrize("runtime", ["builtin", *RUNTIMES])
def test_a_bare_runtime(probe: Probe, tmp_path: Path, runtime: str) -> None:
    """The reading lacks gVisor's gofer, and the memory of its sandbox."""
    result = probe.json("lifecycle", "--runtime", metered_runtime(tmp_path, runtime), *ONCE, *BASIC)
    tolerance = 0.25 if runtime == "runsc" else 0.08

    assert value(result, "start.cpu") > 2 * metered.LOAD_NS
    assert value(result, "total.cpu") == pytest.approx(
        reading(tmp_path, "runtime_ns") + reading(tmp_path, "container_ns"), rel=tolerance)
    assert value(result, "total.memory") == pytest.approx(
        reading(tmp_path, "runtime_bytes", "start") + reading(tmp_path, "container_bytes", "start"),
        rel=tolerance)


@pytest.mark.parametrize("target", ["host", "builtin"])
def test_a_workloads_profile(probe: Probe, target: str) -> None:
    """The command prints its own rusage. This is the only way to load `host`."""
    require("busybox")
    script = ('time -f "user=%U system=%S" sh -c "dd if=/dev/zero of=/dev/null bs=200M count=20; '
              'true" 2>&1')
    result = probe.json("workload", "own", "--command", shlex.join(["busybox", "sh", "-c", script]),
                        r"--metric=user:s=user=([\d.]+)", r"--metric=system:s=system=([\d.]+)",
                        "--runtime", target, *ONCE)
    run, = result["workload_runs"]

    assert run["profile"]["cpu_ns"] == pytest.approx(
        run["values"]["user"] + run["values"]["system"], rel=0.05, abs=30e6)
    assert run["profile"]["memory_peak_bytes"] == pytest.approx(200 << 20, rel=0.05)
