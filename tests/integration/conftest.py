"""The fixtures that all integration tests share."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Probe, require, require_root
from staging import Stage

# Settings of the whole machine that a daemon, a kubelet or a privileged container may change.
KERNEL_SETTINGS = """kernel/core_pattern kernel/modprobe kernel/panic kernel/panic_on_oops
    kernel/keys/root_maxbytes kernel/keys/root_maxkeys kernel/perf_event_paranoid
    kernel/sched_rt_runtime_us kernel/threads-max vm/overcommit_memory vm/panic_on_oom
    fs/may_detach_mounts net/ipv4/ip_forward net/ipv6/conf/all/forwarding""".split()


def pytest_sessionstart() -> None:
    if os.geteuid() == 0 and not os.environ.get("RTPROBE_CONTAINED"):
        pytest.exit("as root, run the tests through scripts/contained (scripts/test does)", 2)


def read_kernel_settings() -> dict[Path, str]:
    paths = (Path("/proc/sys", name) for name in KERNEL_SETTINGS)
    return {path: path.read_text() for path in paths if path.exists()}


@pytest.fixture(scope="session", autouse=True)
def machine_is_unchanged() -> Iterator[None]:
    """scripts/contained cannot protect these, so at least a change does not go unnoticed."""
    before = read_kernel_settings()
    yield
    assert read_kernel_settings() == before, "the tests changed a kernel setting"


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
