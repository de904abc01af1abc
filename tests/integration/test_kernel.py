"""rtprobe kernel, against the real kernel."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import BUILD, CGROUP_ROOT, RTPROBE, Probe, require, series, wait_for
from oci import NOBODY

KINDS = ["cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"]
QUICK = ["--runs", "2", "--warmup", "0", "--gap", "5ms"]


def test_every_primitive_is_measured(probe: Probe) -> None:
    result = probe.json("kernel", *QUICK)
    wanted: list[tuple[str, dict[str, str]]] = [(name, {}) for name in (
        "clock.resolution", "clock.cost", "exec", "fork", "vfork", "clone3", "pivot_root",
        "seccomp.compile", "seccomp.load", "capabilities", "teardown.deferred")]
    wanted += [(name, {"namespace": kind})
               for name in ("clone", "teardown", "unshare") for kind in [*KINDS, "all"]]
    wanted += [("setns", {"namespace": kind, "by": "file"}) for kind in KINDS]
    wanted += [("setns", {"namespace": kind, "by": "pidfd"}) for kind in [*KINDS, "all"]]
    wanted += [("mount", {"type": kind}) for kind in ("tmpfs", "proc", "devpts", "bind")]
    v2 = (CGROUP_ROOT / "cgroup.controllers").exists()
    for pace in ("idle", "back_to_back"):
        wanted += [("cgroup.make", {"pace": pace}), ("cgroup.remove", {"pace": pace})]
        wanted += [("cgroup.join", {"pace": pace, "how": how})
                   for how in ["other", "self", *(["clone_into"] if v2 else [])]]

    for name, params in wanted:
        found = series(result, f"kernel.{name}", "host", **params)
        assert len(found["samples"]) == 2 and found["failures"] == 0, found
        assert all(isinstance(sample, int) and sample > 0 for sample in found["samples"]), found
    assert {skip["reason"] for skip in result["skipped"]} == (
        set() if v2 else {"CLONE_INTO_CGROUP needs cgroup v2"})

    for kind in ["none", *KINDS, "all"]:
        parts = [series(result, f"kernel.clone.{part}", namespace=kind)["samples"]
                 for part in ("running", "exec", "first_instruction")]
        total = series(result, "kernel.clone", namespace=kind)["samples"]
        assert [sum(sample) for sample in zip(*parts)] == total


def test_filter_and_table(probe: Probe) -> None:
    result = probe.json("kernel", "--filter", "kernel.seccomp.load", *QUICK)
    assert [found["metric"] for found in result["series"]] == ["kernel.seccomp.load"]
    assert "kernel.exec" in probe.run("kernel", "--filter", "kernel.exec", *QUICK).stdout


def test_without_root(probe: Probe) -> None:
    for directory in (probe.work, probe.state):
        os.chown(directory, NOBODY, NOBODY)
    copy = probe.work.parent / "build"  # the build may be where that user cannot go
    shutil.copytree(BUILD / "workloads", copy / "workloads",
                    ignore=lambda _, names: set(names) - {"noop", "payload"})
    result = probe.json("kernel", *QUICK, executable=shutil.copy(RTPROBE, copy), cwd="/",
                        user=NOBODY, group=NOBODY, extra_groups=[])
    assert series(result, "kernel.clone", namespace="all")["samples"]
    assert series(result, "kernel.exec")["samples"]
    assert series(result, "kernel.seccomp.load")["samples"]
    assert "kernel.cgroup.make" in {skip["metric"] for skip in result["skipped"]}


def test_what_is_forbidden_is_skipped(probe: Probe) -> None:
    require("setpriv")
    result = json.loads(subprocess.check_output(
        ["setpriv", "--bounding-set=-setpcap", RTPROBE, "kernel", "--json", *QUICK,
         "--filter", "kernel.capabilities", "--filter", "kernel.exec"], env=probe.env))
    assert [found["metric"] for found in result["series"]] == ["kernel.exec"]
    assert [skip["reason"] for skip in result["skipped"]] == [
        "cannot drop capabilities: Operation not permitted"]


def test_interrupt_leaves_nothing(probe: Probe) -> None:
    with probe.start("kernel", "--filter", "kernel.cgroup.join", "--gap", "50s") as process:
        wait_for(lambda: any(any(top.glob("*/kernel")) for top in probe.cgroups()))
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=40)
    assert process.returncode != 0
    assert not probe.leftovers()


def test_a_step_that_hangs_times_out_and_spares_other_children(probe: Probe,
                                                               tmp_path: Path) -> None:
    (tmp_path / "workloads").mkdir()
    shutil.copy(BUILD / "workloads/payload", tmp_path / "workloads")
    noop = tmp_path / "workloads/noop"
    noop.write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    noop.chmod(0o755)
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nsleep 600 >&- 2>&- &\necho $! >{tmp_path}/pid\n'
                       f'exec {shutil.copy(RTPROBE, tmp_path)} "$@"\n')
    wrapper.chmod(0o755)
    result = probe.json("kernel", "--filter", "kernel.exec", "--timeout", "200ms", *QUICK,
                        executable=wrapper, code=3)

    inherited = int((tmp_path / "pid").read_text())
    assert "zombie" not in Path(f"/proc/{inherited}/status").read_text()
    os.kill(inherited, signal.SIGKILL)
    found = series(result, "kernel.exec")
    assert (found["samples"], found["failures"]) == ([], 1)
    assert "kernel.exec timed out" in result["errors"][0]["message"]
