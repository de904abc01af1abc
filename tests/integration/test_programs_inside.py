"""What a host program finds inside our container: libraries, the seccomp filter and storage."""

import errno
import subprocess
from pathlib import Path

import pytest

from harness import Probe, require, series

ONCE = ["--runs", "1", "--warmup", "0", "--no-control"]

CANCELS_A_THREAD = """
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void *idle(void *unused) { for (;;) pause(); return unused; }
int main(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, idle, NULL);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled=%d\\n", result == PTHREAD_CANCELED);
}
"""

# 452 is fchmodat2 on every architecture. No kernel or libseccomp knows a call 1000 yet.
TRIES_CALLS = """
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
static void try(const char *name, long number) {
    printf("%s=%d\\n", name, syscall(number, 0L, 0L, 0L, 0L) < 0 ? errno : 0);
}
int main(void) {
    try("fchmodat2", 452);
    try("future", 1000);
    try("clone3", SYS_clone3);
    try("unshare", SYS_unshare);
}
"""


def printed_by(probe: Probe, directory: Path, source: str, runtime: str,
               *names: str) -> dict[str, float]:
    """Compiles the source, runs it as a workload, and returns the numbers that it printed."""
    require("cc", *({runtime} - {"builtin"}))
    program = directory / "program"
    subprocess.run(["cc", "-x", "c", "-pthread", "-o", program, "-"], input=source, text=True,
                   check=True)
    result = probe.json("workload", "own", "--command", program, "--runtime", runtime, *ONCE,
                        *(f"--metric={name}={name}=([0-9]+)" for name in names))
    return {name: series(result, f"workload.own.{name}")["median"] for name in names}


def test_a_program_can_cancel_a_thread(probe: Probe, tmp_path: Path) -> None:
    """As iperf3 does since 3.16. glibc then loads libgcc_s, which ldd does not list."""
    assert printed_by(probe, tmp_path, CANCELS_A_THREAD, "builtin", "cancelled") == {"cancelled": 1}


@pytest.mark.parametrize("runtime", ["builtin", "runc", "crun", "youki"])
def test_calls_newer_than_the_profile_seem_not_to_exist(probe: Probe, tmp_path: Path,
                                                        runtime: str) -> None:
    expected = {"fchmodat2": errno.ENOSYS, "future": errno.ENOSYS, "clone3": errno.ENOSYS,
                "unshare": errno.EPERM}
    assert printed_by(probe, tmp_path, TRIES_CALLS, runtime, *expected) == expected


def test_files_on_a_sandboxs_own_overlay_get_a_note(probe: Probe) -> None:
    """Newer versions of runsc have such an overlay by default."""
    require("runsc", "runc")
    result = probe.json(
        "workload", "own", "--command", "true", "--storage", "rootfs,bind,tmpfs", *ONCE,
        "--runtime", "overlay=runsc --overlay2=root:memory",
        "--runtime", "direct=runsc --overlay2=none", "--runtime", "runc")
    assert [(note["target"], note["params"]["storage"]) for note in result["notes"]
            if "fsync may do nothing" in note["message"]] == [("overlay", "rootfs")]
