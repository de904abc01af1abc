"""Runs tests/guest/*.sh in a QEMU guest that has only cgroup v2. They check values, not speed.

RTPROBE_GUEST_ONLY names one script. RTPROBE_GUEST_CGROUPS=hybrid puts the controllers on v1, which
only contained.sh is written for. The kernel's console is kept in the build directory, as guest.log.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from emulator import qemu_command
from harness import BUILD, SOURCE, require

GUEST = SOURCE / "tests" / "guest"
ONLY = os.environ.get("RTPROBE_GUEST_ONLY", "*")
CGROUPS = os.environ.get("RTPROBE_GUEST_CGROUPS", "v2")
SCRIPTS = sorted(GUEST.glob(f"{ONLY}.sh"))
KERNEL = Path.home() / ".cache" / "rtprobe" / "guest-kernel"

pytestmark = pytest.mark.once


def copy_in(root: Path, source: Path, destination: Path) -> None:
    target = root / destination.relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy(source, target)


def copy_libraries(root: Path, program: Path) -> None:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    for library in map(Path, re.findall(r"(/\S+) \(0x", listing)):
        copy_in(root, library, library)


def add_programs(root: Path) -> None:
    needs = [name for script in SCRIPTS
             for line in re.findall(r"^# needs: (.*)", script.read_text(), re.MULTILINE)
             for name in line.split()]
    copy_in(root, Path(shutil.which("busybox") or ""), Path("/bin/busybox"))
    applets = subprocess.check_output(["busybox", "--list"], text=True).split()
    for applet in set(applets) - {"busybox", *needs}:
        (root / "bin" / applet).symlink_to("busybox")
    for name in {"runc", "crun", "jq", "ldd", "bash", *needs}:
        require(name)
        program = Path(shutil.which(name) or "")
        copy_in(root, program, Path("/bin/bash") if name == "bash" else Path("/usr/bin") / name)
        copy_libraries(root, program)


def make_initramfs(directory: Path) -> Path:
    root = directory / "root"
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", root],
                   check=True)
    for program in list(root.glob("**/bin/rtprobe")) + list(root.glob("**/libexec/rtprobe/*")):
        copy_libraries(root, program)
    on_demand = subprocess.check_output([SOURCE / "scripts" / "on-demand-libraries"], text=True)
    for library in map(Path, on_demand.split()):
        copy_in(root, library, library)
        copy_libraries(root, library)
    add_programs(root)
    (root / "etc").mkdir(exist_ok=True)
    for name in "init", "assertions":
        copy_in(root, GUEST / name, Path("/") / name)
    copy_in(root, SOURCE / "scripts" / "contained", Path("/usr/bin/contained"))
    for script in SCRIPTS:
        copy_in(root, script, Path("/tests") / script.name)
    subprocess.run("find . | cpio --quiet -o -H newc >../initramfs", shell=True, cwd=root,
                   check=True)
    return directory / "initramfs"


@pytest.fixture(scope="module")
def console(tmp_path_factory: pytest.TempPathFactory) -> str:
    if os.uname().machine != "x86_64":
        pytest.skip("the guest runs this build's programs, and is an x86-64 machine")
    require("qemu-system-x86_64", "busybox", "cpio")
    subprocess.run([SOURCE / "scripts" / "fetch-guest-kernel", KERNEL], check=True)
    directory = tmp_path_factory.mktemp("guest")
    log = BUILD / "guest.log"
    try:
        with log.open("w") as output:
            subprocess.run(
                [*qemu_command("max", 2048, f"cgroups={CGROUPS}"), "-serial", "stdio",
                 "-kernel", KERNEL, "-initrd", make_initramfs(directory)],
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=900, check=True)
    finally:
        shutil.rmtree(directory)
    return log.read_text(errors="replace")


@pytest.mark.parametrize("name", [script.stem for script in SCRIPTS])
def test_on_cgroup_v2(console: str, name: str) -> None:
    found = re.search(rf"=== begin {name}\s(.*)=== end {name} (\d+)", console, re.DOTALL)
    assert found, console[-5000:]
    assert found[2] == "0", found[1][-5000:]
