"""The library, rtmini and the payload build for arm64, and run as far as qemu-user lets them."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, require

SYSROOT = Path.home() / ".cache" / "rtprobe" / "arm64"
PRODUCTS = ["lib/libnsinspect.so.1.2.0", "tools/rtmini/rtmini", "workloads/payload",
            "workloads/noop"]
ELF_AARCH64 = 183

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def build(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if os.uname().machine == "aarch64":
        pytest.skip("this machine's own build is for arm64")
    require("aarch64-linux-gnu-gcc", "qemu-aarch64", "apt-get")
    directory = tmp_path_factory.mktemp("arm64")
    subprocess.run([SOURCE / "scripts/fetch-arm64-sysroot", SYSROOT], check=True)
    subprocess.run(["meson", "setup", directory, SOURCE, "--cross-file", SYSROOT / "cross.ini",
                    "-Dwerror=true"], check=True)
    subprocess.run(["ninja", "-C", directory, *PRODUCTS], check=True)
    return directory


def test_they_are_for_arm64(build: Path) -> None:
    for name in PRODUCTS:
        assert int.from_bytes((build / name).read_bytes()[18:20], "little") == ELF_AARCH64, name


def test_they_run(build: Path) -> None:
    def emulate(name: str, *args: str) -> str:
        return subprocess.check_output(["qemu-aarch64", build / name, *args], text=True, timeout=60)

    assert "rtmini" in emulate("tools/rtmini/rtmini", "--version")
    assert emulate("workloads/noop") == ""
    report = re.fullmatch(r"\+([0-9a-f]+)!\n", emulate("workloads/payload"))
    assert report
    assert int(report[1][::-1], 16) == sum(1 << cpu for cpu in os.sched_getaffinity(0))
