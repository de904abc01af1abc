"""Podman leaves nothing of ours: after Ctrl-C with no service of the user's, and after an exec."""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from engines import Podman
from harness import RTPROBE, Probe, cgroup_hierarchies, wait_for, wrap_runtime


@pytest.fixture(scope="module")
def podman() -> Iterator[Podman]:
    with Podman() as daemon:
        yield daemon


def exec_monitors() -> list[Path]:
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if b"--exit-delay" in path.read_bytes().split(b"\0"):
                found.append(path.parent)
    return found


@contextmanager
def held(probe: Probe, podman: Podman, directory: Path, metric: str, verb: str,
         count: int) -> "Iterator[subprocess.Popen[str]]":
    """Runs lifecycle with no CONTAINER_HOST, and holds the runtime in its `count`th `verb`."""
    calls, waiting = directory / "calls", directory / "waiting"
    runtime = wrap_runtime(directory / "holder", "runc", **{verb: (
        f'echo >>{calls}; [ "$(wc -l <{calls})" != {count} ] || touch {waiting}; '
        f"while [ -e {waiting} ]; do sleep 0.01; done")})
    runtime.write_text(runtime.read_text().replace('"$*"', '" $* "'))  # the verb may come first
    with subprocess.Popen(
            [*podman.enter, *podman.as_local_user(), RTPROBE, "lifecycle", "--runtime",
             f"podman:{runtime}", "--filter", metric, "--runs=9999", "--warmup=0", "--json"],
            env=probe.env, text=True, stdout=subprocess.PIPE) as process:
        try:
            wait_for(lambda: waiting.exists() or process.poll() is not None)
            yield process
        except BaseException:
            process.kill()
            raise
        finally:
            waiting.unlink(missing_ok=True)


def test_ctrl_c_without_a_running_service(probe: Probe, podman: Podman, tmp_path: Path) -> None:
    before = podman.contents()
    with held(probe, podman, tmp_path, "lifecycle.total", "start", 1) as process:
        process.send_signal(signal.SIGINT)
        (tmp_path / "waiting").unlink()
        result = json.loads(process.communicate(timeout=120)[0])
    assert result["interrupted"] and result["errors"] == []
    assert podman.contents() == before and not probe.leftovers()


def test_an_execs_monitors_go_with_its_container(probe: Probe, podman: Podman,
                                                 tmp_path: Path) -> None:
    """The user's own exec keeps its monitors."""
    podman.run("own")
    subprocess.run([*podman.enter, "podman", "--url", podman.env["CONTAINER_HOST"], "exec", "own",
                    "/bin/true"], check=True)
    wait_for(lambda: len(exec_monitors()) == 2)
    users_own = exec_monitors()

    with held(probe, podman, tmp_path, "lifecycle.exec", "start", 3) as process:
        during = exec_monitors()
        process.send_signal(signal.SIGINT)
        (tmp_path / "waiting").unlink()
        result = json.loads(process.communicate(timeout=120)[0])
    assert result["series"][0]["samples"] and during == users_own


def test_clean_ends_the_monitors_of_a_killed_runs_exec(probe: Probe, podman: Podman,
                                                       tmp_path: Path) -> None:
    before = exec_monitors()
    with held(probe, podman, tmp_path, "lifecycle.exec", "kill", 1) as process:
        left = set(exec_monitors()) - set(before)
        # Under systemd they are in a scope, which the removal of the run's cgroup does not reach.
        for monitor in left:
            for hierarchy in cgroup_hierarchies():
                with suppress(OSError):
                    (hierarchy / podman.cgroup[1:] / "conmon/cgroup.procs").write_text(monitor.name)
        process.kill()
    subprocess.run([*podman.enter, RTPROBE, "clean"], env=probe.env, check=True)
    assert left and exec_monitors() == before
