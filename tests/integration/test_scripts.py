"""Checks that the scripts do no harm to a user's machine."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, require, require_root

pytestmark = pytest.mark.once


def package(name: str, **fields: str) -> str:
    fields |= {"Version": "1", "Architecture": "all", "Maintainer": "none", "Description": "none"}
    return f"Package: {name}\n" + "".join(f"{key}: {text}\n" for key, text in fields.items()) + "\n"


def test_installing_packages_removes_none(tmp_path: Path) -> None:
    """Runs the real apt in a temporary root, with a fake dpkg that logs its arguments."""
    require_root()
    require("apt-get")
    for directory in ("etc/apt", "var/lib/dpkg", "var/lib/apt/lists", "var/cache/apt",
                      "var/log/apt"):
        (tmp_path / directory).mkdir(parents=True)
    files = {
        "packages": "run crun runc\n",
        "var/lib/dpkg/status": package("containerd.io", Status="install ok installed",
                                       Conflicts="runc", Provides="runc"),
        "Packages": "".join(package(name, Filename=f"{name}.deb", Size="1",
                                    SHA256=hashlib.sha256(b"x").hexdigest())
                            for name in ("crun", "runc")),
        "crun.deb": "x",
        "runc.deb": "x",
        "etc/apt/sources.list": f"deb [trusted=yes] file:{tmp_path} ./\n",
        "apt.conf": f'Dir "{tmp_path}"; Dir::State::status "{tmp_path}/var/lib/dpkg/status";\n'
                    f'Dir::Bin::dpkg "{tmp_path}/dpkg"; APT::Sandbox::User "root";\n',
        "dpkg": f'#!/bin/sh\necho "$*" >>{tmp_path}/calls\n',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "dpkg").chmod(0o755)

    script = shutil.copy(SOURCE / "scripts/install-packages", tmp_path)
    done = subprocess.run([script, "run"], capture_output=True, text=True, env=os.environ | {
        "APT_CONFIG": str(tmp_path / "apt.conf"), "DPKG_ADMINDIR": str(tmp_path / "var/lib/dpkg")})
    assert done.returncode == 0, done.stderr
    calls = (tmp_path / "calls").read_text()
    assert re.findall(r"(\w+)\.deb", calls) == ["crun"] and "containerd.io" not in calls
    assert "leaving out runc, which would remove containerd.io" in done.stderr


def test_building_the_image_keeps_the_log_that_uninstalls(tmp_path: Path) -> None:
    require("meson")
    log = BUILD / "meson-logs/install-log.txt"
    was_there = log.exists()
    if not was_there:
        log.write_text("# nothing was installed\n")
    try:
        before = log.read_text()
        subprocess.run([SOURCE / "scripts/build-image", "--build", BUILD, tmp_path / "image.tar"],
                       check=True)
        assert log.read_text() == before
    finally:
        if not was_there:
            log.unlink(missing_ok=True)
