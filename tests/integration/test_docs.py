"""The commands, files and links that the docs and the help show. Nothing is measured."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import RTPROBE, SOURCE, Probe

pytestmark = pytest.mark.once

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
MANUALS = [SOURCE / "man/rtprobe.1.in", SOURCE / "man/libnsinspect.3.scd"]
EXAMPLES = sorted(path for path in SOURCE.glob("examples/**/*")
                  if path.suffix in (".yaml", ".yml", ".py"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
PATH = re.compile(r"(?<![\w/.$-])(?:scripts|examples|bench|tests|tools|schemas|docs|debian|include"
                  r"|lib|man|\.ci)/[\w./*-]*|\bplots/\w+\.gp")
LACK_OF_THIS_MACHINE = re.compile(r"would need|install the package")


def help_of(*command: str) -> str:
    return subprocess.check_output([RTPROBE, *command, "--help"], text=True)


@pytest.fixture(scope="module")
def helps() -> dict[str, str]:
    """By command. The manual page takes its examples from the same table."""
    listing = help_of().split("Commands:")[1].split("Examples:")[0]
    return {name: help_of(name) for name in re.findall(r"^  (\w+)", listing, re.M)}


def calls_in(script: str) -> Iterator[list[str]]:
    """The arguments of each line that calls rtprobe, up to a redirection or pipe."""
    start = r"^[ #]*(?:-? ?run: )?(?:systemd-run [ \w-]*?)?(?:sudo )?(?:build/)?rtprobe (.*)"
    for line in re.findall(start, script.replace("\\\n", " "), re.M):
        yield shlex.split(re.split(r" (?:>|\||&&)", line)[0], comments=True)


def calls_in_page(text: str) -> Iterator[list[str]]:
    for language, block in FENCE.findall(text):
        if language in ("sh", "yaml"):
            yield from calls_in(block)
    for span in re.findall(r"`([^`]+)`", FENCE.sub("", text)):
        yield from calls_in(span.replace("\n", " "))


def fault_of(cli: Probe, helps: dict[str, str], words: list[str], directory: Path) -> str:
    """Why rtprobe would refuse the arguments, or "". Each call is made to stop before it acts."""
    if "--help" in words:
        return "" if words[0] in (*helps, "SUITE", "--help") else "no such command"
    end = words.index("--") if "--" in words else len(words)
    usage = helps.get(words[0], "").partition("\n")[0]

    # Flags are read in order, so a complaint about the first stop means that all were taken. The
    # second is for a last flag that lacks its value, and takes the first as that.
    said = cli.run(*words[:end], "--first-stop", "--second-stop", code=2).stderr
    if 'unknown flag "--first-stop"' not in said:
        return said
    # A suite checks operands, targets, filters and settings, and then refuses a directory in use.
    if "Flags of every measuring command" in helps[words[0]] and "PLAN" not in usage:
        said = cli.run(*words[:end], "--output", ".", *words[end:], code=2, cwd=directory).stderr
        return "" if "never overwritten" in said or LACK_OF_THIS_MACHINE.search(said) else said
    return ""


@pytest.fixture
def directory(tmp_path: Path) -> Path:
    """Holds a result, and the file of the user's that an example copies."""
    (tmp_path / "result.json").write_text("{}")
    (tmp_path / "blob").touch()
    return tmp_path


def test_every_command_shown_is_accepted(cli: Probe, helps: dict[str, str],
                                         directory: Path) -> None:
    shown = {page.name: [*calls_in_page(page.read_text())] for page in PAGES}
    shown |= {path.name: [*calls_in(path.read_text())] for path in EXAMPLES}
    shown |= {f"{name} --help": [*calls_in(text.split("Examples:")[1])]
              for name, text in (helps | {"rtprobe": help_of()}).items()}
    places = {tuple(words): place for place, calls in shown.items() for words in calls}

    assert {words[0] for words in places} >= set(helps)
    assert all(shown[name] for name in ("README.md", "lifecycle.md", "github-actions-gate.yml"))
    assert [f"{place}: rtprobe {shlex.join(words)}: {fault}" for words, place in places.items()
            if (fault := fault_of(cli, helps, list(words), directory))] == []


@pytest.mark.parametrize(("line", "named"), [
    ("sudo rtprobe lifecycel", "lifecycel"), ("rtprobe ns --trees  # all", "--trees"),
    ("rtprobe kernel --gap \\\n  soon", "soon"), ("rtprobe kernel --filter kernel.x", "kernel.x"),
    ("rtprobe workload steam > file", "steam"), ("rtprobe report a --output", "--second-stop"),
])
def test_a_wrong_example_is_noticed(cli: Probe, helps: dict[str, str], directory: Path, line: str,
                                    named: str) -> None:
    words, = calls_in_page(f"```sh\n{line}\n```\n")
    assert named in fault_of(cli, helps, words, directory)


def test_every_flag_in_a_table_exists(helps: dict[str, str]) -> None:
    known = set(re.findall(r"^  (--[\w-]+)", "".join(helps.values()), re.M))
    cells = re.findall(r"^\| (`--.*?) \|", "".join(page.read_text() for page in PAGES), re.M)
    assert cells and set(re.findall(r"`(--[\w-]+)", " ".join(cells))) - known == set()


def test_every_file_named_exists() -> None:
    named = {(page.name, name.rstrip(".")) for page in PAGES + MANUALS + EXAMPLES
             for name in PATH.findall(page.read_text())}
    assert ("README.md", "scripts/quickstart") in named
    assert [(page, name) for page, name in sorted(named)
            if not any(SOURCE.glob(re.sub(r"/[A-Z]{4,}\b", "/*", name)))] == []


def test_every_link_leads_somewhere() -> None:
    def anchors(page: Path) -> list[str]:
        headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = [(page, page.parent / name if name else page, anchor) for page in PAGES
             for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text())]
    assert {target for page, target, _ in links if page == PAGES[0]} >= set(PAGES[1:])
    assert [(page.name, target.name, anchor) for page, target, anchor in links
            if not target.exists() or anchor and anchor not in anchors(target)] == []
