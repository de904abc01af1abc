"""The library's ABI against the stored one, and whether that check tells a break from growth."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, require

pytestmark = pytest.mark.once

APPENDED = ("include/nsinspect/mount.h", r"^};", "    uint64_t later;\n};")


def check(source: Path) -> "subprocess.CompletedProcess[str]":
    require("abidw", "abidiff", "meson")
    return subprocess.run([source / "scripts/abi.py"], capture_output=True, text=True, check=False)


def check_edited(directory: Path,
                 *edits: tuple[str, str, str]) -> "subprocess.CompletedProcess[str]":
    copy = directory / "source"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
    for name, pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, (copy / name).read_text(), count=1, flags=re.M)
        assert count == 1, f"{name} has no {pattern}"
        (copy / name).write_text(text)
    return check(copy)


def test_the_map_names_what_the_headers_declare() -> None:
    headers = "".join(path.read_text() for path in SOURCE.glob("include/nsinspect/*.h"))
    declared = re.findall(r"^NSI_API [^(]*\b(nsi_\w+)\(", headers, re.M)
    listed = re.findall(r"^ +(nsi_\S+);", (SOURCE / "lib/nsinspect.map").read_text(), re.M)
    assert declared and sorted(listed) == sorted(declared)


def test_the_abi_is_kept() -> None:
    done = check(SOURCE)
    assert done.returncode == 0, done.stdout + done.stderr


def test_additions_pass(tmp_path: Path) -> None:
    done = check_edited(
        tmp_path, APPENDED,
        ("lib/mount.c", r"\Z", "NSI_API int nsi_later(void);\nint nsi_later(void) { return 0; }\n"),
        ("lib/nsinspect.map", r"\Z", "NSINSPECT_LATER { global: nsi_later; };\n"))
    assert done.returncode == 0, done.stdout + done.stderr


def test_breaks_fail(tmp_path: Path) -> None:
    done = check_edited(
        tmp_path, APPENDED,
        ("include/nsinspect/mount.h", "id, parent_id;", "parent_id, id;"),
        ("include/nsinspect/spawn.h", r"(struct nsi_exit {[^}]*)", r"\1    uint64_t unsized;\n"),
        ("include/nsinspect/check.h", r"bool context_only;", "bool context_only, in_padding;"),
        ("lib/nsinspect.map", r"^ +nsi_mounts_count;", ""))
    assert done.returncode == 1
    for name in ("parent_id", "unsized", "in_padding", "nsi_mounts_count"):
        assert name in done.stdout, done.stdout + done.stderr
