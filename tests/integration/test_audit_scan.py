"""Scans with the real Grype and a small test database, and the example pipeline."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from auditing import audit, broken, of_rule, start
from engines import IMAGE, Docker, docker_archive, tar_of
from harness import BUILD, SOURCE, Json, Probe, wait_for
from staging import Stage
from vulnerabilities import make_database, offline, package_files

Env = dict[str, str]


@pytest.fixture(scope="module")
def database(tmp_path_factory: pytest.TempPathFactory) -> Env:
    return make_database(tmp_path_factory.mktemp("grype"))


def install(root: Path, *severities: str) -> Path:
    for severity in severities:
        for name, content in package_files(severity).items():
            (root / name).parent.mkdir(parents=True)
            (root / name).write_bytes(content)
    return root


def vulnerable(found: Json) -> list[str]:
    return sorted(finding["subject"] for finding in of_rule(found, "image.vulnerable"))


def test_scan_of_a_running_container(probe: Probe, database: Env, tmp_path: Path) -> None:
    with Stage() as stage:
        container = start(stage)
        root = install(container.rootfs, "high", "low", "unrated")
        os.mkfifo(root / "etc/os-release")
        (root / "host").symlink_to(install(tmp_path, "critical"))
        (root / "up").symlink_to(f"../../../../../../..{tmp_path}")
        with (root / "huge").open("wb") as huge:
            huge.truncate(1 << 40)
        found = audit(probe, container, "--scan", "--threshold", "high", env=probe.env | database,
                      code=1)
    assert vulnerable(found) == ["TEST-0002"]
    assert broken(found) == {"image.vulnerable", "image.unrated", "unknown.scan"}


def test_image_alone(cli: Probe, database: Env, tmp_path: Path) -> None:
    archive = tmp_path / "app.tar"
    archive.write_bytes(docker_archive([tar_of(package_files("critical") | package_files("high"))]))
    (found,) = cli.json("audit", "--image", archive, env=cli.env | database, code=1)["containers"]
    assert vulnerable(found) == ["TEST-0001"] and "fixed in 2.0" in found["findings"][0]["message"]
    directory = install(tmp_path / "root", "high")
    assert "clean (image)" in cli.run("audit", "--image", directory, env=cli.env | database).stdout
    archive.write_text("no archive")
    cli.run("audit", "--image", archive, env=cli.env | database, code=2)
    cli.run("audit", "--image", tmp_path / "missing.tar", code=2)


def test_no_grype_or_no_database_is_unknown(cli: Probe, tmp_path: Path) -> None:
    root = install(tmp_path / "root", "low")
    for env in offline(tmp_path), offline(tmp_path) | {"PATH": str(tmp_path)}:
        (found,) = cli.json("audit", "--image", root, env=cli.env | env, code=3)["containers"]
        assert broken(found) == {"unknown.scan"}


def test_hung_grype(cli: Probe, tmp_path: Path) -> None:
    (tmp_path / "grype").write_text(f"#!/bin/sh\ntouch {tmp_path}/started\nexec sleep 600\n")
    (tmp_path / "grype").chmod(0o755)
    env = cli.env | {"PATH": f"{tmp_path}:{cli.env['PATH']}"}
    with cli.start("audit", "--image", "app", env=env) as process:
        wait_for((tmp_path / "started").exists)
        wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert process.returncode
    assert "did not finish" in cli.run("audit", "--image", "app", "--timeout", "50ms", env=env,
                                       code=3).stdout


def test_earlier_report(cli: Probe, tmp_path: Path) -> None:
    report = tmp_path / "report.json"
    matches = [{"vulnerability": {"id": "A", "severity": "High"}}, {"vulnerability": {"id": "B"}}]
    report.write_text(json.dumps({"matches": matches}), encoding="utf-16")
    assert broken(cli.json("audit", "--grype-report", report)["containers"][0]) == {"image.unrated"}
    cli.run("audit", "--grype-report", report, "--threshold", "medium", code=1)
    report.write_text(json.dumps({"matches": [{"vulnerability": {"id": r"\[a\](b)"}}]}))
    (run,) = json.loads(cli.run("audit", "--grype-report", report, "--sarif", "-").stdout)["runs"]
    assert r"\\\[a\\\](b)" in run["results"][0]["message"]["text"]
    for text in "", "{}", '{"matches": [1]}':
        report.write_text(text)
        assert str(report) in cli.run("audit", "--grype-report", report, code=2).stderr


@pytest.fixture(scope="module")
def docker() -> Iterator[Docker]:
    with Docker() as daemon:
        yield daemon


# Leaves a host process in the container's PID namespace, which pidcheck reports as an intruder.
STRAY = """nsenter --pid --target "$(docker inspect --format '{{.State.Pid}}' "$CONTAINER")" \
    sh -c 'sleep 600 >/dev/null 2>&1 &'"""


@pytest.mark.parametrize("severity, exercise, options, ending", [
    ("high", "", [], "passed"),
    ("high", STRAY, [], "stopped at pidcheck"),
    ("high", "", ["--volume", "/etc:/data:ro"], "stopped at audit"),
    ("critical", "", [], "stopped at scan"),
], ids=["clean", "escaped", "sensitive-mount", "vulnerable-image"])
def test_pipeline(probe: Probe, docker: Docker, database: Env, tmp_path: Path, severity: str,
                  exercise: str, options: list[str], ending: str) -> None:
    context = install(tmp_path / "app", severity)
    (context / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY usr /usr\n")
    client = tmp_path / "docker"
    client.write_text(f'#!/bin/sh\nexec {shlex.join(docker.client())} "$@"\n')
    client.chmod(0o755)
    before = docker.contents()
    env = probe.env | database | {"PATH": f"{tmp_path}:{BUILD}:{probe.env['PATH']}",
                                  "EXERCISE": exercise, "DOCKER_BUILDKIT": "0",
                                  "POLICY": str(SOURCE / "examples/pipeline/policy.yml")}
    script = shutil.copy(SOURCE / "examples/pipeline/pipeline.sh", tmp_path)
    done = subprocess.run([script, "app", "--network=none", *options], cwd=tmp_path, env=env,
                          capture_output=True, text=True, timeout=300)
    assert (done.stdout.splitlines()[-1], done.returncode) == (ending, int(ending != "passed")), \
        done.stdout + done.stderr
    assert (tmp_path / "reports/scan.sarif").exists()
    assert docker.contents() == before
