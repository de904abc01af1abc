#!/usr/bin/python3
"""Do the engine drivers add time of their own, and do they leave anything behind?"""

import importlib
import json
import os
import secrets
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from common import BUILD, QUICK, SOURCE, Targets, entry, main, rtprobe

sys.path.insert(0, str(SOURCE / "tests" / "integration"))
import engines as daemons  # noqa: E402

TURNS, RUNS_PER_TURN = (1, 1) if QUICK else (8, 5)
LIFECYCLES = 2 if QUICK else 200
GAP_SECONDS = 0.1  # as rtprobe's default
PAYLOAD = ["/rtprobe/payload", "hold"]
PROGRAMS = str(BUILD / "workloads")

Phases = dict[str, float]


def compare(targets: Targets, target: str, peer: str, live: Callable[[], Phases]) -> None:
    """rtprobe and the peer take turns, each after one warm-up lifecycle."""
    ours: dict[str, list[float]] = defaultdict(list)
    theirs: dict[str, list[float]] = defaultdict(list)
    for _ in range(TURNS):
        live()
        for _ in range(RUNS_PER_TURN):
            time.sleep(GAP_SECONDS)
            phases = live()
            for phase, seconds in (phases | {"total": sum(phases.values())}).items():
                theirs[phase].append(seconds * 1e3)
        result = rtprobe("lifecycle", "--runtime", target, "--image", daemons.IMAGE, "--warmup", 1,
                         "--runs", RUNS_PER_TURN,
                         *(f"--filter=lifecycle.{phase}" for phase in theirs))
        for phase in theirs:
            samples = entry(result["series"], f"lifecycle.{phase}", target)["samples"]
            ours[phase] += [sample / 1e6 for sample in samples]

    for phase in theirs:
        mine, peers = statistics.median(ours[phase]), statistics.median(theirs[phase])
        figure = f"{mine:.2f} ms, {mine / peers:.2f}x {peer}'s {peers:.2f} ms"
        if QUICK:  # one sample proves nothing
            targets.show(f"{target} {phase}", figure)
        else:
            targets.check(f"{target} {phase}", figure, "within 10%", abs(mine / peers - 1) <= 0.1)


def life_by_curl(docker: daemons.Docker) -> Phases:
    """Times the calls by curl's own clock, which leaves out curl's start-up."""
    name = f"peer-{secrets.token_hex(4)}"

    def curl(method: str, path: str, clock: str = "time_total") -> list[str]:
        return ["curl", "--silent", "--fail", "--unix-socket", str(docker.socket), "--request",
                method, "--write-out", f"%{{stderr}}%{{{clock}}}",
                f"http://localhost/containers/{path}"]

    def call(method: str, path: str, *more: str) -> float:
        return float(subprocess.run([*curl(method, path), *more], capture_output=True,
                                    check=True).stderr)

    request = {"Image": daemons.IMAGE, "Entrypoint": PAYLOAD, "User": "0:0", "OpenStdin": True,
               "StdinOnce": True, "HostConfig": {"NetworkMode": "none", "Mounts": [
                   {"Type": "bind", "Source": PROGRAMS, "Target": "/rtprobe", "ReadOnly": True}]}}
    phases = {"create": call("POST", f"create?name={name}", "--header",
                             "Content-Type: application/json", "--data", json.dumps(request))}
    attach = curl("POST", f"{name}/attach?stream=1&stdin=1&stdout=1&stderr=1", "time_starttransfer")
    with subprocess.Popen([*attach, "--dump-header", "-"], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as attached:
        assert attached.stdout and attached.stdout.readline()
        phases["start"] = call("POST", f"{name}/start")
        phases["kill"] = call("POST", f"{name}/kill?signal=SIGKILL")
        phases["start"] += float(attached.communicate()[1])
    return phases | {"delete": call("DELETE", f"{name}?v=1")}


def life_by_grpc(containerd: daemons.Containerd, channel: Any) -> Phases:
    """The field numbers are those of CRI's api.proto."""
    phases: Phases = defaultdict(float)

    def call(phase: str, method: str, request: dict[int, Any]) -> Any:
        send = channel.unary_unary(f"/runtime.v1.RuntimeService/{method}")
        wire = daemons.encode(request)
        begin = time.perf_counter()
        reply = send(wire)
        phases[phase] += time.perf_counter() - begin
        return daemons.decode(reply).get(1, [None])[0]

    name, namespaces = secrets.token_hex(8), {1: 2, 2: 1}
    pod = {1: {1: name, 2: name, 3: "peer"}, 3: str(containerd.directory),
           8: {1: containerd.cgroup, 2: {1: namespaces}}}
    container = {1: {1: "main"}, 2: {1: daemons.IMAGE}, 3: PAYLOAD, 11: f"{name}.log", 12: 1, 13: 1,
                 7: {1: "/rtprobe", 2: PROGRAMS, 3: 1}, 15: {2: {3: namespaces, 5: {}, 15: {}}}}
    pod_id = call("sandbox_create", "RunPodSandbox", {1: pod, 2: "runc"})
    container_id = call("create", "CreateContainer", {1: pod_id, 2: container, 3: pod})
    call("start", "StartContainer", {1: container_id})
    call("kill", "StopContainer", {1: container_id})
    call("delete", "RemoveContainer", {1: container_id})
    call("sandbox_delete", "StopPodSandbox", {1: pod_id})
    call("sandbox_delete", "RemovePodSandbox", {1: pod_id})
    return phases


def against_curl(targets: Targets) -> None:
    with daemons.Docker() as docker:
        os.environ.update(docker.env)
        compare(targets, "docker:runc", "curl", lambda: life_by_curl(docker))


def against_grpc(targets: Targets) -> None:
    grpc: Any = importlib.import_module("grpc")
    with daemons.Containerd() as containerd, grpc.insecure_channel(
            f"unix://{containerd.socket}", [("grpc.default_authority", "localhost")]) as channel:
        os.environ.update(containerd.env)
        compare(targets, "cri:runc", "grpcio", lambda: life_by_grpc(containerd, channel))


def leftovers(targets: Targets) -> None:
    """Runs the four engines at once, since nothing here is timed."""
    def count_lifecycles(engine: str) -> int:
        result = rtprobe("lifecycle", "--runtime", f"{engine}:runc", "--runs", LIFECYCLES,
                         "--warmup", 0, "--gap", 0, "--filter", "lifecycle.total")
        return len(entry(result["series"], "lifecycle.total", f"{engine}:runc")["samples"])

    with daemons.Containerd() as containerd, daemons.Docker() as docker, daemons.Podman() as podman:
        engines = {"docker": docker, "podman": podman, "containerd": containerd, "cri": containerd}
        os.environ.update(docker.env | podman.env | containerd.env)
        before = {engine: set(daemon.contents()) for engine, daemon in engines.items()}
        with ThreadPoolExecutor() as pool:
            counts = list(pool.map(count_lifecycles, engines))
        for (engine, daemon), count in zip(engines.items(), counts):
            changed = set(daemon.contents()) ^ before[engine]
            targets.check(f"{engine}: containers, images and sandboxes left",
                          f"{len(changed)} after {count} lifecycles", f"0 after {LIFECYCLES}",
                          not changed and count == LIFECYCLES)


if __name__ == "__main__":
    main([against_curl, against_grpc, leftovers])
