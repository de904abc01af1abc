"""The sources keep to the layers that docs/architecture.md describes."""

import graphlib
import re
from pathlib import Path

import pytest

from harness import SOURCE

pytestmark = pytest.mark.once

TOOLS = SOURCE / "tools"
SUITES = sorted(path.name for path in (TOOLS / "rtprobe/suite").iterdir() if path.is_dir())

# For each directory, the others that it may include, besides common/ and util/. A new edge must
# point to a lower row of the table in docs/architecture.md. Remove an edge with its last use.
ALLOWED = {
    "rtprobe": "cmd driver host report run suite",
    "cmd": "check check/audit cluster conform driver host plan report result run stats suite",
    "run": "driver host host/net image plan report result suite trace",
    "conform": "check check/granted driver host plan report",
    "cluster": "result rtjob",
    "suite/explain": "driver host report result stats suite symbols trace",
    "suite/kernel": "driver host report suite",
    "suite/lifecycle": "driver host plan report result stats suite",
    "suite/limits": "driver host report result stats suite",
    "suite/network": "driver host host/net report stats suite",
    "suite/scale": "driver host report stats suite",
    "suite/workload": "driver host report result stats suite",
    "check/granted": "check plan",
    "check/audit": "check check/granted plan host image",
    "suite": "driver host plan result rounds trace",
    "check": "driver trace",
    "report": "result stats",
    "rounds": "driver result",
    "trace": "host symbols",
    "driver/engine": "driver host image plan",
    "driver": "host host/net plan",
    "result": "host stats",
    "host/net": "host",
    "host": "",
    "image": "",
    "plan": "",
    "stats": "",
    "symbols": "",
    "util": "",
    "rtjob": "",
    "rtmini": "",
    "common": "",
}
WITHOUT_UTIL = {"util", "rtjob", "rtmini", "common"}


def directory_of(path: Path) -> str:
    """The file's directory, as an #include line would name it."""
    return str(path.parent.relative_to(TOOLS)).removeprefix("rtprobe/")


def code_of(path: Path) -> str:
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)


def allowed_edges() -> dict[str, set[str]]:
    return {directory: {*others.split(), "common"} - {directory}
            | (set() if directory in WITHOUT_UTIL else {"util"})
            for directory, others in ALLOWED.items()}


def actual_edges() -> dict[tuple[str, str], str]:
    """Each pair of directories of which the first includes the second, with one example."""
    return {(directory_of(path), other): f"{path.relative_to(TOOLS)} includes {other}/{name}"
            for path in TOOLS.rglob("*.[ch]")
            for other, name in re.findall(r'#include "(.+)/(.+)"', code_of(path))
            if other != directory_of(path)}


def test_every_directory_is_listed() -> None:
    assert {directory_of(path) for path in TOOLS.rglob("*.[ch]")} == set(ALLOWED)


def test_only_allowed_directories_are_included() -> None:
    allowed = allowed_edges()
    assert [example for (directory, other), example in actual_edges().items()
            if other not in allowed[directory]] == []


def test_every_allowed_edge_is_used() -> None:
    assert {(directory, other) for directory, others in ALLOWED.items()
            for other in others.split()} - set(actual_edges()) == set()


def test_allowed_edges_have_no_cycle() -> None:
    order = list(graphlib.TopologicalSorter(allowed_edges()).static_order())
    assert (order[0], order[-1]) == ("common", "rtprobe")


def inside(*directories: str) -> list[str]:
    return [name for name in ALLOWED if name.split("/")[0] in directories]


GENERIC = inside("report", "result", "rounds", "stats") + ["suite"]
PRINTS = r"\b(printf|puts|putchar)\(|(\(|, )stdout[,)]|\bfprintf\(stderr"
# Each rule gives some directories, and a pattern that no line of code in them may match.
RULES = {
    "suites and generic code name no runtime": (
        GENERIC + inside("suite", "trace"), r'"[^"]*\b(runc|crun|youki|runsc|builtin)\b'),
    # By themselves, "kernel" and "scale" are also a fact about the host and a key of a plan.
    "generic code names no suite": (
        GENERIC + ["plan"], rf'"(?!kernel"|scale")({"|".join(SUITES)})[".]'),
    "no path through a container to its target": (list(ALLOWED), r"container->target->"),
    "only cmd/ and run/ see a whole plan": (
        sorted(set(ALLOWED) - {"cmd", "run", "plan"}), r"\bstruct plan\b"),
    "measuring code does not print": (inside("suite", "driver", "rounds", "trace", "host"), PRINTS),
    "only the library's public header": (list(ALLOWED), r'#include [<"](\.\./|lib/|nsinspect/)'),
}


@pytest.mark.parametrize("rule", RULES)
def test_rule(rule: str) -> None:
    directories, forbidden = RULES[rule]
    files = [path for path in TOOLS.rglob("*.[ch]") if directory_of(path) in directories]
    assert files
    assert [f"{path.relative_to(TOOLS)}: {line}" for path in files
            for line in code_of(path).splitlines() if re.search(forbidden, line)] == []


# A file for the user is written by file_save(), so that it is whole or untouched. These sources may
# create files in other ways, since theirs are scratch files, a container's or the kernel's.
OTHER_WRITERS = """
    check/audit/rootfs_copy.c conform/example.c driver/engine/daemon.c driver/engine/daemon_config.c
    driver/engine/image_pack.c driver/oci.c host/journal.c host/net/netns.c host/rootfs.c
    host/userland.c host/workspace.c image/layer.c run/checkpoint.c driver/engine/toml.c
""".split()
CREATES = (r"\b(O_CREAT|O_TRUNC|O_TMPFILE)\b|\b(file_write|creat|mko?stemps?)\("
           r'|\bjson_object_to_file|\bf(re)?open\((?![^;]*"re"\))')


def test_a_users_file_is_written_by_file_save() -> None:
    top = TOOLS / "rtprobe"
    assert {str(path.relative_to(top)) for path in top.rglob("*.[ch]")
            if re.search(CREATES, code_of(path))} == set(OTHER_WRITERS)
