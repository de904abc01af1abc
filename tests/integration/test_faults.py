"""Runtimes that misbehave, and runs that are cut short. The fixture checks that nothing is left."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, RTPROBE, Probe, require, series, wait_for, wrap_runtime

PAYLOAD = BUILD / "workloads/payload"
FAULTS = {
    "crash": ({"create": "echo dying >&2; kill -SEGV $$"}, "was killed by SIGSEGV: dying"),
    "error": ({"start": "printf 'a\\n\\033[2Jlast\\n' >&2; exit 4"}, "exited with 4: \\x1b[2Jlast"),
    "panic": ({"start": "printf 'panic: no\\n\\ngoroutine 1 [running]:\\ngs 0x0\\n' >&2; exit 2"},
              "exited with 2: panic: no\n"),
    "hang": ({"create": "setsid sleep 600 & sleep 600"}, "timed out"),
    "hang-after-create": ({"create": '"$real" "$@"; sleep 600'}, "timed out"),
    "hang-while-paused": ({"resume": "sleep 600"}, "resume failed"),
    "flood": ({"start": "yes >&2"}, "flooded stderr"),
    "idle-create": ({"create": "exit 0"}, "wrote no PID file"),
    "idle-start": ({"start": "exit 0"}, "the payload never ran"),
    "idle-exec": ({"exec": "exit 0"}, "the payload never ran"),
    "idle-pause": ({"pause": "exit 0"}, "the container is not paused"),
    "idle-resume": ({"resume": "exit 0"}, "the container is still paused"),
    "idle-kill": ({"kill": "exit 0"}, "did not end in time"),
    "idle-delete": ({"delete": "exit 0"}, "state is still there"),
    "idle-run": ({"run": "exit 0"}, "the payload never ran"),
    "run-on-host": ({"run": f"exec {PAYLOAD}"}, "outside the container's root filesystem"),
    "exec-on-host": ({"exec": f"exec {PAYLOAD}"}, "outside the container's root filesystem"),
}
# Only the passing of time shows these. The others get all the time that a loaded machine needs.
SILENT = {"hang", "hang-after-create", "hang-while-paused", "flood", "idle-start", "idle-exec",
          "idle-kill"}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_runtime_is_named_and_the_others_are_kept(probe: Probe, tmp_path: Path,
                                                           fault: str) -> None:
    actions, message = FAULTS[fault]
    faulty = wrap_runtime(tmp_path / "faulty", "builtin", **actions)
    done = probe.run("lifecycle", "--runtime", faulty, "--runtime", "host", "--runs", 1,
                     "--warmup", 0, "--timeout", 2 if fault in SILENT else 60, "--json", code=3)

    assert "rtprobe: faulty: " in done.stderr and message in done.stderr
    assert len(done.stderr) < 2000
    result = json.loads(done.stdout)
    assert len(series(result, "lifecycle.total", "host")["samples"]) == 1
    failed = series(result, f"lifecycle.{next(iter(actions))}", "faulty")
    assert (failed["samples"], failed["median"], failed["failures"]) == ([], None, 1)


@pytest.mark.parametrize("command", [["lifecycle"], ["limits"], ["scale", "--runs", "1"]], ids=str)
def test_one_cause_is_given_once(probe: Probe, tmp_path: Path, command: list[str]) -> None:
    broken = wrap_runtime(tmp_path / "broken", "builtin", create='echo "boom in $*" >&2; exit 1')
    done = probe.run(*command, "--runtime", broken, code=3)
    assert (done.stderr.count("boom"), done.stdout.count("boom")) == (1, 1)


def test_a_work_directory_may_hold_a_comma_or_colon(probe: Probe) -> None:
    require("runc", "containerd", "busybox")
    work = probe.work / "a,b:c"
    work.mkdir()
    probe.env["RTPROBE_WORK_DIR"] = str(work)
    probe.run("shell", "--runtime", "runc", "--", "touch", "/file")
    done = probe.run("lifecycle", "--runtime", "containerd:runc", "--private-daemon", code=3)
    assert "a comma or a colon; set RTPROBE_WORK_DIR" in done.stderr
    work.rmdir()


def test_a_missing_runtime(probe: Probe) -> None:
    done = probe.run("lifecycle", "--runtime", "nonesuch", "--runtime", "host", "--runs", 1,
                     "--warmup", 0, code=3)
    assert "nonesuch is not on PATH" in done.stderr and "lifecycle.total" in done.stdout


def test_a_runtime_need_not_know_its_version(probe: Probe, tmp_path: Path) -> None:
    shy = wrap_runtime(tmp_path / "shy", "builtin")
    shy.write_text(shy.read_text().replace("esac", "*--version) exit 2 ;;\nesac"))
    result = probe.json("lifecycle", "--runtime", shy, "--runs", 1, "--warmup", 0,
                        "--filter", "lifecycle.total")
    assert result["targets"][0]["version"] == "unknown"
    assert len(series(result, "lifecycle.total")["samples"]) == 1


def test_helpers_are_found_after_an_upgrade_replaced_us(probe: Probe, tmp_path: Path) -> None:
    for directory in "lib", "tools", "workloads":
        (tmp_path / directory).symlink_to(BUILD / directory)
    installed = Path(shutil.copy(RTPROBE, tmp_path))
    with installed.open("rb") as old:
        Path(shutil.copy(RTPROBE, tmp_path / "new")).replace(installed)
        result = probe.json("lifecycle", "--runtime", "builtin", "--runs", 1, "--warmup", 0,
                            "--filter", "lifecycle.total",
                            executable=f"/proc/self/fd/{old.fileno()}", pass_fds=[old.fileno()])
    assert len(series(result, "lifecycle.total")["samples"]) == 1


def test_a_pid_file_that_names_a_stranger_gets_nobody_killed(probe: Probe, tmp_path: Path) -> None:
    with subprocess.Popen(["sleep", "600"]) as stranger:
        liar = wrap_runtime(tmp_path / "liar", "builtin", create=f'echo {stranger.pid} >"$7"; exit')
        done = probe.run("lifecycle", "--runtime", liar, "--runs", 1, code=3)
        alive = stranger.poll() is None
        stranger.kill()
    assert alive and "no process that it started" in done.stderr


def test_one_failure_costs_one_round(probe: Probe, tmp_path: Path) -> None:
    count = tmp_path / "count"
    flaky = wrap_runtime(tmp_path / "flaky", "builtin",
                         kill=f'echo >>{count}; [ "$(wc -l <{count})" != 2 ] || exit 1')
    result = probe.json("lifecycle", "--runtime", flaky, "--runs", 3, "--warmup", 0,
                        "--filter", "lifecycle.start,lifecycle.total", code=3)

    total = series(result, "lifecycle.total")
    assert (total["rounds"], total["failures"]) == ([0, 2], 1)
    assert series(result, "lifecycle.start")["rounds"] == [0, 1, 2]


def restore_signals() -> None:
    """rtprobe leaves these ignored if the tests run under nohup or in the background."""
    for number in signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)


def start_stuck(probe: Probe, tmp_path: Path, runtime: str) -> "subprocess.Popen[str]":
    """A run whose third container is alive, and whose runtime hangs."""
    count, stuck = tmp_path / "count", tmp_path / "stuck"
    wrapper = wrap_runtime(
        tmp_path / "wrapper", runtime,
        kill=f'echo >>{count}; [ "$(wc -l <{count})" != 3 ] || {{ touch {stuck}; sleep 600; }}')
    process = probe.start("lifecycle", "--runtime", wrapper, "--runs", 9, "--warmup", 0, "--gap", 0,
                          "--filter", "lifecycle.total", "--json",
                          preexec_fn=restore_signals)
    wait_for(stuck.exists)
    return process


@pytest.mark.parametrize("stop", [
    signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU, signal.SIGXFSZ,
    signal.SIGALRM, signal.SIGUSR1, signal.SIGPWR, signal.SIGRTMIN + 1])
def test_a_stop_keeps_the_samples(probe: Probe, tmp_path: Path, stop: int) -> None:
    with start_stuck(probe, tmp_path, "builtin") as process:
        process.send_signal(stop)
        result = json.loads(process.communicate(timeout=60)[0])

    assert process.returncode == 3 and result["interrupted"] and result["errors"] == []
    assert series(result, "lifecycle.total")["rounds"] == [0]


def test_the_sweep_reaches_a_cgroup_whose_name_starts_with_a_dot(probe: Probe,
                                                                 tmp_path: Path) -> None:
    with start_stuck(probe, tmp_path, "builtin") as process:
        parent = next(top for top in probe.cgroups() if top.parent.name in ("pids", "cgroup"))
        hidden = next(parent.glob("rtprobe-*")) / ".hidden"
        hidden.mkdir()
        with subprocess.Popen(["sleep", "30"]) as straggler:
            (hidden / "cgroup.procs").write_text(str(straggler.pid))
            process.terminate()
            process.communicate(timeout=60)

    assert straggler.returncode == -signal.SIGKILL


@pytest.mark.parametrize(("runtime", "cleaner"), [
    ("runc", ["clean"]), ("runsc", ["clean"]),
    ("builtin", ["lifecycle", "--runtime", "host", "--runs", "1", "--warmup", "0"]),
])
def test_a_killed_run_is_undone_and_a_living_one_is_not(probe: Probe, tmp_path: Path, runtime: str,
                                                        cleaner: list[str]) -> None:
    require(*{runtime} - {"builtin"})
    with start_stuck(probe, tmp_path, runtime) as process:
        made = sorted(probe.leftovers())
        probe.run(*cleaner)
        assert sorted(probe.leftovers()) == made
        process.kill()

    assert probe.leftovers()
    done = probe.run(*cleaner)
    assert "1 killed run" in done.stdout + done.stderr
    assert not probe.leftovers()


@pytest.mark.parametrize("runtime", ["builtin", "runc", "crun", "youki", "runsc"])
def test_nothing_piles_up_during_a_run(probe: Probe, tmp_path: Path, runtime: str) -> None:
    require(*{runtime} - {"builtin"})
    log = tmp_path / "log"
    census = (f"echo $(ls /proc/$PPID/fd | wc -l) $(pgrep -c -P $PPID) "
              f"$(wc -l </proc/self/mountinfo) $(ls {probe.work}/*.work | wc -l) >>{log}")
    if runtime == "youki":  # the shell has unblocked SIGCHLD, without which youki can hang
        census += '; exec env --block-signal=CHLD "$real" "$@"'
    wrapper = wrap_runtime(tmp_path / "wrapper", runtime, run=f"sleep 0.05; {census}")
    probe.json("lifecycle", "--runtime", wrapper, "--runs", 2, "--warmup", 0, "--gap", 0)

    first, second = (list(map(int, line.split())) for line in log.read_text().splitlines())
    assert second[2:] == first[2:]
    assert 1 in (first[1], second[1])  # a helper may die just too late to be reaped in one round
    assert abs(second[0] - first[0]) <= 2  # two are closed just after the spawn
