#!/usr/bin/env python3
"""Prints the support table of docs/hosts.md, from the JUnit files that scripts/test-hosts wrote."""

import sys
from collections import defaultdict
from xml.etree import ElementTree

COLUMNS = {"testing": "Debian testing", "debian-13": "Debian 13", "linux-5.10": "Linux 5.10"}
MODULES = ("test_suites", "test_inspecting", "test_other_commands")
ROWS = {
    **{f"test_{name}": f"`{name}`" for name in (
        "lifecycle", "workload", "scale", "limits", "network", "explain", "shell", "kernel")},
    "test_clean": "`clean` after SIGKILL",
    "test_private_daemon": "`--private-daemon`",
    **{f"test_{name}": f"`{name}`" for name in (
        "pidcheck", "audit", "ns", "doctor", "version", "list")},
    "test_watching_reports_an_intruder": "`pidcheck --watch`",
    "test_run_report_compare_merge": "`run`, `report`, `compare`, `merge`",
}


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def cell(outcomes: dict[str, str]) -> str:
    """Counts the cases that passed, and names the others."""
    if not outcomes:
        return "not run"
    parts = [f"{list(outcomes.values()).count('passed')} passed"]
    for wanted in "failed", "skipped":
        if names := [f"`{name}`" for name in outcomes if outcomes[name] == wanted]:
            parts.append(f"{wanted}: {', '.join(names)}")
    return "; ".join(parts)


def main(paths: list[str]) -> None:
    results: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for path in paths:
        for case in ElementTree.parse(path).iter("testcase"):
            if not case.get("classname", "").endswith(MODULES):
                continue
            test, _, parameters = case.get("name", "").rstrip("]").partition("[")
            for guest in (name for name in COLUMNS if name in parameters):
                results[test, guest][parameters.replace(guest, "").strip("-")] = outcome(case)
    print("| Command |", " | ".join(COLUMNS.values()), "|")
    print("|---" * (1 + len(COLUMNS)) + "|")
    for test, title in ROWS.items():
        print(f"| {title} |", " | ".join(cell(results[test, guest]) for guest in COLUMNS), "|")


if __name__ == "__main__":
    main(sys.argv[1:])
