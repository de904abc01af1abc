#!/usr/bin/python3
"""Compares libnsinspect's ABI with lib/nsinspect.abi. Additions pass; a break exits with 1."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

SOURCE = Path(__file__).resolve().parents[1]
STORED = SOURCE / "lib/nsinspect.abi"

# Structs that may gain fields at the end. For each, either the caller passes the struct's size, or
# the library owns the struct and returns pointers to single ones.
GROWABLE = {"nsi_check_options", "nsi_clone", "nsi_clone_stamps", "nsi_container", "nsi_finding",
            "nsi_holder", "nsi_identity", "nsi_list_options", "nsi_listed_container", "nsi_mount",
            "nsi_namespace", "nsi_pod", "nsi_query", "nsi_resolver_options", "nsi_spawn",
            "nsi_task"}


def describe(directory: Path) -> Path:
    build, description = directory / "build", directory / "now.abi"
    subprocess.run(["meson", "setup", build, SOURCE, "--buildtype=debug", "-Dtools=disabled",
                    "-Dman=disabled"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["ninja", "--quiet", "-C", build], check=True, stdout=sys.stderr)
    subprocess.run(["abidw", "--headers-dir", SOURCE / "include", "--drop-private-types",
                    "--drop-undefined-syms", "--exported-interfaces-only", "--no-architecture",
                    "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed", "--no-show-locs",
                    "--short-locs", "--type-id-style", "hash", "--out-file", description,
                    build / "lib/libnsinspect.so"], check=True)
    return description


def drop_appended_fields(description: Path) -> None:
    """Removes new trailing fields. abidiff's suppressions would hide the struct's other changes."""
    def growable(tree: ElementTree.ElementTree) -> list[ElementTree.Element]:
        return [struct for struct in tree.iterfind(".//class-decl[@size-in-bits]")
                if struct.get("name") in GROWABLE]

    sizes = {struct.attrib["name"]: int(struct.attrib["size-in-bits"])
             for struct in growable(ElementTree.parse(STORED))}
    tree = ElementTree.parse(description)
    for struct in growable(tree):
        size = sizes.get(struct.attrib["name"], sys.maxsize)
        for field in struct.findall("data-member"):
            if int(field.attrib["layout-offset-in-bits"]) >= size:
                struct.remove(field)
                struct.set("size-in-bits", str(size))
    # abidiff detects the format from the first bytes, and expects single quotes there.
    text = ElementTree.tostring(tree.getroot(), encoding="unicode")
    description.write_text(text.replace('"', "'"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refresh", action="store_true", help="store the present ABI instead")
    refresh = parser.parse_args().refresh
    with tempfile.TemporaryDirectory() as directory:
        description = describe(Path(directory))
        if refresh:
            shutil.copyfile(description, STORED)
            return 0
        drop_appended_fields(description)
        compared = subprocess.run(["abidiff", "--no-added-syms", "--no-default-suppression",
                                   STORED, description], check=False)
    return 1 if compared.returncode else 0


if __name__ == "__main__":
    sys.exit(main())
