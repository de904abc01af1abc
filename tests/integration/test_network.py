"""Tests rtprobe network, inside network namespaces that take the place of real machines."""
import contextlib
import json
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import RTPROBE, Json, Probe, require, series, wait_for
from namespaces import Machine

KINDS = ["bridge", "host", "macvlan", "overlay"]
ONCE = ("--runs", 1, "--warmup", 0)
NO_TRAFFIC = ("--filter", "network.first_packet,network.setup*")
BANDWIDTH = ("--filter", "network.bandwidth*")


@pytest.fixture(autouse=True)
def high_cpu_weight(cli: Probe) -> None:
    """The tools measure for only one second, so other load must not starve them of CPU."""
    for cgroup in cli.cgroups() if os.geteuid() == 0 else []:
        if (cgroup.parent / "cpu.stat").exists():
            cgroup.mkdir()
        for name, weight in ("cpu.shares", 16 * 1024), ("cpu.weight", 16 * 100):
            if (cgroup / name).exists():
                (cgroup / name).write_text(str(weight))


@pytest.fixture
def host(probe: Probe) -> Iterator[Machine]:
    """The machine that rtprobe runs on. Its network must be unchanged after the test."""
    require("iperf3", "sockperf", "stress-ng", "runc")
    with Machine() as machine:
        before = machine.state()
        yield machine
        assert machine.state() == before


def measure(probe: Probe, host: Machine, *args: object, code: int = 0) -> Json:
    return probe.json("network", *ONCE, *args, preexec_fn=host.enter, code=code)


def links(entry: Json) -> list[str]:
    return [hop["link"] for hop in entry["path"]]


def wrapper(directory: Path, name: str, script: str) -> Path:
    path = directory / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def await_process(probe: Probe, *words: str) -> int:
    """A process in this test's cgroups whose arguments include the words."""
    found: list[int] = []

    def scan() -> list[int]:
        for directory in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (set(words) <= set((directory / "cmdline").read_text().split("\0"))
                        and probe.cgroup in (directory / "cgroup").read_text()
                        and (directory / "comm").read_text() != "netpeer\n"):
                    found.append(int(directory.name))
        return found

    wait_for(scan)
    return found[0]


def test_every_pair_connects_over_its_own_links(probe: Probe, host: Machine) -> None:
    pairs = [(server, client) for server in KINDS for client in KINDS]
    result = measure(probe, host, "--runtime", "host", *NO_TRAFFIC,
                     "--pair", ",".join(map(":".join, pairs)))
    for server, client in pairs:
        path = links(series(result, "network.first_packet", server=server, client=client))
        assert ("server host br0" in path) == (server == "bridge")
        assert ("client host br0" in path) == (client == "bridge")
        assert ("server host vxlan0" in path) == ("overlay" in (server, client))
        assert ("server eth0" in path) == (server != "host")
        assert (0 < series(result, "network.setup.links", server=server, client=client)["median"]
                <= series(result, "network.setup", server=server, client=client)["median"])


def test_every_metric_and_its_plot(probe: Probe, host: Machine, tmp_path: Path) -> None:
    require("gnuplot")
    result = measure(probe, host, "--runtime", "runc", "--pair", "overlay")
    (tmp_path / "result.json").write_text(json.dumps(result))
    probe.run("report", tmp_path / "result.json", "--output", tmp_path / "report")
    bandwidth = series(result, "network.bandwidth", "runc")
    assert bandwidth["params"] == {"server": "overlay", "client": "overlay", "stress": False}
    assert links(bandwidth) == [
        "client eth0", "client host veth0", "client host vxlan0", "client host eth0",
        "server host eth0", "server host vxlan0", "server host veth0", "server eth0"]
    assert all(hop["bytes"] * 8 > 0.9 * bandwidth["median"] for hop in bandwidth["path"])
    assert (bandwidth["server_cpus"] != bandwidth["client_cpus"]) == (
        len(os.sched_getaffinity(0)) > 1)
    assert series(result, "network.bandwidth.cpu", "runc")["median"] > 0
    assert series(result, "network.bandwidth.retransmits", "runc")["median"] >= 0
    median, p99, p999 = (series(result, f"network.latency{tail}", "runc")["median"]
                         for tail in ("", ".p99", ".p999"))
    assert 0 < median <= p99 <= p999
    assert list(tmp_path.glob("**/plots/*bandwidth*.svg"))


def test_the_other_runtimes_join_our_networks(probe: Probe, host: Machine) -> None:
    require("crun", "youki")
    result = measure(probe, host, "--runtime", "builtin", "--runtime", "crun", "--runtime", "youki",
                     "--pair", "host:bridge", *NO_TRAFFIC)
    for target in "builtin", "crun", "youki":
        assert series(result, "network.first_packet", target)["median"] > 0


def test_runsc_is_on_its_own_stack(probe: Probe, host: Machine) -> None:
    require("runsc")
    result = measure(probe, host, "--runtime", "runsc", "--pair", "host:bridge", *BANDWIDTH)
    assert series(result, "network.bandwidth", "runsc")["median"] > 0
    assert "took over the host's link" in json.dumps(result["notes"])
    assert "host's network stack" not in json.dumps(result["notes"])


def test_runsc_says_when_it_is_on_the_hosts_stack(probe: Probe, host: Machine) -> None:
    require("runsc")
    result = measure(probe, host, "--runtime", "shared=runsc --network=host", "--runtime",
                     "closed=runsc --network=none", "--pair", "macvlan", *NO_TRAFFIC)
    assert series(result, "network.first_packet", "shared")["median"] > 0
    assert "the server ran on the host's network stack" in json.dumps(result["notes"])
    assert {entry["target"] for entry in result["skipped"]} == {"closed"}


def test_engines_are_measured_or_skipped(probe: Probe, host: Machine) -> None:
    require("dockerd", "podman", "containerd", "runsc")
    engines = ["docker:runc", "podman:runc", "containerd:runc"]
    unable = {"cri:runc", "podman:runsc"}
    result = measure(probe, host, "--private-daemon", "--pair", "host:bridge", *BANDWIDTH,
                     *(f"--runtime={target}" for target in [*engines, *unable]))
    for target in engines:
        assert "client host br0" in links(series(result, "network.bandwidth", target))
        assert series(result, "network.bandwidth.cpu", target)["median"] > 0
    assert {entry["target"] for entry in result["skipped"]} == unable


def test_stress_shows_the_loss(probe: Probe, host: Machine) -> None:
    result = measure(probe, host, "--runtime", "builtin", "--pair", "bridge", "--stress",
                     *BANDWIDTH)
    unstressed, stressed = (series(result, "network.bandwidth", "builtin", stress=stress)["median"]
                            for stress in (False, True))
    assert series(result, "network.bandwidth.slowdown", "builtin")["median"] == pytest.approx(
        unstressed / stressed, rel=1e-3)
    assert "under stress, bandwidth" in json.dumps(result["notes"])
    assert "stress-ng" in json.dumps(result["skipped"])


def test_two_machines_measure_and_their_results_merge(probe: Probe, tmp_path: Path) -> None:
    require("iperf3", "sockperf", "runc")
    with Machine() as one, Machine() as other:
        one.wire(other)
        before = one.state(), other.state()
        both = ("network", "--json", "--runtime", "runc", "--interface", "eth0", "--wait", 120)
        with probe.start(*both, "--half", "server", preexec_fn=one.enter) as server:
            client = probe.run(*both, "--half", "client", *ONCE, "--pair", "bridge,macvlan:overlay",
                               *BANDWIDTH, "--filter", "network.setup", preexec_fn=other.enter,
                               code=None)
            served, server_stderr = server.communicate(timeout=120)
        assert (server.returncode, client.returncode) == (0, 0), server_stderr + client.stderr
        (tmp_path / "server").write_text(served)
        (tmp_path / "client").write_text(client.stdout)
        assert (one.state(), other.state()) == before
    probe.run("merge", tmp_path / "server", tmp_path / "client", "--output", tmp_path / "both")
    result = json.loads((tmp_path / "both" / "result.json").read_text())
    path = links(series(result, "network.bandwidth", "runc", server="bridge"))
    assert (path[0], path[-1]) == ("client eth0", "server eth0")
    assert series(result, "network.bandwidth.cpu", "runc", server="macvlan")["median"] > 0
    for half in "server", "client":
        assert series(result, "network.setup", "runc", server="bridge", half=half)["median"] > 0


def test_a_server_without_a_client_times_out(probe: Probe) -> None:
    require("iperf3", "sockperf")
    with Machine() as one, Machine() as other:
        one.wire(other)
        for link, words in ("eth0", "no client half was found"), ("eth9", "link eth9"):
            assert words in probe.run("network", "--runtime", "host", "--half", "server", "--wait",
                                      "50ms", "--interface", link, preexec_fn=one.enter,
                                      code=3).stderr


@pytest.mark.parametrize("args, words", [
    (["--pair", "host:brigde"], 'did you mean "bridge"'),
    (["--pair", "bridge,bridge:bridge"], "twice"),
    (["--duration", "1.5"], "whole seconds"),
    (["--half", "client"], "go together"),
    (["--subnet", "10.0.9.0/24"], "taken"),
    (["--subnet", "10.1.0.0/16"], "/24"),
])
def test_bad_flags(cli: Probe, args: list[str], words: str) -> None:
    assert words in cli.run("network", *args, code=2).stderr


def test_root_of_a_user_namespace_is_refused(probe: Probe, host: Machine) -> None:
    done = subprocess.run(["unshare", "--map-root-user", RTPROBE, "network", "--runtime", "host"],
                          env=probe.env, preexec_fn=host.enter, capture_output=True, text=True)
    assert done.returncode == 3 and "takes root" in done.stderr, done.stderr


def test_a_missing_tool_names_its_package(probe: Probe, host: Machine, tmp_path: Path) -> None:
    done = probe.run("network", "--runtime", "builtin", preexec_fn=host.enter, code=3,
                     env=probe.env | {"PATH": str(tmp_path)})
    assert "install the package iperf3" in done.stderr


def test_refused_nat_rules_name_the_modules(probe: Probe, host: Machine, tmp_path: Path) -> None:
    wrapper(tmp_path, "nft", "echo 'Could not process rule' >&2; exit 1")
    done = probe.run("network", "--runtime", "builtin", "--pair", "bridge", *ONCE, *NO_TRAFFIC,
                     preexec_fn=host.enter, code=3,
                     env=probe.env | {"PATH": f"{tmp_path}:{probe.env['PATH']}"})
    assert "nft_masq" in done.stderr and "Could not process rule" in done.stderr


def test_a_port_in_use_is_reported(probe: Probe, host: Machine, tmp_path: Path) -> None:
    runtime = wrapper(tmp_path, "port-user", r"""
        if [ "$3" = create ]; then
            netns=$(grep -o '/proc/[0-9]*/fd/[0-9]*' "$5/config.json")
            nsenter --net="$netns" iperf3 --server --port 5202 </dev/null >/dev/null 2>&1 &
            until nsenter --net="$netns" ss -ltn | grep -q 5202; do sleep 0.01; done
        fi
        exec runc "$@"
    """)
    result = measure(probe, host, "--runtime", runtime, "--pair", "host", *NO_TRAFFIC, code=3)
    assert "port 5202 is taken" in json.dumps(result["errors"])
    assert series(result, "network.first_packet", "port-user")["failures"] == 1
    assert series(result, "network.first_packet", "host")["median"] > 0


def test_a_server_that_dies_is_named(probe: Probe, host: Machine) -> None:
    with probe.start("network", "--runtime", "host", "--pair", "macvlan", "--duration", 100, *ONCE,
                     *BANDWIDTH, preexec_fn=host.enter) as process:
        await_process(probe, "./iperf3", "--client")
        os.kill(await_process(probe, "./iperf3", "--server"), signal.SIGKILL)
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 3 and "iperf3 was killed by signal 9" in stderr


def test_bytes_that_no_link_counted_are_refused(probe: Probe, host: Machine,
                                                tmp_path: Path) -> None:
    report = json.dumps({"end": {"sum_received": {"bytes": 10**9, "bits_per_second": 8e9}}})
    wrapper(tmp_path, "iperf3", f"""[ "$1" = --client ] && exec echo '{report}'
        echo listening; exec sleep 600""")
    result = probe.json("network", "--runtime", "host", "--pair", "overlay", *ONCE, *BANDWIDTH,
                        preexec_fn=host.enter, code=3,
                        env=probe.env | {"PATH": f"{tmp_path}:{probe.env['PATH']}"})
    assert "another path: client eth0 carried" in json.dumps(result["errors"])
    assert series(result, "network.bandwidth")["samples"] == []


def test_a_client_under_another_address_is_refused(probe: Probe, host: Machine,
                                                   tmp_path: Path) -> None:
    """Injects a NAT rule that gives the client an address other than its host's."""
    wrapper(tmp_path, "nft", """ip address add 198.18.0.99/24 dev eth0
        sed 's/masquerade/snat to 198.18.0.99/' | /usr/sbin/nft "$@" """)
    result = probe.json("network", "--runtime", "host", "--pair", "host:bridge", *ONCE, *NO_TRAFFIC,
                        preexec_fn=host.enter, code=3,
                        env=probe.env | {"PATH": f"{tmp_path}:{probe.env['PATH']}"})
    assert "saw the client as 198.18.0.99" in json.dumps(result["errors"])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_a_signal(probe: Probe, host: Machine, how: int) -> None:
    with probe.start("network", "--runtime", "runc", "--pair", "bridge", "--duration", 100, *ONCE,
                     *BANDWIDTH, preexec_fn=host.enter) as process:
        await_process(probe, "./iperf3", "--client")
        process.send_signal(how)
        assert process.wait(60) == (3 if how == signal.SIGINT else -how)
    if how == signal.SIGKILL:
        probe.run("clean")
    assert not probe.leftovers()
