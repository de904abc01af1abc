"""`rtprobe lifecycle --ready`. The server's waits are lower bounds, which load cannot break."""

import json
import socket
from pathlib import Path

import pytest

from engines import busybox_layer
from harness import Json, Probe, require, series, wrap_runtime
from serving import make_bundle, make_image, server_layer

ONCE = ["--runs", 1, "--warmup", 0, "--gap", 0, "--filter", "lifecycle.first_response*"]


def server(directory: Path, family: int = 4, listen_ms: int = 0, healthy_ms: int = 0) -> Path:
    return make_bundle(directory, server_layer(), "/server", family, 8080, listen_ms, healthy_ms)


def times_ms(result: Json, target: str | None = None) -> tuple[float, float, float]:
    """The whole, the time until the program was executed, and the program's own time."""
    whole, launch, program = (
        series(result, f"lifecycle.first_response{part}", target)["median"] / 1e6
        for part in ("", ".launch", ".program"))
    assert launch > 0 and program >= 0 and launch + program == pytest.approx(whole)
    return whole, launch, program


@pytest.mark.parametrize(("target", "ready"), [
    ("runc", "tcp:8080"), ("crun", "http:8080/health"), ("youki", "tcp:8080"),
    ("builtin", "tcp:8080"), ("runc", "log:now listening")])
def test_a_wait_is_the_programs_time(probe: Probe, tmp_path: Path, target: str, ready: str) -> None:
    require(*{target} - {"builtin"})
    result = probe.json("lifecycle", *ONCE, "--runtime", target, "--ready", ready, "--bundle",
                        server(tmp_path, listen_ms=500))
    whole, _, program = times_ms(result)
    assert whole > 500 and program > 100


def test_http_waits_for_a_good_status_on_ipv6(probe: Probe, tmp_path: Path) -> None:
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("the kernel has no IPv6")
    result = probe.json("lifecycle", *ONCE, "--runtime", "builtin", "--ready", "http:8080/health",
                        "--bundle", server(tmp_path, family=6, healthy_ms=300))
    assert times_ms(result)[0] > 300


def test_text_is_found_across_writes_and_after_zeros(probe: Probe, tmp_path: Path) -> None:
    script = "seq 20000; head -c 100 /dev/zero; printf 'all s'; sleep 0.3; echo et >&2; sleep 600"
    result = probe.json("lifecycle", *ONCE, "--runtime", "builtin", "--ready", "log:all set",
                        "--bundle", make_bundle(tmp_path, busybox_layer(), "sh", "-c", script))
    assert times_ms(result)[0] > 300


@pytest.mark.parametrize("target", ["runc", "builtin"])
def test_a_program_may_reopen_its_output(probe: Probe, tmp_path: Path, target: str) -> None:
    require(*{target} - {"builtin"})
    script = "echo first >/dev/stderr; echo all set >>/dev/stdout; sleep 600"
    result = probe.json("lifecycle", *ONCE, "--runtime", target, "--ready", "log:all set",
                        "--bundle", make_bundle(tmp_path, busybox_layer(), "sh", "-c", script))
    assert len(series(result, "lifecycle.first_response")["samples"]) == 1


def test_what_create_printed_is_not_the_programs_text(probe: Probe, tmp_path: Path) -> None:
    chatty = wrap_runtime(tmp_path / "chatty", "builtin", create="echo all set >&2")
    script = "sleep 0.3; echo all set; sleep 600"
    result = probe.json("lifecycle", *ONCE, "--runtime", chatty, "--ready", "log:all set",
                        "--bundle", make_bundle(tmp_path, busybox_layer(), "sh", "-c", script))
    assert times_ms(result)[0] > 300


def test_a_sandbox_is_timed_by_its_log(probe: Probe, tmp_path: Path) -> None:
    require("runsc")
    flags = [*ONCE, "--runtime", "runsc", "--bundle", server(tmp_path, listen_ms=200), "--ready"]
    result = probe.json("lifecycle", *flags, "log:now listening")
    assert series(result, "lifecycle.first_response")["median"] > 200e6
    result = probe.json("lifecycle", *flags, "tcp:8080", code=None)
    assert not result["series"] and "use --ready log:TEXT" in str(result["skipped"])


@pytest.mark.parametrize("engine", ["docker", "podman", "containerd", "cri"])
def test_through_an_engine(probe: Probe, tmp_path: Path, engine: str) -> None:
    require("runc", {"docker": "dockerd", "podman": "podman"}.get(engine, "containerd"))
    image = make_image(tmp_path / "image.tar", server_layer(), "/server", 4, 8080, 300, 0)
    # CRI's pods have a network namespace only if the daemon has CNI plug-ins.
    ready = "log:now listening" if engine == "cri" else "http:8080/health"
    done = probe.run("lifecycle", *ONCE, "--private-daemon", "--runtime", "runc", "--runtime",
                     f"{engine}:runc", "--image", image, "--image-command", "--ready", ready,
                     "--output", tmp_path / "out")
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert series(result, "lifecycle.first_response", f"{engine}:runc")["median"] > 300e6
    assert f"{engine}:runc first responds after" in " ".join(done.stdout.split())


@pytest.mark.parametrize(("ready", "seen"), [
    ("tcp:8081", "port 8081 on its loopback interface: Connection refused"),
    ("http:8080/missing", "gave status 404"),
    ("log:never", 'did not print "never"; its last output: now listening')])
def test_a_timeout_says_what_was_seen(probe: Probe, tmp_path: Path, ready: str, seen: str) -> None:
    result = probe.json("lifecycle", *ONCE, "--runtime", "builtin", "--timeout", "2s", "--ready",
                        ready, "--bundle", server(tmp_path), code=3)
    assert seen in result["errors"][0]["message"]
    assert not series(result, "lifecycle.first_response")["samples"]


def test_a_program_that_exits_is_not_waited_for(probe: Probe, tmp_path: Path) -> None:
    bundle = make_bundle(tmp_path, busybox_layer(), "sh", "-c", "echo bad config; exit 1")
    result = probe.json("lifecycle", *ONCE, "--runtime", "builtin", "--ready", "tcp:80", "--bundle",
                        bundle, code=3)
    assert "exited before it was ready" in str(result["errors"])
    assert "bad config" in str(result["errors"])


@pytest.mark.parametrize("own_network", [True, False])
def test_a_port_of_the_host_is_never_probed(probe: Probe, tmp_path: Path,
                                            own_network: bool) -> None:
    bundle = make_bundle(tmp_path, busybox_layer(), "sleep", 600, own_network=own_network)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = probe.json("lifecycle", *ONCE, "--runtime", "builtin", "--timeout", "2s",
                            "--ready", f"tcp:{listener.getsockname()[1]}", "--bundle", bundle,
                            code=3)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert ("not ready in time" if own_network else "shares the host's network") in str(result)


def test_in_a_plan_and_in_the_gate(probe: Probe, tmp_path: Path) -> None:
    slow = wrap_runtime(tmp_path / "slow", "builtin", start="sleep 1")
    (tmp_path / "plan.yaml").write_text(json.dumps({
        "runtimes": ["builtin", str(slow)], "filter": ["lifecycle.first_response"], "runs": 6,
        "warmup": 0, "fail-if-worse": "10%",
        "suites": [{"lifecycle": {"bundle": str(server(tmp_path / "b")), "ready": "tcp:8080"}}]}))
    result = probe.json("run", tmp_path / "plan.yaml", code=1)
    assert [(entry["metric"], entry["verdict"]) for entry in result["comparisons"]] == [
        ("lifecycle.first_response", "worse")]


@pytest.mark.parametrize(("words", "message"), [
    ("--ready tcp:80", "--ready needs --bundle or --image-command"),
    ("--ready 80", "write log:TEXT, tcp:PORT or http:PORT/PATH"),
    ("--ready http://localhost/", "no host"),
    ("--ready tcp:65536", "from 1 to 65535"),
    ("--ready log:", "needs the text"),
])
def test_bad_requests_are_refused_at_once(cli: Probe, words: str, message: str) -> None:
    assert message in cli.run("lifecycle", *words.split(), code=2).stderr
