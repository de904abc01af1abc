"""Whatever rtprobe starts ends with it, and no wait outlasts Ctrl-C or --timeout."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from engines import tar_of
from harness import RTPROBE, Probe, require, wait_for, wrap_runtime
from results import MadeResult

ONE_ROUND = ["--runs", 1, "--warmup", 0, "--filter", "lifecycle.total"]
# Each program that rtprobe runs besides those that it measures, and a command that runs it.
HELPERS: dict[str, list[object]] = {
    "runc": ["version"],
    "crun": ["lifecycle", "--runtime", "crun", *ONE_ROUND],
    "gnuplot": ["report", "result.json", "--output", "out"],
    "grype": ["audit", "--image", "app:1"],
    "kubectl": ["cluster", "plan.yaml", "--image", "rtprobe:1", "--yes"],
    "ldd": ["shell", "--runtime", "builtin", "--", "true"],
}


@pytest.fixture(autouse=True)
def inputs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    made = MadeResult("one")
    made.add("lifecycle.total", "one", 1e6, rounds=6)
    made.save(Path("result.json"))
    Path("plan.yaml").write_text("suites:\n  - lifecycle\n")


def fake_helper(probe: Probe, name: str, ending: str) -> None:
    """Puts a program on PATH that forks a daemon, which writes its PID to the file "daemon"."""
    path, pid_file = Path("bin", name).absolute(), Path("daemon").absolute()
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\n[ -e {pid_file} ] && exit 1\n"
                    f"(setsid sh -c 'sleep 600 & echo $! >{pid_file}; wait' &)\n"
                    f"until [ -s {pid_file} ]; do sleep 0.01; done\n{ending}\n")
    path.chmod(0o755)
    probe.env["PATH"] = f"{path.parent}:{os.environ['PATH']}"


def daemon() -> Path | None:
    pid = Path("daemon").read_text().strip() if Path("daemon").exists() else ""
    return Path("/proc", pid) if pid else None


def catches(pid: int, number: int) -> bool:
    mask = Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return bool(int(mask, 16) >> (number - 1) & 1)


@pytest.mark.parametrize("name", HELPERS)
def test_a_helpers_daemon_ends_with_it(probe: Probe, name: str) -> None:
    require(*["busybox"] * (name == "ldd"))
    fake_helper(probe, name, "exit 1")
    probe.run(*HELPERS[name], code=None)
    assert not wait_for(daemon).exists()


@pytest.mark.parametrize("name, stop", [
    *((name, signal.SIGINT) for name in HELPERS if name != "gnuplot"),  # gnuplot gets 10 s more
    ("gnuplot", signal.SIGKILL), ("crun", signal.SIGKILL)])
def test_a_helper_that_hangs_ends_with_rtprobe(probe: Probe, name: str, stop: int) -> None:
    require(*["busybox"] * (name == "ldd"))
    fake_helper(probe, name, "sleep 600")
    with probe.start(*HELPERS[name], start_new_session=True,
                     preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        left = wait_for(daemon)
        os.killpg(process.pid, stop)
        process.communicate(timeout=20)
    assert process.returncode != 0
    wait_for(lambda: not left.exists(), "the daemon to end", 20)
    probe.run("clean")


def test_a_version_that_hangs_times_out(probe: Probe) -> None:
    fake_helper(probe, "crun", "sleep 600")
    done = probe.run(*HELPERS["crun"], "--timeout", 2, code=3)
    assert "did not finish in 2" in done.stderr and not wait_for(daemon).exists()


@pytest.mark.parametrize("target", ["crun", "containerd:crun"])
def test_crun_leaves_no_state_root(probe: Probe, target: str) -> None:
    require("crun", *target.split(":")[:-1])
    script = 'mount -t tmpfs run /run && "$@" >/dev/null && ls -A /run'
    left = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "sh", RTPROBE, "lifecycle", "--runtime", target,
         *["--private-daemon"] * (":" in target), *map(str, ONE_ROUND)],
        env=probe.env, check=True, capture_output=True, text=True)
    assert left.stdout == ""


@pytest.mark.parametrize("args, code", [
    (["lifecycle", "--runtime", "builtin", "--image", "./pipe"], 3),
    (["shell", "--runtime", "builtin", "--image", "./pipe"], 3),
    (["audit", "--image", "./pipe"], 3),
    (["lifecycle", "--runtime", "builtin", "--patch", "pipe"], 2),
    (["run", "pipe"], 2),
    (["audit", "--policy", "pipe"], 2),
    (["audit", "--grype-report", "pipe"], 2),
], ids=str)
def test_a_pipe_with_no_writer_times_out(probe: Probe, args: list[str], code: int) -> None:
    os.mkfifo("pipe")
    done = probe.run(*args, "--timeout", 0.2, code=code, timeout=20)
    assert "idle for longer than --timeout" in done.stderr + " ".join(done.stdout.split())


@pytest.mark.parametrize("args", [
    ["lifecycle", "--runtime", "builtin", "--image", "./pipe"], ["audit", "--image", "./pipe"],
    ["run", "pipe"], ["report", "pipe"], ["merge", "pipe"], ["compare", "pipe", "result.json"],
], ids=str)
def test_a_pipe_that_stalls_gives_way_to_a_signal(probe: Probe, args: list[str]) -> None:
    os.mkfifo("pipe")
    with probe.start(*args) as process, open("pipe", "wb") as pipe:
        pipe.write(tar_of({"file": bytes(1 << 20)})[:200_000])
        pipe.flush()
        process.terminate()
        process.communicate(timeout=20)
    assert process.returncode in (3, -signal.SIGTERM)


def test_an_image_may_come_through_a_pipe(probe: Probe) -> None:
    os.mkfifo("pipe")
    checks = wrap_runtime(Path("checks").absolute(), "builtin",
                          create=f'[ "$(cat {probe.work}/*/rootfs/etc/last)" = end ] || exit 1')
    with probe.start("lifecycle", "--runtime", checks, "--image", "./pipe", *ONE_ROUND) as process:
        Path("pipe").write_bytes(tar_of({"etc/large": bytes(1 << 20), "etc/last": b"end"}))
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 0, stderr


@pytest.mark.parametrize("args", [["doctor", "--runtime", "builtin"], ["audit", "--image", "app:1"],
                                  ["pidcheck", "--watch", "--allow-empty"]], ids=str)
def test_a_stalled_reader_gives_way_to_a_signal(probe: Probe, args: list[str]) -> None:
    fake_helper(probe, "grype", "exit 1")
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with open(reader), open(writer, "w") as stalled:
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        with probe.start(*args, stdout=stalled, stderr=stalled) as process:
            try:
                wait_for(lambda: catches(process.pid, signal.SIGTERM))
                process.terminate()
                assert process.wait(timeout=30) >= 0
            finally:
                process.kill()
