"""The fixtures that all integration tests share."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Probe, require, require_root
from staging import Stage


def pytest_sessionstart() -> None:
    if os.geteuid() == 0 and not os.environ.get("RTPROBE_CONTAINED"):
        pytest.exit("as root, run the tests through scripts/contained (scripts/test does)", 2)


@pytest.fixture
def cli() -> Iterator[Probe]:
    """rtprobe, for any user. The test fails if rtprobe leaves anything behind."""
    directory = Path(tempfile.mkdtemp(prefix="rtp", dir="/var/tmp"))  # socket paths must be short
    directory.chmod(0o755)
    probe = Probe(directory)
    try:
        yield probe
        probe.close()
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture
def probe(cli: Probe) -> Probe:
    """As `cli`, but skips the test without root."""
    require_root()
    return cli


@pytest.fixture
def stage(probe: Probe) -> Iterator[Stage]:
    """Starts containers and processes for rtprobe to inspect, and removes them afterwards."""
    require("runc", "busybox")
    with Stage() as made:
        yield made
