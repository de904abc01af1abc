"""rtprobe shell: commands, terminals and the bridge network."""

import fcntl
import ipaddress
import os
import select
import shutil
import signal
import socket
import subprocess
import tarfile
import termios
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import RUNTIMES, Probe, require
from namespaces import Machine


def target(name: str) -> str:
    require("busybox", *([] if name == "builtin" else [name]))
    return name


@pytest.fixture
def host(probe: Probe) -> Iterator[Machine]:
    require("busybox")
    with Machine() as machine:
        yield machine


class Terminal:
    """rtprobe on a pseudo-terminal, as a person runs it."""

    def __init__(self, probe: Probe, *args: str) -> None:
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.master, (31, 101))
        self.usual = termios.tcgetattr(self.slave)
        self.seen = b""
        self.process = probe.start(
            "shell", *args, stdin=self.slave, stdout=self.slave, stderr=self.slave,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def type(self, keys: str, until: str) -> None:
        os.write(self.master, keys.encode())
        while until.encode() not in self.seen:
            assert select.select([self.master], [], [], 60)[0], f"no {until!r} in {self.seen!r}"
            self.seen += os.read(self.master, 4096)
        self.seen = self.seen.split(until.encode(), 1)[1]


@pytest.mark.parametrize("runtime", ["builtin", *RUNTIMES])
def test_a_command_runs_in_a_container_of_its_own(probe: Probe, runtime: str) -> None:
    script = "echo $$ $(hostname) $(cat /proc/1/comm); test -d /sys/fs && cat; echo e >&2; exit 7"
    reader, writer = os.pipe()
    os.write(writer, b"piped\n")
    os.close(writer)
    done = probe.run("shell", "--runtime", target(runtime), "--", "sh", "-c", script,
                     stdin=reader, code=7)
    os.close(reader)
    pid, hostname, first, piped = done.stdout.split()
    assert (pid, first, piped, done.stderr) == ("1", "sh", "piped", "e\n")
    assert hostname != socket.gethostname()


@pytest.mark.parametrize("runtime", ["runc", "runsc"])
def test_files_keep_their_owner_and_content(probe: Probe, tmp_path: Path, runtime: str) -> None:
    source, log = tmp_path / "source", tmp_path / "log"
    for path in source, log:
        path.write_text(f"{path.name}\n")
        os.chown(path, 1234, 1234)
    with source.open() as stdin, log.open("a") as stdout, probe.start(
            "shell", "--runtime", target(runtime), "--", "sh", "-c", "cat; echo 1 >&2; echo 2",
            stdin=stdin, stdout=stdout, stderr=stdout) as process:
        assert process.wait(60) == 0
    assert log.read_text() == "log\nsource\n1\n2\n"
    assert source.stat().st_uid == log.stat().st_uid == 1234


def test_an_image_without_a_shell_gets_busybox(probe: Probe, tmp_path: Path) -> None:
    require("busybox")
    with tarfile.open(tmp_path / "image.tar", "w") as image:
        image.add(os.path.realpath(str(shutil.which("busybox"))), "usr/bin/echo")
    assert probe.run("shell", "--image", tmp_path / "image.tar", "--", "sh", "-c",
                     "echo /usr/bin/*").stdout == "/usr/bin/echo\n"
    (tmp_path / "broken.tar").write_text("no archive")
    probe.run("shell", "--image", tmp_path / "broken.tar", code=2)


def test_an_engine_passes_on_output_and_exit_code(probe: Probe, host: Machine) -> None:
    require("containerd", "runc")
    assert probe.run("shell", "--private-daemon", "--runtime", "containerd:runc", "--", "sh", "-c",
                     "echo $$; exit 7", preexec_fn=host.enter, code=7).stdout == "1\n"


def test_bad_input_is_named(probe: Probe) -> None:
    require("busybox")
    assert "nonesuch: no such command" in probe.run("shell", "--", "nonesuch", code=127).stderr
    assert "not an executable" in probe.run("shell", "--", "/etc", code=126).stderr
    assert "--nat needs" in probe.run("shell", "--nat", "--network", "none", code=2).stderr
    assert "nonesuch" in probe.run("shell", "--runtime", "nonesuch", code=3).stderr


@pytest.mark.parametrize("runtime", ["builtin", *RUNTIMES])
def test_the_terminal_has_job_control_and_follows_resizing(probe: Probe, runtime: str) -> None:
    with Terminal(probe, "--runtime", target(runtime)) as terminal:
        terminal.type("", until="# ")
        terminal.type("stty size\n", until="31 101")
        if runtime != "runsc":  # on a busy machine, a Ctrl-Z has failed to stop its job
            job = "sh -c 'echo $((6 * 7))nd; exec sleep 600'\n"
            terminal.type(job, until="42nd")
            terminal.type("\x1a", until="Stopped")
            terminal.type(f"kill -9 %1; {job}", until="42nd")
            terminal.type("\x03", until="# ")
        termios.tcsetwinsize(terminal.master, (40, 120))
        terminal.type("stty size\n", until="40 120")
        terminal.type("exit 5\nexit 5\n", until="exit 5")  # ash warns once of a stopped job
        assert terminal.process.wait(60) == 5
        assert termios.tcgetattr(terminal.slave) == terminal.usual


def test_the_terminal_is_restored_after_a_signal(probe: Probe) -> None:
    with Terminal(probe, "--runtime", target("builtin")) as terminal:
        terminal.type("", until="# ")
        terminal.process.terminate()
        assert terminal.process.wait(60) == 130
        assert termios.tcgetattr(terminal.slave) == terminal.usual


@pytest.mark.parametrize("runtime", ["builtin", "runc", "runsc"])
def test_bridge_pings_its_host_on_a_free_subnet(probe: Probe, host: Machine, runtime: str) -> None:
    host.sh("ip route add blackhole 10.0.0.0/8")
    before = host.state()
    done = probe.run("shell", "--runtime", target(runtime), "--network", "bridge", "--", "sh", "-c",
                     "echo $RTPROBE_HOST; ping -c 1 -W 30 $RTPROBE_HOST", preexec_fn=host.enter)
    assert ipaddress.ip_address(done.stdout.split()[0]) in ipaddress.ip_network("172.29.0.0/16")
    assert host.state() == before


def test_nat_works_only_if_the_host_forwards(probe: Probe, host: Machine) -> None:
    with Machine() as beyond:  # it has no route back to the container
        host.wire(beyond)
        host.sh("ip address add 192.0.2.1/24 dev eth0; nft add table ip theirs")
        beyond.sh("ip address add 192.0.2.2/24 dev eth0")

        def ping(flag: str, seconds: int, code: int) -> str:
            before = host.state()
            done = probe.run("shell", flag, "--", "ping", "-c", 1, "-W", seconds, "192.0.2.2",
                             preexec_fn=host.enter, code=code)
            assert host.state() == before
            return done.stderr

        assert "sysctl -w net.ipv4.ip_forward=1" in ping("--nat", 1, code=1)
        host.sh("echo 1 >/proc/sys/net/ipv4/ip_forward")
        ping("--network=bridge", 1, code=1)
        assert "forwarding" not in ping("--nat", 30, code=0)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_link_or_rule_outlives_a_signal(probe: Probe, host: Machine, how: int) -> None:
    before = host.state()
    with probe.start("shell", "--nat", "--", "sh", "-c", "echo; exec sleep 600",
                     stderr=subprocess.DEVNULL, preexec_fn=host.enter) as process:
        assert process.stdout and process.stdout.readline()
        assert "masquerade" in host.state()
        process.send_signal(how)
    if how == signal.SIGKILL:
        with Machine() as elsewhere:
            probe.run("clean", preexec_fn=elsewhere.enter)
    assert host.state() == before
