"""The sources keep to the layers that docs/architecture.md describes."""

import re

import pytest

from harness import SOURCE

pytestmark = pytest.mark.once

PRINTS = r"\b(printf|puts|putchar)\(|(\(|, )stdout[,)]|\bfprintf\(stderr"
RULES = {
    "suites know no runtime": (["rtprobe/suite"], r'"[^"]*\b(runc|crun|youki|runsc|builtin)\b'),
    "drivers know no suite": (["rtprobe/driver", "rtprobe/sandbox"],
                              r'#include "(suite/|cmd/|session\.h)'),
    "checks know no command": (["rtprobe/check"], r'#include "(suite/|cmd/|driver/)'),
    "only writers print": (["rtprobe/suite", "rtprobe/driver", "rtprobe/measure",
                            "rtprobe/sandbox"], PRINTS),
    "only the library's public header": (["."], r'#include [<"](\.\./|lib/|nsinspect/)'),
    "what is shared needs no executable": (["common"], r'#include "(?!common/)'),
}


@pytest.mark.parametrize("rule", RULES)
def test_layers(rule: str) -> None:
    directories, forbidden = RULES[rule]
    files = [path for directory in directories for path in (SOURCE / "tools" / directory).rglob("*.[ch]")]
    assert files
    assert [f"{path.name}: {line}" for path in files
            for line in re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL).splitlines()
            if re.search(forbidden, line)] == []
