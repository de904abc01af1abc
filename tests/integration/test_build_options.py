"""A build without engines and workloads uses none of their dependencies, and still works."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

import harness
from harness import BUILD, SOURCE, Probe, require, series
from staging import Stage

pytestmark = pytest.mark.once

LEFT_OUT = ["curl", "nghttp2", "protobuf", "protoc-c", "openblas", "gmp", "sha2.h"]


@pytest.fixture(scope="module")
def minimal(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    require("meson", "ninja")
    build = tmp_path_factory.mktemp("minimal")
    subprocess.run(["meson", "setup", build, SOURCE, "-Dengines=disabled", "-Dworkloads=disabled",
                    "-Dstatic_runtime=disabled", "-Dtests=disabled", "-Dman=disabled",
                    "-Doptimization=0", "-Ddebug=false", "-Dwerror=true"], check=True)
    subprocess.run(["ninja", "--quiet", "-C", build], check=True)
    yield build
    shutil.rmtree(build)


def linking_of(program: Path) -> str:
    headers = subprocess.check_output(["readelf", "--program-headers", program], text=True)
    return "dynamic" if "INTERP" in headers else "static"


def test_the_minimal_build_works_without_the_optional_parts(
        minimal: Path, probe: Probe, stage: Stage, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(harness, "RTPROBE", minimal / "rtprobe")
    used = subprocess.check_output(["ninja", "-C", minimal, "-t", "deps"], text=True)
    used += subprocess.check_output(["ninja", "-C", minimal, "-t", "commands"], text=True)
    used = used.replace(os.path.relpath(SOURCE, minimal), "").replace(str(minimal), "")
    assert "seccomp.h" in used
    assert [name for name in LEFT_OUT if name in used] == []

    result = probe.json("lifecycle", "--runtime", "builtin", "--runtime", "runc", "--runs", 2,
                        "--warmup", 0, "--filter", "lifecycle.total")
    for target in ("builtin", "runc"):
        assert len(series(result, "lifecycle.total", target)["samples"]) == 2
    assert result["targets"][0]["linking"] == "dynamic"
    assert linking_of(Path(result["targets"][0]["path"])) == "dynamic"

    container = stage.run()
    checked, = probe.json("pidcheck", *stage.roots, container.id)["containers"]
    assert (checked["pid"], checked["verdict"]) == (container.pid, "clean")

    for option, *args in [("engines", "lifecycle", "--runtime", "docker:runc"),
                          ("workloads", "workload", "pi", "--runtime", "builtin"),
                          ("workloads", "limits", "--runtime", "builtin")]:
        assert f"-D{option}=enabled" in probe.run(*args, code=2).stderr
    drivers = {target["driver"] for target in probe.json("version")["targets"]}
    assert drivers <= {"oci", "host"}


def test_the_result_says_how_the_built_in_runtime_is_linked(probe: Probe) -> None:
    result = probe.json("lifecycle", "--runtime", "builtin", "--runs", 1, "--warmup", 0,
                        "--filter", "lifecycle.total")
    assert result["targets"][0]["linking"] == linking_of(BUILD / "tools/rtmini/rtmini")
