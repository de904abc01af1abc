"""`pidcheck --watch`. The rescan interval is long, so only an event can cause a report."""

import json
import os
import queue
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pytest

from harness import RTPROBE, Json, Probe, require
from staging import Stage, find_process, marked_sleep, move

INSIDE = ("--pid", "--mount", "--net", "--ipc", "--uts")


class Watcher:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.lines: queue.Queue[str] = queue.Queue()
        self.notes = ""
        threading.Thread(target=self._read, args=(process.stdout,), daemon=True).start()
        self.await_note("watching")

    def _read(self, stream: IO[str]) -> None:
        for line in stream:
            self.lines.put(line)

    def await_note(self, text: str) -> None:
        assert self.process.stderr
        while text not in self.notes:
            line = self.process.stderr.readline()
            assert line, self.notes
            self.notes += line

    def expect(self, rule: str, pid: int) -> Json:
        while True:
            line = json.loads(self.lines.get(timeout=60))
            if (line["rule"], line["pids"]) == (rule, [pid]):
                return line

    def stop(self) -> int:
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(timeout=60)


@contextmanager
def watching(stage: Stage, *flags: str, wrapper: tuple[str, ...] = ()) -> Iterator[Watcher]:
    command = [*wrapper, str(RTPROBE), "pidcheck", "--watch", *stage.roots, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            watcher = Watcher(process)
            if not wrapper and "cannot follow" in watcher.notes:
                pytest.skip(watcher.notes)
            yield watcher
        finally:
            process.kill()


def test_each_rule_as_it_happens(stage: Stage) -> None:
    with watching(stage, "--json", "--rescan", "1000") as watcher:
        shared = stage.run(without=["pid"])
        assert watcher.expect("pid.host-namespace", shared.pid)["container"]["id"] == shared.id

        container = stage.run(capabilities=["SYS_ADMIN"])
        enter = ["nsenter", "--target", container.pid]
        watcher.expect("pid.nested", container.exec_sleep("unshare", "-pf"))
        pid = stage.spawn_sleep(*enter, *INSIDE, "--wd=/etc")
        watcher.expect("pid.intruder", pid)
        move(pid, container.cgroup)
        watcher.expect("root.outside", pid)
        pid = stage.spawn_sleep()
        move(pid, container.cgroup)
        watcher.expect("pid.outside", pid)
        watcher.expect("ns.mismatch", pid)
        assert watcher.stop() == 1


def test_fork_long_after_setns(stage: Stage) -> None:
    container = stage.run()
    actor = stage.spawn(container.rootfs / "bin/actor", "setns", f"/proc/{container.pid}/ns/pid",
                        "wait", "fork")
    assert actor.stdin and actor.stdout and actor.stdout.readline() == "waiting\n"
    with watching(stage, "--rescan", "1000") as watcher:
        print(file=actor.stdin, flush=True)
        assert f"{container.id}: violation  pid.intruder" in watcher.lines.get(timeout=60)


def test_healthy_containers_start_and_stop_without_findings(stage: Stage) -> None:
    with watching(stage, "--strict", "--allow-empty") as watcher:
        for runtime in ("runc", "crun", "youki"):
            require(runtime)
            first = stage.run(runtime)
            second = stage.run(join={"pid": f"/proc/{first.pid}/ns/pid"})
            for _ in range(3):
                first.call("exec", first.id, "true")
            second.call("kill", second.id, "KILL")
        assert watcher.stop() == 0, watcher.lines.get(timeout=60)
        assert watcher.lines.empty()


def test_pod_container_that_waits_for_a_hook_is_no_intruder(stage: Stage) -> None:
    first = stage.run()
    hooks = {"prestart": [{"path": "/bin/sleep", "args": ["sleep", "0.5"]}]}
    with watching(stage) as watcher:
        stage.run(join={"pid": f"/proc/{first.pid}/ns/pid"}, edit=lambda c: c.update(hooks=hooks))
        assert watcher.stop() == 0, watcher.lines.get(timeout=60)


def test_container_being_created_is_not_reported_as_unknown(probe: Probe, stage: Stage) -> None:
    name = os.urandom(32).hex()
    stage.spawn_sleep(cgroup=stage.make_cgroup(f"docker-{name}.scope"))
    assert "unknown.sandbox" in probe.run("pidcheck", name, code=3).stdout
    directory = stage.directory / "runc" / name
    directory.mkdir(parents=True)
    probe.run("pidcheck", name, code=2, env=probe.env | {"XDG_RUNTIME_DIR": str(stage.directory)})


def test_without_tracepoints_it_rescans(stage: Stage) -> None:
    container = stage.run()
    powerless = ("setpriv", "--bounding-set=-sys_admin,-perfmon")
    with watching(stage, "--json", wrapper=powerless) as watcher:
        if "rescanning" not in watcher.notes:
            pytest.skip("this host lets anyone trace")
        watcher.expect("pid.intruder", stage.spawn_sleep("nsenter", "-t", container.pid, "-p"))


def test_lost_events_are_reported_and_cause_a_rescan(stage: Stage) -> None:
    container = stage.run()
    with watching(stage, "--json", "--rescan", "1000") as watcher:
        watcher.process.send_signal(signal.SIGSTOP)
        sleep = marked_sleep()
        stage.spawn("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
                    'i=0; while [ $((i += 1)) -lt 20000 ]; do cd /; done; exec "$@"', "sh",
                    "nsenter", "-t", container.pid, "-p", *sleep)
        pid = find_process(*sleep)
        watcher.process.send_signal(signal.SIGCONT)
        watcher.expect("pid.intruder", pid)
        # The kernel reports lost events with the next event that it can record.
        stage.spawn("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", "cd /")
        watcher.await_note("lost")


def test_flags(probe: Probe, stage: Stage) -> None:
    assert "--watch" in probe.run("pidcheck", "--duration", 1, code=2).stderr
    assert "ghost" in probe.run("pidcheck", "--watch", *stage.roots, "ghost", code=2).stderr
    probe.run("pidcheck", "--watch", *stage.roots, "--allow-empty", "--duration", "10ms", "ghost")
    unseen = probe.run("pidcheck", "--watch", *stage.roots, "--duration", "10ms", code=3)
    assert "--allow-empty" in unseen.stderr
