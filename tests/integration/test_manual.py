"""Help, the manual page and the completions."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, RTPROBE, Probe, require

MAN = BUILD / "man"


def command_names() -> list[str]:
    listing = subprocess.check_output([RTPROBE, "--help"], text=True)
    return re.findall(r"^  (\w+) +[A-Z]", listing, re.MULTILINE)


def test_every_command_has_examples_and_all_its_flags_in_the_manual(cli: Probe) -> None:
    page = (MAN / "rtprobe.1").read_text().replace("\\-", "-")
    assert len(command_names()) == 21
    for name in command_names():
        usage, examples = cli.run(name, "--help").stdout.split("Examples:")
        flags = set(re.findall(r"^  (--[\w-]+)", usage, re.MULTILINE))
        assert f"rtprobe {name}" in examples and f"rtprobe {name}" in page
        assert all(flag in page for flag in flags)


@pytest.mark.parametrize(("line", "expected"), [
    ("rtprobe life", "lifecycle"), ("rtprobe lifecycle --ga", "--gap"),
    ("rtprobe lifecycle --vary sec", "seccomp"), ("rtprobe kernel --runtime you", "youki"),
])
def test_bash_completes(line: str, expected: str) -> None:
    script = (f". {MAN}/rtprobe; COMP_WORDS=({line}); COMP_CWORD={line.count(' ')}; "
              '_rtprobe rtprobe "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"')
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == expected


def test_zsh_completes(tmp_path: Path) -> None:
    require("zsh")
    (tmp_path / ".zshrc").write_text(
        f"fpath=({MAN} $fpath); autoload compinit; compinit -u -D; PS1='ready> '\n"
        "rtprobe() { echo \"got:$*:\" }\n")
    master, slave = pty.openpty()
    screen = b""

    def read_until(pattern: bytes) -> None:
        nonlocal screen
        while not re.search(pattern, screen):
            assert select.select([master], [], [], 60)[0], screen
            screen += os.read(master, 4096)

    environment = os.environ | {"ZDOTDIR": str(tmp_path), "TERM": "xterm"}
    with subprocess.Popen(["setsid", "--ctty", "zsh", "-d"], stdin=slave, stdout=slave,
                          stderr=slave, env=environment) as zsh:
        try:
            read_until(rb"ready> ")
            os.write(master, b"rtprobe life\t--col\t--vary sec\t\n")
            read_until(rb"got:.*:\r")
        finally:
            zsh.kill()
            os.close(master)
            os.close(slave)
    assert b"got:lifecycle --cold --vary seccomp:" in screen
