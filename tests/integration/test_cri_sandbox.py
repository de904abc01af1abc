"""A pod's network and sandbox image, on a containerd that can reach no registry."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from engines import IMAGE, Containerd
from harness import Json, Probe, series, wait_for

TOTAL = ["lifecycle", "--runtime=cri:runc", "--runs=1", "--warmup=0", "--filter=lifecycle.total"]


@pytest.fixture(scope="module")
def daemon() -> Iterator[Containerd]:
    with Containerd(cni=True) as made:
        yield made


def status_of(daemon: Containerd) -> str:
    return str(daemon.cri("RuntimeService/Status", {1: 1}))


@contextmanager
def cni_plugin(daemon: Containerd, name: str) -> Iterator[None]:
    """Configures a plugin that is not installed, so any pod that it has to serve fails."""
    path = daemon.directory / "networks" / "0-first.conf"
    path.write_text(json.dumps({"cniVersion": "0.4.0", "name": "first", "type": name}))
    try:
        wait_for(lambda: name in status_of(daemon))
        yield
    finally:
        path.unlink()
        wait_for(lambda: name not in status_of(daemon))


def measured_target(probe: Probe, daemon: Containerd, *more: str) -> Json:
    result = probe.json(*TOTAL, *more, env=probe.env | daemon.env)
    assert series(result, "lifecycle.total")["samples"]
    target: Json = result["targets"][0]
    return target


def test_calico_is_not_asked_for_a_network(probe: Probe, daemon: Containerd) -> None:
    with cni_plugin(daemon, "calico"):
        target = measured_target(probe, daemon)
    assert target["network"] == "node" and "Calico" in target["differs"]


def test_the_pod_network_can_be_declined(probe: Probe, daemon: Containerd) -> None:
    with cni_plugin(daemon, "unheard-of"):
        assert measured_target(probe, daemon, "--cri-network=node")["network"] == "node"


def test_a_plugin_that_refuses_the_pod_gets_advice(probe: Probe, daemon: Containerd) -> None:
    """With an MTU that is too small, the plugin fails to add the pod but can still remove it."""
    path = daemon.directory / "networks" / "0-first.conf"
    path.write_text(json.dumps({"cniVersion": "0.4.0", "name": "refusing", "type": "ptp", "mtu": 1,
                                "ipam": {"type": "host-local", "subnet": "198.18.1.0/24"}}))
    try:
        wait_for(lambda: "refusing" in status_of(daemon))
        assert "--cri-network node" in probe.run(*TOTAL, env=probe.env | daemon.env, code=3).stderr
    finally:
        path.unlink()
        wait_for(lambda: "refusing" not in status_of(daemon))
    assert not daemon.pods()


def test_a_pod_network_that_is_not_there_is_refused(probe: Probe) -> None:
    said = probe.run(*TOTAL, "--private-daemon", "--cri-network=pod", code=3).stderr
    assert "has no CNI network that is ready" in said


def test_advice_for_a_handler_keeps_the_default_one(probe: Probe, daemon: Containerd) -> None:
    """In containerd 1, a file that lists only the new handler loses runc."""
    said = probe.run("lifecycle", "--runtime=cri:my.runtime", env=probe.env | daemon.env,
                     code=3).stderr
    assert 'containerd.runtimes."my.runtime"]' in said and "SystemdCgroup" not in said
    assert "must also have runc" in said or "io.containerd.cri.v1.runtime" in said


def test_only_a_measuring_command_pulls_the_sandbox_image(probe: Probe, daemon: Containerd) -> None:
    def pulls() -> int:
        return (daemon.directory / "log").read_text().count("trying next host")

    probe.env |= daemon.env
    names = daemon.cli("-n", "k8s.io", "images", "ls", "--quiet").split()
    daemon.cli("-n", "k8s.io", "images", "rm", *names)
    wait_for(lambda: not daemon.cri("ImageService/ImageStatus", {1: {1: IMAGE}}))
    try:
        checks = probe.json("doctor", "--runtime", "cri:runc")["checks"]
        (check,) = (item for item in checks if item["subject"] == "cri:runc")
        assert check["status"] == "limited" and IMAGE in check["detail"] and not pulls()

        said = probe.run(*TOTAL, code=3).stderr
        assert f"pulling the daemon's sandbox image {IMAGE}" in said and pulls()
        assert "--private-daemon needs no registry" in said and "sandbox_create" not in said
    finally:
        daemon.load(daemon.directory / "busybox.tar")


def test_advice_for_a_handler_follows_the_cgroup_driver(probe: Probe, daemon: Containerd) -> None:
    config = daemon.directory / "containerd.toml"
    runc = 'options.BinaryName = "runc"'
    config.write_text(config.read_text().replace(runc, f"{runc}\noptions.SystemdCgroup = true"))
    daemon.kill()
    daemon.spawn(daemon.socket, "containerd", "--config", config)
    try:
        wait_for(lambda: daemon.cri("RuntimeService/Status", {}, check=False))
        said = probe.run("lifecycle", "--runtime=cri:new", env=probe.env | daemon.env, code=3)
    finally:
        daemon.kill()
        daemon.start()
        wait_for(lambda: daemon.cri("RuntimeService/Status", {}, check=False))
    assert "options.SystemdCgroup = true" in said.stderr
