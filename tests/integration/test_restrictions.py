"""A restriction of the host is named, with its remedy.

This kernel has neither SELinux nor Ubuntu's sysctl for AppArmor. So the tests put the files that
announce those into a mount namespace of their own.
"""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from engines import IMAGE, Docker
from harness import BUILD, RTPROBE, Json, Probe, require, wait_for, wrap_runtime

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
LABEL = b"system_u:object_r:container_file_t:s0\0"
SELINUX = """mount --rbind /sys/fs/cgroup /mnt; mount -t tmpfs private /sys/fs
    mkdir /sys/fs/cgroup /sys/fs/selinux; mount --rbind /mnt /sys/fs/cgroup
    printf 1 >/sys/fs/selinux/enforce"""


def after(probe: Probe, script: str, *command: object) -> "subprocess.CompletedProcess[str]":
    """Runs the script and then the command, in a new mount namespace."""
    return subprocess.run(["unshare", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh",
                           *map(str, command)], env=probe.env, text=True, capture_output=True)


def checks_of(done: "subprocess.CompletedProcess[str]", code: int = 0) -> dict[str, Json]:
    assert done.returncode == code, done.stderr + done.stdout
    return {check["subject"]: check for check in json.loads(done.stdout)["checks"]}


def copy_for_nobody(probe: Probe) -> Path:
    home = probe.work.parent / "home"
    for program in "rtprobe", "tools/rtmini/rtmini", "workloads/payload":
        (home / program).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / program, home / program)
    for directory in home, probe.work, probe.state:
        os.chown(directory, NOBODY, NOBODY)
    probe.env["HOME"] = str(home)
    return home / "rtprobe"


@pytest.mark.parametrize(("sysctl", "value", "remedy"), [
    ("apparmor_restrict_unprivileged_userns", 1, '"userns,"'),
    ("unprivileged_userns_clone", 0, "set the sysctl")])
def test_a_restriction_on_user_namespaces(probe: Probe, sysctl: str, value: int,
                                          remedy: str) -> None:
    """The mount that covers the sysctls also makes the kernel refuse a rootless container /proc."""
    cover = f"""kept=$(cat /proc/sys/kernel/cap_last_cap); mount -t tmpfs private /proc/sys/kernel
        echo $kept >/proc/sys/kernel/cap_last_cap; echo {value} >/proc/sys/kernel/{sysctl}"""
    rtprobe = [*AS_NOBODY, copy_for_nobody(probe)]

    done = after(probe, cover, *rtprobe, "lifecycle", "--runtime=builtin", "--runs=1")
    assert done.returncode == 3 and sysctl in done.stderr and remedy in done.stderr

    checks = checks_of(after(probe, cover, *rtprobe, "doctor", "--json"))
    for subject in "user namespaces", "builtin":
        assert checks[subject]["status"] == "limited" and remedy in checks[subject]["detail"]
    checks = checks_of(after(probe, cover, *rtprobe, "doctor", "--runtime=builtin", "--json"), 3)
    assert checks["builtin"]["status"] == "failed"


def test_doctor_names_a_kernel_that_is_too_old(probe: Probe) -> None:
    doctor = [RTPROBE, "doctor", "--runtime=host", "--json"]
    assert checks_of(after(probe, "", *doctor))["kernel"]["status"] == "ok"
    kernel = checks_of(after(probe, "", "setarch", "--uname-2.6", *doctor))["kernel"]
    assert kernel["status"] == "limited" and "needs Linux 5.10" in kernel["detail"]


def test_builtin_is_skipped_on_a_kernel_before_5_12(probe: Probe) -> None:
    require("strace")
    probe.env["ASAN_OPTIONS"] = "detect_leaks=0"  # the leak check cannot run under strace
    builtin = checks_of(after(
        probe, "", "strace", "--output=/dev/null", "--inject=mount_setattr:error=ENOSYS", RTPROBE,
        "doctor", "--runtime=builtin", "--json"))["builtin"]
    assert builtin["status"] == "limited" and "needs Linux 5.12" in builtin["detail"]


def test_doctor_tries_the_selinux_label(probe: Probe) -> None:
    doctor = [RTPROBE, "doctor", "--runtime=host", "--json"]
    assert checks_of(after(probe, SELINUX, *doctor))["SELinux"]["status"] == "ok"
    without_labels = f"{SELINUX}; mount -t ramfs private {probe.work}"
    selinux = checks_of(after(probe, without_labels, *doctor))["SELinux"]
    assert selinux["status"] == "limited" and "RTPROBE_WORK_DIR" in selinux["detail"]


def test_our_bind_mounts_are_labelled_before_the_create(probe: Probe, tmp_path: Path) -> None:
    """The user's --scratch-dir keeps its label: only our directory inside it gets one."""
    scratch, waiting = probe.work.parent / "scratch", tmp_path / "waiting"
    scratch.mkdir()
    runtime = wrap_runtime(tmp_path / "holder", "runc",
                           create=f"touch {waiting}; while [ -e {waiting} ]; do sleep 0.01; done")

    def is_labelled(path: Path) -> bool:
        return "security.selinux" in os.listxattr(path) and \
            os.getxattr(path, "security.selinux") == LABEL

    with Docker({"holder": str(runtime)}) as docker, ThreadPoolExecutor() as pool:
        probe.env |= docker.env
        run = pool.submit(
            after, probe, SELINUX, RTPROBE, "workload", "own", "--command=/bin/busybox true",
            "--runtime=docker:holder", "--image", IMAGE, "--storage=bind", "--scratch-dir", scratch,
            "--runs=1", "--warmup=0", "--no-control")
        try:
            wait_for(lambda: waiting.exists() or run.done())
            paths = [scratch, *scratch.iterdir(), *probe.work.glob("*/rootfs/rtprobe/payload")]
            labelled = [is_labelled(path) for path in paths]
        finally:
            waiting.unlink(missing_ok=True)
        assert run.result().returncode == 0, run.result().stderr
    assert labelled == [False, True, True]
